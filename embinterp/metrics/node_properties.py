"""Structural properties of nodes."""

import numpy as np
from numpy.typing import NDArray

from embinterp.core.graph import Graph
from embinterp.utils.batching import iterate_batch_slices
from embinterp.utils.jit import compile_kernel

_DAMPING = 0.85
_PAGERANK_TOLERANCE = 1e-6
_MAX_BATCH_PATHS = 1 << 24


def compute_pagerank(graph: Graph) -> NDArray[np.float64]:
    """Return weighted PageRank with damping 0.85, by power iteration."""
    inverse_degrees = 1 / np.where(graph.degrees > 0, graph.degrees, np.inf)
    ranks, change = np.full(graph.n_nodes, 1 / graph.n_nodes), np.inf
    while change > _PAGERANK_TOLERANCE:
        updated = _DAMPING * (graph.adjacency @ (ranks * inverse_degrees))
        updated += (1 - updated.sum()) / graph.n_nodes
        ranks, change = updated, np.abs(updated - ranks).sum()
    return ranks


def compute_clustering(graph: Graph, rows: NDArray[np.integer]) -> NDArray[np.float64]:
    """Return the unweighted local clustering coefficient of the nodes `rows`."""
    adjacency, degrees = graph.adjacency.sign(), np.diff(graph.adjacency.indptr).astype(np.float64)
    selected = adjacency[rows]
    mean_path_count = int(np.minimum(selected @ degrees, graph.n_nodes).mean())
    batches = iterate_batch_slices(len(rows), mean_path_count, _MAX_BATCH_PATHS)
    closed_paths = np.concatenate(
        [((selected[batch] @ adjacency) * selected[batch]).sum(axis=1) for batch in batches]
    )
    return closed_paths / np.maximum(degrees[rows] * (degrees[rows] - 1), 1)


def compute_core_numbers(graph: Graph) -> NDArray[np.int64]:
    """Return, for each node, the largest k such that it is in a subgraph of minimum degree k."""
    indptr = graph.adjacency.indptr.astype(np.int64)
    return _peel_cores(indptr, graph.adjacency.indices.astype(np.int32, copy=False), np.diff(indptr))


@compile_kernel()
def _peel_cores(indptr: NDArray, indices: NDArray, degrees: NDArray) -> NDArray:
    """Remove nodes in order of remaining degree, which turns `degrees` into core numbers in place."""
    stack, n_removed, core = np.empty(len(degrees), dtype=np.int64), 0, 0
    while n_removed < len(degrees):
        size = 0
        for node in range(len(degrees)):
            if degrees[node] == core:
                stack[size] = node
                size += 1
        while size:
            size, n_removed = size - 1, n_removed + 1
            node = stack[size]
            for neighbor in indices[indptr[node] : indptr[node + 1]]:
                if degrees[neighbor] > core:
                    degrees[neighbor] -= 1
                    if degrees[neighbor] == core:
                        stack[size] = neighbor
                        size += 1
        core += 1
    return degrees
