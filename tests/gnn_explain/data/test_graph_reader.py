"""Input formats of features and edges."""

import re

import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.transforms import ToSparseTensor
from torch_geometric.utils import to_dense_adj

from embinterp.errors import EmbinterpError
from gnn_explain import explain
from tests.gnn_explain.architecture_table import create_engine
from tests.gnn_explain.architectures import Network, create_architecture
from tests.gnn_explain.oracles import assert_matches_deletion

pytestmark = pytest.mark.usefixtures("fixed_torch_seed")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        (
            "x",
            lambda x: x.index_fill(0, torch.tensor(7), torch.nan),
            "x holds NaN or infinity, first in row 7",
        ),
        ("x", lambda x: x[:, :5], "fails on this data (x has shape [40, 5])"),
        ("x", lambda x: x[:20], "but there are 20 nodes"),
        ("edge_index", lambda edges: edges.T, "shape [2, edges]"),
        ("edge_weight", lambda _: torch.ones(3), "edge_weight has 3 rows"),
    ],
)
def test_invalid_data_is_named(make_case, name, change, message):
    case = make_case("gcn")
    case.data[name] = change(getattr(case.data, name))
    with pytest.raises(EmbinterpError, match=re.escape(message)):
        explain(case.model, case.data, nodes=[1])


class SparseMatmulModel(nn.Module):
    """Takes only a sparse matrix."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(6, 3)

    def forward(self, x, adj_t):
        return torch.sparse.mm(adj_t, torch.sparse.mm(adj_t, self.linear(x)).tanh())


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "create_model", [lambda: pyg.GCN(6, 8, 2, 3), lambda: pyg.GraphSAGE(6, 8, 2, 3), SparseMatmulModel]
)
def test_sparse_adjacency(make_graph, create_model, weighted):
    model, data = create_model().eval(), make_graph(directed=True, n_edges=80)
    if weighted:
        data.edge_weight = torch.rand(data.num_edges) + 0.5
    data = ToSparseTensor(layout=torch.sparse_csr)(data)
    matrix = data.adj_t.to_sparse_coo()
    data = Data(x=data.x, adj_t=data.adj_t, y=data.y)

    def compute_score(keep):
        kept = torch.sparse_coo_tensor(matrix.indices()[:, keep], matrix.values()[keep], matrix.shape)
        return model(data.x, kept.to_sparse_csr())[3].softmax(0)[0]

    [deleted] = explain(model, data, "occlusion", nodes=[3], label=0)
    assert_matches_deletion(deleted, compute_score, len(matrix.values()))
    [path] = explain(model, data, "integrated_gradients", nodes=[3], label=0, steps=200)
    assert float(path.edge_mask.sum()) == pytest.approx(path.details["change"]["edges"], abs=2e-3)
    assert path.edge_mask.any()


@pytest.mark.parametrize("has_edge_index", [False, True])
@pytest.mark.parametrize("has_batch_axis", [False, True])
def test_dense_adjacency_matches_zeroed_entries(make_graph, has_batch_axis, has_edge_index):
    graph, model = make_graph(8, 20, directed=True).sort(), pyg.DenseGCNConv(6, 3)
    weights = torch.rand(graph.num_edges)

    def build_matrix(keep):
        matrix = to_dense_adj(graph.edge_index[:, keep], edge_attr=weights[keep], max_num_nodes=8)
        return matrix if has_batch_axis else matrix[0]

    data = Data(
        graph.x, graph.edge_index if has_edge_index else None, y=graph.y, adj=build_matrix(slice(None))
    )
    [result] = explain(model, data, "occlusion", nodes=[3], label=0)
    assert_matches_deletion(
        result, lambda keep: model(graph.x, build_matrix(keep))[0, 3].softmax(0)[0], graph.num_edges
    )


@pytest.mark.parametrize("shape", [(40, 2, 5), (3, 40, 2, 5)])
def test_time_series_scores_match_autograd(make_graph, shape):
    def forward(layers, data):
        return sum(layers[0](step, data.edge_index).tanh() for step in data.x.unbind(-1))

    model, data = (
        Network(forward, pyg.GCNConv(2, 1)),
        Data(torch.randn(shape), make_graph().edge_index, num_nodes=40),
    )
    [result] = explain(model, data, "saliency", nodes=[3], output="regression")
    x, node_axis = data.x.clone().requires_grad_(), shape.index(40)
    model(Data(x, data.edge_index)).select(node_axis, 3).flatten()[0].backward()
    expected = x.grad.movedim(node_axis, 0)
    torch.testing.assert_close(result.node_feature_mask, expected.flatten(1))
    [(index, score)] = result.top_features(1)
    assert score == pytest.approx(float(expected.sum(0)[index])) == float(expected.sum(0).max())


def test_graph_pair_scores_the_edges_of_both_graphs(make_graph):
    class PairModel(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = pyg.GCNConv(6, 4)

        def forward(self, x_s, edge_index_s, x_t, edge_index_t, x_s_batch, x_t_batch):
            first = pyg.global_mean_pool(self.conv(x_s, edge_index_s), x_s_batch)
            return (first * pyg.global_mean_pool(self.conv(x_t, edge_index_t), x_t_batch)).sum(1)

    def compute_score(keep):
        first, second = keep.split([s.num_edges, t.num_edges])
        return model(s.x, s.edge_index[:, first], t.x, t.edge_index[:, second], None, None)[0]

    model, s, t = PairModel(), make_graph(5, 6), make_graph(7, 8)
    data = Data(x_s=s.x, edge_index_s=s.edge_index, x_t=t.x, edge_index_t=t.edge_index)
    [result] = explain(model, [data], "occlusion", tied=False)
    assert_matches_deletion(result, compute_score, s.num_edges + t.num_edges)


def test_attribute_level_follows_the_first_graph():
    def forward(layers, data):
        return pyg.global_add_pool(layers[0](data.x, data.edge_index, data.bond), data.batch)

    model = Network(forward, pyg.GINEConv(nn.Linear(2, 1)))
    edge_indices = torch.tensor([[0, 1], [1, 2]]), torch.tensor([[0, 1, 2], [1, 2, 0]])
    graphs = [Data(torch.randn(3, 2), edges, bond=torch.randn(edges.shape[1], 2)) for edges in edge_indices]
    for result, graph in zip(explain(model, graphs, "occlusion"), graphs, strict=True):
        assert result.prediction.score == pytest.approx(model(graph).item(), abs=1e-6)


def test_point_cloud_needs_no_edges():
    architecture = create_architecture("SchNet")
    del architecture.data.edge_index
    [result] = explain(create_engine(architecture), budget=64)
    assert result.edge_mask is None and result.node_mask.all()
    with pytest.raises(ValueError, match="none of edge_index, adj_t and adj"):
        explain(pyg.GCNConv(3, 2), Data(torch.ones(4, 3)), nodes=[0])
