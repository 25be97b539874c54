"""Hooks that mask, record and replace the messages of `MessagePassing` layers."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing
from torch_geometric.nn.aggr import Aggregation, MeanAggregation, QuantileAggregation, SumAggregation
from torch_geometric.utils import is_sparse, scatter

from gnn_explain.data.graph import SPARSE_VALUES
from gnn_explain.errors import UnsupportedError
from gnn_explain.model.message_index import MessageIndex, TypedEdgeIndex, merge_edge_types, take_edges
from gnn_explain.model.messages import Intercept, Messages
from gnn_explain.model.pyg_compat import Layer


@dataclass(eq=False)
class ForwardPassState:
    """The instructions for one forward pass, and its progress.

    Attributes
    ----------
    message_indices
        The index of each `propagate` call, reused from an earlier pass over the same edges or filled in.
    node_indices
        The batch indices of the nodes of each type.
    last_live_layer
        For each node, the last layer in which a message to it can reach a target.
    mask
        Edge weights, padded with a leading 1.
    renormalize
        Whether `mask` also applies to degrees, means and attention, so that 0 is equivalent to deletion.
    identifies_edges
        Whether to match messages to input edges even without a mask.
    layer, call_count, depth
        The current round of message passing, the number of `propagate` calls, and the layer nesting depth.
    width
        The largest message size so far.
    untraced
        The first layer whose messages could not be matched to input edges.
    """

    typed_edges: list[TypedEdgeIndex] = field(default_factory=list)
    message_indices: dict[int, MessageIndex] = field(default_factory=dict)
    node_indices: Mapping[Any, Tensor] = field(default_factory=dict)
    last_live_layer: Tensor | None = None
    mask: Tensor | None = None
    renormalize: bool = False
    intercept: Intercept | None = None
    states: list[Tensor] | None = None
    n_nodes: int = 0
    identifies_edges: bool = False

    layer: int = -1
    call_count: int = 0
    depth: int = 0
    width: int = 1
    untraced: str | None = None
    sent_types: set[int] = field(default_factory=set)
    relation_counts: Counter[int] = field(default_factory=Counter)
    recorded_layer: int | None = None


class MessageHooks:
    """Hooks on the message-passing layers of a cloned model."""

    def __init__(self, model: nn.Module) -> None:
        layers = [Layer(*item) for item in model.named_modules() if isinstance(item[1], MessagePassing)]
        self.layers = [layer for layer in layers if layer.is_explained]
        for layer in self.layers:
            layer.module.register_forward_pre_hook(partial(self._enter_layer, layer), with_kwargs=True)
            layer.module.register_propagate_forward_pre_hook(partial(self._prepare_propagation, layer))
            layer.module.register_message_forward_hook(partial(self._process_messages, layer))
            layer.module.register_forward_hook(self._exit_layer)
            if type(aggregation := layer.module.aggr_module) in (SumAggregation, MeanAggregation):
                aggregation.reduce = partial(self._reduce_messages, aggregation)
            elif aggregation is not None:
                has_quantile = any(isinstance(part, QuantileAggregation) for part in aggregation.modules())
                aggregation.forward = partial(_aggregate_with_padding, aggregation.forward, has_quantile)
        self._state = ForwardPassState()
        self._reset_layer_state()

    @property
    def is_inside_layer(self) -> bool:
        """Whether a message-passing layer is currently running."""
        return self._state.depth > 0

    @contextmanager
    def apply_state(self, state: ForwardPassState) -> Iterator[None]:
        """Apply `state` to the model's forward pass inside this context."""
        self._state = state
        try:
            yield
        finally:
            self._state = ForwardPassState()
            self._reset_layer_state()

    def _reset_layer_state(self) -> None:
        self._edges: TypedEdgeIndex | None = None
        self._edge_dict: list[TypedEdgeIndex] = []
        self._index: MessageIndex | None = None
        self._node_states: Any = None
        self._has_propagated = self._received_weights = False

    def _find_typed_edges(self, *values: Any) -> TypedEdgeIndex | None:
        return next((e for e in self._state.typed_edges if any(v is e.edge_index for v in values)), None)

    def _enter_layer(self, layer: Layer, _: nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
        """Record a layer's input, and pass the mask as `edge_weight` if the layer normalizes by it."""
        self._reset_layer_state()
        state = self._state
        state.depth += 1
        arguments = layer.bind_arguments(args, kwargs)
        self._node_states = args[0] if args else kwargs.get("x")
        self._edges = edges = self._find_typed_edges(*args, *kwargs.values())
        candidates = (v for value in arguments.values() if isinstance(value, dict) for v in value.values())
        self._edge_dict = list(filter(None, map(self._find_typed_edges, candidates)))
        layer.restore_improved(True)
        layer.reuse_normalization(None, {})
        if edges is None or not layer.takes_weights:
            return None

        edge_weight = arguments.get("edge_weight")
        weights = edges.inputs.get(SPARSE_VALUES) if edge_weight is None else edge_weight
        self._received_weights = True
        if state.mask is not None and state.renormalize:
            mask = state.mask[1:].index_select(0, edges.positions)
            if getattr(layer.module, "add_self_loops", False):  # The layer would restore a deleted loop.
                mask = mask.masked_fill(edges.edge_index[0] == edges.edge_index[1], 1)
            layer.restore_improved(weights is not None)
            weights = mask if weights is None else weights * mask
        elif weights is None or any(weights is value for value in edges.inputs.values()):
            layer.reuse_normalization(arguments | {"edge_weight": weights}, edges.normalization_cache)
        return None if weights is edge_weight else ((), arguments | {"edge_weight": weights})

    def _prepare_propagation(
        self, layer: Layer, _: nn.Module, inputs: tuple[Any, Any, dict[str, Any]]
    ) -> Any:
        """Count rounds, match messages to input edges, and drop messages that cannot reach a target."""
        state = self._state
        edge_index, size, arguments = inputs
        is_hetero = len(state.typed_edges) != 1
        edges = (self._find_typed_edges(edge_index) or self._edges) if is_hetero else state.typed_edges[0]
        self._edges = edges

        starts_round = not is_hetero or edges is None or id(edges) in state.sent_types or not state.sent_types
        if starts_round and not (self._has_propagated and layer.is_relational):
            state.layer += 1
            state.sent_types.clear()
        if (self._has_propagated and not layer.is_relational) or isinstance(self._node_states, dict | None):
            self._node_states = layer.get_node_states(arguments, self._node_states)
        state.sent_types.update(map(id, self._edge_dict if edges is None else [edges]))
        state.call_count += 1
        self._has_propagated, self._index = True, None
        if is_sparse(edge_index):
            return self._report_untraced(layer)
        if isinstance(edge_index, EdgeIndex):  # With an EdgeIndex, a fused kernel may skip `message`.
            edge_index = edge_index.as_tensor()
        is_merged = edges is None or (bool(self._edge_dict) and self._find_typed_edges(edge_index) is None)
        if is_merged:
            self._edges = edges = merge_edge_types(self._edge_dict, edge_index) or edges
        if edges is None:
            return self._report_untraced(layer)

        index = state.message_indices.get(state.call_count)
        if index is None or not (index.original is edge_index or index.original.equal(edge_index)):
            index = state.message_indices[state.call_count] = self._build_index(
                layer, edges, edge_index, is_merged
            )
        self._index = index
        index.use_count += 1
        for name in layer.edge_arguments or ():
            if index.kept is not None and arguments.get(name) is not None:
                arguments[name] = arguments[name].index_select(0, index.kept)
        return index.edge_index, size, arguments

    def _build_index(
        self, layer: Layer, edges: TypedEdgeIndex, original: Tensor, is_merged: bool
    ) -> MessageIndex:
        state = self._state
        states = self._node_states[0] if isinstance(self._node_states, tuple | list) else self._node_states
        has_input_nodes = is_merged or not isinstance(states, Tensor) or len(edges.sources) in states.shape
        needs_edges = state.identifies_edges or state.intercept or state.mask is not None
        positions = None
        if has_input_nodes and (needs_edges or SPARSE_VALUES in edges.inputs):
            positions = edges.identify_edges(original, state.relation_counts)
        edge_index, kept, is_live = original, None, None
        if state.last_live_layer is not None and has_input_nodes:
            is_live = (state.last_live_layer[edges.destinations] >= state.layer).index_select(0, original[1])
            if layer.edge_arguments is not None:
                kept, is_live = is_live.nonzero()[:, 0], None
                edge_index = take_edges(original, kept)
                positions = None if positions is None else positions.index_select(0, kept)
        senders, receivers = edge_index if layer.flows_forward else edge_index.flip(0)
        return MessageIndex(original, kept, edge_index, senders, receivers, positions, is_live)

    def _process_messages(
        self, layer: Layer, module: MessagePassing, inputs: Any, values: Any
    ) -> Tensor | None:
        state, index, edges = self._state, self._index, self._edges
        if index is None or edges is None or index.edges is None or not isinstance(values, Tensor):
            return self._report_untraced(layer)
        axis = module.node_dim % values.dim() if values.dim() > 1 else 0
        values = values.movedim(axis, 0) if axis else values
        state.width = max(state.width, values.shape[1:].numel())
        needs_attention = state.intercept or (state.mask is not None and state.renormalize)
        attention = layer.compute_attention(inputs[0], len(values)) if needs_attention else None

        if SPARSE_VALUES in edges.inputs and not self._received_weights:
            entries = values.new_ones(int(edges.positions.max()) + 2 if len(edges.positions) else 1)
            entries[edges.positions + 1] = edges.inputs[SPARSE_VALUES]
            values = _scale_messages(values, entries[index.mask_rows])
        if state.mask is not None and not (state.renormalize and self._received_weights):
            mask = state.mask if state.mask.dim() == 1 else state.mask[state.layer]
            factors = mask.index_select(0, index.mask_rows)
            if state.renormalize and len(factors):
                factors = _renormalize_mask(factors, layer, index, attention, inputs[0].get("edge_type"))
            values = _scale_messages(values, factors)
        elif state.mask is not None and layer.is_scale_invariant and len(values):
            is_input = index.edges >= 0  # As for a mean, a node's messages go to 0 with its last edge.
            total = scatter(state.mask.index_select(0, index.mask_rows) * is_input, index.receivers)
            total = total[index.receivers]
            values = _scale_messages(values, torch.where(is_input & (total <= 1), total, 1))
        if state.intercept:
            messages = Messages(state.layer, module, index, edges, values, self._node_states, attention)
            if (replacement := state.intercept(messages)) is not None:
                replacement = replacement.reshape(len(replacement), *values.shape[1:])
                values = values.index_copy(0, index.visible_rows, replacement)
        return values.movedim(0, axis) if axis else values

    def _reduce_messages(
        self, aggregation: Aggregation, x: Tensor, index: Any, ptr: Any, dim_size: Any, dim: int, reduce: str
    ) -> Tensor:
        """Replace `Aggregation.reduce` with a faster kernel if the same message index is used repeatedly."""
        is_repeated = self._index is not None and self._index.use_count > 2 and not x.requires_grad
        is_matrix = x.dim() == 2 and dim in (0, -2) and x.numel() and x.is_floating_point() and ptr is None
        if self._index and is_repeated and is_matrix and index.equal(self._index.receivers):
            return self._index.aggregate_messages(x, dim_size, reduce)
        return Aggregation.reduce(aggregation, x, index, ptr, dim_size, dim, reduce)

    def _report_untraced(self, layer: Layer) -> Any:
        """Record that the edges of a layer's messages are unknown; raise if they must be masked."""
        state = self._state
        state.untraced = state.untraced or layer.name
        if state.mask is not None or state.intercept:
            raise UnsupportedError(describe_untraced_edges(layer.name))

    def _exit_layer(self, _: nn.Module, args: Any, output: Any) -> Any:
        """Record a layer's output as one row per node, summed over the edge types of one round."""
        state, edges = self._state, self._edges
        self._reset_layer_state()
        state.depth -= 1
        if state.states is None:
            return None
        values = output[0] if isinstance(output, tuple) else output
        if isinstance(values, dict):
            for node_type, rows in values.items():
                if node_type in state.node_indices and _has_node_rows(rows, state.node_indices[node_type]):
                    self._accumulate_states(rows.flatten(1), state.node_indices[node_type])
            return None
        if edges is None or not _has_node_rows(values, edges.destinations):
            return None
        rows = values.flatten(1)
        if len(state.typed_edges) > 1:
            return self._accumulate_states(rows, edges.destinations)
        if torch.is_grad_enabled() and not rows.requires_grad:
            rows = rows.detach().requires_grad_()
        state.states.append(rows)
        values = rows.clone().view_as(values)
        return (values, *output[1:]) if isinstance(output, tuple) else values

    def _accumulate_states(self, rows: Tensor, node_indices: Tensor) -> None:
        state = self._state
        assert state.states is not None
        padded = rows.new_zeros(state.n_nodes, rows.shape[1]).index_copy(0, node_indices, rows)
        if state.recorded_layer == state.layer and state.states[-1].shape == padded.shape:
            padded = padded + state.states.pop()
        state.recorded_layer = state.layer
        state.states.append(padded)


def describe_untraced_edges(layer_name: str) -> str:
    """Return the error message for a layer whose messages cannot be masked individually."""
    return f"the messages of {layer_name} cannot be matched to the input edges; use shapley or occlusion"


def _aggregate_with_padding(
    forward: Callable[..., Tensor], always_pads: bool, x: Tensor, **arguments: Any
) -> Tensor:
    """Call an aggregation, with an extra first node that receives two messages if there are no others.

    Several aggregations fail on empty input, and PyG's quantiles fail whenever node 0 has no message.
    """
    index, dim, n_nodes = (arguments.get(name) for name in ("index", "dim", "dim_size"))
    if index is None or dim is None or n_nodes is None or (len(index) and not always_pads):
        return forward(x, **arguments)
    padded_index = torch.cat([torch.tensor([0, 0], device=x.device), index + 1])
    arguments |= {"index": padded_index, "ptr": None, "dim_size": n_nodes + 1}
    return forward(torch.cat([*[x.sum(dim, keepdim=True)] * 2, x], dim), **arguments).narrow(dim, 1, n_nodes)


def _has_node_rows(values: Any, node_indices: Tensor) -> bool:
    is_matrix = isinstance(values, Tensor) and values.dim() > 1 and values.is_floating_point()
    return is_matrix and len(values) == len(node_indices)


def _scale_messages(values: Tensor, factors: Tensor) -> Tensor:
    if factors.dim() == values.dim() == 2 and factors.shape[1] != values.shape[1]:  # Concatenated heads.
        factors = factors.repeat_interleave(values.shape[1] // factors.shape[1], 1)
    return values * factors.view(*factors.shape, *[1] * (values.dim() - factors.dim()))


def _renormalize_mask(
    mask: Tensor, layer: Layer, index: MessageIndex, attention: Tensor | None, edge_types: Any
) -> Tensor:
    """Return message factors under which a mean or a softmax is taken over the unmasked messages.

    With coefficients `a` (attention, or 1 / count), a message of weight `w` gets `w · min(Σw, 1) / Σ(w·a)`.
    That equals deletion for a binary mask, and goes to 0 continuously with the node's last edge.
    """
    groups = index.receivers
    uses_attention = layer.has_softmax and attention is not None
    if attention is None or not uses_attention:
        if not layer.has_mean:
            return mask
        if isinstance(edge_types, Tensor) and edge_types.shape == groups.shape:
            groups = groups * (edge_types.max() + 1) + edge_types
        attention = 1 / groups.bincount()[groups, None].to(mask.dtype)
    total = scatter(mask, groups)
    total = torch.where(total > 1, 1, total)[:, None]
    normalizers = scatter(mask[:, None] * attention, groups).clamp(min=1e-12)
    factors = mask[:, None] * (total / normalizers).index_select(0, groups)
    return factors if uses_attention else factors[:, 0]
