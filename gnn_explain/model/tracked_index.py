"""An `edge_index` that applies edge weights in every reduction over edges, wherever the model performs it.

Message hooks reach only `MessagePassing.message`. Degrees, attention normalizers, dense adjacency matrices
and hand-written scatters are also reductions indexed by a tensor derived from `edge_index`. Treating each
edge as a fractional member of all of them makes weight 0 equivalent to deletion, with gradients.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch_geometric.utils import softmax

from gnn_explain.torch_compat import tree_leaves, tree_map_only

_METADATA = {"__get__", "__len__", "size", "dim", "numel", "is_floating_point", "is_contiguous", "__hash__"}
_LOOKUPS = {"__getitem__", "index_select", "gather", "take"}
_REARRANGEMENTS = _LOOKUPS | {
    *(
        "__get__",
        "cat",
        "concat",
        "hstack",
        "vstack",
        "stack",
        "unbind",
        "split",
        "chunk",
        "narrow",
        "select",
    ),
    *("view", "view_as", "reshape", "flatten", "squeeze", "unsqueeze", "expand", "expand_as", "repeat"),
    *("t", "transpose", "permute", "flip", "roll", "repeat_interleave", "masked_select"),
}
_ELEMENTWISE = {
    *("add", "sub", "mul", "div", "floor_divide", "remainder", "where", "minimum", "maximum", "clamp"),
    *("radd", "iadd", "rsub", "isub", "rmul", "imul", "floordiv", "mod"),
    *("to", "long", "int", "cpu", "cuda", "detach", "clone", "contiguous"),
}
_SCATTERS = {"scatter_add", "scatter_reduce", "index_add"}
_SOFTMAX_CALL_DEPTH = 10


@dataclass(eq=False)
class IndexTrace:
    """The edge weights of one forward pass, and how that pass used its tracked indices.

    Attributes
    ----------
    weights
        One weight per edge id, with weight 1 at id 0, which marks elements that belong to no edge.
    on_reduction
        Called with the output of each reduction over edges.
    was_read
        Whether index values, and not only shapes, were used.
    lookups
        For each indexing operation, the ids of the index elements and the length of the indexed tensor.
    """

    weights: Tensor | None = None
    on_reduction: Callable[[Tensor], None] | None = None
    was_read: bool = False
    lookups: list[tuple[Tensor, int]] = field(default_factory=list)


class TrackedIndex(Tensor):
    """An integer tensor that records which edge each of its elements derives from."""

    base_tensor: Tensor
    edge_ids: Tensor
    index_trace: IndexTrace

    @classmethod
    def from_tensor(cls, tensor: Tensor, edge_ids: Tensor, trace: IndexTrace) -> TrackedIndex:
        """Track `tensor`, whose elements have `edge_ids` (broadcast to its shape)."""
        tracked = tensor.as_subclass(cls)
        tracked.base_tensor, tracked.edge_ids, tracked.index_trace = tensor, edge_ids.expand_as(tensor), trace
        return tracked

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        index = next(leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, cls))
        trace = index.index_trace
        if name == "bincount" and trace.weights is not None:
            return _count_bins(*args, **kwargs)
        base_args, base_kwargs = tree_map_only(cls, lambda tracked: tracked.base_tensor, (args, kwargs))
        is_source = bool(args) and any(isinstance(leaf, cls) for leaf in tree_leaves(args[0]))

        if (reduce := _get_reduction(name, is_source)) is not None:
            trace.was_read = True
            if trace.weights is not None:
                base_args, base_kwargs = reduce(name, trace.weights[index.edge_ids], base_args, base_kwargs)
            result = func(*base_args, **base_kwargs)
            if trace.on_reduction is not None:
                trace.on_reduction(base_args[0] if result is None else result)
            return result

        result = func(*base_args, **base_kwargs)
        if is_source and name in _REARRANGEMENTS and all(map(_is_index, tree_leaves(result))):
            ids = func(tree_map_only(Tensor, _get_edge_ids, args[0]), *base_args[1:], **base_kwargs)
            if isinstance(result, Tensor):
                return cls.from_tensor(result, ids, trace)
            return tuple(cls.from_tensor(*pair, trace) for pair in zip(result, ids, strict=True))
        is_lookup = name in _LOOKUPS and not is_source
        if is_lookup:
            trace.lookups.append((index.edge_ids, len(base_args[0])))
        preserves_shape = _is_index(result) and result.shape == index.base_tensor.shape
        if preserves_shape and (is_lookup or name.strip("_") in _ELEMENTWISE):
            trace.was_read |= is_lookup
            return cls.from_tensor(result, index.edge_ids, trace)
        trace.was_read |= name not in _METADATA
        return result


class SparseConstructorMode(TorchFunctionMode):
    """Dispatches `torch.sparse_coo_tensor` to `TrackedIndex`; torch does so only for modes."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is torch.sparse_coo_tensor and isinstance(
            args[0] if args else kwargs["indices"], TrackedIndex
        ):
            return TrackedIndex.__torch_function__(func, types, args, kwargs)
        return func(*args, **kwargs)


