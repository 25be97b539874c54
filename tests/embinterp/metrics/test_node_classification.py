import numpy as np
import pytest
from scipy import sparse

from embinterp import Communities
from embinterp.metrics.node_classification import compute_label_accuracy


def test_accuracy_with_several_labels_per_node():
    rng = np.random.default_rng(0)
    member = np.eye(6, dtype=bool)[rng.integers(6, size=(2, 300))].any(axis=0)
    labels = Communities(list("abcdef"), sparse.csr_array(member))
    assert compute_label_accuracy(member * 1.0, labels) == 1
    assert compute_label_accuracy(rng.normal(size=(300, 6)), labels) == pytest.approx(member.mean(), abs=0.08)
