// The scene of each kind of selection.

const MAX_LEGEND_GROUPS = 8;
const MAX_EDGES_ABOVE_DISCS = 300;
const MIN_PICKABLE_RADIUS = 3.5;

const nodeSpacing = Math.sqrt(
  (Math.PI * discs.radii.reduce((sum, radius) => sum + radius ** 2, 0)) / drawnNodes.length,
);
const getNodeRadius = (scale) => clamp(0.3 * nodeSpacing * scale, 0.7, 7);
const getPoint = (coordinates, index) => ({ x: coordinates[2 * index], y: coordinates[2 * index + 1] });
const discIndices = createRange(discs.radii.length);
const nodesByDegree = drawnNodes.toSorted((u, v) => nodes.degrees[v] - nodes.degrees[u]);
const bounds = [-1, 1].flatMap((sign) =>
  [0, 1].map(
    (axis) =>
      sign * Math.max(...discs.radii.map((radius, disc) => sign * discs.centers[2 * disc + axis] + radius)),
  ),
);

/** Create a layer of `edges`. Its opacity falls with `edgeCount`, to limit overplotting. */
function createEdgeLayer(edges, color, { weight = 1, opacity = 1, edgeCount = edges.length } = {}) {
  const alpha = clamp((22 * opacity) / Math.sqrt(edgeCount + 1), 0.06, 0.9);
  return {
    points,
    endpoints,
    lines: edges,
    color,
    alpha,
    width: (scale) => weight * clamp(0.07 * nodeSpacing * scale, 0.6, 1.2),
  };
}

function createNodeLayer(markers, color, weight = 1) {
  return {
    points,
    markers,
    color,
    shape: nodes.parts?.indices,
    radius: (scale) => weight * getNodeRadius(scale),
  };
}

const crossingEdges = filterEdges((u, v) => discs.ofNode[u] !== discs.ofNode[v]);
const internalEdges = filterEdges((u, v) => discs.ofNode[u] === discs.ofNode[v]);
const discLayers = [
  createEdgeLayer(crossingEdges, "neutral", { opacity: 0.5 }),
  {
    points: discs.centers,
    markers: discIndices,
    color: "disc",
    alpha: 0.85,
    radius: (scale, disc) => 1.03 * discs.radii[disc] * scale,
  },
];
if (crossingEdges.length <= MAX_EDGES_ABOVE_DISCS) discLayers.reverse();
if (drawnNodes.length < run.nodeCount) {
  const width = (_, link) => 5 * Math.sqrt(discs.linkCounts[link] / discs.linkCounts[0]);
  discLayers.unshift({
    points: discs.centers,
    endpoints: discs.links,
    lines: createRange(discs.linkCounts.length),
    color: "neutral",
    alpha: 0.15,
    width,
  });
}
const backgroundLayers = [
  ...discLayers,
  createEdgeLayer(internalEdges, "faint"),
  createNodeLayer(drawnNodes, "faint", 0.7),
];
const backgroundLegend = { color: "faint", label: "other nodes and edges" };

/** Return the labels that fit at `scale`, in order of priority, starting with those of `emphasizedNodes`. */
function listLabels(scale, emphasizedNodes) {
  const createNodeLabel = (node, style) => ({
    ...getPoint(points, node),
    text: truncateText(nodes.ids[node], 28),
    offset: getNodeRadius(scale),
    target: { node },
    ...style,
  });
  const discLabels = discIndices
    .filter(
      (disc) => discs.radii.length > 1 && discs.radii[disc] * scale > (discs.radii.length > 60 ? 14 : 6),
    )
    .sort((a, b) => discs.radii[b] - discs.radii[a])
    .map((disc) => {
      const column = discs.columns[disc];
      const text = truncateText(sides.output.dimensions[column].name, 24);
      return {
        ...getPoint(discs.centers, disc),
        text,
        color: "muted",
        isBold: true,
        size: 11,
        offset: discs.radii[disc] * scale - 1,
        target: { column },
      };
    });
  const nodeLabels =
    nodeSpacing * scale > 38 ? nodesByDegree.filter((node) => !emphasizedNodes.includes(node)) : [];
  return [
    ...emphasizedNodes.map((node) =>
      createNodeLabel(node, { isBold: true, size: 13, offset: getNodeRadius(scale) + 4 }),
    ),
    ...discLabels,
    ...nodeLabels.map((node) => createNodeLabel(node, { color: "muted", size: 11 })),
  ];
}

