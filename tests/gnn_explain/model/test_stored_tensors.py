"""Models that hold one row per node or edge in their own attributes."""

import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from gnn_explain import Engine, UnsupportedError, explain
from tests.gnn_explain.architectures import TwoTableRecommender
from tests.gnn_explain.oracles import assert_matches_deletion

pytestmark = pytest.mark.usefixtures("fixed_torch_seed")


def create_ring(n_nodes):
    nodes = torch.arange(n_nodes)
    return Data(edge_index=to_undirected(torch.stack([nodes, nodes.roll(1)])), num_nodes=n_nodes)


class IndexedTable(nn.Module):
    def __init__(self, n_nodes):
        super().__init__()
        self.n_nodes, self.table, self.encoder = n_nodes, nn.Embedding(n_nodes, 4), pyg.GCN(4, 8, 2)

    def forward(self, edge_index):
        return self.encoder(self.table(torch.arange(self.n_nodes)), edge_index)


class BufferedIds(IndexedTable):
    def __init__(self, n_nodes):
        super().__init__(n_nodes)
        self.register_buffer("ids", torch.randperm(n_nodes))

    def forward(self, edge_index):
        return self.encoder(self.table(self.ids), edge_index)


@pytest.mark.parametrize("n_nodes", [8, 500])
@pytest.mark.parametrize("model_class", [IndexedTable, BufferedIds, lambda n: TwoTableRecommender(3, n - 3)])
def test_embedding_tables_cost_only_the_neighborhood(model_class, n_nodes):
    model, data = model_class(n_nodes).eval(), create_ring(n_nodes)
    engine = Engine(model, data, "link")
    [instance] = engine.create_instances([(2, 3)])
    assert instance.n_nodes == 6 and engine.can_stack(instance)
    keep = torch.rand(4, data.num_edges) < 0.7
    expected = torch.stack([model(data.edge_index[:, mask])[[2, 3]].prod(0).sum() for mask in keep])
    torch.testing.assert_close(engine.variants(instance, edge_mask=keep[:, instance.edges])[:, 0], expected)


def test_fixed_node_numbering_still_limits_the_edges():
    class Projected(nn.Module):
        def __init__(self):
            super().__init__()
            self.linear, self.encoder = nn.Linear(4, 40), pyg.GraphSAGE(4, 8, 2, 3)

        def forward(self, edge_index):
            return self.encoder(self.linear.weight, edge_index)

    model, data = Projected(), create_ring(40)
    [result] = explain(model, data, "occlusion", nodes=[3], label=0, tied=False, output="logits")
    assert_matches_deletion(
        result, lambda keep: model(data.edge_index[:, keep])[3].softmax(0)[0], data.num_edges
    )
    assert result.carries.sum() == 8


@pytest.mark.parametrize("stores_edge_index", [False, True])
@pytest.mark.parametrize("create_weights", [torch.ones, torch.rand])
def test_stored_edge_tensors_are_deleted_with_their_edges(make_graph, create_weights, stores_edge_index):
    data = make_graph()

    class Weighted(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.edges = pyg.GCNConv(6, 3), data.edge_index
            self.weights = nn.Parameter(create_weights(data.num_edges))

        def forward(self, x, edge_index):
            return self.conv(x, self.edges if stores_edge_index else edge_index, self.weights)

    def compute_score(keep):
        return model.conv(data.x, data.edge_index[:, keep], model.weights[keep])[3].softmax(0)[0]

    model = Weighted()
    [result] = explain(model, data, "occlusion", nodes=[3], label=0, tied=False)
    assert_matches_deletion(result, compute_score, data.num_edges)
    assert model.weights.shape == (data.num_edges,) and model.edges is data.edge_index


def test_unreachable_edge_tensor_is_reported(make_graph):
    data = make_graph()
    weights = torch.rand(data.num_edges)
    with pytest.raises(UnsupportedError, match=r"fails when edges are deleted.*attribute of data"):
        explain(
            pyg.GCNConv(6, 3),
            data,
            "occlusion",
            nodes=[3],
            forward=lambda m, d: m(d.x, d.edge_index, weights),
        )
