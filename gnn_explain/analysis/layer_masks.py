"""Binary per-layer masks, in the form that the retention analyses take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor
from torch_geometric.data import Data

from gnn_explain.data.aliases import GraphData, Indices
from gnn_explain.errors import InputError, UnsupportedError
from gnn_explain.results.explanation import Array, Explanation


@dataclass(frozen=True, eq=False, repr=False)
class LayerMasks:
    """The per-layer masks of any number of examples, as one disjoint union.

    Attributes
    ----------
    edge_index
        The edge endpoints, as indices into `nodes`.
    kept, live
        Shape (n_layers, n_edges): the retained messages, and the messages that can reach their target.
    types, names
        Each edge's type index, and the name of each type.
    nodes, example_indices
        Each node's id in its own graph, and the index of its example.

    Examples
    --------
    >>> data = Data(edge_index=np.array([[0, 1], [1, 0]]), num_nodes=2)
    >>> LayerMasks.of_graph(data, [[0.9, 0.1]]).kept.tolist()
    [[True, False]]
    """

    edge_index: Array
    kept: Array
    live: Array
    types: Array
    names: tuple[str, ...]
    nodes: Array
    example_indices: Array

    @classmethod
    def of(
        cls,
        explanations: Sequence[Explanation],
        data: GraphData | None = None,
        *,
        names: Sequence[str] | None = None,
        threshold: float = 0.5,
    ) -> Self:
        """Collect the `layer_masks` of `explanations`.

        Parameters
        ----------
        explanations
            Explanations with `layer_masks`.
        data
            The explained data, whose `edge_type` gives the edge types of a homogeneous graph.
        names
            The name of each edge type.
        threshold
            A message is retained if its score exceeds this value.

        Returns
        -------
        LayerMasks
            One example per explanation.

        Raises
        ------
        InputError
            If `explanations` is empty or of another graph, or `names` is too short.
        UnsupportedError
            If an explanation has no `layer_masks`.
        """
        if not explanations:
            raise InputError("explanations must not be empty")
        kept = [get_layer_scores(explanation) > threshold for explanation in explanations]
        endpoints = [explanation.nodes.searchsorted(explanation.edge_index) for explanation in explanations]
        live = list(map(_find_live_messages, explanations, endpoints, kept, strict=False))
        sizes = [len(explanation.nodes) for explanation in explanations]
        endpoints = [
            values + offset for values, offset in zip(endpoints, np.cumsum([0, *sizes[:-1]]), strict=True)
        ]
        types = np.concatenate([_get_edge_types(explanation, data) for explanation in explanations])
        if names is None and explanations[0].hetero:
            names = [" ".join(edge_type) for edge_type in explanations[0].edge_types]
        nodes = np.concatenate([explanation.nodes for explanation in explanations])
        example_indices = np.repeat(np.arange(len(sizes)), sizes)
        return cls(
            np.hstack(endpoints),
            np.hstack(kept),
            np.hstack(live),
            types,
            _resolve_type_names(types, names),
            nodes,
            example_indices,
        )

    @classmethod
    def of_graph(
        cls, data: Data, mask: ArrayLike, *, names: Sequence[str] | None = None, threshold: float = 0.5
    ) -> Self:
        """Wrap a mask on a full graph.

        Parameters
        ----------
        data
            A homogeneous graph. Its `edge_type`, if present, gives the edge types.
        mask
            The message scores, of shape (n_layers, n_edges).
        names, threshold
            As for `of`.

        Returns
        -------
        LayerMasks
            One example, in which every message is live.

        Raises
        ------
        InputError
            If `mask` has another shape, or `names` is too short.
        """
        edge_index, kept = _to_array(data.edge_index), _to_array(mask) > threshold
        if kept.ndim != 2 or kept.shape[1] != edge_index.shape[1]:
            raise InputError(f"mask must have shape (layers, {edge_index.shape[1]}), got {kept.shape}")
        types = _to_array(data.edge_type) if "edge_type" in data else np.zeros(kept.shape[1], int)
        nodes = np.arange(data.num_nodes)
        return cls(
            edge_index, kept, np.ones_like(kept), types, _resolve_type_names(types, names), nodes, nodes * 0
        )

    def select_nodes(self, nodes: Indices) -> Array:
        """Locate nodes in the disjoint union.

        Parameters
        ----------
        nodes
            Node ids or a boolean mask, or a list of one per example.

        Returns
        -------
        ndarray of bool
            A mask over the attribute `nodes`.

        Raises
        ------
        InputError
            If the list does not have one entry per example.
        """
        if not (isinstance(nodes, list | tuple) and nodes and np.ndim(_to_array(nodes[0])) > 0):
            return np.isin(self.nodes, _to_node_ids(nodes))
        nodes_by_example = np.split(self.nodes, np.flatnonzero(np.diff(self.example_indices)) + 1)
        if len(nodes) != len(nodes_by_example):
            raise InputError(
                f"nodes must have an entry for each of {len(nodes_by_example):,} examples, got {len(nodes):,}"
            )
        return np.concatenate(
            [
                np.isin(example_nodes, _to_node_ids(values))
                for example_nodes, values in zip(nodes_by_example, nodes, strict=True)
            ]
        )


def get_layer_scores(explanation: Explanation) -> Array:
    if explanation.layer_scores is None:
        raise UnsupportedError(
            f"{explanation.method} has no per-layer masks; use graphmask or information_bottleneck"
        )
    return explanation.layer_scores


def _find_live_messages(explanation: Explanation, endpoints: Array, kept: Array) -> Array:
    reaches_target = np.isin(explanation.nodes, explanation.centers) | (explanation.task == "graph")
    live = kept.copy()
    for row in live[::-1]:
        row |= reaches_target[endpoints[1]] & explanation.carries
        reaches_target[endpoints[0, row]] = True
    return live


def _get_edge_types(explanation: Explanation, data: Any) -> Array:
    if explanation.hetero:
        return np.cumsum(list(explanation.edge_types.values())).searchsorted(explanation.edges, "right")
    is_single_graph = data is None or (isinstance(data, Data) and data.batch is None)
    graph = data if is_single_graph or explanation.task != "graph" else data[explanation.target]
    if graph is not None and graph.num_edges != explanation.n_edges:
        raise InputError(f"the explanation of {explanation.task} {explanation.target} is of another graph")
    if graph is None or "edge_type" not in graph:
        return np.zeros(len(explanation.edges), int)
    return _to_array(graph.edge_type)[explanation.edges]


def _resolve_type_names(types: Array, names: Sequence[str] | None) -> tuple[str, ...]:
    type_count = int(types.max(initial=0)) + 1
    if names is None:
        return ("edge",) if type_count == 1 else tuple(f"type {index}" for index in range(type_count))
    if len(names) < type_count:
        raise InputError(
            f"names must have an entry for each of {type_count:,} edge types, got {len(names):,}"
        )
    return tuple(names)


def _to_node_ids(nodes: Any) -> Array:
    nodes = _to_array(nodes)
    return np.flatnonzero(nodes) if nodes.dtype == bool else nodes


def _to_array(values: Any) -> Array:
    return values.detach().cpu().numpy() if isinstance(values, Tensor) else np.asarray(values)
