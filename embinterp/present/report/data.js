// The run, decoded from what payload.py wrote, and queries on it.

const ARRAY_TYPES = { u1: Uint8Array, u2: Uint16Array, u4: Uint32Array, f4: Float32Array, f8: Float64Array };

/** Return `value` with every object that encoding.py created replaced by its decoded content. */
async function decodeValue(value) {
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return Promise.all(value.map(decodeValue));
  if (!("base64" in value)) {
    const values = await decodeValue(Object.values(value));
    return Object.fromEntries(Object.keys(value).map((key, index) => [key, values[index]]));
  }
  const binary = atob(value.base64);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  const response = new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate")));
  return value.dtype === "json"
    ? response.json()
    : new ARRAY_TYPES[value.dtype](await response.arrayBuffer());
}

const run = await decodeValue(payload);
const { nodes, points, endpoints, discs, sides, communityNames, communitySizes } = run;
const drawnNodes = createRange(points.length / 2);
const drawnEdges = createRange(endpoints.length / 2);
const hasAllNodes = nodes.ids.length === run.nodeCount;

for (const relation of [nodes.communities, nodes.memberships]) {
  relation.offsets = new Uint32Array(relation.counts.length + 1);
  relation.counts.forEach((count, node) => (relation.offsets[node + 1] = relation.offsets[node] + count));
}

const isDrawn = (node) => node < drawnNodes.length;
const filterEdges = (test) =>
  drawnEdges.filter((edge) => test(endpoints[2 * edge], endpoints[2 * edge + 1], edge));
const getNodeCommunities = (node) => [
  ...nodes.communities.indices.subarray(nodes.communities.offsets[node], nodes.communities.offsets[node + 1]),
];
const getMembershipValue = (entry) => nodes.memberships.values[nodes.memberships.codes[entry]];
const formatCommunity = (community) => communityNames[community].replace(/^\d+$/, "community $&");
const formatColumns = (side, columns) =>
  columns.map((column) => sides[side].dimensions[column].name).join(" + ");

/** Return the nodes that `relation` links to `index`, each with its entry in the relation's arrays. */
function findMembers({ offsets, indices }, index) {
  const members = [];
  for (let node = 0; node < nodes.ids.length; node++) {
    for (let entry = offsets[node]; entry < offsets[node + 1]; entry++)
      if (indices[entry] === index) members.push({ node, entry });
  }
  return members;
}

/** Return the members of an output dimension as {node, value}, by descending membership. */
function findDimensionMembers(column) {
  return findMembers(nodes.memberships, column)
    .map(({ node, entry }) => ({ node, value: getMembershipValue(entry) }))
    .sort((a, b) => b.value - a.value);
}

/** Return the memberships of `node` as {column, value}, by descending value. */
function getNodeMemberships(node) {
  const { offsets, counts, indices } = nodes.memberships;
  return createRange(counts[node])
    .map((index) => ({
      column: indices[offsets[node] + index],
      value: getMembershipValue(offsets[node] + index),
    }))
    .sort((a, b) => b.value - a.value);
}

/** Return the largest positive values of a drawn node as {column, value}. */
function getTopDimensions(node, side) {
  const { columns, values } = nodes.topDimensions[side];
  const count = columns.length / drawnNodes.length;
  return createRange(count)
    .map((rank) => ({ column: columns[count * node + rank], value: values[count * node + rank] }))
    .filter(({ value }) => value > 0);
}

const getStrongestColumn = (node, side) =>
  side === "output" ? nodes.assignments[node] : getTopDimensions(node, side)[0]?.column;

/** Return each drawn edge's highest importance level, from 0 (none) to 3, in any of `columns`. */
function getImportanceLevels(side, columns) {
  const { dimensions, importance } = sides[side];
  const levels = new Uint8Array(drawnEdges.length);
  const raiseLevel = (edge, level) => (levels[edge] = Math.max(levels[edge], level));
  for (const column of columns) {
    if (importance.bitPlanes) {
      for (const edge of drawnEdges) {
        const bit = edge * dimensions.length + column;
        const [low, high] = importance.bitPlanes.map((plane) => (plane[bit >> 3] >> (7 - (bit & 7))) & 1);
        raiseLevel(edge, low + 2 * high);
      }
    } else {
      for (let entry = importance.offsets[column]; entry < importance.offsets[column + 1]; entry++)
        raiseLevel(importance.edges[entry], importance.levels[entry]);
    }
  }
  return levels;
}

/**
 * Return the scores and edge counts of `community` against the heat map's `column`, or by default against its
 * set of dimensions. Return undefined if it has no such match.
 */
function getMatch(side, community, column) {
  const { communities, dimensions, heatmap } = sides[side];
  const cell = heatmap.cells[community]?.[heatmap.columns.indexOf(column)];
  const match = cell
    ? { ...cell, columns: [column], edges: dimensions[column].edges }
    : communities[community]?.set;
  if (!match) return undefined;
  const found = match.shared_edges;
  return {
    ...match,
    isPair: Boolean(cell),
    found,
    missed: communities[community].edges - found,
    added: match.edges - found,
  };
}