type _Call = tuple[tuple[Any, ...], dict[str, Any]]


def _get_reduction(name: str, is_source: bool) -> Callable[..., _Call] | None:
    """Return the function that inserts edge weights into the arguments of the operation `name`."""
    if name == "sparse_coo_tensor":
        return _weigh_values
    if name in ("__setitem__", "index_put", "index_put_") and not is_source:
        return _weigh_assignment
    return _weigh_scatter if name.rstrip("_") in _SCATTERS else None


def _weigh_values(name: str, weights: Tensor, args: Any, kwargs: dict[str, Any]) -> _Call:
    call = dict(zip(("indices", "values", "size"), args, strict=False)) | kwargs
    indices, values = call.pop("indices"), call.pop("values")
    return (indices, _apply_weights(values, _align_weights(weights[0], values, 0))), call


def _count_bins(index: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """Return `torch.bincount` as an `index_add`, which has a gradient."""
    size = max(minlength, int(index.max()) + 1 if len(index) else 0)
    weights = torch.ones(len(index), device=index.device) if weights is None else weights
    return weights.new_zeros(size).index_add(0, index, weights)


def _weigh_assignment(name: str, weights: Tensor, args: Any, kwargs: dict[str, Any]) -> _Call:
    output, key, values, *remaining = args
    if not output.is_floating_point() or weights.dim() != 1:
        return args, kwargs
    previous = output[tuple(key) if isinstance(key, list) else key]
    if len(previous) != len(weights):
        return args, kwargs
    weights = _align_weights(weights, previous, 0)
    accumulates = remaining[0] if remaining else kwargs.get("accumulate")
    values = values * weights if accumulates else values * weights + previous * (1 - weights)
    return (output, key, values, *remaining), kwargs


def _weigh_scatter(name: str, weights: Tensor, args: Any, kwargs: dict[str, Any]) -> _Call:
    names = ("input", "dim", "index", "source" if name.startswith("index") else "src", "reduce")
    call = dict(zip(names, args, strict=False)) | kwargs
    output, dim, index, source = (call.pop(key) for key in names[:4])
    reduce = call.get("reduce", "sum")
    if name.startswith("index"):
        weights = _align_weights(weights, source, dim)
    elif source.is_floating_point() and (is_softmax := _is_inside_softmax()) != (reduce != "sum"):
        total = weights.new_zeros(output.shape).scatter_add(dim, index, weights).gather(dim, index)
        occupancy = torch.where(total > 1, 1, total)  # Takes a node's result to 0 with its last edge.
        if is_softmax:
            weights = torch.where(occupancy > 0, weights / occupancy.clamp(min=1e-12), 1)
        elif reduce in ("amax", "amin"):
            opposite = "amin" if reduce == "amax" else "amax"
            bound = output.clone().scatter_reduce(dim, index, source, opposite, include_self=False)
            source, weights = bound.gather(dim, index).lerp(source, weights), occupancy
    elif reduce != "sum":  # The shift that stabilizes a softmax is independent of the weights.
        return args, kwargs
    elif output.dim() == 1 and weights.requires_grad and output.is_floating_point():
        # A count of exactly 1 is at the kink of `clamp(min=1)`; select the one-sided derivative from below.
        weights = weights * (1 - torch.finfo(output.dtype).eps)
    return (output, dim, index, _apply_weights(source, weights)), call


def _is_inside_softmax() -> bool:
    """Return whether the current scatter was called by PyG's `softmax`, which torch cannot intercept."""
    frame = inspect.currentframe()
    for _ in range(_SOFTMAX_CALL_DEPTH):
        if (frame := frame and frame.f_back) and frame.f_code is softmax.__code__:
            return True
    return False


def _apply_weights(values: Tensor, weights: Tensor) -> Tensor:
    """Return `values * weights` in the dtype of `values`, with 0 for a non-finite value of weight 0."""
    if not values.is_floating_point():
        return values * (weights > 0)
    if not values.sum().isfinite():
        values = values.masked_fill((weights == 0) & ~values.isfinite(), 0)
    return values * weights.to(values.dtype)


def _align_weights(weights: Tensor, values: Tensor, dim: int) -> Tensor:
    """Reshape one-dimensional `weights` to broadcast along `dim` of `values`."""
    return weights.view(len(weights), *[1] * (values.dim() - 1 - dim % values.dim()))


def _get_edge_ids(tensor: Tensor) -> Tensor:
    if isinstance(tensor, TrackedIndex):
        return tensor.edge_ids.contiguous()
    return torch.zeros_like(tensor, dtype=torch.long)


def _is_index(value: Any) -> bool:
    return isinstance(value, Tensor) and value.dtype in (torch.int64, torch.int32)
