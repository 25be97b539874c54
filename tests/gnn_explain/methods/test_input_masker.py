"""Node and feature scores through integer features, category columns and positions."""

import pytest
import torch
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import SimpleConv, global_add_pool

from gnn_explain import explain

PATH = torch.tensor([[0, 1, 2, 3], [1, 2, 3, 4]])
ATOMS = torch.tensor([1, 0, 2, 1, 0])
TABLE = torch.tensor([[0.5], [-1.0], [4.0]])
ENCODERS = {
    "embedding": lambda x: nn.functional.embedding(x[:, 0], TABLE),
    "lookup": lambda x: TABLE[x.t()[0]],
    "one_hot": lambda x: nn.functional.one_hot(x[:, 0].long(), 3).float() @ TABLE,
    "offset": lambda x: nn.functional.embedding(x.unbind(1)[0] + 1, torch.cat([TABLE[:1], TABLE])),
}


class SumReadout(nn.Module):
    """Adds up `encode(x)` over the nodes, and again over the sources of the edges."""

    def __init__(self, encode):
        super().__init__()
        self.encode, self.conv = encode, SimpleConv(combine_root="sum")

    def forward(self, x, edge_index, batch):
        return global_add_pool(self.conv(self.encode(x), edge_index), batch)


EXPECTED_NODE_SCORES = TABLE[ATOMS, 0] * torch.tensor([2, 2, 2, 2, 1])


@pytest.mark.parametrize("encoder", ENCODERS)
@pytest.mark.parametrize("method", ["integrated_gradients", "saliency"])
def test_each_node_scores_its_embeddings_contribution(method, encoder):
    graphs = [Data(torch.stack([atoms, atoms], 1), PATH) for atoms in (ATOMS.flip(0), ATOMS)]
    result = explain(SumReadout(ENCODERS[encoder]), graphs, method, output="regression")[1]
    torch.testing.assert_close(result.node_mask, EXPECTED_NODE_SCORES)


def test_gnnexplainer_keeps_the_node_that_supports_the_class():
    model = SumReadout(ENCODERS["embedding"])
    [result] = explain(model, [Data(ATOMS[:, None], PATH)], "gnnexplainer", output="binary_logits")
    assert int(result.node_mask.argmax()) == 2


@pytest.mark.parametrize("method", ["integrated_gradients", "saliency", "gnnexplainer"])
def test_a_category_column_of_a_floating_point_x_is_scored(method):
    model = SumReadout(lambda x: TABLE[x[:, 0].long()] + 0.01 * x[:, 1:])
    data = Data(torch.stack([ATOMS.float(), torch.ones(5)], 1), PATH)
    output = "binary_logits" if method == "gnnexplainer" else "regression"
    [result] = explain(model, [data], method, output=output)
    assert divmod(int(result.node_feature_mask.argmax()), 2) == (2, 0)
    if method != "gnnexplainer":
        torch.testing.assert_close(result.node_feature_mask[:, 0], EXPECTED_NODE_SCORES)


class SumOfCubes(nn.Module):
    """The sum of all cubed coordinates. It reads no edges."""

    def forward(self, pos, batch):
        return global_add_pool(pos.pow(3).sum(1, keepdim=True), batch)


@pytest.mark.parametrize("method", ["integrated_gradients", "shapley", "gnnexplainer"])
def test_positions_give_node_scores(method):
    pos = torch.tensor([[3.0, 0], [-1, 1], [-1, -1], [-1, 0]])
    output = "binary_logits" if method == "gnnexplainer" else "regression"
    [result] = explain(SumOfCubes(), [Data(pos=pos)], method, output=output)
    assert result.edge_mask is None and int(result.node_mask.argmax()) == 0
    if method != "gnnexplainer":
        torch.testing.assert_close(result.node_mask, pos.pow(3).sum(1))
