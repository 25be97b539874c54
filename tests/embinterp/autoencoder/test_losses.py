import numpy as np
import pytest
import torch
from sklearn.metrics import f1_score

from embinterp.autoencoder.config import AutoencoderConfig
from embinterp.autoencoder.losses import compute_edge_loss, compute_input_loss


def compute_losses_and_gradient(masks, is_own_edge, orthogonality, coverage):
    config = AutoencoderConfig(orthogonality_weight=orthogonality, coverage_weight=coverage)
    losses, *slopes = compute_edge_loss(
        (masks * is_own_edge).sum(0), masks.sum(0), is_own_edge.sum(0), config
    )
    return losses, np.where(is_own_edge, *slopes)


def test_the_edge_loss_of_hard_masks_is_one_minus_f1():
    masks, is_own_edge = np.random.default_rng(0).random((2, 5000, 3)) < 0.4
    losses, _ = compute_losses_and_gradient(masks, is_own_edge, 1, 1)
    np.testing.assert_allclose(losses, 1 - f1_score(is_own_edge, masks, average=None), atol=1e-3)


@pytest.mark.parametrize(("orthogonality", "coverage"), [(1, 1), (0, 1), (2, 0)])
def test_the_edge_gradient_equals_autograd(orthogonality, coverage):
    rng = np.random.default_rng(0)
    masks, own = (
        torch.tensor(rng.random((40, 3)), requires_grad=True),
        torch.tensor(rng.random((40, 3)) < 0.3),
    )
    hits = (masks * own).sum(0) + 0.5
    errors = (orthogonality * masks * ~own + coverage * (1 - masks) * own).sum(0) / 2
    (errors / (hits + errors)).sum().backward()
    _, gradient = compute_losses_and_gradient(masks.detach().numpy(), own.numpy(), orthogonality, coverage)
    np.testing.assert_allclose(gradient, masks.grad, atol=1e-12)


def test_the_input_gradient_equals_autograd_through_the_solver():
    rng = np.random.default_rng(0)
    outputs, inputs = (
        torch.tensor(rng.random((30, 4)), requires_grad=True),
        torch.tensor(rng.normal(size=(30, 6))),
    )
    decoder = torch.linalg.solve(outputs.T @ outputs + 0.3 * torch.eye(4, dtype=float), outputs.T @ inputs)
    expected = (outputs @ decoder - inputs).square().sum() / 30 + 0.01 * decoder.square().sum()
    expected.backward()
    loss, gradient = compute_input_loss(outputs.detach().numpy(), inputs.numpy(), 0.01)
    assert loss == pytest.approx(expected.item())
    np.testing.assert_allclose(gradient, outputs.grad, atol=1e-10)
