"""Counts of short paths between nodes, which are the local evidence for a link. Edge weights are ignored."""

import numpy as np
from numpy.typing import NDArray

from embinterp.core.graph import Graph
from embinterp.utils.batching import iterate_batch_slices
from embinterp.utils.jit import compile_kernel

COMMON_NEIGHBORS, RESOURCE_ALLOCATION, THREE_STEP_PATHS, THREE_STEP_NORMALIZED, THREE_STEP_ALLOCATION = range(
    5
)

_MAX_INTERMEDIATE_DEGREE = 4_096
_MAX_EXPANDED_NODES = 32
_SOURCES_PER_CALL = 1 << 14


def compute_path_features(
    graph: Graph, sources: NDArray[np.integer], targets: NDArray[np.integer]
) -> NDArray[np.float64]:
    """Return five sums over the paths between unlinked pairs; shape (n_pairs, 5).

    The columns are the number of two-step paths, their sum weighted by 1 / degree of the inner node, the
    number of three-step paths, and their sums weighted by 1 / sqrt(degree) and by 1 / degree of both inner
    nodes. Consecutive pairs with the same source share one traversal.
    """
    return _sum_paths(*_get_kernel_arrays(graph), sources.astype(np.int64), targets.astype(np.int64))


def find_well_connected_pairs(graph: Graph, is_bipartite: bool, count: int) -> NDArray[np.int64]:
    """Return about `count` unlinked pairs of highest resource allocation, sorted, with the lower row first.

    In a bipartite graph the paths have three steps, and pass through the 32 nodes most similar to the source.
    Paths through a node of more than 4,096 neighbors are skipped.
    """
    arrays = _get_kernel_arrays(graph)
    count = min(count, graph.n_nodes**2)
    keys, scores, threshold = np.empty(0, dtype=np.int64), np.empty(0), 0.0
    for batch in iterate_batch_slices(graph.n_nodes, 1, _SOURCES_PER_CALL):
        source = batch.start
        while source < batch.stop:
            source, new_keys, new_scores = _collect_pairs(
                *arrays, source, batch.stop, is_bipartite, threshold, count
            )
            keys, scores = np.append(keys, new_keys), np.append(scores, new_scores)
            if len(keys) > count:
                best = np.argpartition(scores, -count)[-count:]
                keys, scores = keys[best], scores[best]
                threshold = scores.min()
    return np.column_stack(np.divmod(np.unique(keys), graph.n_nodes))


def _get_kernel_arrays(graph: Graph) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float64]]:
    indptr = graph.adjacency.indptr.astype(np.int64)
    return indptr, graph.adjacency.indices.astype(np.int32, copy=False), 1 / np.maximum(np.diff(indptr), 1)


@compile_kernel()
def _sum_paths(
    indptr: NDArray, indices: NDArray, inverse_degrees: NDArray, sources: NDArray, targets: NDArray
) -> NDArray:
    features = np.zeros((len(sources), 5))
    # Per node: the two-step paths from the source, unweighted and in both weightings, and 1 / sqrt(degree).
    sums = np.zeros((len(inverse_degrees), 4))
    for pair in range(len(sources)):
        source, target = sources[pair], targets[pair]
        if pair == 0 or source != sources[pair - 1]:
            for inner in indices[indptr[source] : indptr[source + 1]]:
                weight = np.sqrt(inverse_degrees[inner])
                for node in indices[indptr[inner] : indptr[inner + 1]]:
                    sums[node, 0] += 1
                    sums[node, 1] += weight
                    sums[node, 2] += inverse_degrees[inner]
                    sums[node, 3] = np.sqrt(inverse_degrees[node])
        count = normalized = allocation = 0.0
        for inner in indices[indptr[target] : indptr[target + 1]]:
            count += sums[inner, 0]
            normalized += sums[inner, 1] * sums[inner, 3]
            allocation += sums[inner, 2] * sums[inner, 3] ** 2
        features[pair, COMMON_NEIGHBORS] = sums[target, 0]
        features[pair, RESOURCE_ALLOCATION] = sums[target, 2]
        features[pair, THREE_STEP_PATHS] = count
        features[pair, THREE_STEP_NORMALIZED] = normalized
        features[pair, THREE_STEP_ALLOCATION] = allocation
        if pair + 1 < len(sources) and source != sources[pair + 1]:
            for inner in indices[indptr[source] : indptr[source + 1]]:
                for node in indices[indptr[inner] : indptr[inner + 1]]:
                    sums[node, 0] = sums[node, 1] = sums[node, 2] = 0
    return features


