"""Adam on NumPy arrays. Importing torch would take longer than fitting a small graph."""

import numpy as np
from numpy.typing import NDArray

_BETAS = 0.9, 0.99
_DECAY_FRACTION = 1 / 3


class Adam:
    """Updates `parameters` in place. The learning rate falls to 0 over the last third of `n_steps`."""

    def __init__(self, parameters: NDArray[np.floating], learning_rate: float, n_steps: int) -> None:
        self._parameters, self._learning_rate, self._n_steps = parameters, learning_rate, n_steps
        self._mean, self._square = np.zeros_like(parameters), np.zeros_like(parameters)
        self._step_count = 0

    def step(self, gradient: NDArray[np.floating]) -> None:
        """Take one step against `gradient`. Epsilon is relative, so the scale of the loss has no effect."""
        rate = self._learning_rate * min(1, (1 - self._step_count / self._n_steps) / _DECAY_FRACTION)
        self._step_count += 1
        mean_bias, square_bias = (1 - beta**self._step_count for beta in _BETAS)
        self._mean += (1 - _BETAS[0]) * (gradient - self._mean)
        self._square += (1 - _BETAS[1]) * (np.square(gradient) - self._square)
        deviation = np.sqrt(self._square / square_bias)
        deviation += 0.01 * deviation.mean() + 1e-30
        self._parameters -= rate / mean_bias * self._mean / deviation
