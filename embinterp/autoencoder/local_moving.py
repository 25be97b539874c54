"""Modularity maximization by local moving: of nodes into clusters, and of clusters between communities.

A library's Leiden takes four to six times as long as `find_clusters`, and its copy of a large graph would
be the peak memory of a fit. Leiden thus also remains an independent reference for scoring.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.autoencoder.preprocessing import Labels, aggregate_adjacency, renumber_labels
from embinterp.utils.jit import compile_kernel

_MAX_SWEEPS = 4
_MIN_MOVED_FRACTION = 1e-3


def find_clusters(adjacency: sparse.csr_array, resolution: float, rng: np.random.Generator) -> Labels:
    """Run Louvain's method with a refinement at every level (Rotta and Noack, 2011)."""
    n_nodes = adjacency.shape[0]
    resolutions = np.full(n_nodes, float(resolution))
    labels = move_nodes(adjacency, np.arange(n_nodes), resolutions, rng)
    if labels.max() + 1 == n_nodes:
        return labels
    merged = find_clusters(aggregate_adjacency(adjacency, labels), resolution, rng)
    return move_nodes(adjacency, merged[labels], resolutions, rng)


def move_nodes(
    adjacency: sparse.csr_array, labels: Labels, resolutions: NDArray[np.float64], rng: np.random.Generator
) -> Labels:
    """Move each row of `adjacency` to the neighboring label that maximizes modularity at its resolution."""
    degrees, moved_labels = adjacency.sum(axis=1), labels.astype(np.int32)
    arrays = adjacency.indptr.astype(np.intp), adjacency.indices.astype(np.int32, copy=False), adjacency.data
    penalties, volumes = resolutions * degrees / degrees.sum(), np.bincount(labels, degrees)
    order, is_pending = rng.permutation(len(labels)), np.ones(len(labels), dtype=bool)
    for _ in range(_MAX_SWEEPS):
        n_moved = _sweep_nodes(*arrays, degrees, penalties, order, is_pending, moved_labels, volumes)
        if n_moved <= _MIN_MOVED_FRACTION * len(labels):
            break
    return renumber_labels(moved_labels)


@compile_kernel()
def _sweep_nodes(
    indptr: NDArray,
    indices: NDArray,
    weights: NDArray,
    degrees: NDArray,
    penalties: NDArray,
    order: NDArray,
    is_pending: NDArray,
    labels: NDArray,
    volumes: NDArray,
) -> int:
    """Visit the pending nodes, and return how many moved. A move makes the node's neighbors pending."""
    links, n_moved = np.zeros(len(volumes)), 0
    for node in order:
        if not is_pending[node]:
            continue
        is_pending[node] = False
        start, stop, current, penalty = indptr[node], indptr[node + 1], labels[node], penalties[node]
        for entry in range(start, stop):
            links[labels[indices[entry]]] += weights[entry] * (indices[entry] != node)
        volumes[current] -= degrees[node]
        best, best_gain = current, links[current] - penalty * volumes[current]
        for entry in range(start, stop):
            label = labels[indices[entry]]
            gain = links[label] - penalty * volumes[label]
            links[label] = 0  # a repeated label then has a lower gain than before
            if gain > best_gain:
                best, best_gain = label, gain
        labels[node] = best
        volumes[best] += degrees[node]
        if best != current:
            n_moved += 1
            for entry in range(start, stop):
                is_pending[indices[entry]] |= labels[indices[entry]] != best
    return n_moved
