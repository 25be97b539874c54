import numpy as np
import pytest
import torch
from scipy.stats import spearmanr
from torch_geometric import nn as pyg

from gnn_explain import explain
from gnn_explain.analysis.consistency import consistency
from gnn_explain.benchmarks.training import seed_torch
from gnn_explain.errors import SettingsError
from gnn_explain.metrics import pooled_auc


def test_consistency_matches_numpy_std_and_scipy_spearman(make_graph):
    data, nodes = make_graph(n_edges=80), [0, 1, 2]
    with seed_torch(0):
        models, truth = [pyg.GraphSAGE(6, 8, 2, 3) for _ in range(2)], torch.rand(data.num_edges) < 0.5
    identical_rows = consistency([models[0]] * 2, data, ["occlusion"], nodes=nodes, truth=truth)
    assert (identical_rows["occlusion"]["agreement"], identical_rows["occlusion"]["spread"]) == pytest.approx(
        (1, 0)
    )
    assert identical_rows["random"]["agreement"] < 0.5

    row = consistency(models, data, ["occlusion"], nodes=nodes, truth=truth)["occlusion"]
    explanations = [explain(model, data, "occlusion", nodes=nodes) for model in models]
    assert row["spread"] == pytest.approx(
        np.std([pooled_auc(run_explanations, truth) for run_explanations in explanations])
    )
    pairs = zip(*explanations, strict=True)
    correlations = [spearmanr(a.edge_scores[a.carries], b.edge_scores[b.carries]).statistic for a, b in pairs]
    assert row["agreement"] == pytest.approx(np.mean(correlations))
    with pytest.raises(SettingsError, match="two or more"):
        consistency(models[:1], data, nodes=nodes)
