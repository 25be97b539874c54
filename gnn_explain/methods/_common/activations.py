"""Last-layer node activations, which the model-level methods compare and cluster."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from gnn_explain.data.graph import Graph, Ids
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.errors import InputError, UnsupportedError
from gnn_explain.results.explanation import Array


@dataclass(eq=False, repr=False)
class NodeActivations:
    """The last-layer activations of one graph, or of the disjoint union of several graphs.

    Attributes
    ----------
    states
        The last layer's output, one row per node.
    targets, predicted
        The target node or graph indices, and the predicted class of each.
    members, target_indices
        The rows of `states` that belong to a target, and that target's index in `targets`.
    """

    graphs: list[Graph]
    states: Array
    targets: Ids
    predicted: Ids
    members: Ids
    target_indices: Ids
    n_classes: int

    @cached_property
    def node_offsets(self) -> Ids:
        """The row of each graph's first node, followed by the total row count."""
        return np.cumsum([0, *(graph.n_nodes for graph in self.graphs)])

    @cached_property
    def in_adjacency(self) -> sparse.csr_array:
        """The adjacency matrix without self-loops. Row `v` holds the in-neighbors of `v`."""
        edge_indices = [
            graph.edge_index + start for graph, start in zip(self.graphs, self.node_offsets, strict=False)
        ]
        endpoints = np.hstack(edge_indices)
        endpoints = endpoints[::-1, endpoints[0] != endpoints[1]]
        return sparse.csr_array((np.ones(endpoints.shape[1], bool), endpoints), shape=(len(self.states),) * 2)

    @cached_property
    def neighbors(self) -> sparse.csr_array:
        """The symmetrized `in_adjacency`."""
        return self.in_adjacency + self.in_adjacency.T


def collect_activations(engine: Engine, targets: Ids) -> NodeActivations:
    """Run the model once on the graph, or on each of the graphs in `targets`."""
    n_classes = engine.n_classes
    if engine.task == "node":
        predicted = engine.output_interpreter.predict_labels(engine.runner.reference).cpu().numpy()[targets]
        states = _extract_last_state(engine.runner.states)
        return NodeActivations(
            [engine.graph], states, targets, predicted, targets, np.arange(len(targets)), n_classes
        )
    instances = engine.create_instances(targets)
    states = np.concatenate(compute_last_layer_states(engine, instances))
    target_indices = np.repeat(np.arange(len(targets)), [instance.n_nodes for instance in instances])
    predicted = np.array([instance.label for instance in instances])
    graphs = [instance.graph for instance in instances]
    return NodeActivations(
        graphs, states, targets, predicted, np.arange(len(states)), target_indices, n_classes
    )


def compute_last_layer_states(engine: Engine, instances: Sequence[Instance]) -> list[Array]:
    """Return the last layer's output at the nodes of each instance."""
    return [_extract_last_state(states) for states in engine.compute_layer_states(instances)]


def normalize_rows(states: Array) -> Array:
    """Scale rows to unit norm, so that sum aggregation does not make clusters follow node degree."""
    return states / np.linalg.norm(states, axis=1, keepdims=True).clip(min=1e-12)


def compute_edge_scores_from_nodes(instance: Instance, node_scores: Array) -> Array:
    """Score each edge of the computation graph by the minimum score of its endpoints."""
    return node_scores[instance.edge_index].min(axis=0) * instance.carries


def infer_node_types(x: Tensor | None, names: Sequence[str] | None) -> list[str] | None:
    """Return each node's type name if `x` is one-hot, and otherwise None."""
    if x is None or x.dim() != 2 or x.shape[1] < 2 or not ((x.sum(1) == 1) & (x.amax(1) == 1)).all():
        return None
    if names is not None and len(names) != x.shape[1]:
        raise InputError(f"feature_names must have {x.shape[1]:,} entries, got {len(names):,}")
    return [f"x{column}" if names is None else str(names[column]) for column in x.argmax(1).tolist()]


def _extract_last_state(states: Sequence[Tensor]) -> Array:
    if not states:
        raise UnsupportedError(
            "the model has no MessagePassing layer whose output can be recorded; use method='occlusion'"
        )
    last = states[-1].to("cpu", torch.float32).numpy()
    # Normalizing a single logit keeps only its sign. A constant second column preserves its order.
    return last if last.shape[1] > 1 else np.hstack([last, np.ones_like(last)])
