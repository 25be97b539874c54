"""Planted-motif accuracy against scikit-learn's metrics."""

import numpy as np
import pytest
from sklearn.metrics import f1_score, roc_auc_score

from gnn_explain import evaluate, explain
from gnn_explain.metrics import pooled_auc


def test_planted_accuracy_equals_scikit_learns(make_case):
    case = make_case("gcn-directed")
    truth = np.arange(case.data.num_edges) % 3 == 0
    results = explain(case.model, case.data, "random", nodes=[3, 5])
    scores, true = results[0].edge_scores, truth[results[0].edges]
    actual = evaluate(case.model, case.data, [results[0], results[0].hard(top_k=2)], truth=truth)
    assert actual["auc"][0] == pytest.approx(roc_auc_score(true, scores))
    assert actual["f1"] == pytest.approx(
        [f1_score(true, scores >= np.sort(scores)[-k]) for k in (true.sum(), 2)]
    )
    pooled = (
        np.concatenate([truth[r.edges] for r in results]),
        np.concatenate([r.edge_scores for r in results]),
    )
    assert pooled_auc(results, truth) == pytest.approx(roc_auc_score(*pooled))
