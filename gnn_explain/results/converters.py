"""Conversion of explanations to the types of NetworkX and PyG."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric import explain as pyg
from torch_geometric.data import HeteroData

from gnn_explain.data.graph_reader import read_graph
from gnn_explain.errors import InputError
from gnn_explain.results.record import ExplanationRecord

if TYPE_CHECKING:
    import networkx as nx


def to_networkx(explanation: ExplanationRecord) -> nx.DiGraph:
    """Return the stored nodes and edges as a `DiGraph`, or a `MultiDiGraph` if there are parallel edges."""
    import networkx as nx

    edge_index = explanation.edge_index
    has_parallel_edges = np.unique(edge_index, axis=1).shape[1] < edge_index.shape[1]
    graph_class = nx.MultiDiGraph if has_parallel_edges else nx.DiGraph
    graph = graph_class(method=explanation.method, target=explanation.target)
    names = {node: explanation.get_node_name(node) for node in explanation.nodes.tolist()}
    nodes = _build_records(len(names), score=explanation.node_scores, label=explanation.node_classes)
    graph.add_nodes_from(zip(names.values(), nodes, strict=True))
    edges = _build_records(edge_index.shape[1], score=explanation.edge_scores, id=explanation.edges)
    for row, (source, target, attributes) in enumerate(zip(*edge_index.tolist(), edges, strict=True)):
        if (edge_type := explanation.get_edge_type(row)) is not None:
            attributes["edge_type"] = edge_type
        graph.add_edge(names[source], names[target], **attributes)
    return graph


def get_pyg_node_masks(explanation: ExplanationRecord, level: str) -> dict[Any, Tensor] | None:
    """Return the scores of `entries`, `nodes` or `features` by node type, in PyG's two-dimensional shapes."""
    if level == "entries":
        return explanation.node_feature_mask_dict
    masks, axis = (explanation.node_mask_dict, 1) if level == "nodes" else (explanation.feature_mask_dict, 0)
    return masks and {node_type: mask.unsqueeze(axis) for node_type, mask in masks.items()}


def to_pyg(explanation: ExplanationRecord, data: Any) -> pyg.Explanation | pyg.HeteroExplanation:
    """Return a PyG explanation with the finest node mask available, and the attributes of `data` if given."""
    node_masks = (get_pyg_node_masks(explanation, level) for level in ("entries", "nodes", "features"))
    masks = {"node_mask": next(filter(None, node_masks), {}), "edge_mask": explanation.edge_mask_dict or {}}

    result = pyg.HeteroExplanation() if explanation.hetero else pyg.Explanation()
    if data is not None:
        _copy_attributes(explanation, data, result)
    for name, masks_by_type in masks.items():
        for key, mask in masks_by_type.items():
            (result[key] if explanation.hetero else result)[name] = mask
    if data is None:
        for node_type, count in explanation.node_types.items():
            (result[node_type] if explanation.hetero else result).num_nodes = count
    if explanation.task == "node":
        result.index = torch.tensor([explanation.target])
    return result


def _copy_attributes(explanation: ExplanationRecord, data: Any, result: Any) -> None:
    """Check the edges of `data`, and copy its attributes to `result` with an `edge_index` per edge type."""
    graph = read_graph(data, {}, torch.device("cpu"), torch.float32)
    if graph.n_edges != explanation.n_edges or not np.array_equal(
        graph.edge_index[:, explanation.edges], explanation.edge_index
    ):
        raise InputError("data is not the graph that was explained, or its edges are in another order")
    result.stores[0].update(data.stores[0])  # `HeteroData.update` fails on graph-level attributes.
    if isinstance(data, HeteroData):
        for key, store in (*data.node_items(), *data.edge_items()):
            result[key].update(store)
    elif graph.hetero:  # a pair of graphs
        for node_type, ids in graph.node_types.items():
            result[node_type].num_nodes = len(ids)
    if graph.has_edge_input and graph.adjacency is None:
        for edge_type, ids in graph.edge_types.items():
            store = result[edge_type] if graph.hetero else result
            if "edge_index" not in store:
                offsets = graph.get_id_offsets(edge_type)[:, None]
                store.edge_index = torch.from_numpy(graph.edge_index[:, ids.start : ids.stop] - offsets)


def _build_records(count: int, **columns: Any) -> list[dict[str, Any]]:
    lists = {name: values.tolist() for name, values in columns.items() if values is not None}
    return [{name: values[row] for name, values in lists.items()} for row in range(count)]
