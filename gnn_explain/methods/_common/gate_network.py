"""The gate network of GraphMask, which maps each message of an unmasked forward pass to a logit."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import RGCNConv
from torch_geometric.utils import scatter

from gnn_explain.data.graph import EDGES
from gnn_explain.data.sparse_features import MAX_SPARSE_DENSITY, SparseFeatures
from gnn_explain.engine.batch import Batch
from gnn_explain.errors import InputError
from gnn_explain.model.messages import Intercept, Messages

INITIAL_LOGIT = 3.0
"""The initial logit of every gate, at which the gate is open."""


def create_layer_key_function(batch: Batch) -> Callable[[Messages], str]:
    """Return a function that gives the key `LAYER:MODULE_INDEX` of a `propagate` call's messages."""
    module_indices = {id(layer.module): index for index, layer in enumerate(batch.runner.hooks.layers)}
    return lambda messages: f"{messages.layer}:{module_indices[id(messages.module)]}"


def create_gating_hook(
    batch: Batch, gates: Tensor, get_baseline: Callable[[str, Messages], Any]
) -> Intercept:
    """Return a hook that sends `z·m + (1 − z)·get_baseline(key, messages)` in place of each message `m`.

    `gates` holds `z` and has shape (n_layers, n_edges).
    """
    layer_key, rows = create_layer_key_function(batch), gates.unbind()

    def apply_gates(messages: Messages) -> Tensor:
        z = rows[messages.layer].index_select(0, messages.edges)[:, None]
        return torch.lerp(get_baseline(layer_key(messages), messages), messages.values, z)

    return apply_gates


def run_with_baselines(batch: Batch, gates: Tensor, baselines: Mapping[str, Tensor]) -> Tensor:
    """Run the model with closed gates sending their layer's baseline: one vector, or one per instance."""

    def get_baseline(layer_key: str, messages: Messages) -> Tensor:
        baseline = baselines[layer_key]
        return (
            baseline
            if baseline.dim() == 1
            else baseline.index_select(0, batch.edge_instance_index[messages.edges])
        )

    return batch.run(intercept=create_gating_hook(batch, gates.to(batch.runner.dtype), get_baseline))


