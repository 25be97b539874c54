"""Conversion of mostly zero vectors to CSR, so that a metric's cost follows the nonzero count."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.utils.batching import iterate_batch_slices

type Matrix = NDArray[np.floating] | sparse.csr_array

_MAX_DENSITY = 1 / 16
_MIN_ENTRY_COUNT = 1 << 20


def compress_if_sparse(vectors: Matrix) -> Matrix:
    """Return `vectors` as CSR if they are large, non-negative and mostly zero, and unchanged otherwise."""
    if sparse.issparse(vectors) or vectors.size < _MIN_ENTRY_COUNT:
        return vectors
    n_dims = vectors.shape[1]
    strided_sample = vectors[:: max(len(vectors) // 256, 1)]
    if np.count_nonzero(strided_sample) > _MAX_DENSITY * strided_sample.size:
        return vectors
    blocks = []
    for rows in iterate_batch_slices(*vectors.shape):
        block = np.asarray(vectors[rows])
        offsets = np.flatnonzero(block != 0).astype(np.int32)
        values = block.ravel()[offsets]
        if (values < 0).any():
            return vectors
        indptr = np.searchsorted(offsets, np.arange(len(block) + 1) * n_dims).astype(np.int32)
        blocks.append(sparse.csr_array((values.astype(np.float64), offsets % n_dims, indptr), block.shape))
    return sparse.vstack(blocks, format="csr")


def get_row_cost(matrix: Matrix) -> int:
    """Return the cost of one row for batch sizing. A stored CSR entry counts as four dense entries."""
    return matrix.shape[1] if isinstance(matrix, np.ndarray) else 1 + 4 * matrix.nnz // matrix.shape[0]


def to_dense(matrix: Matrix) -> NDArray:
    """Return `matrix` as a NumPy array."""
    return np.asarray(matrix) if isinstance(matrix, np.ndarray) else matrix.toarray()
