import pytest
import torch
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from gnn_explain import explain
from gnn_explain.analysis.recourse import recourse_rules
from gnn_explain.errors import InputError, SettingsError


class BondDetector(torch.nn.Module):
    """Predicts class 1 if there is a bond between N and O."""

    def __init__(self):
        super().__init__()
        self.sum = pyg.SimpleConv()

    def forward(self, x, edge_index, batch):
        bonds = pyg.global_add_pool(self.sum(x, edge_index)[:, 1:2] * x[:, 2:], batch)
        return torch.cat([torch.full_like(bonds, 0.5), bonds], 1)


def test_recourse_rules_name_the_planted_bond():
    def build_chain(atoms):
        endpoints = torch.arange(len(atoms)).unfold(0, 2, 1).T
        return Data(
            x=torch.eye(3)[["CNO".index(atom) for atom in atoms]], edge_index=to_undirected(endpoints)
        )

    graphs = [build_chain(atoms) for atoms in ["CNO", "CCONC", "NOCC", "CONO", "ONCCNO", "CNCO"]]
    results = explain(BondDetector(), graphs, "counterfactual")
    rules = recourse_rules(graphs, results, node_kinds=["C", "N", "O"])
    assert [str(rule) for rule in rules] == [
        "class 1 → 0: delete 1 × N–O (3 graphs, 60%)",
        "class 1 → 0: delete 2 × N–O (2 graphs, 40%)",
    ]
    assert rules[0].graphs == (0, 1, 2)
    assert recourse_rules(graphs, results)[0].edit == (("type 1–type 2", 1),)
    with pytest.raises(SettingsError, match="3 columns"):
        recourse_rules(graphs, results, node_kinds=["C"])
    with pytest.raises(InputError, match="same order"):
        recourse_rules(graphs[::-1], results)
