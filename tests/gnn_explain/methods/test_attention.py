"""`attention` against known results and brute force."""

import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import HeteroData

from gnn_explain import UnsupportedError, explain
from gnn_explain.benchmarks.training import seed_torch


def test_a_model_without_attention_raises_an_error_that_names_its_layers(make_case):
    case = make_case("gcn")
    with pytest.raises(
        UnsupportedError, match=r"GCNConv exposes no attention weights; use integrated_gradients"
    ):
        explain(case.model, case.data, "attention", nodes=[3])


def test_han_attention_adds_up_to_one_within_each_edge_type():
    class HAN(nn.Module):
        def __init__(self, metadata):
            super().__init__()
            self.conv = pyg.HANConv(3, 4, metadata, heads=2)

        def forward(self, x_dict, edge_index_dict):
            return self.conv(x_dict, edge_index_dict)["paper"]

    data = HeteroData()
    data["author", "writes", "paper"].edge_index = torch.tensor([[0, 1, 2, 2], [0, 0, 0, 1]])
    data["paper", "cites", "paper"].edge_index = torch.tensor([[1, 2, 0], [0, 0, 1]])
    with seed_torch(0):
        data["author"].x, data["paper"].x = torch.randn(3, 3), torch.randn(3, 3)
        model = HAN(data.metadata()).eval()
    [result] = explain(model, data, "attention", nodes=("paper", [0]), output="logits")
    for edge_type, mask in result.edge_mask_dict.items():
        is_incoming = data[edge_type].edge_index[1] == 0
        assert float(mask[is_incoming].sum()) == pytest.approx(1) and not mask[~is_incoming].any()
        assert mask[is_incoming].std() > 0
