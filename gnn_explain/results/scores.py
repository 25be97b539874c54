"""A method's scores for one instance, and their conversion to the ids of the full graph."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnn_explain.data.graph import EDGES, NODES, Graph, Ids
from gnn_explain.data.sparse_features import SparseFeatures
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.results.explanation import Explanation
from gnn_explain.results.record import Prediction


@dataclass(kw_only=True)
class Scores:
    """Tensors or arrays indexed like the instance. A method sets those that it computes.

    Attributes
    ----------
    edges, nodes, features
        Shapes (n_edges,), (n_nodes,) and (n_features,).
    edge_errors, node_errors, feature_errors
        The standard errors of those scores.
    entries
        Per-entry feature scores, as `SparseFeatures` or dense. Its row and column sums are the defaults of
        `nodes` and `features`.
    layers
        Shape (n_layers, n_edges). Its maximum over layers is the default of `edges`.
    edge_features
        Shape (n_edges, n_edge_features).
    tied
        Whether an edge's score also applies to its reverse, even if that is outside the instance.
    details
        Numbers, strings, arrays, and lists, tuples or dictionaries of them, with ids of the full graph.
    """

    edges: Any = None
    nodes: Any = None
    features: Any = None
    edge_errors: Any = None
    node_errors: Any = None
    feature_errors: Any = None
    entries: SparseFeatures | Tensor | None = None
    layers: Any = None
    edge_features: Any = None
    semantics: str | None = None
    tied: bool = False
    partial: bool = False
    details: dict[str, Any] = field(default_factory=dict)


def to_explanation(
    engine: Engine, instance: Instance, scores: Scores, *, method: str, settings: dict[str, Any], seed: int
) -> Explanation:
    """Build an explanation that stores the computation graph and every other edge with a nonzero score."""
    graph = instance.graph
    dtype = np.float64 if engine.dtype == torch.float64 else np.float32

    def to_array(values: Any) -> Any:
        return None if values is None else _to_numpy(values).astype(dtype)

    edge_scores, layers, node_scores = map(to_array, (scores.edges, scores.layers, scores.nodes))
    if edge_scores is None and layers is not None:
        edge_scores = layers.max(axis=0, initial=0)
    rows = np.flatnonzero(instance.carries if edge_scores is None else instance.carries | (edge_scores != 0))
    edges, carries = instance.edges[rows], instance.carries[rows]
    if scores.tied:
        edges, first = np.unique(np.concatenate([edges, graph.reverse[edges]]), return_index=True)
        rows, carries = np.tile(rows, 2)[first], np.append(carries, np.zeros_like(carries))[first]
    edge_index = graph.edge_index[:, edges]
    centers = instance.nodes[instance.centers]
    nodes = np.union1d(instance.nodes, edge_index) if instance.crop == "degrees" else instance.nodes

    def select_edges(values: Any) -> Any:
        return None if values is None else to_array(values)[rows]

    def select_nodes(values: Any) -> Any:
        return None if values is None else reindex_values(to_array(values), instance.nodes, nodes)

    entries = None
    if scores.entries is not None:
        matrix = (
            SparseFeatures.from_dense(scores.entries.detach())
            if isinstance(scores.entries, Tensor)
            else scores.entries
        )
        entry_rows, values = _to_numpy(matrix.rows), to_array(matrix.values)
        entries = _downcast_ids(instance.nodes[entry_rows]), _downcast_ids(_to_numpy(matrix.cols)), values
        if node_scores is None:
            node_scores = np.bincount(entry_rows, values, instance.n_nodes)

    target = instance.target if engine.task == "graph" else (centers - engine.starts).tolist()
    output = to_array(instance.output)
    optional_inputs = engine.runner.adapter.optional_inputs
    return Explanation(
        method=method,
        settings=settings,
        seed=seed,
        task=engine.task,
        target=tuple(target) if engine.task == "link" else target[0],
        target_type=None if engine.target_type in (NODES, EDGES) else engine.target_type,
        prediction=Prediction(engine.output_interpreter.kind, output, instance.label, instance.score),
        semantics=scores.semantics and engine.runner.resolve_semantics(scores.semantics),
        tied=bool(scores.tied),
        partial=bool(scores.partial),
        node_types={node_type: len(ids) for node_type, ids in graph.node_types.items()},
        edge_types={edge_type: len(ids) for edge_type, ids in graph.edge_types.items()},
        widths=graph.widths,
        nodes=_downcast_ids(nodes),
        edges=_downcast_ids(edges),
        edge_index=_downcast_ids(edge_index),
        centers=centers,
        carries=carries,
        node_classes=None if graph.labels is None else _downcast_ids(graph.labels[nodes]),
        edge_relations=_get_edge_relations(graph, edges),
        feature_shapes={
            node_type: layout.shape
            for node_type, layout in graph.feature_layouts.items()
            if len(layout.shape) > 1
        },
        edge_scores=select_edges(edge_scores),
        node_scores=select_nodes(node_scores),
        layer_scores=None if layers is None else layers[:, rows],
        feature_scores=to_array(scores.features),
        feature_entries=entries,
        edge_feature_scores=select_edges(scores.edge_features),
        edge_errors=select_edges(scores.edge_errors),
        node_errors=select_nodes(scores.node_errors),
        feature_errors=to_array(scores.feature_errors),
        details=scores.details | ({"optional_inputs": list(optional_inputs)} if optional_inputs else {}),
    )


def reindex_values(values: np.ndarray, ids: Ids, new_ids: Ids) -> np.ndarray:
    """Reindex `values` from the sorted `ids` to `new_ids`, with zeros for ids that are missing.

    >>> reindex_values(np.array([1.0, 2.0]), np.array([3, 7]), np.array([7, 5]))
    array([2., 0.])
    """
    result = np.zeros((len(new_ids), *values.shape[1:]), values.dtype)
    if len(ids):
        indices = ids.searchsorted(new_ids).clip(max=len(ids) - 1)
        is_present = ids[indices] == new_ids
        result[is_present] = values[indices[is_present]]
    return result


def _get_edge_relations(graph: Graph, edges: Ids) -> np.ndarray | None:
    relations = graph.attributes.get(EDGES, {}).get("edge_type")
    if relations is None or relations.dim() != 1 or relations.is_floating_point():
        return None
    return _downcast_ids(_to_numpy(relations[torch.from_numpy(edges).to(relations.device)]))


def _to_numpy(values: Any) -> np.ndarray:
    return values.detach().cpu().numpy() if isinstance(values, Tensor) else np.asarray(values)


def _downcast_ids(ids: np.ndarray) -> np.ndarray:
    return ids.astype(np.int32) if ids.max(initial=0) < 2**31 else ids
