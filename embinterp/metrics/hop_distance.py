"""Multi-source breadth-first search."""

import numpy as np
from numpy.typing import NDArray

from embinterp.core.graph import Graph
from embinterp.utils.jit import compile_kernel

MAX_SOURCES = 64
_STEPS_PER_CALL = 100_000


def compute_closeness(graph: Graph, sources: NDArray[np.integer]) -> NDArray[np.float32]:
    """Return 1 / (1 + hops) between each node and each of up to 64 distinct sources; 0 without a path.

    The searches run together, one bit of a word each, so they share most of their passes over the edges.
    """
    result = np.zeros((graph.n_nodes, len(sources)), dtype=np.float32)
    visited, pending = np.zeros((2, graph.n_nodes), dtype=np.uint64)
    frontier = np.zeros(graph.n_nodes, dtype=np.int64)
    pending[sources] = np.uint64(1) << np.arange(len(sources), dtype=np.uint64)
    frontier[: len(sources)] = sources
    frontier_size, hops = len(sources), 0
    while frontier_size:
        frontier[:frontier_size].sort()  # a large frontier is then read in memory order
        frontier_size, hops = _advance_searches(
            graph.adjacency.indptr,
            graph.adjacency.indices,
            visited,
            pending,
            frontier,
            frontier_size,
            hops,
            result,
        )
    return result


@compile_kernel()
def _advance_searches(
    indptr: NDArray,
    indices: NDArray,
    visited: NDArray,
    pending: NDArray,
    frontier: NDArray,
    frontier_size: int,
    hops: int,
    result: NDArray,
) -> tuple[int, int]:
    """Advance whole hops until the step limit. `pending` holds the searches that just reached each node."""
    nodes, searches = np.empty_like(frontier), np.empty_like(pending)
    step_count = 0
    while frontier_size and step_count < _STEPS_PER_CALL:
        value = np.float32(1 / (1 + hops))
        for i in range(frontier_size):
            node = nodes[i] = frontier[i]
            bits = searches[i] = pending[node]
            visited[node] |= bits
            pending[node] = 0
            for source in range(result.shape[1]):
                result[node, source] += value * np.float32((bits >> np.uint64(source)) & np.uint64(1))
        n_nodes, frontier_size, hops = frontier_size, 0, hops + 1
        for i in range(n_nodes):
            start, stop = indptr[nodes[i]], indptr[nodes[i] + 1]
            step_count += stop - start + 1
            for j in range(start, stop):
                neighbor = indices[j]
                new_bits = searches[i] & ~visited[neighbor]
                if new_bits:
                    if not pending[neighbor]:
                        frontier[frontier_size] = neighbor
                        frontier_size += 1
                    pending[neighbor] |= new_bits
    return frontier_size, hops
