"""Scores where the predicted probability rounds to 1."""

import pytest
import torch
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import GraphConv

from gnn_explain import explain

CONTRIBUTIONS = torch.tensor([9.0, -12.0, 18.0, 11.0])


def create_star(root_margin):
    """Return a model whose margin at node 0 is `root_margin` plus each leaf's contribution, and its data."""
    model = GraphConv(2, 2, bias=False).requires_grad_(False)
    nn.init.eye_(model.lin_rel.weight)
    nn.init.eye_(model.lin_root.weight)
    x = torch.zeros(5, 2)
    x[0, 0], x[1:, 0] = root_margin, CONTRIBUTIONS
    return model, Data(x, torch.tensor([[1, 2, 3, 4], [0, 0, 0, 0]]))


@pytest.mark.parametrize("method", ["shapley", "occlusion", "saliency", "integrated_gradients"])
@pytest.mark.parametrize("root_margin", [40.0, 2_000.0])
def test_saturated_predictions_are_scored_in_log_odds(method, root_margin):
    [result] = explain(*create_star(root_margin), method, nodes=[0], output="logits")
    assert result.details["score"] == "log_odds"
    torch.testing.assert_close(result.edge_mask, CONTRIBUTIONS, atol=1e-3, rtol=0)


def test_unsaturated_predictions_are_scored_in_probability():
    [result] = explain(*create_star(-25.0), "occlusion", nodes=[0], output="logits")
    assert result.details["score"] == "probability"
    torch.testing.assert_close(result.edge_mask, torch.tensor(1.0).sigmoid() - (1 - CONTRIBUTIONS).sigmoid())


def test_gnnexplainer_separates_supporting_from_opposing_edges_under_saturation():
    [result] = explain(
        *create_star(400.0),
        "gnnexplainer",
        nodes=[0],
        output="logits",
        features=None,
        edge_entropy=0,
        edge_size=0,
    )
    assert result.edge_mask[[0, 2, 3]].min() > 0.5 > result.edge_mask[1] > 0
