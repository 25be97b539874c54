"""`pgexplainer` against known results and brute force."""

import networkx as nx
import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data

from gnn_explain import class_prototypes, explain, get_method, load_method
from gnn_explain.benchmarks import get_benchmark
from gnn_explain.metrics import pooled_auc


@pytest.fixture(scope="module")
def cycles():
    return get_benchmark("tree-cycles").prepare(0, None)


def test_pgexplainer_is_fitted_saved_and_finds_motifs_at_unseen_nodes(cycles, tmp_path):
    seen, unseen = cycles.targets[:40], cycles.targets[40:]
    method = get_method("pgexplainer").fit(cycles.model, cycles.data, nodes=seen)
    method.save(tmp_path / "fitted")
    results = explain(cycles.model, cycles.data, method, nodes=unseen)
    again = explain(cycles.model, cycles.data, load_method(tmp_path / "fitted"), nodes=unseen)
    assert all(one.edge_mask.equal(other.edge_mask) for one, other in zip(results, again, strict=True))
    assert pooled_auc(results, cycles.truth) > 0.9

    prototype = class_prototypes(cycles.model, cycles.data, results, steps=400)[1]
    assert nx.is_isomorphic(prototype.to_networkx(), nx.cycle_graph(6))


def test_the_deletion_objective_learns_what_occlusion_finds(cycles):
    method = get_method("pgexplainer", objective="deletion", epochs=100, lr=0.01)
    method.fit(cycles.model, cycles.data, nodes=cycles.targets[:40])
    learned, exact = (
        torch.cat(
            [r.edge_mask[r.edges] for r in explain(cycles.model, cycles.data, m, nodes=cycles.targets[40:])]
        )
        for m in (method, "occlusion")
    )
    assert np.corrcoef(learned, exact)[0, 1] > 0.8


def test_pgexplainer_detects_a_constant_mask(cycles):
    with pytest.warns(UserWarning, match="collapsed"):
        method = get_method("pgexplainer", size=0, lr=30, epochs=5).fit(
            cycles.model, cycles.data, nodes=cycles.targets
        )
    assert explain(cycles.model, cycles.data, method, nodes=[511])[0].edge_mask.isfinite().all()


class EdgeAverseClassifier(nn.Module):
    """Predicts class 0 without edges, and every edge lowers that class's logit by its source's feature."""

    def __init__(self):
        super().__init__()
        self.conv = pyg.SimpleConv()

    def forward(self, x, edge_index, batch):
        evidence = pyg.global_add_pool(self.conv(x, edge_index), batch)
        return torch.cat([3 - evidence, torch.zeros_like(evidence)], 1)


def test_a_mask_that_closes_every_gate_is_refitted_by_deletion():
    generator = torch.Generator().manual_seed(0)
    edge_index = torch.tensor([[0, 1, 2, 3], [1, 2, 3, 4]])
    graphs = [Data(0.6 * torch.rand(5, 1, generator=generator), edge_index) for _ in range(32)]
    method = get_method("pgexplainer", lr=0.05, size=0.5)
    with pytest.warns(UserWarning, match="collapsed: 32 of 32 targets have no gate above"):
        method.fit(EdgeAverseClassifier(), graphs, output="logits")
    [result] = explain(EdgeAverseClassifier(), graphs, method, graphs=[0], output="logits")
    assert result.settings["objective"] == "deletion"