/** Return the scene of the selection in `state`. Its `focus` lists the nodes that should be visible. */
function buildScene({ side, tab, node, community, column }) {
  let scene;
  if (node !== undefined) scene = buildNodeScene(node);
  else if (community !== undefined) scene = buildCommunityScene(side, community, column);
  else scene = column === undefined ? buildOverviewScene(side, tab) : buildDimensionScene(side, column);
  const parts = nodes.parts?.names.map((name, shape) => ({
    color: "muted",
    shape,
    label: `${name} (${formatInteger(nodes.parts.counts[shape])})`,
  }));
  return {
    ...scene,
    bounds,
    padding: [16, 22],
    title: `${run.title}: ${scene.title}`,
    labels: (scale) => listLabels(scale, isDrawn(node) ? [node] : []),
    legend: [...scene.legend, ...(parts ?? [])],
    caption: [scene.caption, run.sample].filter(Boolean).join(" "),
  };
}

function buildOverviewScene(side, tab) {
  const isByCommunity = side === "output" && tab === "communities";
  const groups = drawnNodes.map(
    (node) => (isByCommunity ? getNodeCommunities(node)[0] : getStrongestColumn(node, side)) ?? -1,
  );
  const groupNodes = Map.groupBy(drawnNodes, (node) => groups[node]);
  const getEdgeColor = (edge) =>
    getCategoryColor(
      groups[endpoints[2 * edge]] === groups[endpoints[2 * edge + 1]] ? groups[endpoints[2 * edge]] : -1,
    );
  const ranked = [...groupNodes.keys()]
    .filter((group) => group >= 0)
    .sort((a, b) => (isByCommunity ? a - b : groupNodes.get(b).length - groupNodes.get(a).length));
  const legend = ranked.slice(0, MAX_LEGEND_GROUPS).map((group) => ({
    color: getCategoryColor(group),
    label: truncateText(isByCommunity ? formatCommunity(group) : sides[side].dimensions[group].name, 32),
  }));
  const subject = isByCommunity ? "community" : `strongest ${side} dimension`;
  return {
    title: `nodes by ${subject}`,
    layers: [
      ...discLayers,
      ...[...Map.groupBy(internalEdges, getEdgeColor)].map(([color, edges]) =>
        createEdgeLayer(edges, color, { edgeCount: internalEdges.length }),
      ),
      ...[...Map.groupBy(drawnNodes, (node) => getCategoryColor(groups[node]))].map(([color, markers]) =>
        createNodeLayer(markers, color),
      ),
    ],
    legend: groupNodes.has(-1) ? [...legend, { color: "neutral", label: "none" }] : legend,
    caption: [
      `Color: ${subject}${ranked.length > legend.length ? `; the list has all ${tab === "communities" && side === "input" ? "under Dimensions" : "keys"}` : ""}.`,
      !run.isStructureless && "Disc: strongest output dimension.",
    ]
      .filter(Boolean)
      .join(" "),
    focus: [],
  };
}

function buildDimensionScene(side, column) {
  const levels = getImportanceLevels(side, [column]);
  const edgesByLevel = Map.groupBy(drawnEdges, (edge) => levels[edge]);
  const touchedNodes = [...new Set(endpoints.filter((_, index) => levels[index >> 1]))];
  const levelNames = ["low", "middle", "high"];
  return {
    title: `the edges of ${sides[side].dimensions[column].name}`,
    layers: [
      ...backgroundLayers,
      ...levelNames.map((_, index) =>
        createEdgeLayer(edgesByLevel.get(index + 1) ?? [], `importance-${index + 1}`, { weight: 1.25 }),
      ),
      createNodeLayer(touchedNodes, "ink", 0.55),
    ],
    legend: [
      ...levelNames.map((name, index) => ({
        color: `importance-${index + 1}`,
        lineWidth: 3,
        label: `${name} importance`,
      })),
      { color: "ink", label: "their endpoints" },
      backgroundLegend,
    ],
    focus: touchedNodes,
  };
}

