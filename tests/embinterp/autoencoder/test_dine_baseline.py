import numpy as np
import pytest
import torch
from scipy.stats import entropy

from embinterp.autoencoder.dine_baseline import compute_orthogonality_loss, compute_size_loss


def test_the_loss_terms_follow_the_paper():
    code = np.random.default_rng(0).random((20, 5))
    sums = code.sum(axis=0)
    gram = np.array([[sums[a] * sums[b] * code[:, a] @ code[:, b] for a in range(5)] for b in range(5)])
    expected = ((gram / np.linalg.norm(gram) - np.eye(5) / np.sqrt(5)) ** 2).mean()
    assert compute_orthogonality_loss(torch.tensor(code)).item() == pytest.approx(expected)
    assert compute_size_loss(torch.tensor(code)).item() == pytest.approx(np.log(5) - entropy(sums))
