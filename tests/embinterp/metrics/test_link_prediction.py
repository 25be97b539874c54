import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from embinterp.metrics.link_prediction import compute_auc_and_ap


@given(st.lists(st.integers(0, 4), min_size=8, max_size=30), st.integers(1, 7))
def test_ranking_scores_equal_scikit_learns_under_ties(scores, n_edges):
    truth = np.arange(len(scores)) < n_edges
    expected = {"auc": roc_auc_score(truth, scores), "ap": average_precision_score(truth, scores)}
    assert compute_auc_and_ap(np.array(scores, float), n_edges) == pytest.approx(expected)
