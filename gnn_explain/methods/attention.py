"""The model's own attention weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gnn_explain.engine.batch import Batch
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.errors import UnsupportedError
from gnn_explain.methods._base import Method, declare_setting
from gnn_explain.model.messages import Messages
from gnn_explain.results.scores import Scores


@dataclass(kw_only=True)
class Attention(Method):
    """The weight of each message that can reach the target. Low attention does not prove an edge unused.

    `details["heads"]` has, for each layer, the weights of the edges `details["edges"]`, with a column per
    head. `details["self_loops"]` has those of the loops that the layer adds, at `details["nodes"]`.

    Attributes
    ----------
    reduce
        How heads are reduced to `layer_masks`, and layers to `edge_mask`: `mean` or `max`.
    """

    name = "attention"
    needs = ("messages",)
    reduce: str = declare_setting("mean", choices=("mean", "max"))

    def attribute(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        reduce_heads = getattr(np, self.reduce)
        for batch in engine.iterate_batches(instances):
            edge_weights, self_loop_weights = _record_attention(engine, batch)
            edges = {layer: batch.split_edges(weights.cpu()) for layer, weights in edge_weights.items()}
            loops = {layer: batch.split_nodes(weights.cpu()) for layer, weights in self_loop_weights.items()}
            for index, instance in enumerate(batch.instances):
                heads = {layer: parts[index].numpy() for layer, parts in edges.items()}
                layers = np.zeros((engine.n_layers, instance.n_edges))
                for layer, weights in heads.items():
                    layers[layer] = reduce_heads(weights, axis=1)
                layer_counts = sum(instance.get_live_edge_mask(layer).astype(int) for layer in heads)
                yield Scores(
                    edges=layers.sum(0) / np.maximum(layer_counts, 1)
                    if self.reduce == "mean"
                    else layers.max(0),
                    layers=layers,
                    details={
                        "edges": instance.edges[instance.carries],
                        "heads": {layer: weights[instance.carries] for layer, weights in heads.items()},
                        "nodes": instance.nodes,
                        "self_loops": {layer: parts[index].numpy().copy() for layer, parts in loops.items()},
                    },
                )


@torch.no_grad()
def _record_attention(engine: Engine, batch: Batch) -> tuple[dict[int, Tensor], dict[int, Tensor]]:
    """Return each attention layer's weights on the batch's edges, and on the self-loops that it adds."""
    edge_weights: dict[int, Tensor] = {}
    self_loop_weights: dict[int, Tensor] = {}

    def record_layer(messages: Messages) -> None:
        if (weights := messages.attention) is None:
            return
        if messages.layer not in edge_weights:
            edge_weights[messages.layer] = weights.new_zeros(batch.n_edges, weights.shape[1])
            self_loop_weights[messages.layer] = weights.new_zeros(batch.n_nodes, weights.shape[1])
        edge_weights[messages.layer][messages.edges] = weights
        nodes, loop_weights = messages.loop_attention
        self_loop_weights[messages.layer][nodes] = loop_weights

    batch.run(intercept=record_layer)
    if not edge_weights:
        names = ", ".join(dict.fromkeys(type(layer.module).__name__ for layer in engine.runner.hooks.layers))
        raise UnsupportedError(
            f"attention cannot be used here: {names} exposes no attention weights; use integrated_gradients"
        )
    sources, destinations = batch.edge_index
    for layer, weights in edge_weights.items():  # a layer that adds loops first drops those of the input
        dropped = (sources == destinations) & (weights == 0).all(1)
        weights[dropped] = self_loop_weights[layer][sources[dropped]]
    return edge_weights, self_loop_weights
