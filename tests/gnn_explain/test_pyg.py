"""`PyGAlgorithm` inside PyG's `Explainer`."""

import pytest
import torch
from torch import nn
from torch_geometric import explain as pyg_explain
from torch_geometric import nn as pyg

from gnn_explain import PyGAlgorithm, explain, get_method
from tests.gnn_explain.architectures import FOLLOWS, RATED_BY, RATES, create_hetero_graph

pytestmark = pytest.mark.usefixtures("fixed_torch_seed")


def create_explainer(
    model, algorithm, mode="multiclass_classification", level="node", explanation_type="model"
):
    config = {"mode": mode, "task_level": level, "return_type": "raw"}
    return pyg_explain.Explainer(model, algorithm, explanation_type, config, edge_mask_type="object")


def test_negative_index_counts_from_the_end(make_graph):
    data = make_graph()
    explainer = create_explainer(pyg.GCN(6, 8, 2, 3), PyGAlgorithm("saliency"))
    masks = [explainer(data.x, data.edge_index, index=index).edge_mask for index in (3, -37)]
    assert masks[0].any() and masks[0].equal(masks[1])
    with pytest.raises(ValueError, match="40 outputs"):
        explainer(data.x, data.edge_index, index=40)


@pytest.mark.parametrize("method", ["gnnexplainer", "shapley"])
@pytest.mark.parametrize(("value", "expected_edge"), [(1.0, 0), (-1.0, 1)])
def test_regression_phenomenon_follows_the_target(method, value, expected_edge):
    explainer = create_explainer(
        pyg.SimpleConv(), PyGAlgorithm(method), "regression", explanation_type="phenomenon"
    )
    x, edge_index = torch.tensor([[0.0], [1.0], [-1.0]]), torch.tensor([[1, 2], [0, 0]])
    mask = explainer(x, edge_index, target=torch.full((3, 1), value), index=0).edge_mask
    assert mask[expected_edge] > mask[1 - expected_edge] + 0.1


class Recommender(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = pyg.HeteroConv({key: pyg.SAGEConv((-1, -1), 4) for key in (RATES, RATED_BY, FOLLOWS)})

    def forward(self, x_dict, edge_index_dict, edge_label_index=None):
        states = self.conv(x_dict, edge_index_dict)
        if edge_label_index is None:
            return states["item"][:, 0]
        users, items = edge_label_index
        return (states["user"][users] * states["item"][items]).sum(1)


@pytest.mark.parametrize("level", ["node", "edge"])
@pytest.mark.parametrize("n_items", [7, 9])
def test_heterogeneous_target_type_is_inferred(level, n_items):
    data, model = create_hetero_graph(), Recommender()
    data["item"].x = torch.randn(n_items, 4)  # With 9 items, both types have the same node count.
    inputs = {"edge_label_index": torch.tensor([[2, 0], [5, 3]])} if level == "edge" else {}
    explainer = create_explainer(model, PyGAlgorithm("occlusion", tied=False), "binary_classification", level)
    result = explainer(data.x_dict, data.edge_index_dict, index=1, **inputs)
    destinations = {"user": 0, "item": 3} if level == "edge" else {"user": -1, "item": 1}
    for key, edge_index in data.edge_index_dict.items():
        assert result[key].edge_mask.bool().equal(edge_index[1] == destinations[key[2]])


def test_training_loop_fits_on_the_collected_targets(make_graph):
    data, model = make_graph(), pyg.GCN(6, 8, 2, 3).eval()
    target = model(data.x, data.edge_index).argmax(1)
    explainer = create_explainer(model, PyGAlgorithm("pgexplainer", epochs=2), explanation_type="phenomenon")
    for epoch in range(2):
        for index in (0, 5):
            explainer.algorithm.train(epoch, model, data.x, data.edge_index, target=target, index=index)
    fitted = get_method("pgexplainer", epochs=2).fit(model, data, nodes=[0, 5])
    actual = explainer(data.x, data.edge_index, target=target, index=3).edge_mask
    torch.testing.assert_close(actual, explain(model, data, fitted, nodes=[3])[0].edge_mask)
    assert not explainer.algorithm.eval().training
    with pytest.raises(ValueError, match="nothing to fit"):
        PyGAlgorithm("saliency").train(0, model, data.x, data.edge_index, target=target)
