"""Uniform sampling of node pairs and non-edges. In a bipartite graph, every pair joins the two sides."""

import numpy as np
from numpy.typing import NDArray

from embinterp.core.graph import Graph
from embinterp.model_selection.bipartite import find_sides, orient_edges

NON_EDGES_PER_EDGE = 5


def encode_pairs(pairs: NDArray[np.integer], n_nodes: int) -> NDArray[np.int64]:
    """Return one integer key per unordered pair. The keys of `graph.edges` are in ascending order."""
    first, second = pairs[:, 0], pairs[:, 1]
    return np.minimum(first, second).astype(np.int64) * n_nodes + np.maximum(first, second)


def isin_sorted(keys: NDArray[np.int64], sorted_keys: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Return whether each of `keys` is in the ascending array `sorted_keys`."""
    if not len(sorted_keys):
        return np.zeros(len(keys), dtype=bool)
    order = np.argsort(keys)  # ascending searches are cache-friendly
    ascending, is_found = keys[order], np.empty(len(keys), dtype=bool)
    is_found[order] = sorted_keys.take(np.searchsorted(sorted_keys, ascending), mode="clip") == ascending
    return is_found


def sample_pairs(graph: Graph, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Draw `count` pairs of distinct nodes, linked or not, with replacement; shape (count, 2)."""
    if (sides := find_sides(graph)) is not None:
        return np.column_stack([rng.choice(np.flatnonzero(side), count) for side in (sides, ~sides)])
    first = rng.integers(graph.n_nodes, size=count)
    return np.column_stack([first, (first + rng.integers(1, graph.n_nodes, size=count)) % graph.n_nodes])


def sample_non_edges(graph: Graph, count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    """Draw `count` distinct unlinked pairs, or all of them if there are fewer; shape (count, 2)."""
    if (sides := find_sides(graph)) is not None:
        left, right = np.flatnonzero(sides), np.flatnonzero(~sides)
        sources, targets = orient_edges(graph.edges, sides).T
        index_in_side = np.where(sides, np.cumsum(sides), np.cumsum(~sides)) - 1
        edge_indices = np.sort(index_in_side[sources] * len(right) + index_in_side[targets])
        rows, columns = np.divmod(
            _sample_excluding(len(left) * len(right), edge_indices, count, rng), len(right)
        )
        return np.sort(np.column_stack([left[rows], right[columns]]), axis=1)

    # Pairs are indexed in row-major order over the strict upper triangle.
    row_offsets = np.concatenate([[0], np.cumsum(np.arange(graph.n_nodes - 1, 0, -1))])
    edge_indices = (row_offsets - np.arange(graph.n_nodes) - 1)[graph.edges[:, 0]]
    edge_indices += graph.edges[:, 1]
    indices = _sample_excluding(int(row_offsets[-1]), edge_indices, count, rng)
    rows = np.searchsorted(row_offsets, indices, side="right") - 1
    return np.column_stack([rows, indices - row_offsets[rows] + rows + 1])


def _sample_excluding(
    stop: int, excluded: NDArray[np.int64], count: int, rng: np.random.Generator
) -> NDArray[np.int64]:
    """Draw up to `count` distinct integers below `stop` that are not in the ascending array `excluded`."""
    n_allowed = stop - len(excluded)
    ranks = np.sort(rng.choice(n_allowed, min(count, n_allowed), replace=False, shuffle=False))
    allowed_counts = np.arange(0, -len(excluded), -1)
    allowed_counts += excluded
    return ranks + np.searchsorted(allowed_counts, ranks, side="right")
