"""The built-in Cora as a PyG graph, and a GCN trained on it."""

import torch
from torch import nn
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from embinterp.read.datasets import load_builtin, load_cora_words
from gnn_explain.benchmarks.models import GCN
from gnn_explain.benchmarks.training import train_on_nodes


def load_cora() -> Data:
    """Load Cora: 2,708 papers, with word indicators as `x`, topics as `y`, and `class_names`.

    Returns
    -------
    torch_geometric.data.Data
        The citation graph, with both directions of each edge.

    Examples
    --------
    >>> tuple(load_cora().x.shape)
    (2708, 1433)
    """
    graph, topics = load_builtin("cora")
    edge_index = to_undirected(torch.from_numpy(graph.edges.T).long(), num_nodes=graph.n_nodes)
    y = torch.from_numpy(topics.labels()).long()
    return Data(torch.from_numpy(load_cora_words()).float(), edge_index, y=y, class_names=list(topics.names))


def train_gcn(data: Data, seed: int = 0, epochs: int = 100) -> tuple[nn.Module, float]:
    """Train a two-layer GCN on 20% of the nodes.

    Parameters
    ----------
    data
        A graph with node features `x` and node classes `y`.
    seed
        The seed of the split, the initialization and the dropout.
    epochs
        The number of full-batch training steps.

    Returns
    -------
    tuple of (torch.nn.Module, float)
        The model, and its accuracy on the other nodes.

    Examples
    --------
    >>> model, accuracy = train_gcn(load_cora(), epochs=20)
    >>> accuracy > 0.7
    True
    """
    shape = data.num_features, int(data.y.max()) + 1
    return train_on_nodes(
        lambda: GCN(*shape), data, seed, epochs=epochs, lr=0.02, weight_decay=5e-4, held_out=0.8
    )
