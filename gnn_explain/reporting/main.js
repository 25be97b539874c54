// The view state, and the event handlers that change it.

const state = { index: 0, edgeCount: DEFAULT_EDGE_COUNT, focusedEdge: undefined };
const slider = createElement("input", {
  id: "top-k",
  type: "range",
  min: 1,
  ariaLabel: "Number of top edges",
});
const sliderLabel = createElement("output");
const sliderControl = createText("label.slider", sliderLabel, slider);

const graphView = new GraphView(getElement("figure"), sliderControl, {
  findTarget(x, y, scale) {
    const { nodes, points } = targets[state.index];
    const distances = nodes.map(
      (_, node) => scale * Math.hypot(points[2 * node] - x, points[2 * node + 1] - y),
    );
    const distance = Math.min(...distances);
    return distance < 14 ? { node: distances.indexOf(distance) } : undefined;
  },
  describeTarget({ node }) {
    const { nodes, groups, groupNames, supporting, opposing } = targets[state.index];
    const edges = [...supporting, ...opposing]
      .filter(({ endpoints }) => endpoints.includes(node))
      .slice(0, 3);
    return [
      nodes[node],
      groups[node] >= 0 && groupNames[groups[node]],
      ...edges.map(({ name, score }) => `${name}: ${formatScore(score)}`),
    ]
      .filter(Boolean)
      .join("\n");
  },
  selectTarget(picked) {
    const { supporting, opposing } = targets[state.index];
    focusEdge([...supporting, ...opposing].find(({ endpoints }) => endpoints.includes(picked?.node)));
  },
  onCameraChange: () => saveState(true),
});

function saveState(replace) {
  const k = state.edgeCount === DEFAULT_EDGE_COUNT ? undefined : state.edgeCount;
  writeUrlState({ target: state.index || undefined, k, zoom: graphView.cameraText }, replace);
}

function restoreState() {
  const { target, k, zoom } = readUrlState();
  Object.assign(state, {
    index: parseIndex(target, targets.length) ?? 0,
    edgeCount: parseIndex(k, Infinity) || DEFAULT_EDGE_COUNT,
    focusedEdge: undefined,
  });
  graphView.cameraText = zoom;
  renderTarget();
  renderList();
}

function selectTarget(index) {
  Object.assign(state, { index, focusedEdge: undefined });
  graphView.cameraText = undefined;
  saveState(false);
  renderTarget();
  renderList();
  getElement("detail").scrollTop = 0;
}

function focusEdge(edge) {
  state.focusedEdge = edge === state.focusedEdge ? undefined : edge;
  renderTarget();
  if (state.focusedEdge) graphView.revealPoints(targets[state.index].points, edge.endpoints);
}

function renderTarget() {
  const target = targets[state.index];
  const count = Math.min(state.edgeCount, target.supporting.length);
  Object.assign(slider, { max: target.supporting.length, value: count });
  sliderControl.hidden = !count;
  sliderLabel.textContent = formatTopEdges(target, count).replace("top", "Top");
  getElement("prediction").textContent = `${target.name}: ${target.prediction}`;
  const [path] = target.paths;
  getElement("sentence").textContent = path
    ? `${target.sentence} Strongest path: ${path.text}.`
    : target.sentence;
  graphView.showScene(buildScene(target, count, state.focusedEdge));
  renderKeepingFocus(
    () => setChildren(getElement("detail"), createDetail(target, count)),
    getElement("detail"),
  );
}

function renderList() {
  const query = foldText(getElement("search").value.trim());
  const rows = targets.flatMap(({ name, prediction, method }, index) => {
    const detail = payload.methods.length > 1 ? `${prediction} · ${method}` : prediction;
    return foldText(`${name} ${detail}`).includes(query)
      ? createRow(index, () => selectTarget(index), index === state.index, createName(name, detail))
      : [];
  });
  const list = getElement("list");
  renderKeepingFocus(
    () => enableArrowKeys(setChildren(list, rows.length ? rows : createNote("No target matches."))),
    getElement("search"),
  );
  revealCurrentRow(list);
}

slider.oninput = () => {
  state.edgeCount = slider.valueAsNumber;
  renderTarget();
};
slider.onchange = () => saveState(true);
bindSearch(getElement("search"), getElement("list"), renderList);
addEventListener("popstate", restoreState);
darkTheme.onchange = () => {
  renderTarget();
  renderMoleculeGrid();
};

getElement("title").textContent = payload.title;
getElement("subtitle").textContent =
  `${formatCount(targets.length, payload.task)} explained by ${payload.methods.join(", ")}`;
getElement("explorer").classList.toggle("single", targets.length === 1);
restoreState();
renderClasses();
renderComparison();
renderMoleculeGrid();
