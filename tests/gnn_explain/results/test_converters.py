"""`to_pyg` with the data of each input format."""

import pytest
import torch
from torch_geometric.data import Data, HeteroData

from gnn_explain import explain
from gnn_explain.errors import InputError

EDGE_INDEX = torch.tensor([[0, 1, 2], [1, 2, 0]])
FEATURES = torch.tensor([[1.0], [2.0], [4.0]])


def explain_graph(data, forward):
    [explanation] = explain(
        torch.nn.Identity(), [data], "occlusion", forward=forward, output="regression", hops=1
    )
    return explanation


def sum_messages(x, edge_index):
    return x[edge_index[0]].sum().view(1, 1)


def test_dense_adjacency_gets_an_edge_index():
    data = Data(x=FEATURES, adj=torch.eye(3).roll(1, 1))
    explanation = explain_graph(data, lambda _, data: (data.adj.mT @ data.x).sum().view(1, 1))
    result = explanation.to_pyg(data)
    assert result.validate() and result.edge_index.equal(EDGE_INDEX)
    assert result.edge_mask.tolist() == [1, 2, 4]
    with pytest.raises(InputError, match="not the graph"):
        explanation.to_pyg(Data(x=FEATURES, adj=data.adj.T))


def test_heterogeneous_graph_keeps_its_label_and_checks_its_edge_order():
    data, edge_type = HeteroData(y=torch.tensor([0.5])), ("atom", "to", "atom")
    data["atom"].x, data[edge_type].edge_index = FEATURES, EDGE_INDEX
    explanation = explain_graph(
        data, lambda _, data: sum_messages(data["atom"].x, data[edge_type].edge_index)
    )
    result = explanation.to_pyg(data)
    assert result.validate() and result.y.equal(data.y) and "edge_mask" not in data[edge_type]
    assert result[edge_type].edge_mask.tolist() == [1, 2, 4]
    data[edge_type].edge_index = EDGE_INDEX.flip(1)
    with pytest.raises(InputError, match="another order"):
        explanation.to_pyg(data)


def test_pair_of_graphs_becomes_two_node_types():
    data = Data(x_s=FEATURES, edge_index_s=EDGE_INDEX, x_t=-FEATURES, edge_index_t=EDGE_INDEX[:, :2])
    explanation = explain_graph(
        data,
        lambda _, data: sum_messages(data.x_s, data.edge_index_s) + sum_messages(data.x_t, data.edge_index_t),
    )
    result = explanation.to_pyg(data)
    assert result.validate() and result["t", "to", "t"].edge_index.equal(data.edge_index_t)
    assert result["t", "to", "t"].edge_mask.tolist() == [-1, -2]
