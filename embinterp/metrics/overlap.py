"""The overlap between the edge sets of dimensions."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

_MAX_SPARSE_DENSITY = 0.02


def count_cooccurrences(masks: NDArray[np.bool_] | sparse.csr_array) -> NDArray[np.float64]:
    """Return, for each pair of columns, the number of rows in which both are set; shape (D, D)."""
    if not isinstance(masks, np.ndarray):
        matrix = masks.astype(np.float64)
        return (matrix.T @ matrix).toarray()
    n_rows, n_dims = masks.shape
    if np.count_nonzero(masks) > _MAX_SPARSE_DENSITY * masks.size:
        dense = masks.astype(np.float32)
        return (dense.T @ dense).astype(np.float64)
    offsets = np.flatnonzero(masks)
    indptr = np.searchsorted(offsets, np.arange(n_rows + 1) * n_dims)
    return count_cooccurrences(
        sparse.csr_array((np.ones(len(offsets)), offsets % n_dims, indptr), masks.shape)
    )


def compute_jaccard(cooccurrences: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the Jaccard index of each pair of dimensions, or 0 if both are empty."""
    sizes = cooccurrences.diagonal()
    return cooccurrences / np.maximum(sizes[:, None] + sizes - cooccurrences, 1)


def compute_overlap(cooccurrences: NDArray[np.float64]) -> float | None:
    """Return the mean, over non-empty dimensions, of the highest Jaccard index with another dimension."""
    is_live = cooccurrences.diagonal() > 0
    jaccard = compute_jaccard(cooccurrences)
    np.fill_diagonal(jaccard, 0)
    return float(jaccard[is_live].max(axis=1).mean()) if is_live.any() else None
