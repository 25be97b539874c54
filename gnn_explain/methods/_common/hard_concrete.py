"""The hard concrete gate of Louizos et al. (2018), stretched to [-0.2, 1] and rounded."""

import math

import numpy as np
from torch import Tensor

_TEMPERATURE, _LOW = 1 / 3, -0.2
THRESHOLD = math.log((0.5 - _LOW) / 0.5)
"""The logit above which a gate is open at inference: there `1.2·σ(a) − 0.2` exceeds 0.5."""


def sample_logistic_noise(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    uniform = rng.random(shape, np.float32).clip(1e-6, 1 - 1e-6)
    return np.log(uniform / (1 - uniform))


def sample_gates(logits: Tensor, noise: Tensor) -> Tensor:
    """Sample binary gates, with the straight-through gradient of the unrounded gate."""
    soft = (((logits + noise) / _TEMPERATURE).sigmoid() * (1 - _LOW) + _LOW).clamp(0, 1)
    return (soft > 0.5) + (soft - soft.detach())


def compute_expected_l0(logits: Tensor) -> Tensor:
    """Return the probability that the unrounded gate is nonzero."""
    return (logits - _TEMPERATURE * math.log(-_LOW)).sigmoid()


def compute_saturation_penalty(logits: Tensor) -> Tensor:
    """Penalize logits beyond ±4, where noise never flips the gate and its gradient vanishes."""
    return 0.01 * (logits.abs() - 4).relu().square()
