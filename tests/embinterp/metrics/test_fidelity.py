import numpy as np
import pytest
from scipy.stats import ortho_group
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from embinterp.metrics.fidelity import compute_fidelity

IDS = list(map(str, range(200)))
BASE, NOISE = np.random.default_rng(0).normal(size=(2, 200, 12))


def test_scores_equal_those_of_scikit_learn(small_batches):
    output = (BASE + NOISE)[:, :8]
    visible = output * (np.abs(output) >= 0.05 * np.abs(output).max(axis=1, keepdims=True))
    target = normalize(BASE - BASE.mean(axis=0))
    decoded = cross_val_predict(Ridge(1e-3), visible, target, cv=KFold(5, shuffle=True, random_state=0))
    neighbors = [
        NearestNeighbors(n_neighbors=10, metric="cosine").fit(v).kneighbors()[1] for v in (output, BASE)
    ]
    assert compute_fidelity(IDS, output, BASE, threads=2) == pytest.approx(
        {
            "explained_variance": r2_score(target, decoded, multioutput="variance_weighted"),
            "neighbor_recall": np.mean([len({*a} & {*b}) / 10 for a, b in zip(*neighbors, strict=True)]),
        }
    )


def test_a_rotation_preserves_the_input_and_independent_or_constant_vectors_do_not():
    scores = compute_fidelity(IDS, normalize(BASE) @ ortho_group.rvs(12, random_state=0), BASE)
    assert scores["neighbor_recall"] == 1 and scores["explained_variance"] > 0.98
    for output in (NOISE, np.ones((200, 3))):
        scores = compute_fidelity(IDS, output, BASE)
        assert scores["neighbor_recall"] < 0.08 and scores["explained_variance"] < 0


def test_tied_rows_are_not_counted_as_preserved_neighbors():
    constant = np.ones((200, 3))
    scores = compute_fidelity(IDS, constant, constant)
    assert scores["explained_variance"] is None and scores["neighbor_recall"] < 0.3
