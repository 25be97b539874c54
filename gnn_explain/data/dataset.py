"""Conversion of the `data` argument to a sequence of graphs, and sampling of its labels."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch as PyGBatch
from torch_geometric.data import Data, HeteroData

from gnn_explain.errors import InputError

_NODE_AND_EDGE_KEYS = ("x", "batch", "edge_index", "edge_attr", "edge_weight", "edge_type")
_LABEL_CHECK_INTERVAL, _MAX_LABELED_GRAPHS = 16, 2_048


def as_dataset(data: Any) -> Any:
    """Return the graphs of a graph task as an indexable sequence."""
    if isinstance(data, PyGBatch):
        return data.to_data_list()
    if isinstance(data, Data) and data.batch is not None:
        count = int(data.batch.max()) + 1
        graphs = [data.subgraph(data.batch == index) for index in range(count)]
        for name, value in data.items():
            if isinstance(value, Tensor) and value.shape[:1] == (count,) and name not in _NODE_AND_EDGE_KEYS:
                for graph, row in zip(graphs, value.split(1), strict=True):
                    graph[name] = row
        return graphs
    if isinstance(data, Data | HeteroData):
        return [data]
    if not hasattr(data, "__getitem__") or not hasattr(data, "__len__") or not len(data):
        raise InputError(
            f"data must be a PyG graph, or a list or data set of them; got {type(data).__name__}"
        )
    return data


def sample_labels(dataset: Any, task: str, target_type: Any, classifies_edges: bool = False) -> Any:
    """Return enough labels to distinguish classification from regression, or None if there are none."""
    if task == "graph":
        labels: list[Tensor] = []
        for index in np.random.default_rng(0).permutation(len(dataset))[:_MAX_LABELED_GRAPHS].tolist():
            y = getattr(dataset[index], "y", None)
            if not isinstance(y, Tensor) or (labels and y.shape[1:] != labels[0].shape[1:]):
                return None
            labels.append(torch.atleast_1d(y))
            if len(labels) % _LABEL_CHECK_INTERVAL == 0 and _determines_task(torch.cat(labels)):
                break
        return torch.cat(labels)
    store = dataset[0]
    if isinstance(store, HeteroData):  # Indexing with a missing type would add that type.
        store = store[target_type] if target_type in (*store.node_types, *store.edge_types) else None
    y, edge_label = getattr(store, "y", None), getattr(store, "edge_label", None)
    return y if task == "node" or (classifies_edges and edge_label is None) else edge_label


def _determines_task(labels: Tensor) -> bool:
    """Return whether `labels` are integers or differ. Constant real labels may hide a rare class."""
    return not labels.is_floating_point() or len(labels[labels.isfinite()].unique()) > 1
