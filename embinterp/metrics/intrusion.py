"""SINr's DistRatio: whether a dimension's top nodes are closer to each other than to an intruder."""

import numpy as np
from numpy.typing import NDArray

from embinterp.utils.batching import IN_CACHE, iterate_batch_slices

_N_TOP_NODES = 5
_COLUMN_BATCH_SIZE = 16
_MIN_DISTANCE = 1e-6


def compute_dist_ratio(vectors: NDArray[np.floating], seed: int = 0) -> float | None:
    """Return the mean over dimensions of the top five nodes' cosine distance to an intruder ÷ to each other.

    The intruder is drawn from the nodes in the dimension's bottom half that are in another's top decile.
    Dimensions that are constant or have no such node are excluded, and the result is None if all are.
    The distance among the top five is at least 1e-6.
    """
    if len(vectors) <= _N_TOP_NODES:
        return None
    top_rows, medians, is_in_top_decile = _rank_nodes(vectors)
    candidates, rng = np.flatnonzero(is_in_top_decile), np.random.default_rng(seed)
    ratios = []
    for dim, (top, median) in enumerate(zip(top_rows, medians, strict=True)):
        if vectors[top, dim].max() == median:
            continue
        # A sample nearly always contains an intruder, which avoids reading the whole column.
        for pool in (rng.choice(candidates, min(len(candidates), 100), replace=False), candidates):
            intruders = pool[(vectors[pool, dim] <= median) & ~np.isin(pool, top)]
            if len(intruders):
                ratios.append(
                    _compute_distance_ratio(vectors[[rng.choice(intruders), *top]].astype(np.float64))
                )
                break
    return float(np.mean(ratios)) if ratios else None


def _rank_nodes(vectors: NDArray[np.floating]) -> tuple[list[NDArray], list[float], NDArray[np.bool_]]:
    """Return each dimension's top nodes and median, and whether each node is in some top decile."""
    n_nodes, n_dims = vectors.shape
    top_rows, medians, is_in_top_decile = [], [], np.zeros(n_nodes, dtype=bool)
    for dims in iterate_batch_slices(n_dims, 1, _COLUMN_BATCH_SIZE):
        columns = np.empty((dims.stop - dims.start, n_nodes), dtype=vectors.dtype)
        for rows in iterate_batch_slices(n_nodes, len(columns), IN_CACHE):
            columns[:, rows] = vectors[rows, dims].T
        for column in columns:
            median, top_decile, top_threshold = np.sort(column)[
                [(n_nodes - 1) // 2, -n_nodes // 10, -_N_TOP_NODES]
            ]
            leading_rows = np.concatenate(
                [np.flatnonzero(column > top_threshold), np.flatnonzero(column == top_threshold)]
            )
            top_rows.append(leading_rows[:_N_TOP_NODES].copy())
            medians.append(median)
            is_in_top_decile |= (column >= top_decile) & (column > median)
    return top_rows, medians, is_in_top_decile


def _compute_distance_ratio(intruder_and_top: NDArray[np.float64]) -> float:
    norms = np.linalg.norm(intruder_and_top, axis=1, keepdims=True)
    unit_vectors = intruder_and_top / np.where(norms > 0, norms, 1)
    distances = 1 - unit_vectors @ unit_vectors.T
    mean_top_distance = distances[1:, 1:][np.triu_indices(_N_TOP_NODES, 1)].mean()
    return float(distances[0, 1:].mean() / max(mean_top_distance, _MIN_DISTANCE))
