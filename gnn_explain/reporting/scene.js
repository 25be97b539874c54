// The scene of one target: its subgraph or its structural formula, with the top edges highlighted.

const { targets } = payload;
const DEFAULT_EDGE_COUNT = 5;

const getEdgeNoun = (target) => (target.structure ? "bond" : "edge");
const formatTopEdges = (target, count) =>
  count === 1 ? `top ${getEdgeNoun(target)}` : `top ${count} ${getEdgeNoun(target)}s`;
const getMaxEdgeScore = ({ supporting, opposing }) =>
  Math.max(supporting[0]?.score ?? 0, -(opposing[0]?.score ?? 0));

/** Return the top `count` supporting edges, and up to as many opposing edges whose scores are at least as large. */
function selectEdges({ supporting, opposing }, count) {
  const threshold = supporting[count - 1]?.score ?? 0;
  return {
    supporting: supporting.slice(0, count),
    opposing: opposing.filter(({ score }) => -score >= threshold).slice(0, count || DEFAULT_EDGE_COUNT),
  };
}

function computeBounds(points) {
  const [xs, ys] = [0, 1].map((axis) => points.filter((_, index) => index % 2 === axis));
  return [Math.min(...xs) - 0.1, Math.min(...ys) - 0.1, Math.max(...xs) + 0.1, Math.max(...ys) + 0.1];
}

function createLineLayer(points, endpoints, style) {
  return { points, endpoints, lines: createRange(endpoints.length / 2), ...style };
}

/** Build the scene of `target` with its top `count` edges. `focusedEdge` is shaded. */
function buildScene(target, count, focusedEdge) {
  const { supporting, opposing } = selectEdges(target, count);
  const edges = [...supporting, ...opposing].sort((a, b) => Math.abs(a.score) - Math.abs(b.score));
  const scene = (target.structure ? buildMoleculeScene : buildSubgraphScene)(target, edges);
  if (focusedEdge)
    scene.layers.unshift(
      createLineLayer(target.points, focusedEdge.endpoints, {
        color: "ink",
        alpha: 0.2,
        width: (scale) => (target.structure ? 0.7 * scale : 26),
      }),
    );
  const edgeLegend = [
    supporting.length && {
      color: "positive",
      lineWidth: 4,
      label: `${formatTopEdges(target, count)} for ${target.isRegression ? "a higher value" : "the prediction"}`,
    },
    opposing.length && { color: "negative", lineWidth: 4, label: `${getEdgeNoun(target)}s against it` },
  ];
  const omitted =
    target.nodes.length < target.candidateCount &&
    `${target.nodes.length} of ${formatCount(target.candidateCount, "node")} are drawn.`;
  return {
    ...scene,
    bounds: computeBounds(target.points),
    title: `${target.name}: ${target.prediction}`,
    legend: [...edgeLegend, ...scene.legend].filter(Boolean),
    caption: [scene.caption, omitted].filter(Boolean).join(" "),
  };
}

