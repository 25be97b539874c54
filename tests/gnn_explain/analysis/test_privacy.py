import numpy as np
import pytest
import torch
from torch_geometric import nn as pyg

from gnn_explain.analysis.privacy import _sample_node_pairs, audit_privacy, flip_bits
from gnn_explain.benchmarks.training import seed_torch
from gnn_explain.engine.engine import Engine
from gnn_explain.errors import InputError, UnsupportedError


def test_explanations_leak_edges_that_features_do_not_and_flipping_hides_them(make_graph):
    data = make_graph(n_nodes=200, n_edges=300, width=200, binary=True)
    with seed_torch(0):
        model = pyg.GCN(200, 8, 2, 3)
    result = audit_privacy(model, data, ["integrated_gradients"], pairs=150, epsilon=0)
    aucs = result["methods"]["integrated_gradients"]
    assert aucs["soft"] > 0.7 and aucs["hard"] > 0.7
    for auc in (result["features"], aucs["flipped"], result["methods"]["random"]["soft"]):
        assert auc == pytest.approx(0.5, abs=0.1)
    with pytest.raises(UnsupportedError, match="does not score features"):
        audit_privacy(model, data, ["occlusion"], pairs=5)


def test_audited_pairs_are_edges_and_non_edges(make_case):
    case = make_case("out-degree")
    edges, non_edges = _sample_node_pairs(Engine(case.model, case.data).graph, 30, np.random.default_rng(0))
    edge_set = set(map(frozenset, case.data.edge_index.T.tolist()))
    edges, non_edges = (set(map(frozenset, pairs.T.tolist())) for pairs in (edges, non_edges))
    assert len(edges) == len(non_edges) == 30 and edges <= edge_set and not non_edges & edge_set


def test_bits_flip_at_the_stated_rate_and_unpredictably():
    mask = torch.arange(100_000) % 2
    assert (flip_bits(mask, 1.0, seed=0) != mask.numpy()).mean() == pytest.approx(1 / (1 + np.e), abs=0.005)
    assert (flip_bits(mask) != flip_bits(mask)).any()
    with pytest.raises(InputError, match="hard mask"):
        flip_bits([0.5])
