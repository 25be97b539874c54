// The view state, and the event handlers that change it.

const DEFAULT_TAB = communityNames.length && !("chance" in run.verdictCounts) ? "communities" : "dimensions";

// `column` belongs to `side`. `otherColumn` is the selection to restore when the side is switched back.
const EMPTY_SELECTION = { node: undefined, community: undefined, column: undefined, otherColumn: undefined };
const state = { side: "output", tab: DEFAULT_TAB, ...EMPTY_SELECTION };
const getOtherSide = (side) => (side === "input" ? "output" : "input");

const graphView = new GraphView(getElement("figure"), getElement("sides"), {
  findTarget,
  describeTarget({ node, column }) {
    if (node === undefined) {
      const { name, community } = sides.output.dimensions[column];
      return community === null ? name : `${name}\nBest community: ${formatCommunity(community)}`;
    }
    const facts = [
      sides[state.side].dimensions[getStrongestColumn(node, state.side)]?.name,
      ...getNodeCommunities(node).slice(0, 3).map(formatCommunity),
    ];
    return `${nodes.ids[node]}\n${facts.filter(Boolean).join(" · ")}`;
  },
  selectTarget: (target) =>
    select(target?.column === undefined ? { ...target } : { side: "output", ...target }),
  onCameraChange: () => saveState(true),
});

function saveState(replace) {
  const { side, tab, node, community, column, otherColumn } = state;
  const parameters = {
    side: side === "input" ? side : undefined,
    tab: tab === DEFAULT_TAB ? undefined : tab,
    node: nodes.ids[node],
    community: communityNames[community],
    dim: sides[side].dimensions[column]?.id,
    other: sides[getOtherSide(side)].dimensions[otherColumn]?.id,
    zoom: graphView.cameraText,
  };
  writeUrlState(parameters, replace);
}

function restoreState() {
  const parameters = readUrlState();
  const toOptional = (index) => (index < 0 ? undefined : index);
  const findColumn = (side, id) =>
    toOptional(sides[side].dimensions.findIndex((dimension) => dimension.id === id));
  const side = parameters.side === "input" ? "input" : "output";
  Object.assign(state, {
    side,
    tab: ["communities", "dimensions"].includes(parameters.tab) ? parameters.tab : DEFAULT_TAB,
    node: toOptional(nodes.ids.indexOf(parameters.node)),
    community: toOptional(communityNames.indexOf(parameters.community)),
    column: findColumn(side, parameters.dim),
    otherColumn: findColumn(getOtherSide(side), parameters.other),
  });
  graphView.cameraText = parameters.zoom;
  renderState();
}

/** Apply `changes` to the state as a new history entry, and bring the selection into view. */
function updateState(changes) {
  Object.assign(state, changes);
  saveState(false);
  const { focus } = renderState();
  if (focus.length) graphView.revealPoints(points, focus);
}

/** Replace the selection, and show the list that contains it. */
function select(selection) {
  const tab =
    selection.community !== undefined
      ? "communities"
      : selection.column !== undefined
        ? "dimensions"
        : state.tab;
  updateState({ ...EMPTY_SELECTION, tab, ...selection });
}

/** Switch sides. A dimension is replaced by the other side's best dimension for the same community. */
function switchSide(side) {
  if (side === state.side) return;
  const community =
    state.community === undefined ? sides[state.side].dimensions[state.column]?.community : undefined;
  updateState({
    side,
    column: state.otherColumn ?? sides[side].communities[community]?.column ?? undefined,
    otherColumn: state.column,
  });
}

/** Make the explorer fill the rest of the first screen, so that its legend is visible without scrolling. */
function fitExplorerToWindow() {
  const headerHeight = document.querySelector("header").offsetHeight;
  getElement("explorer").style.setProperty("--header-height", `${headerHeight + 38}px`);
}

function renderState() {
  for (const [id, value] of [
    ["sides", state.side],
    ["tabs", state.tab],
  ]) {
    for (const button of getElement(id).children) button.ariaPressed = button.value === value;
  }
  if (state.side === "output" && state.column !== undefined) expandAncestors(state.column);
  const scene = buildScene(state);
  graphView.showScene(scene);
  const detail = getElement("detail");
  renderKeepingFocus(() => setChildren(detail, createDetail(state)), detail);
  detail.scrollTop = 0;
  renderList();
  revealCurrentRow(getElement("list"));
  document.title = `${scene.title} · embinterp report`;
  return scene;
}

for (const button of getElement("sides").children) button.onclick = () => switchSide(button.value);
for (const button of getElement("tabs").children) {
  button.onclick = () => {
    getElement("search").value = "";
    getElement("list").scrollTop = 0;
    listLength = PAGE_SIZE;
    updateState({ tab: button.value });
  };
}
bindSearch(getElement("search"), getElement("list"), renderList);
addEventListener("popstate", restoreState);
darkTheme.onchange = renderState;

renderHeader();
renderHeatmaps();
renderScores();
renderFooter();
fitExplorerToWindow();
addEventListener("resize", fitExplorerToWindow);
restoreState();
