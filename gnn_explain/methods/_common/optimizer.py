"""Fused Adam that accepts gradients of any memory layout."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Adam, Optimizer


def create_adam(parameters: Iterable[Tensor], lr: float, weight_decay: float = 0.0) -> Adam:
    """Create a fused Adam optimizer that copies each gradient to its parameter's strides before a step.

    The fused kernel reads a parameter and its gradient as flat memory. `backward` returns matching strides,
    but `torch.autograd.grad` can return a transposed gradient, which raises on CUDA and silently updates the
    wrong elements on the CPU.
    """
    optimizer = Adam(parameters, lr, weight_decay=weight_decay, fused=True)
    optimizer.register_step_pre_hook(_match_gradient_strides)
    return optimizer


def _match_gradient_strides(optimizer: Optimizer, *_: Any) -> None:
    for group in optimizer.param_groups:
        for parameter in group["params"]:
            if parameter.grad is not None and parameter.grad.stride() != parameter.stride():
                parameter.grad = torch.empty_like(parameter).copy_(parameter.grad)
