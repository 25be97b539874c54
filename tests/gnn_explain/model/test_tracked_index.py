"""Edge weights in reductions that message hooks do not reach."""

import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.utils import scatter, softmax, to_dense_adj

from gnn_explain import Engine, explain
from tests.gnn_explain.architectures import Network

pytestmark = pytest.mark.usefixtures("fixed_torch_seed")


def reduce_dense(x, edge_index):
    return to_dense_adj(edge_index, max_num_nodes=len(x))[0].T @ x


def reduce_assigned(x, edge_index):
    adjacency = x.new_zeros(len(x), len(x))
    adjacency[edge_index[1], edge_index[0]] = 1
    return adjacency @ x


def reduce_sparse(x, edge_index):
    values = x.new_ones(edge_index.shape[1])
    return torch.sparse.mm(
        torch.sparse_coo_tensor(edge_index.flip(0), values, (len(x),) * 2, check_invariants=True), x
    )


def reduce_attention(x, edge_index):
    source, destination = edge_index
    weights = softmax((x[source] * x[destination]).sum(1), destination, num_nodes=len(x))
    return scatter(weights[:, None] * x[source], destination, 0, len(x))


def reduce_counted(x, edge_index):
    counts = edge_index[1].bincount(minlength=len(x))
    return torch.zeros_like(x).index_add_(0, edge_index[1], x[edge_index[0]]) / (counts[:, None] + 1)


def create_scatter(reduce):
    return lambda x, edge_index: scatter(x[edge_index[0]], edge_index[1], 0, len(x), reduce)


REDUCTIONS = [
    reduce_dense,
    reduce_assigned,
    reduce_sparse,
    reduce_attention,
    reduce_counted,
    *map(create_scatter, ("sum", "mean", "max", "min")),
]


@pytest.mark.parametrize("reduce", REDUCTIONS)
def test_binary_weights_match_deletion_and_the_path_is_continuous(make_graph, reduce):
    data = make_graph(10, 25, directed=True)
    engine = Engine(Network(lambda _, data: reduce(data.x, data.edge_index)), data, output="regression")
    [instance] = engine.create_instances([3])
    keep = torch.rand(8, data.num_edges) < 0.5
    expected = torch.stack([reduce(data.x, data.edge_index[:, mask])[3] for mask in keep])
    torch.testing.assert_close(engine.variants(instance, edge_mask=keep, semantics="weight"), expected)

    [result] = explain(engine, method="integrated_gradients", nodes=[3], features=False, steps=200)
    assert result.edge_mask.bool().le(data.edge_index[1] == 3).all()
    assert float(result.edge_mask.sum()) == pytest.approx(result.prediction.score, rel=0.03)


@pytest.mark.parametrize("reduce", ["mean", "max"])
def test_only_edge_of_a_node_has_a_gradient(reduce):
    data = Data(x=torch.tensor([[0.0], [3.0], [1.0]]), edge_index=torch.tensor([[1, 0], [0, 2]]))
    model = Network(lambda _, data: create_scatter(reduce)(data.x, data.edge_index))
    [result] = explain(model, data, "saliency", nodes=[0], output="regression")
    torch.testing.assert_close(result.edge_mask, torch.tensor([3.0, 0.0]))
