"""Sparse feature matrices, and a tensor subclass that densifies them only when a model requires it."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from gnn_explain.torch_compat import disable_subclass_dispatch, tree_map_only

MAX_SPARSE_DENSITY = 0.1
"""The density below which a sparse matrix product is faster than a dense one."""


@dataclass(frozen=True, eq=False)
class SparseFeatures:
    """A matrix in coordinate format, sorted by row and then by column."""

    rows: Tensor
    cols: Tensor
    values: Tensor
    shape: tuple[int, int]
    _cache: dict[str, Tensor] = field(default_factory=dict, repr=False)

    @classmethod
    def from_dense(cls, matrix: Tensor) -> SparseFeatures:
        """Return the nonzero entries of a dense matrix."""
        flat = matrix.flatten()
        if flat.device.type == "cpu":  # NumPy's `nonzero` is several times as fast as torch's.
            indices = torch.from_numpy(flat.bool().numpy().nonzero()[0])
        else:
            indices = flat.nonzero()[:, 0]
        rows, width = indices // matrix.shape[1], matrix.shape[1]
        return cls(rows, indices - rows * width, flat[indices], (len(matrix), width))

    @classmethod
    def stack(cls, parts: list[SparseFeatures]) -> SparseFeatures:
        """Concatenate `parts` vertically."""
        if len(parts) == 1:
            return parts[0]
        rows = torch.cat([part.rows for part in parts])
        heights, counts = rows.new_tensor([[part.shape[0], len(part.rows)] for part in parts]).T
        rows += (heights.cumsum(0) - heights).repeat_interleave(counts)
        cols, values = torch.cat([part.cols for part in parts]), torch.cat([part.values for part in parts])
        return cls(rows, cols, values, (int(heights.sum()), parts[0].shape[1]))

    def tile(self, count: int) -> SparseFeatures:
        """Concatenate `count` copies vertically."""
        if count == 1:
            return self
        height, width = self.shape
        rows = self.rows + height * torch.arange(count, device=self.rows.device)[:, None]
        return SparseFeatures(
            rows.flatten(), self.cols.repeat(count), self.values.repeat(count), (count * height, width)
        )

    def with_values(self, values: Tensor) -> SparseFeatures:
        return replace(self, values=values)

    def scale_entries(self, factors: Tensor) -> SparseFeatures:
        """Multiply each entry by its own factor."""
        return self.with_values(self.values * factors)

    def __abs__(self) -> SparseFeatures:
        return self.with_values(self.values.abs())

    def add_matrix(self, other: SparseFeatures) -> SparseFeatures | Tensor:
        """Return the sum, dense unless its density is low. A coordinate in both is listed twice."""
        if len(self.values) + len(other.values) > MAX_SPARSE_DENSITY * self.shape[0] * self.shape[1]:
            return self.to_dense() + other.to_dense()
        rows, order = torch.cat([self.rows, other.rows]).sort(stable=True)
        cols, values = torch.cat([self.cols, other.cols]), torch.cat([self.values, other.values])
        return SparseFeatures(rows, cols[order], values[order], self.shape)

    def to_dense(self) -> Tensor:
        size = self.shape[0] * self.shape[1]
        if len(self.values) == size:
            return self.values.view(self.shape).clone()
        if "indices" not in self._cache:
            self._cache["indices"] = self.rows * self.shape[1] + self.cols
        return (
            self.values.new_zeros(size).scatter_add_(0, self._cache["indices"], self.values).view(self.shape)
        )

    def matmul(self, matrix: Tensor) -> Tensor:
        """Return `self.dense() @ matrix`, differentiably."""
        if len(self.values) > MAX_SPARSE_DENSITY * self.shape[0] * self.shape[1]:
            return self.to_dense() @ matrix
        if "starts" not in self._cache:
            counts = self.rows.bincount(minlength=self.shape[0])
            self._cache["starts"] = counts.cumsum(0) - counts
        return functional.embedding_bag(
            self.cols,
            matrix.contiguous(),
            self._cache["starts"],
            mode="sum",
            per_sample_weights=self.values,
        )


_SHAPE_ONLY = {
    *(getattr(Tensor, name).__get__ for name in ("shape", "dtype", "device", "ndim", "layout", "is_sparse")),
    *(Tensor.size, Tensor.dim, Tensor.numel, Tensor.__len__, Tensor.is_floating_point),
    torch.is_floating_point,
}


class LazyFeatures(Tensor):
    """A sparse matrix with the interface of a dense tensor, densified unless it only enters linear layers.

    Most models first project their features, and with many features that product dominates the pass.
    """

    entries: SparseFeatures
    products: dict[int, Tensor] | None
    matrix: Tensor | None

    @classmethod
    def from_entries(cls, entries: SparseFeatures, products: dict[int, Tensor] | None = None) -> LazyFeatures:
        """Wrap `entries`. If they are constant, `products` caches their product with each weight."""
        # Code that bypasses `__torch_function__` reads NaN, which fails the engine's subgraph check.
        lazy = entries.values.new_full((), torch.nan).expand(entries.shape).as_subclass(cls)
        lazy.entries, lazy.products, lazy.matrix = entries, products, None
        return lazy

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in _SHAPE_ONLY:
            with disable_subclass_dispatch():
                return func(*args, **kwargs)
        first = args[0] if args else None
        if isinstance(first, cls) and first.matrix is None:
            if func is functional.dropout and not kwargs["training"]:
                return first
            if func is functional.linear and not kwargs and isinstance(args[1], nn.Parameter):
                return first._apply_linear(*args[1:])
        args, kwargs = tree_map_only(cls, cls._build_dense_matrix, (args, kwargs))
        return func(*args, **kwargs)

    def _apply_linear(self, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if self.products is None:
            product = self.entries.matmul(weight.T)
            return product if bias is None else product + bias
        if id(weight) not in self.products:
            self.products[id(weight)] = self.entries.matmul(weight.T)
        return self.products[id(weight)].clone() if bias is None else self.products[id(weight)] + bias

    def _build_dense_matrix(self) -> Tensor:
        if self.matrix is None:
            self.matrix = self.entries.to_dense()
        return self.matrix
