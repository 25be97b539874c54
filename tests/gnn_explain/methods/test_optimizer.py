"""Fused Adam against the reference implementation."""

import pytest
import torch

from gnn_explain.methods._common.optimizer import create_adam


@pytest.mark.parametrize("layout", ["transposed", "expanded", "contiguous"])
def test_updates_match_unfused_adam_for_any_gradient_layout(layout):
    generator = torch.Generator().manual_seed(0)
    actual, expected = torch.zeros(32, 50), torch.zeros(32, 50)
    optimizers = create_adam([actual], 0.1), torch.optim.Adam([expected], 0.1, fused=False, foreach=False)
    for _ in range(3):
        gradient = torch.randn(50, 32, generator=generator).T
        layouts = {"transposed": gradient, "expanded": gradient[:1].expand(32, 50)}
        actual.grad = layouts.get(layout, gradient.contiguous())
        expected.grad = actual.grad.contiguous()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(actual, expected)