@torch.no_grad()
def compute_message_statistics(batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
    """Return the mask of messages that can reach a target, and each instance's RMS message per layer key."""
    live = batch.edge_instance_index.new_zeros(batch.runner.n_layers, batch.n_edges, dtype=torch.bool)
    layer_key, squares_by_key = create_layer_key_function(batch), defaultdict(list)

    def record_messages(messages: Messages) -> None:
        live[messages.layer, messages.edges] = True
        squares_by_key[layer_key(messages)].append(
            (messages.values.square(), batch.edge_instance_index[messages.edges])
        )

    batch.run(intercept=record_messages)
    rms_by_key = {}
    for key, records in squares_by_key.items():
        squares, instance_indices = map(_concatenate_tensors, zip(*records, strict=True))
        rms_by_key[key] = scatter(squares, instance_indices, dim_size=len(batch), reduce="mean").sqrt()
    return live, rms_by_key


@dataclass(eq=False)
class EndpointStates:
    """The node states at one endpoint of the messages, deduplicated, and sparse if mostly zero."""

    unique_states: Tensor | SparseFeatures
    rows: Tensor

    @classmethod
    def from_messages(cls, states: Tensor, nodes: Tensor) -> EndpointStates:
        unique_nodes, rows = nodes.unique(return_inverse=True)
        first_rows = torch.empty_like(unique_nodes).scatter_(
            0, rows, torch.arange(len(rows), device=rows.device)
        )
        unique_states = states.index_select(0, first_rows)
        sample = unique_states[:: len(unique_states) // 64 + 1]
        is_sparse = sample.count_nonzero() < MAX_SPARSE_DENSITY * sample.numel()
        return cls(SparseFeatures.from_dense(unique_states) if is_sparse else unique_states, rows)

    @property
    def value_count(self) -> int:
        return (
            5 * len(self.unique_states.rows)
            if isinstance(self.unique_states, SparseFeatures)
            else self.unique_states.numel()
        )


@dataclass(eq=False)
class LayerActivations:
    """The inputs and messages of one module in one round of message passing.

    `relations` is set for `RGCNConv`, which applies a relation's weights after message aggregation.
    """

    layer: int
    edges: Tensor
    values: Tensor
    sources: EndpointStates
    targets: EndpointStates
    relations: Tensor | None

    @property
    def widths(self) -> list[int]:
        return [
            self.sources.unique_states.shape[1],
            self.values.shape[1],
            self.targets.unique_states.shape[1],
        ]


@dataclass(eq=False)
class ForwardTrace:
    """An unmasked forward pass. `live` marks, per layer and edge, the messages that can reach a target."""

    batch: Batch
    layers: dict[str, LayerActivations]
    live: Tensor

    @classmethod
    @torch.no_grad()
    def from_batch(cls, batch: Batch) -> ForwardTrace:
        messages_by_key: dict[str, list[Messages]] = defaultdict(list)
        tensors_by_key: dict[str, list[tuple[Tensor, ...]]] = defaultdict(list)
        layer_key = create_layer_key_function(batch)

        def record_messages(messages: Messages) -> None:
            endpoints = messages.source_states, messages.target_states
            messages_by_key[layer_key(messages)].append(messages)
            tensors_by_key[layer_key(messages)].append(
                (messages.edges, messages.values, *(states.flatten(1) for states in endpoints))
            )

        batch.run(intercept=record_messages)
        live = batch.edge_instance_index.new_zeros(batch.runner.n_layers, batch.n_edges, dtype=torch.bool)
        layers = {}
        for key, (first, *_) in messages_by_key.items():
            edges, values, *states = (
                _concatenate_tensors(column) for column in zip(*tensors_by_key[key], strict=True)
            )
            endpoints = batch.edge_index[:, edges]
            endpoints = endpoints if first.module.flow == "source_to_target" else endpoints.flip(0)
            sources, targets = map(EndpointStates.from_messages, states, endpoints, strict=False)
            types = _gather_edge_types(batch) if isinstance(first.module, RGCNConv) else None
            relations = None if types is None else types[edges]
            layers[key] = LayerActivations(first.layer, edges, values, sources, targets, relations)
            live[first.layer, edges] = True
        return cls(batch, layers, live)

    @property
    def value_count(self) -> int:
        """The number of stored values."""
        return sum(
            layer.values.numel() + layer.sources.value_count + layer.targets.value_count
            for layer in self.layers.values()
        )


class Gate(nn.Module):
    """The gate of one layer key, with the baseline that replaces a masked message.

    `mean` and `spread` are the mean and standard deviation of the layer's messages. Messages and the baseline
    are scaled by `spread`, so that one learning rate suits every model.
    """

    mean: Tensor
    spread: Tensor

    def __init__(self, widths: Sequence[int], relations: int, hidden: int, bilinear: bool) -> None:
        super().__init__()
        self.widths, self.bilinear = list(widths), bilinear
        self.source, self.message, self.target = (nn.Linear(width, hidden) for width in widths)
        self.norms = nn.ModuleList(nn.LayerNorm(hidden) for _ in widths)
        self.relation = nn.Embedding(relations + 1, hidden, padding_idx=relations)
        self.out = nn.Linear(hidden, 1)
        nn.init.zeros_(self.out.weight), nn.init.zeros_(self.out.bias)
        self.offset = nn.Parameter(torch.zeros(widths[1]))
        self.register_buffer("mean", torch.zeros(widths[1]))
        self.register_buffer("spread", torch.ones(widths[1]))

    @property
    def baseline(self) -> Tensor:
        return torch.addcmul(self.mean, self.offset, self.spread)

    def forward(self, layer: LayerActivations) -> Tensor:
        source = _embed_states(layer.sources, self.source, self.norms[0])
        target = _embed_states(layer.targets, self.target, self.norms[2])
        if layer.relations is not None:
            source = source + self.relation(layer.relations.clamp(max=self.relation.num_embeddings - 1))
        if self.bilinear:
            hidden = source * target
        else:
            message = nn.functional.linear(layer.values, self.message.weight / self.spread, self.message.bias)
            hidden = (source + target).add_(self.norms[1](message)).relu_()
        return nn.functional.linear(hidden, self.out.weight / 3, self.out.bias + INITIAL_LOGIT)[:, 0]


class GateNetwork(nn.Module):
    """One `Gate` per layer key. `layer_shapes` maps each key to its input widths and relation count."""

    def __init__(self, layer_shapes: Mapping[str, Any], hidden: int, bilinear: bool) -> None:
        super().__init__()
        gates = {
            key: Gate(widths, relation_count, hidden, bilinear)
            for key, (widths, relation_count) in layer_shapes.items()
        }
        self.gates = nn.ModuleDict(gates)

    def __getitem__(self, key: str) -> Gate:
        gate = self.gates[key]
        assert isinstance(gate, Gate)
        return gate

    @staticmethod
    def infer_shape(traces: Sequence[ForwardTrace]) -> dict[str, Any]:
        """Return the `layer_shapes` of a network for the model that produced `traces`."""
        shapes = {}
        for key, layer in traces[0].layers.items():
            relations = (trace.layers[key].relations for trace in traces)
            relation_count = max(
                (int(types.max()) + 1 for types in relations if types is not None and len(types)), default=0
            )
            shapes[key] = [layer.widths, relation_count]
        return shapes

    def fit_message_statistics(self, traces: Sequence[ForwardTrace]) -> None:
        """Set each gate's `mean` and `spread` from the messages in `traces`."""
        for key in self.gates:
            values = torch.cat([trace.layers[key].values for trace in traces])
            if len(values) and (rms := values.square().mean().sqrt()) > 0:
                self[key].mean.copy_(values.mean(0))
                self[key].spread.copy_(values.std(0, correction=0).clamp(min=0.1 * rms))

    def shift_logits(self, amount: float) -> None:
        for key in self.gates:
            self[key].out.bias.data += amount

    def forward(self, trace: ForwardTrace, first_layer: int = 0) -> Tensor:
        """Return a logit per layer and edge: `INITIAL_LOGIT` below `first_layer` and outside `live`."""
        widths = {key: layer.widths for key, layer in trace.layers.items()}
        if widths != {key: gate.widths for key, gate in self.gates.items()}:
            raise InputError(
                "the gate network was fitted to a model with different layers; call fit on this model"
            )
        logits = torch.full_like(trace.live, INITIAL_LOGIT, dtype=trace.batch.runner.dtype)
        for key, layer in trace.layers.items():
            if layer.layer >= first_layer:
                logits[layer.layer, layer.edges] = self[key](layer)
        return logits


def _embed_states(states: EndpointStates, linear: nn.Linear, norm: nn.Module) -> Tensor:
    return norm(states.unique_states.matmul(linear.weight.T) + linear.bias).index_select(0, states.rows)


def _concatenate_tensors(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(list(parts))


def _gather_edge_types(batch: Batch) -> Tensor | None:
    if "edge_type" not in batch.instances[0].graph.attributes.get(EDGES, {}):
        return None
    return batch.concatenate_values(
        lambda instance: instance.graph.attributes[EDGES]["edge_type"][batch.to_tensor(instance.edges)]
    )
