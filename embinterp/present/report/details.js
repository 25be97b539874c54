// The detail panel of each kind of selection.

const MAX_NEIGHBOR_CHIPS = 40;
const SCORE_TITLES = {
  precision: "Precision",
  recall: "Recall",
  f1: "F1",
  ...(run.unlabeledNote && { strict_f1: "Strict F1" }),
};
const SCALE_DEFINITIONS = {
  background:
    "It carries the edges between communities, and nodes outside all of them. It represents no community.",
  residual: "A dimension of the rotation that is not aligned with any community.",
};

function createTitle(kind, name, ...lines) {
  const clear = createElement("button", { onclick: () => select({}) }, "Clear");
  return createText(
    "section",
    createText("div.detail-title", createText("div", createText("h3", kind), createText("h2", name)), clear),
    lines,
  );
}

function createRowSection(id, title, rows, ...footer) {
  return (
    rows.length &&
    Object.assign(createSection(title, enableArrowKeys(createText("div", rows)), footer), { id })
  );
}

function createScoreRows(match) {
  return Object.entries(SCORE_TITLES).map(([key, title]) =>
    createElement("div.row", { dataset: { score: key } }, createName(title), createScoreCells(match[key])),
  );
}

function createDownload(title, listRows) {
  if (!hasAllNodes)
    return createNote("The graph is too large for member lists on this page. Use: embinterp members RUN");
  return createElement(
    "button.download",
    { onclick: () => downloadCsv(listRows(), `${title} members`) },
    "Save members as CSV",
  );
}

function createDetail({ side, node, community, column }) {
  if (node !== undefined) return createNodeDetail(side, node);
  if (community !== undefined) return createCommunityDetail(side, community, column);
  return column === undefined ? createGuide() : createDimensionDetail(side, column);
}

function createGuide() {
  const scales = new Set(sides.output.dimensions.map(({ scale }) => scale));
  const definitions = [
    ["Precision", "The fraction of the dimensions' edges that are inside the community."],
    ["Recall", "The fraction of the community's edges that they reconstruct."],
    [
      "F1",
      `The harmonic mean of both; 1 is a perfect match. Strict F1 ${run.unlabeledNote ? "also counts edges of unlabeled nodes as errors" : "equals it on this graph"}.`,
    ],
    ...Object.entries(run.verdicts)
      .filter(([verdict]) => verdict === "explained" || verdict in run.verdictCounts)
      .map(([verdict, definition]) => [verdict, `${definition}.`]),
    ...Object.entries(SCALE_DEFINITIONS).filter(([scale]) => scales.has(scale)),
    ...(hasHierarchy
      ? [
          [
            "coarse, community, fine",
            "The scales of the hierarchy. A dimension is part of its parent at the next coarser scale.",
          ],
        ]
      : []),
  ];
  return [
    createSection(
      "How to read this",
      createText(
        "p",
        "A dimension reconstructs the edges to whose score it contributes more than average. Select a community or a dimension to see these edges, and compare Input with Output.",
      ),
      createNote("Drag to pan. Pinch, or scroll with Ctrl, to zoom. Zoom in to select single nodes."),
    ),
    createSection(
      "Terms",
      createText(
        "dl",
        definitions.map(([term, definition]) => [createText("dt", term), createText("dd", definition)]),
      ),
    ),
  ];
}

function createCommunityDetail(side, community, column) {
  const name = formatCommunity(community);
  const row = sides[side].communities[community];
  const match = getMatch(side, community, column);
  const sizes = [formatCount(communitySizes[community], "node"), row && formatCount(row.edges, "edge")]
    .filter(Boolean)
    .join(" · ");
  const download = createDownload(name, () => [
    ["node", "community"],
    ...findMembers(nodes.communities, community).map(({ node }) => [
      nodes.ids[node],
      communityNames[community],
    ]),
  ]);
  if (!row)
    return [
      createTitle(
        "Community",
        name,
        createText("p.muted", sizes),
        createNote(
          "This page scores only the largest communities. Use: embinterp inspect RUN --community NAME",
        ),
        download,
      ),
    ];

  const verdict =
    side === "output" &&
    !match?.isPair &&
    createElement(
      "p",
      { id: "verdict" },
      createText(`span.verdict${row.verdict === "explained" ? ".explained" : ""}`, row.verdict),
      createText("span.muted", ` · ${run.verdicts[row.verdict]}.`),
    );
  const title = createTitle(
    match?.isPair ? "Community against one dimension" : "Community",
    name,
    createText("p.muted", sizes),
    verdict,
  );
  const topNodes = createRowSection(
    "top-nodes",
    row.column === null ? "Top nodes" : `Top nodes in ${formatColumns(side, [row.column])}`,
    row.top_nodes.map((node) => createNodeRow(node)),
    download,
  );
  if (!match)
    return [
      title,
      createSection(`Best ${side} dimension`, createElement("p", { id: "match" }, "none")),
      topNodes,
    ];

  const counts = [
    ["found", "inside it, reconstructed"],
    ["missed", "inside it, not reconstructed"],
    ["added", "outside it, reconstructed"],
  ].map(([key, definition]) =>
    createElement(
      "div.row",
      { dataset: { count: key } },
      createSwatch({ color: key, lineWidth: 3 }),
      createName([`${key} `, createText("span.muted", definition)]),
      createNumber(formatInteger(match[key])),
    ),
  );
  const isSet = match.columns.length > 1;
  const dimensionButtons = match.columns.map((member) =>
    createElement("button", { onclick: () => select({ column: member }) }, formatColumns(side, [member])),
  );
  const heading = match.isPair ? `${side} dimension` : isSet ? "Set of dimensions" : `Best ${side} dimension`;
  return [
    title,
    Object.assign(
      createSection(
        heading,
        enableArrowKeys(createText("div.chips", dimensionButtons)),
        createScoreRows(match),
        isSet &&
          createNote(
            `Best single dimension: ${formatColumns(side, [row.column])}, F1 ${formatDecimal(row.f1)}.`,
          ),
      ),
      { id: "match" },
    ),
    createSection("Edges", counts),
    !match.isPair && topNodes,
  ];
}

