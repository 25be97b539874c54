// The list next to the drawing: communities, the tree of dimensions, or search results.

const PAGE_SIZE = 200;
const MAX_SEARCH_RESULTS = 50;
const MAX_INITIALLY_EXPANDED = 40;

const childColumns = Map.groupBy(
  createRange(sides.output.dimensions.length),
  (column) => sides.output.dimensions[column].parent,
);
const expandedColumns = new Set(
  sides.output.dimensions.length <= MAX_INITIALLY_EXPANDED ? childColumns.keys() : [],
);
const hasHierarchy = childColumns.size > 1;
let listLength = PAGE_SIZE;
let foldedIds;

const createScoreCells = (score) => [createBar(score ?? 0), createNumber(formatDecimal(score))];

function createCommunityRow(community) {
  const row = sides[state.side].communities[community];
  const verdict = state.side === "output" && row?.verdict;
  const description =
    row &&
    [row.set ? formatColumns(state.side, row.set.columns) : "none", verdict].filter(Boolean).join(" · ");
  return createRow(
    `community-${community}`,
    () => select({ community }),
    state.community === community,
    createSwatch({ color: getCategoryColor(community) }),
    createName(formatCommunity(community), description),
    createScoreCells(row?.set?.f1),
  );
}

/** Create the row of a dimension. `cells` replace the F1 of its best community. */
function createDimensionRow(side, column, cells) {
  const { name, scale, community, f1 } = sides[side].dimensions[column];
  const isScaleShown = scale && scale !== name && (hasHierarchy || scale !== "community");
  const isCurrent = state.side === side && state.column === column && state.community === undefined;
  return createRow(
    `${side}-${column}`,
    () => select({ side, column }),
    isCurrent,
    createSwatch({ color: getCategoryColor(column) }),
    createName(
      [createText("b", name), isScaleShown && createText("span.muted", ` ${scale}`)],
      community !== null && formatCommunity(community),
    ),
    cells ?? createScoreCells(f1),
  );
}

function createNodeRow(node, ...cells) {
  return createRow(
    `node-${node}`,
    () => select({ node }),
    state.node === node,
    createName(nodes.ids[node]),
    cells,
  );
}

/** Create the rows of the first `listLength` items, or as many as include `current`, and a button for more. */
function createPage(items, current, createItemRow) {
  listLength = Math.max(listLength, items.indexOf(current) + 10);
  const showMore = () => {
    const firstAdded = listLength;
    listLength += PAGE_SIZE;
    renderList();
    getElement("list").querySelectorAll("button.row")[firstAdded].focus();
  };
  const remaining = items.length - listLength;
  return [
    items.slice(0, listLength).map(createItemRow),
    remaining > 0 &&
      createElement("button.more", { onclick: showMore }, `Show more (${formatInteger(remaining)})`),
  ];
}

function createTreeRows() {
  const { dimensions } = sides.output;
  const listVisible = (parent) =>
    childColumns
      .get(parent)
      .flatMap((column) => [column, ...(expandedColumns.has(column) ? listVisible(column) : [])]);
  const getDepth = (column) =>
    dimensions[column].parent === null ? 0 : 1 + getDepth(dimensions[column].parent);
  return createPage(listVisible(null), state.column, (column) => {
    const isExpanded = expandedColumns.has(column);
    const toggleChildren = () => {
      expandedColumns[isExpanded ? "delete" : "add"](column);
      renderList();
    };
    const toggle = childColumns.has(column)
      ? createElement(
          "button.toggle",
          {
            onclick: toggleChildren,
            ariaExpanded: isExpanded,
            ariaLabel: `Children of ${dimensions[column].name}`,
            dataset: { key: `toggle-${column}` },
          },
          isExpanded ? "▾" : "▸",
        )
      : createText("span.toggle");
    return createElement(
      "div.tree-row",
      { style: { "--depth": getDepth(column) } },
      toggle,
      createDimensionRow("output", column),
    );
  });
}

function expandAncestors(column) {
  const { parent } = sides.output.dimensions[column];
  if (parent === null) return;
  expandedColumns.add(parent);
  expandAncestors(parent);
}

/** Return the rows that match `query`: exact matches first, then the shortest names. */
function createSearchRows(query) {
  const foldedQuery = foldText(query);
  const matches = [];
  const addMatch = (name, foldedName, createMatchRow) => {
    if (!foldedName.includes(foldedQuery)) return;
    matches.push({
      rank: name.trim() === query ? 0 : foldedName === foldedQuery ? 1 : 2 + name.length,
      createMatchRow,
    });
  };
  foldedIds ??= nodes.ids.map(foldText);
  nodes.ids.forEach((id, node) =>
    addMatch(id, foldedIds[node], () => createNodeRow(node, createText("span.muted", "node"))),
  );
  communityNames.forEach((_, community) =>
    addMatch(formatCommunity(community), foldText(formatCommunity(community)), () =>
      createCommunityRow(community),
    ),
  );
  for (const side of ["output", "input"]) {
    sides[side].dimensions.forEach(({ id, name }, column) => {
      const text = id.includes(foldedQuery) ? id : name;
      addMatch(text, foldText(text), () => createDimensionRow(side, column));
    });
  }
  matches.sort((a, b) => a.rank - b.rank);
  // An omitted node may be the exact match, so Enter must not select a similar one.
  const isUncertain = !hasAllNodes && !(matches[0]?.rank <= 1);
  const warning = `This page has ${formatInteger(nodes.ids.length)} of ${formatCount(run.nodeCount, "node")}, and none with exactly this id. Use: embinterp inspect RUN --node ID`;
  return [
    isUncertain && createElement("button.row.muted", {}, warning),
    matches.slice(0, MAX_SEARCH_RESULTS).map(({ createMatchRow }) => createMatchRow()),
    createNote(
      `${formatCount(matches.length, "match", "matches")}${matches.length > MAX_SEARCH_RESULTS ? `, of which ${MAX_SEARCH_RESULTS} are listed` : ""}.`,
    ),
  ];
}

function renderList() {
  const query = getElement("search").value.trim();
  const { side, tab } = state;
  let columnNames, rows;
  if (query) {
    [columnNames, rows] = [["Search results"], createSearchRows(query)];
  } else if (tab === "communities") {
    columnNames = [
      side === "output" ? "Community, and its dimensions" : "Community, and best input dimension",
      "F1",
    ];
    rows = createPage(createRange(communityNames.length), state.community, createCommunityRow);
  } else {
    columnNames = [
      side === "output" && hasHierarchy
        ? "Dimension, scale and best community"
        : "Dimension, and its best community",
      "F1",
    ];
    rows =
      side === "output" && hasHierarchy
        ? createTreeRows()
        : createPage(createRange(sides[side].dimensions.length), state.column, (column) =>
            createDimensionRow(side, column),
          );
  }
  setChildren(getElement("list-header"), createColumnNames(...columnNames));
  renderKeepingFocus(() => enableArrowKeys(setChildren(getElement("list"), rows)), getElement("search"));
}
