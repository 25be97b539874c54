"""`saliency` against known results and brute force."""

import pytest
import torch
from torch import nn
from torch_geometric.data import Data

from gnn_explain import explain


def test_saliency_misses_what_a_binary_input_gains_and_integrated_gradients_do_not():
    class Hinges(nn.Module):
        def forward(self, x, edge_index):
            return (x[:, 0] - 0.5).relu() + x[:, 1].clamp(max=0.5)

    data = Data(x=torch.tensor([[0.0, 1], [1, 1]]), edge_index=torch.empty(2, 0, dtype=torch.long))
    options = {"nodes": [0, 1], "edges": False, "output": "regression"}
    off, _ = explain(Hinges(), data, "saliency", **options)
    _, on = explain(Hinges(), data, "integrated_gradients", **options)
    assert off.feature_mask.tolist() == [0, 0]
    assert on.feature_mask.tolist() == pytest.approx([0.5, 0.5])