function buildSubgraphScene(target, edges) {
  const { points, centers, groups, groupNames, groupColors, isHeterogeneous, paths } = target;
  const isLink = payload.task === "link";
  const maxScore = getMaxEdgeScore(target);
  const pathNodes = paths.flatMap(({ nodes }) => nodes);
  const evidenceNodes = new Set([
    ...centers,
    ...pathNodes,
    ...edges.toReversed().flatMap(({ endpoints }) => endpoints),
  ]);
  const getRadius = (node) => (centers.includes(node) ? 12 : evidenceNodes.has(node) ? 8 : 5);
  const nodes = [
    ...evidenceNodes,
    ...createRange(target.nodes.length).filter((node) => !evidenceNodes.has(node)),
  ];
  const isLabeled = Object.keys(groupNames).some((group) => group >= 0);
  return {
    padding: [45, 32],
    maxScale: 170,
    layers: [
      ...paths.map((path) =>
        createLineLayer(points, path.nodes.flatMap((node) => [node, node]).slice(1, -1), {
          color: "highlight",
          width: 18,
        }),
      ),
      createLineLayer(points, target.endpoints, { color: "faint", width: 1 }),
      ...edges.map(({ endpoints, score, isDirected }) =>
        createLineLayer(points, endpoints, {
          color: score > 0 ? "positive" : "negative",
          width: 1.8 + (6 * Math.abs(score)) / maxScore,
          arrow: isDirected,
        }),
      ),
      createLineLayer(points, isLink ? centers : [], { color: "ink", width: 2.5, dash: [8, 6] }),
      ...nodes.toReversed().map((node) => ({
        points,
        markers: [node],
        color: getCategoryColor(groupColors[groups[node]]),
        alpha: evidenceNodes.has(node) || !edges.length ? 1 : 0.55,
        radius: getRadius(node),
        shape: isHeterogeneous ? groups : undefined,
        outline: centers.includes(node) ? "ink" : "surface",
        outlineWidth: centers.includes(node) ? 3 : 1.5,
      })),
    ],
    labels: (scale) =>
      nodes
        .filter((node) => evidenceNodes.has(node) || scale > 55)
        .map((node) => ({
          x: points[2 * node],
          y: points[2 * node + 1],
          text: truncateText(target.nodes[node], 28),
          offset: getRadius(node) + 2,
          ...(evidenceNodes.has(node) ? { size: 12.5, isBold: true } : { size: 11, color: "muted" }),
        })),
    legend: [
      isLink && { color: "ink", lineWidth: 2, dash: [4, 2], label: "explained link" },
      paths.length && { color: "highlight", lineWidth: 9, label: "strongest paths" },
      centers.length && { color: "surface", outline: "ink", label: isLink ? "endpoints" : "target" },
      ...Object.entries(isLabeled ? groupNames : {}).map(([group, name]) => ({
        color: getCategoryColor(groupColors[group]),
        shape: isHeterogeneous ? Number(group) : 0,
        label: truncateText(name, 40),
      })),
    ],
    caption: isLabeled && !isHeterogeneous && "Node colors are true classes.",
  };
}

/** Return a position for the index of `atom`, in the widest angle between its bonds. */
function findIndexPosition({ points, endpoints, structure }, atom) {
  const [x, y] = [points[2 * atom], points[2 * atom + 1]];
  const neighbors = endpoints.filter((_, index) => endpoints[index ^ 1] === atom);
  const angles = neighbors
    .map((neighbor) => Math.atan2(points[2 * neighbor + 1] - y, points[2 * neighbor] - x))
    .sort((a, b) => a - b);
  const gaps = angles.map((angle, index) => (angles[index + 1] ?? angles[0] + 2 * Math.PI) - angle);
  const widest = gaps.indexOf(Math.max(...gaps));
  const angle = angles.length ? angles[widest] + gaps[widest] / 2 : 0;
  const distance = 0.36 + 0.09 * structure.labels[atom].length;
  return { x: x + distance * Math.cos(angle), y: y + distance * Math.sin(angle) };
}

function buildMoleculeScene(target, edges) {
  const { points, structure } = target;
  const maxScore = getMaxEdgeScore(target);
  const createBondLayer = (lines, dash) =>
    createLineLayer(lines, createRange(lines.length / 2), {
      color: "ink",
      width: (scale) => 0.6 + scale / 45,
      dash,
    });
  const getPosition = (atom) => ({ x: points[2 * atom], y: points[2 * atom + 1] });
  const atomLabels = structure.labels.flatMap((text, atom) =>
    text
      ? {
          ...getPosition(atom),
          text,
          color: `element-${structure.elements[atom]}`,
          size: (scale) => 0.4 * scale,
          isBold: true,
          isCentered: true,
        }
      : [],
  );
  const indexLabels = [...new Set(edges.flatMap(({ endpoints }) => endpoints))].map((atom) => ({
    ...findIndexPosition(target, atom),
    text: String(atom),
    color: "muted",
    size: 10.5,
    isCentered: true,
  }));
  return {
    padding: [42, 42],
    maxScale: 75,
    layers: [
      // Each highlight first erases those beneath it, so that they do not add up at a shared atom.
      ...edges.flatMap(({ endpoints, score }) =>
        [
          { color: "surface" },
          { color: score > 0 ? "positive" : "negative", alpha: 0.16 + (0.3 * Math.abs(score)) / maxScore },
        ].map((style) => createLineLayer(points, endpoints, { ...style, width: (scale) => 0.46 * scale })),
      ),
      createBondLayer(structure.solidLines),
      createBondLayer(structure.dashedLines, [3, 3]),
    ],
    labels: (scale) => (scale > 40 ? [...atomLabels, ...indexLabels] : atomLabels),
    legend: [],
    caption: "A stronger color is a larger score. Numbers are atom indices.",
  };
}
