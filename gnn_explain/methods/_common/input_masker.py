"""Differentiable masks for the node inputs that scaling `x` cannot reach: indices and positions."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from gnn_explain.data.sparse_features import SparseFeatures
from gnn_explain.engine.batch import Batch
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance

CATEGORY_OFFSET = 0.25
"""A category index `v` in a floating-point `x` with gate `g` is passed as `v - CATEGORY_OFFSET * (1 - g)`."""

_CASTS = frozenset({"long", "int", "to", "type"})
_LAYOUT_OPERATIONS = frozenset({
    "__getitem__", "index_select", "select", "narrow", "view", "reshape", "flatten", "ravel", "squeeze",
    "unsqueeze", "t", "transpose", "permute", "unbind", "split", "chunk",
})  # fmt: skip
_STRUCTURAL_INPUTS = ("batch", "y")


class InputMasker:
    """Finds the node inputs of a model that have no useful gradient, and runs it with gates on them.

    A gate of 0 zeroes the embedding of an integer feature, and moves a node's `pos` to its graph's centroid.

    Attributes
    ----------
    has_node_gates
        Whether the output depends on integer node attributes or on `pos`.
    category_columns
        The columns of a floating-point `x` that the model casts to integers.
    """

    def __init__(self, engine: Engine, instance: Instance) -> None:
        batch = engine.create_batch([instance])
        x = None if engine.graph.x is None else batch.x.detach().requires_grad_()
        mode = _GatedLookups(decode_categories=False)
        node_inputs = _attach_gates(batch, batch.to_tensor(np.ones(batch.n_nodes)), mode)
        is_category = torch.zeros(engine.graph.n_features, dtype=torch.bool, device=engine.device)
        with torch.enable_grad():
            with mode:
                batch.run(x=x, node_inputs=node_inputs)
            for cast_input in mode.cast_inputs:
                if x is not None and cast_input.requires_grad and cast_input.equal(cast_input.round()):
                    [gradient] = torch.autograd.grad(
                        cast_input.sum(), x, retain_graph=True, materialize_grads=True
                    )
                    is_category |= (gradient == 1).any(0)  # the cast reads these columns unchanged
        self.has_node_gates = mode.has_applied_gates or any(
            "pos" in inputs for inputs in node_inputs.values()
        )
        self.category_columns = is_category.nonzero()[:, 0]

    def get_entries(self, instance: Instance) -> SparseFeatures:
        """Return the maskable entries of `x`: the non-zero ones, and all of each category column."""
        if not len(self.category_columns):
            return instance.entries
        x = instance.x
        entries = SparseFeatures.from_dense(x.index_fill(1, self.category_columns, 1))
        return entries.with_values(x[entries.rows, entries.cols])

    def stack_entries(self, batch: Batch) -> SparseFeatures:
        """Return `get_entries` for a whole batch."""
        if not len(self.category_columns):
            return batch.entries
        return SparseFeatures.stack([self.get_entries(instance) for instance in batch.instances])

    def get_baseline(self, entries: SparseFeatures, values: Tensor | float = 0.0) -> Tensor:
        """Return the value that fully masks each entry: `values`, except in a category column."""
        is_category = torch.isin(entries.cols, self.category_columns)
        return torch.where(is_category, entries.values - CATEGORY_OFFSET, values)

    def run_batch(self, batch: Batch, node_gates: Tensor | None = None, **changes: Any) -> Tensor:
        """Return `batch.run(**changes)`, with one gate per node if `node_gates` is given."""
        if node_gates is None and not len(self.category_columns):
            return batch.run(**changes)
        mode = _GatedLookups(decode_categories=len(self.category_columns) > 0)
        if node_gates is not None:
            changes["node_inputs"] = _attach_gates(batch, node_gates, mode)
        with mode:
            return batch.run(**changes)


_MASKERS: WeakKeyDictionary[Engine, InputMasker] = WeakKeyDictionary()


def get_input_masker(engine: Engine, instance: Instance) -> InputMasker:
    """Return the engine's masker. The first call creates it, with one forward pass over `instance`."""
    if engine not in _MASKERS:
        _MASKERS[engine] = InputMasker(engine, instance)
    return _MASKERS[engine]


def _attach_gates(batch: Batch, gates: Tensor, mode: _GatedLookups) -> dict[str, dict[str, Tensor]]:
    """Return the gated inputs of each node type, with the integer ones registered in `mode`."""
    gated_inputs: dict[str, dict[str, Tensor]] = {}
    for node_type, inputs in batch.node_inputs.items():
        rows = batch.get_node_indices(node_type)
        gated = gated_inputs[node_type] = {}
        for name, value in inputs.items():
            if not isinstance(value, Tensor) or name in _STRUCTURAL_INPUTS or value.shape[:1] != rows.shape:
                continue
            gate = gates[rows].to(batch.runner.dtype).view(-1, *[1] * (value.dim() - 1))
            if _is_integer(value):
                gated[name] = mode.register_gate(value.clone(), gate.expand(value.shape))
            elif name == "pos":
                owners = batch.node_instance_index[rows]
                sums = value.new_zeros(len(batch), *value.shape[1:]).index_add_(0, owners, value)
                gated[name] = (sums[owners] / owners.bincount()[owners].view_as(gate)).lerp(value, gate)
    return gated_inputs


def _is_integer(value: Any) -> bool:
    return isinstance(value, Tensor) and not value.is_floating_point() and value.dtype != torch.bool


class _GatedLookups(TorchFunctionMode):
    """Tracks integer tensors with gates, and scales the floating-point results computed from them."""

    def __init__(self, decode_categories: bool) -> None:
        super().__init__()
        self.cast_inputs: list[Tensor] = []
        self.has_applied_gates = False
        self._decode_categories = decode_categories
        self._gates: dict[int, tuple[Tensor, Tensor]] = {}  # holds each tensor, so that its id is not reused

    def register_gate(self, indices: Tensor, gate: Tensor) -> Tensor:
        """Associate `indices` with a `gate` of the same shape, and return `indices`."""
        self._gates[id(indices)] = indices, gate
        return indices

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result, name = func(*args, **(kwargs or {})), getattr(func, "__name__", "")
        if name in _CASTS and _is_integer(result) and args[0].is_floating_point():
            self.cast_inputs.append(args[0])
            return self._decode_category_gates(args[0], result) if self._decode_categories else result

        gate = next((self._gates[id(argument)][1] for argument in args if id(argument) in self._gates), None)
        if gate is None:
            return result
        if name in _LAYOUT_OPERATIONS and id(args[0]) in self._gates:
            gates = getattr(gate.contiguous(), name)(*args[1:], **(kwargs or {}))
            for pair in [(result, gates)] if isinstance(result, Tensor) else zip(result, gates, strict=True):
                self.register_gate(*pair)
        elif isinstance(result, Tensor) and result.shape[: gate.dim()] == gate.shape:
            gate = gate.reshape(*gate.shape, *[1] * (result.dim() - gate.dim()))
            if result.is_floating_point():
                self.has_applied_gates = True
                return result * gate.to(result.dtype)
            if _is_integer(result):
                self.register_gate(result, gate.expand(result.shape))
        return result

    def _decode_category_gates(self, values: Tensor, truncated: Tensor) -> Tensor:
        """Return the indices in `values` with their gates registered, or `truncated` if it holds none."""
        indices = values.detach().round()
        gates = 1 + (values - indices) / CATEGORY_OFFSET
        if not ((gates > -0.01) & (gates < 1.01)).all():
            return truncated
        return self.register_gate(indices.to(truncated.dtype), gates)
