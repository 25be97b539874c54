"""Isolation of the user's model and data from the engine."""

import copy

import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data

from gnn_explain import Engine, explain, get_method
from gnn_explain.benchmarks.training import seed_torch
from tests.gnn_explain.oracles import assert_matches_deletion

pytestmark = pytest.mark.usefixtures("fixed_torch_seed")


@pytest.fixture
def data():
    edges = torch.tensor([[1, 2, 3, 4, 5, 0], [0, 0, 1, 3, 4, 5]])
    return Data(x=torch.randn(6, 4), edge_index=edges, edge_attr=torch.randn(6, 4), y=torch.arange(6) % 3)


class MutatingModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = pyg.GINEConv(nn.Linear(4, 3))

    def forward(self, x, edge_index, edge_attr):
        x *= 2
        edge_attr += 1
        return self.conv(x, edge_index, edge_attr)


@pytest.mark.parametrize("method", ["saliency", "integrated_gradients", "occlusion"])
def test_mutating_model_leaves_the_data_unchanged(data, method):
    model, before = MutatingModel(), data.clone()
    [result] = explain(model, data, method, nodes=[0])
    assert data.x.equal(before.x) and data.edge_attr.equal(before.edge_attr)
    [pure] = explain(
        model.conv,
        data,
        method,
        nodes=[0],
        forward=lambda conv, part: conv(part.x * 2, part.edge_index, part.edge_attr + 1),
    )
    assert result.edge_mask.any() and torch.allclose(result.edge_mask, pure.edge_mask, atol=1e-6)


def test_uninitialized_lazy_model_is_rejected_and_unchanged(data):
    model = pyg.GraphSAGE(-1, 8, 2, 3)
    with pytest.raises(ValueError, match="has no weights yet"):
        explain(model, data, nodes=[0])
    assert nn.parameter.is_lazy(model.convs[0].lin_l.weight)
    model(data.x, data.edge_index)
    model.unused = nn.LazyBatchNorm1d()
    assert explain(model, data, "saliency", nodes=[0])[0].edge_mask.any()


def test_inference_mode_gives_the_same_result(data):
    def compute_masks():
        torch.manual_seed(1)
        engine = Engine(pyg.GCN(4, 8, 2, 3), data.clone())
        fitted = get_method("pgexplainer", epochs=2).fit(engine, nodes=[0, 1])
        return torch.cat([explain(engine, method=m, nodes=[0])[0].edge_mask for m in (fitted, "saliency")])

    expected = compute_masks()
    with torch.inference_mode():
        assert compute_masks().equal(expected)


def test_layer_cache_is_bypassed(make_graph):
    data, model = make_graph(), pyg.GCN(6, 8, 2, 3, cached=True).eval()
    fresh = copy.deepcopy(model)
    for conv in fresh.convs:
        conv.cached = False
    model(data.x, data.edge_index)
    [result] = explain(model, data, "occlusion", nodes=[3], label=0, tied=False)
    assert_matches_deletion(
        result, lambda keep: fresh(data.x, data.edge_index[:, keep])[3].softmax(0)[0], data.num_edges
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("method", ["integrated_gradients", "zorro", "counterfactual"])
def test_half_precision_is_promoted(make_graph, dtype, method):
    with seed_torch(0):
        model = pyg.Sequential("x, edge_index", [(pyg.GCNConv(6, 3), "x, edge_index -> x"), nn.Softmax(1)])
    model, data = model.to(dtype), make_graph().apply(lambda x: x.to(dtype), "x")
    [result] = explain(model, data, method, nodes=[3])
    single = copy.deepcopy(model).float(), data.clone().apply(torch.Tensor.float, "x")
    with torch.autocast("cpu"):
        [expected] = explain(*single, method, nodes=[3])
    assert result.prediction.kind == "probs" and next(model.parameters()).dtype == dtype
    torch.testing.assert_close((result.edge_mask, result.node_mask), (expected.edge_mask, expected.node_mask))


def test_model_cast_to_half_is_promoted(make_graph):
    layer, data = pyg.GCNConv(6, 3).half(), make_graph()
    [result] = explain(layer, data, "occlusion", nodes=[3], forward=lambda m, d: m(d.x.half(), d.edge_index))
    torch.testing.assert_close(result.edge_mask, explain(layer, data, "occlusion", nodes=[3])[0].edge_mask)
