"""Metrics of how much of the input embedding an output embedding preserves."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.metrics.ridge import compute_r2, make_folds, predict_out_of_fold
from embinterp.metrics.sparsity import Matrix, get_row_cost, to_dense
from embinterp.utils.batching import map_batches

_MIN_RELATIVE_VALUE = 0.05
_RIDGE_PENALTY = 1e-3
_SAMPLE_SIZE = 20_000
_SPARSE_ROWS_PER_DIMENSION = 25
_N_NEIGHBORS = 10
_QUERY_COUNT_RANGE = (100, 500)
_MAX_QUERY_PAIRS = 20_000_000
_TIE_BREAK_NOISE = 1e-12


def compute_fidelity(
    ids: list[str], output: Matrix, base: Matrix, threads: int = 1
) -> dict[str, float | None]:
    """Return `explained_variance` and `neighbor_recall` of `output` with respect to `base`.

    Folds and queries have a fixed seed. Up to 20,000 nodes they are drawn in id order, so that the scores do
    not depend on the row order.
    """
    if len(ids) <= _SAMPLE_SIZE:
        order = sorted(range(len(ids)), key=lambda row: (len(ids[row]), ids[row]))
        output, base = output[order], base[order]
    return {
        "explained_variance": compute_explained_variance(output, base),
        "neighbor_recall": compute_neighbor_recall(output, base, threads),
    }


def compute_explained_variance(output: Matrix, base: Matrix) -> float | None:
    """Return the held-out R² of the centered, unit-length rows of `base`, decoded linearly from `output`.

    Entries of `output` below 5% of their row's largest magnitude count as zero. Large inputs are sampled.
    Returns None if all rows of `base` are equal.
    """
    n_rows, n_dims = output.shape
    sample_size = max(_SAMPLE_SIZE, _SPARSE_ROWS_PER_DIMENSION * n_dims * sparse.issparse(output))
    if n_rows > sample_size:
        rows = np.sort(np.random.default_rng(0).choice(n_rows, sample_size, replace=False))
        output, base = output[rows], base[rows]
    targets = center_and_normalize(base)
    predictions = predict_out_of_fold(
        _zero_small_entries(output), targets, make_folds(len(targets)), _RIDGE_PENALTY
    )
    return compute_r2(targets, predictions)


def compute_neighbor_recall(output: Matrix, base: Matrix, threads: int = 1) -> float:
    """Return the mean fraction of a node's 10 cosine neighbors in `base` that remain so in `output`.

    The search is exact, for 500 query nodes, or as few as 100 on large graphs. Ties are broken at random.
    """
    n_rows, rng = output.shape[0], np.random.default_rng(0)
    queries = rng.permutation(n_rows)[: np.clip(_MAX_QUERY_PAIRS // n_rows, *_QUERY_COUNT_RANGE)]
    k = min(_N_NEIGHBORS, n_rows - 1)
    first, second = (_find_nearest_rows(vectors, queries, k, rng, threads) for vectors in (output, base))
    return float((first[:, :, None] == second[:, None, :]).sum() / first.size)


def center_and_normalize(vectors: Matrix) -> NDArray[np.float64]:
    """Return `vectors` minus their mean, with each nonzero row scaled to unit length."""
    dense = to_dense(vectors)
    centered = dense - dense.mean(axis=0, dtype=np.float64)
    centered *= _compute_inverse_norms(centered)[:, None]
    return centered


def _compute_inverse_norms(vectors: Matrix) -> NDArray[np.float64]:
    squares = (vectors * vectors).sum(axis=1) if sparse.issparse(vectors) else np.vecdot(vectors, vectors)
    return 1 / np.sqrt(np.where(squares > 0, squares, 1))


def _zero_small_entries(vectors: Matrix) -> Matrix:
    magnitudes: Any = abs(vectors)
    thresholds = _MIN_RELATIVE_VALUE * to_dense(magnitudes.max(axis=1)).astype(np.float64)
    if isinstance(vectors, np.ndarray):
        return np.multiply(vectors, magnitudes >= thresholds[:, None], dtype=np.float64)
    magnitudes.data = vectors.data * (magnitudes.data >= np.repeat(thresholds, np.diff(vectors.indptr)))
    return magnitudes


def _find_nearest_rows(
    vectors: Matrix, queries: NDArray[np.intp], k: int, rng: np.random.Generator, threads: int
) -> NDArray[np.intp]:
    """Return the `k` other rows of highest cosine to each query row; shape (n_queries, k)."""
    query_vectors = to_dense(vectors[queries]).astype(np.float64)
    query_vectors *= _compute_inverse_norms(query_vectors)[:, None]
    noise = np.multiply(_TIE_BREAK_NOISE, rng.random(int(vectors.shape[0])))

    def search_batch(rows: slice) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        block = vectors[rows].astype(np.float64)
        cosines = np.multiply(query_vectors @ block.T, _compute_inverse_norms(block), order="C")
        cosines += noise[rows]
        in_batch = np.flatnonzero((queries >= rows.start) & (queries < rows.stop))
        cosines[in_batch, queries[in_batch] - rows.start] = -np.inf
        columns = _select_largest(cosines, k)
        return np.take_along_axis(cosines, columns, axis=1), columns + rows.start

    row_cost = max(len(queries), get_row_cost(vectors))
    cosines, rows = map(
        np.hstack, zip(*map_batches(search_batch, len(noise), row_cost, threads), strict=True)
    )
    return np.take_along_axis(rows, _select_largest(cosines, k), axis=1)


def _select_largest(values: NDArray[np.float64], k: int) -> NDArray[np.intp]:
    k = min(k, values.shape[1])
    return np.argpartition(values, -k, axis=1)[:, -k:].copy()