function createDimensionDetail(side, column) {
  const dimension = sides[side].dimensions[column];
  const { id, name, scale, parent, community } = dimension;
  const facts = [
    id !== name && id,
    scale && `${scale} scale`,
    dimension.n_members && formatCount(dimension.n_members, "member"),
    formatCount(dimension.edges, "edge"),
  ];
  const download =
    dimension.n_members &&
    createDownload(name, () => [
      ["node", "dimension", "membership"],
      ...findDimensionMembers(column).map(({ node, value }) => [nodes.ids[node], name, value]),
    ]);
  const bestCommunity =
    community === null
      ? createText("p", "none")
      : [
          createRow(
            "best",
            () => select({ community }),
            false,
            createSwatch({ color: getCategoryColor(community) }),
            createName(formatCommunity(community)),
          ),
          createScoreRows(dimension),
        ];
  const createOutputRows = (columns) => columns.map((other) => createDimensionRow("output", other));
  return [
    createTitle(
      `${side} dimension`,
      name,
      createText("p.muted", facts.filter(Boolean).join(" · ")),
      SCALE_DEFINITIONS[scale] && createNote(SCALE_DEFINITIONS[scale]),
    ),
    Object.assign(createSection("Best community", bestCommunity), { id: "match" }),
    createRowSection(
      "top-nodes",
      "Top nodes, by value",
      dimension.top_nodes.map((node, rank) =>
        createNodeRow(node, createNumber(formatDecimal(dimension.top_values[rank]))),
      ),
      download,
    ),
    createRowSection(
      "feeds",
      "Feeds, by weight",
      (dimension.feeds ?? []).map((fed) =>
        createDimensionRow("output", fed.column, createNumber(formatDecimal(fed.weight))),
      ),
    ),
    createRowSection("parent", "Parent", createOutputRows(parent === null ? [] : [parent])),
    createRowSection(
      "children",
      "Children",
      createOutputRows((side === "output" && childColumns.get(column)) || []),
    ),
  ];
}

function createNodeDetail(side, node) {
  const createValueRows = (items) =>
    items.map(({ column, value }) => createDimensionRow(side, column, createNumber(formatDecimal(value))));
  const neighbors = findDrawnNeighbors(node);
  const chips = neighbors
    .slice(0, MAX_NEIGHBOR_CHIPS)
    .map((neighbor) =>
      createElement("button", { onclick: () => select({ node: neighbor }) }, nodes.ids[neighbor]),
    );
  const facts = [nodes.parts?.names[nodes.parts.indices[node]], formatCount(nodes.degrees[node], "neighbor")];
  return [
    createTitle(
      "Node",
      nodes.ids[node],
      createText("p.muted", facts.filter(Boolean).join(" · ")),
      !isDrawn(node) &&
        createNote("It is not in the drawn sample. For its values, use: embinterp inspect RUN --node ID"),
    ),
    createRowSection("communities", "Community", getNodeCommunities(node).map(createCommunityRow)),
    isDrawn(node) &&
      createRowSection(
        "top-dimensions",
        `Strongest ${side} dimensions, by ${nodes.topDimensions[side].unit}`,
        createValueRows(getTopDimensions(node, side)),
      ),
    side === "output" &&
      createRowSection(
        "memberships",
        "Membership",
        createValueRows(getNodeMemberships(node)),
        createNote("The fraction of its edge weight that leads into the dimension."),
      ),
    chips.length &&
      createSection(
        chips.length < nodes.degrees[node] ? `${chips.length} of its neighbors` : "Neighbors",
        enableArrowKeys(createText("div.chips", chips)),
      ),
  ];
}