function buildCommunityScene(side, community, column) {
  const members = findMembers(nodes.communities, community)
    .map(({ node }) => node)
    .filter(isDrawn);
  const memberSet = new Set(members);
  const match = getMatch(side, community, column);
  const levels = getImportanceLevels(side, match?.columns ?? []);
  const selectEdges = (isInside, isReconstructed) =>
    filterEdges(
      (u, v, edge) =>
        (memberSet.has(u) && memberSet.has(v)) === isInside && levels[edge] > 0 === isReconstructed,
    );
  const edgeLegend = match
    ? ["found", "missed", "added"].map((color) => ({
        color,
        lineWidth: 3,
        label: `${color} (${formatInteger(match[color])})`,
      }))
    : [{ color: "missed", lineWidth: 3, label: "its edges" }];
  return {
    title: match
      ? `${formatCommunity(community)} against ${formatColumns(side, match.columns)}`
      : formatCommunity(community),
    layers: [
      ...backgroundLayers,
      createEdgeLayer(selectEdges(false, true), "added", { weight: 1.25, opacity: 0.7 }),
      createEdgeLayer(selectEdges(true, false), "missed", { weight: 1.25, opacity: 0.7 }),
      createEdgeLayer(selectEdges(true, true), "found", { weight: 1.25 }),
      createNodeLayer(members, "ink", 0.55),
    ],
    legend: [...edgeLegend, { color: "ink", label: "the community's nodes" }, backgroundLegend],
    focus: members,
  };
}

function findDrawnNeighbors(node) {
  return filterEdges((u, v) => u === node || v === node)
    .map((edge) => endpoints[2 * edge] + endpoints[2 * edge + 1] - node)
    .sort((u, v) => nodes.degrees[v] - nodes.degrees[u]);
}

function buildNodeScene(node) {
  const title = `node ${nodes.ids[node]}`;
  if (!isDrawn(node))
    return {
      title,
      layers: backgroundLayers,
      legend: [backgroundLegend],
      caption: "This node is not drawn.",
      focus: [],
    };
  return {
    title,
    layers: [
      ...backgroundLayers,
      createEdgeLayer(
        filterEdges((u, v) => u === node || v === node),
        "found",
        { weight: 1.6 },
      ),
      createNodeLayer(findDrawnNeighbors(node), "ink"),
      {
        ...createNodeLayer([node], "found"),
        radius: (scale) => getNodeRadius(scale) + 3,
        outline: "surface",
      },
    ],
    legend: [
      { color: "found", label: "the node and its edges" },
      { color: "ink", label: "its neighbors" },
      backgroundLegend,
    ],
    focus: [node],
  };
}

/** Return the node or the disc's dimension at (x, y). Small nodes are picked only inside a selected disc. */
function findTarget(x, y, scale) {
  const getDistance = (coordinates, index) =>
    Math.hypot(coordinates[2 * index] - x, coordinates[2 * index + 1] - y);
  const column =
    discs.columns[discIndices.find((disc) => getDistance(discs.centers, disc) < discs.radii[disc])];
  const discTarget = column >= 0 ? { column } : undefined;
  const isDiscSelected = state.side === "output" && state.column === column;
  if (discTarget && !isDiscSelected && getNodeRadius(scale) < MIN_PICKABLE_RADIUS) return discTarget;
  const node = drawnNodes.reduce((best, other) =>
    getDistance(points, other) < getDistance(points, best) ? other : best,
  );
  return getDistance(points, node) * scale < getNodeRadius(scale) + 2 ? { node } : discTarget;
}
