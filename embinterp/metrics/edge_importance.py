"""The importance of each dimension to each edge, and the resulting edge masks."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.metrics.sparsity import Matrix, compress_if_sparse, get_row_cost
from embinterp.utils.batching import IN_CACHE, iterate_batch_slices, map_batches

type Rows = slice | NDArray[np.integer]

_RELATIVE_TOLERANCE = 1e-9
_MIN_CACHE_BYTES = 1 << 27


def compute_edge_products(vectors: Matrix, edges: NDArray[np.integer]) -> Matrix:
    """Return each dimension's term of each edge's inner product, in float64; shape (n_edges, D)."""
    if sparse.issparse(vectors):
        return vectors[edges[:, 0]] * vectors[edges[:, 1]]
    vectors = np.asarray(vectors)
    products = vectors.take(edges[:, 0], axis=0).astype(np.float64, copy=False)
    products *= vectors.take(edges[:, 1], axis=0)
    return products


def compute_edge_importance(vectors: NDArray[np.floating], edges: NDArray[np.integer]) -> NDArray[np.float64]:
    r"""Return the decrease of each edge's mean score when each dimension is removed.

    .. math:: \mu_d(u, v) = \frac{h_{ud} h_{vd} - h_u \cdot h_v / D}{D - 1}

    Parameters
    ----------
    vectors : ndarray of shape (n_nodes, D), with D >= 2
    edges : ndarray of shape (n_edges, 2), row indices into `vectors`. Pass a large graph's edges in batches.

    Returns
    -------
    ndarray of shape (n_edges, D)

    References
    ----------
    Piaggesi, Khosla, Panisson and Anand, DINE, 2024.

    Examples
    --------
    >>> compute_edge_importance(np.array([[1.0, 1.0], [3.0, 1.0]]), np.array([[0, 1]]))
    array([[ 1., -1.]])
    """
    products = compute_edge_products(vectors, edges)
    return (products - products.mean(axis=1, keepdims=True)) / (vectors.shape[1] - 1)


def compute_edge_masks(vectors: NDArray[np.floating], edges: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Return whether each importance is positive beyond rounding error; shape (n_edges, D)."""
    masks = np.empty((len(edges), vectors.shape[1]), dtype=bool)
    for batch in iterate_batch_slices(*masks.shape, IN_CACHE):
        products = compute_edge_products(vectors, edges[batch])
        thresholds = _compute_thresholds(
            np.einsum("ij->i", products), np.abs(products).max(axis=1), masks.shape[1]
        )
        np.greater(products, thresholds[:, None], out=masks[batch])
    return masks


class EdgeMasks:
    """The rows of `compute_edge_masks`, on demand.

    The masks of mostly zero vectors are held in `matrix`, in CSR form. Other masks are cached as bits if
    those take under 128 MB or a third of the size of the vectors, and are recomputed on each pass otherwise.
    """

    def __init__(self, vectors: Matrix, edges: NDArray[np.integer], threads: int = 1) -> None:
        self.vectors, self.edges, self.threads = compress_if_sparse(vectors), edges, threads
        self.n_edges, self.n_dims = len(edges), vectors.shape[1]
        self.matrix: sparse.csr_array | None = None
        self._bits: NDArray[np.uint8] | None = None
        bits_shape = (self.n_edges, (self.n_dims + 7) // 8)
        if sparse.issparse(self.vectors):
            blocks = map_batches(self._compute_sparse_rows, self.n_edges, get_row_cost(self.vectors), threads)
            self.matrix = sparse.vstack(list(blocks), format="csr")
        elif _should_cache(bits_shape[0] * bits_shape[1], self.vectors):
            bits = np.empty(bits_shape, dtype=np.uint8)
            for batch, packed in self.map(lambda masks, batch: (batch, np.packbits(masks, axis=1))):
                bits[batch] = packed
            self._bits = bits

    def __call__(self, rows: Rows) -> NDArray[np.bool_]:
        if self.matrix is not None:
            return self.matrix[rows].toarray()
        if self._bits is None:
            return compute_edge_masks(self.vectors, self.edges[rows])
        return np.unpackbits(self._bits[rows], axis=1, count=self.n_dims).view(bool)

    def map[T](self, function: Callable[[NDArray[np.bool_], slice], T]) -> Iterator[T]:
        """Yield `function(masks, edge_slice)` for each batch of dense masks."""
        return map_batches(
            lambda batch: function(self(batch), batch), self.n_edges, self.n_dims, self.threads
        )

    def map_native[T](
        self, function: Callable[[NDArray[np.bool_] | sparse.csr_array, slice], T]
    ) -> Iterator[T]:
        """Like `map`, but pass CSR batches if the masks are held in that form."""
        if (matrix := self.matrix) is None:
            return self.map(function)
        return map_batches(lambda batch: function(matrix[batch], batch), self.n_edges, get_row_cost(matrix))

    def _compute_sparse_rows(self, batch: slice) -> sparse.csr_array:
        """Return masks of non-negative CSR vectors. Thresholds are non-negative, so zeros are never set."""
        products: sparse.csr_array = compute_edge_products(self.vectors, self.edges[batch])
        thresholds = _compute_thresholds(products.sum(axis=1), products.max(axis=1).toarray(), self.n_dims)
        products.data = products.data > np.repeat(thresholds, np.diff(products.indptr))
        products.eliminate_zeros()
        return products


def _compute_thresholds(sums: NDArray, max_magnitudes: NDArray, n_dims: int) -> NDArray[np.float64]:
    return sums / n_dims + _RELATIVE_TOLERANCE * max_magnitudes


def _should_cache(n_bytes: int, vectors: NDArray[np.floating]) -> bool:
    return n_bytes <= max(_MIN_CACHE_BYTES, vectors.nbytes // 3)