@compile_kernel()
def _propagate_mass(
    indptr: NDArray,
    indices: NDArray,
    inverse_degrees: NDArray,
    nodes: NDArray,
    masses: NDArray,
    buffer: NDArray,
) -> tuple[NDArray, NDArray]:
    """Divide each node's mass among its neighbors. `buffer` holds zeros on entry and on return."""
    reached = []
    for index, node in enumerate(nodes):
        if indptr[node + 1] - indptr[node] <= _MAX_INTERMEDIATE_DEGREE:
            for neighbor in indices[indptr[node] : indptr[node + 1]]:
                if buffer[neighbor] == 0:
                    reached.append(neighbor)
                buffer[neighbor] += masses[index] * inverse_degrees[node]
    reached_nodes, reached_masses = np.empty(len(reached), dtype=np.int32), np.empty(len(reached))
    for index, node in enumerate(reached):
        reached_nodes[index], reached_masses[index], buffer[node] = node, buffer[node], 0
    return reached_nodes, reached_masses


@compile_kernel()
def _select_heaviest(nodes: NDArray, masses: NDArray) -> tuple[NDArray, NDArray]:
    """Move the nodes of largest mass to the front by insertion, and return them."""
    for index in range(1, len(nodes)):
        node, mass, position = nodes[index], masses[index], min(index, _MAX_EXPANDED_NODES)
        while position and masses[position - 1] < mass:
            nodes[position], masses[position] = nodes[position - 1], masses[position - 1]
            position -= 1
        nodes[position], masses[position] = node, mass
    return nodes[:_MAX_EXPANDED_NODES], masses[:_MAX_EXPANDED_NODES]


@compile_kernel()
def _collect_pairs(
    indptr: NDArray,
    indices: NDArray,
    inverse_degrees: NDArray,
    source: int,
    stop: int,
    is_bipartite: bool,
    threshold: float,
    max_count: int,
) -> tuple[int, NDArray, NDArray]:
    """Collect pairs above `threshold` up to `max_count`. Return the next source, their keys and scores."""
    n_nodes, count = len(inverse_degrees), 0
    keys, scores = np.empty(max_count + n_nodes, dtype=np.int64), np.empty(max_count + n_nodes)
    buffer, excluded_for = np.zeros(n_nodes), np.full(n_nodes, -1)
    while source < stop and count < max_count:
        neighbors = indices[indptr[source] : indptr[source + 1]]
        for neighbor in neighbors:
            excluded_for[neighbor] = source
        nodes, masses = _propagate_mass(
            indptr, indices, inverse_degrees, neighbors, np.ones(len(neighbors)), buffer
        )
        if is_bipartite:
            nodes, masses = _select_heaviest(nodes, masses)
            nodes, masses = _propagate_mass(indptr, indices, inverse_degrees, nodes, masses, buffer)
        for index, node in enumerate(nodes):
            # Truncated three-step scores are not symmetric, so they are collected from both sides.
            is_new = excluded_for[node] != source and (is_bipartite or node > source)
            if is_new and masses[index] > threshold:
                keys[count], scores[count] = min(source, node) * n_nodes + max(source, node), masses[index]
                count += 1
        source += 1
    return source, keys[:count], scores[:count]
