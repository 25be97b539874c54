"""Blockwise top-k selection from matrices that may be memory-mapped."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from embinterp.metrics.edge_importance import compute_edge_importance
from embinterp.utils.batching import IN_CACHE, iterate_batch_slices


def iterate_row_blocks(vectors: NDArray) -> Iterator[tuple[slice, NDArray]]:
    """Yield consecutive row slices of `vectors`, each with its block of rows."""
    return ((rows, np.asarray(vectors[rows])) for rows in iterate_batch_slices(*vectors.shape))


def find_top_indices(
    values: NDArray, count: int, ties: Callable[[NDArray[np.intp]], NDArray] | None = None
) -> NDArray[np.intp]:
    """Return the indices of the `count` largest values, in descending order of value.

    Equal values are ordered by descending `ties(indices)`, and then by ascending index.

    >>> find_top_indices(np.array([1, 7, 3, 7]), 3)
    array([1, 3, 2])
    """
    candidates = np.arange(len(values))
    if count < len(values):
        candidates = np.flatnonzero(values >= np.partition(values, -count)[-count])
    if ties is not None and len(np.unique(values[candidates])) < len(candidates):
        candidates = candidates[np.argsort(-ties(candidates), kind="stable")]
    return candidates[np.argsort(-values[candidates], kind="stable")[:count]]


def rank_in_group(groups: NDArray[np.integer], keys: NDArray, *ties: NDArray) -> NDArray[np.intp]:
    """Return the zero-based rank of each item within its group, by ascending key.

    >>> rank_in_group(np.array([0, 1, 0]), np.array([9.0, 5.0, 2.0]))
    array([1, 0, 0])
    """
    order = np.lexsort((*ties, keys, groups))
    sizes = np.bincount(groups)
    ranks = np.empty(len(order), dtype=np.intp)
    ranks[order] = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks


def find_top_per_group(
    groups: NDArray[np.integer], values: NDArray, n_groups: int, count: int, ties: NDArray | None = None
) -> list[NDArray]:
    """Return, for each group, the indices of its `count` largest values, by descending value and `ties`."""
    ranks = rank_in_group(groups, -values, *([] if ties is None else [-ties]))
    indices = np.flatnonzero(ranks < count)
    indices = indices[np.lexsort((ranks[indices], groups[indices]))]
    return np.split(indices, np.cumsum(np.bincount(groups[indices], minlength=n_groups)))[:n_groups]


def find_top_rows(vectors: NDArray[np.floating], count: int, ties: NDArray) -> list[NDArray[np.intp]]:
    """Return, for each column, the rows of its `count` largest positive values, in one pass.

    Equal values are ordered by descending `ties`, which has one entry per row.
    """
    n_columns = vectors.shape[1]
    thresholds = np.full(n_columns, np.finfo(vectors.dtype).tiny, dtype=vectors.dtype)
    flat_indices = [np.empty(0, dtype=np.intp)]
    for row_slice, block in iterate_row_blocks(vectors):
        if (block.max(axis=0) >= thresholds).any():
            # Raising the thresholds limits the later candidates. Values equal to them cannot raise them.
            if np.count_nonzero(block > thresholds) > 4 * count * n_columns:
                thresholds = np.maximum(thresholds, np.partition(block, -count, axis=0)[-count])
            flat_indices.append(np.flatnonzero(block >= thresholds) + row_slice.start * n_columns)
    rows, columns = np.divmod(np.concatenate(flat_indices), n_columns)
    top_entries = find_top_per_group(columns, vectors[rows, columns], n_columns, count, ties[rows])
    return [rows[entries] for entries in top_entries]


def find_top_edges(
    vectors: NDArray[np.floating], edges: NDArray[np.integer], column: int, count: int, *, is_signed: bool
) -> tuple[NDArray[np.integer], NDArray[np.floating]]:
    """Return the `count` edges with the largest positive importance in `column`, and their importance.

    Unless `is_signed`, the importance is at most the column's product divided by `n_dims - 1`, so only the
    edges whose bound exceeds the importance of the best candidates are evaluated.
    """

    def compute_importance(indices: NDArray[np.intp]) -> NDArray[np.floating]:
        batches = iterate_batch_slices(len(indices), vectors.shape[1], IN_CACHE)
        return np.concatenate(
            [compute_edge_importance(vectors, edges[indices[batch]])[:, column].copy() for batch in batches]
        )

    candidates = np.arange(len(edges))
    if not is_signed:
        values = np.array(vectors[:, column], dtype=np.float64)
        upper_bounds = values[edges[:, 0]] * values[edges[:, 1]] / (vectors.shape[1] - 1)
        candidates = find_top_indices(upper_bounds, count)
        threshold = max(compute_importance(candidates).min(), 0)
        candidates = np.union1d(candidates, np.flatnonzero(upper_bounds > threshold))
    importance = compute_importance(candidates)
    best = find_top_indices(importance, count)
    best = best[importance[best] > 0]
    return edges[candidates[best]], importance[best]
