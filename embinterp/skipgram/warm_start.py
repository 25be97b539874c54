"""Initial center and context vectors, from the center vectors of an earlier training."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.core.embedding import Embedding
from embinterp.core.graph import Graph
from embinterp.errors import SettingsError
from embinterp.utils.formatting import format_names

_PROPAGATION_STEPS = 8
_MIN_RELATIVE_COSINE = 0.5


def build_initial_table(graph: Graph, initial: Embedding, n_dims: int, seed: int) -> NDArray[np.float32]:
    """Return the center vectors of the nodes of `graph`, followed by their estimated context vectors.

    A new node, and a node whose earlier vector disagrees with its current neighbors, starts from the weighted
    mean of its neighbors. Trained context vectors are close to the center vectors reflected along their mean
    direction, which encodes the negative offset of all scores, so that reflection initializes them.
    """
    if initial.n_dims != n_dims:
        raise SettingsError(
            f"base_dims must equal the initial vectors' {initial.n_dims} dimensions, got {n_dims}"
        )
    rows = initial.find(graph.ids)
    is_known = rows >= 0
    if not is_known.any():
        raise SettingsError(
            f"the initial vectors have no node of the graph; their ids are {format_names(initial.ids, 3)}"
        )
    table = np.zeros((2 * graph.n_nodes, n_dims), np.float32)
    centers, contexts = np.split(table, 2)
    centers[is_known] = initial.vectors[rows[is_known]]
    mean = (centers.sum(axis=0, dtype=np.float64) / is_known.sum()).astype(np.float32)
    adjacency = (graph.adjacency / graph.adjacency.data.max()).astype(np.float32)

    np.subtract(centers, mean, out=contexts, where=is_known[:, None])
    _propagate_vectors(adjacency, centers, is_known & ~_find_stale_nodes(adjacency, contexts))
    centers[~is_known] += np.random.default_rng(seed).uniform(-1, 1, ((~is_known).sum(), n_dims)) / n_dims

    direction = mean / (np.linalg.norm(mean) or 1)
    np.outer(centers @ direction, -2 * direction, out=contexts)
    contexts += centers
    return table


def _find_stale_nodes(adjacency: sparse.csr_array, centered: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Mark the nodes whose cosine with the sum of their neighbors is far below the median of that cosine."""
    sums = adjacency @ centered
    norms = np.sqrt(np.vecdot(sums, sums) * np.vecdot(centered, centered))
    is_stale = norms > 0
    if is_stale.any():
        cosines = np.vecdot(sums, centered)[is_stale] / norms[is_stale]
        median = np.median(cosines)
        is_stale[norms > 0] = cosines < median - (1 - _MIN_RELATIVE_COSINE) * abs(median)
    return is_stale


def _propagate_vectors(
    adjacency: sparse.csr_array, vectors: NDArray[np.float32], is_valid: NDArray[np.bool_]
) -> None:
    """Replace each invalid row by the weighted mean of its valid neighbors, in breadth-first order."""
    for _ in range(_PROPAGATION_STEPS):
        pending = np.flatnonzero(~is_valid)
        arcs = adjacency[pending].multiply(is_valid).tocsr()
        degrees = arcs.sum(axis=1)
        is_reached = degrees > 0
        if not is_reached.any():
            return
        vectors[pending[is_reached]] = arcs[is_reached] @ vectors / degrees[is_reached, None]
        is_valid[pending[is_reached]] = True
