"""`erasure_search` against known results and brute force."""

import itertools

import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data

from gnn_explain import UnsupportedError, explain


def test_erasure_search_finds_a_smallest_set():
    class Vote(nn.Module):
        """Class 1 if the leaves' votes add up to more than 4."""

        def __init__(self):
            super().__init__()
            self.conv = pyg.SimpleConv()

        def forward(self, x, edge_index):
            return self.conv(x, edge_index) - 4

    votes = [0.0, 1, 2, -1, 2, 1, 3]
    data = Data(x=torch.tensor(votes)[:, None], edge_index=torch.tensor([[1, 2, 3, 4, 5, 6], [0] * 6]))
    options = {"method": "erasure_search", "nodes": [0], "output": "binary_logits"}
    sets = (s for size in range(7) for s in itertools.combinations(range(1, 7), size))
    smallest = next(s for s in sets if sum(votes[leaf] for leaf in s) > 4)
    [result] = explain(Vote(), data, **options)
    assert tuple(data.edge_index[0, result.edge_mask.bool()].tolist()) == smallest and not result.partial
    assert explain(Vote(), data, budget=3, **options)[0].partial
    with pytest.raises(UnsupportedError, match=r"6 edges.*shapley"):
        explain(Vote(), data, max_edges=5, **options)
