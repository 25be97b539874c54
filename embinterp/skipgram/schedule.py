"""Hyperparameters, batch sizes and learning rates, shared by the Numba and torch trainers.

Both trainers run minibatch SGD on gensim's objective: a batch's gradients are computed from fixed vectors.
Sequential SGD re-evaluates a row after each update, which prevents overshooting. Two limits replace that:
the gradient of each occurrence of a row is clipped to `max_gradient_norm`, and the learning rate of a row
that occurs `count` times in the batch is at most `max_total_rate / count`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from embinterp.core.settings import Settings

NOISE_PER_CONTEXT = 5
NOISE_EXPONENT = 0.75
CENTERS_PER_NOISE_SET = 16
MAX_SCORE = 8.0
"""The sigmoid is 0 or 1 beyond this absolute score."""
PILOT_TOKENS = 200_000
"""The minimum number of walk steps from which the noise distribution is estimated."""

_NOISE_SAMPLES_PER_CONTEXT = 2  # weighted up to NOISE_PER_CONTEXT; fewer samples lower label accuracy
_LEARNING_RATE = 0.024
_MAX_FULL_RATE_WINDOW = 10  # all contexts of a center share one update, so wider windows need a lower rate
_MAX_TOTAL_RATE = 0.45  # the limit of learning rate x contexts per token x occurrences in a batch
_MAX_STEP_NORM = 2.0  # of one occurrence of a row, at the initial learning rate
_BATCH_TOKENS_PER_NODE = 0.5
_WARM_START_FRACTION = 0.2


class Schedule(NamedTuple):
    """The size of one training and of its batches. The learning rate decays linearly to 0."""

    n_walks: int
    max_batch_walks: int
    initial_rate: float
    max_total_rate: float
    max_gradient_norm: float
    noise_set_size: int

    def compute_rate[T: (float, NDArray[np.floating])](self, n_trained: T) -> T:
        """Return the learning rate after `n_trained` walks."""
        return self.initial_rate * (1 - n_trained / self.n_walks)


def get_default_walk_count(n_nodes: int, length: int) -> int:
    """Return the walks per node: 1,000 steps per node of a small graph, decreasing to 200 on a large one."""
    return max(1, round(float(np.clip(2e7 / n_nodes, 200, 1000)) / length))


def build_schedule(n_nodes: int, settings: Settings, warm_start: bool = False) -> Schedule:
    """Return the schedule of a training from random vectors, or of a fifth as many walks if `warm_start`."""
    n_walks = n_nodes * (settings.walks or get_default_walk_count(n_nodes, settings.length))
    rate = _LEARNING_RATE * min(1, _MAX_FULL_RATE_WINDOW / settings.window)
    return Schedule(
        n_walks=max(1, round(_WARM_START_FRACTION * n_walks)) if warm_start else n_walks,
        max_batch_walks=max(1, int(_BATCH_TOKENS_PER_NODE * n_nodes / settings.length)),
        noise_set_size=_NOISE_SAMPLES_PER_CONTEXT * (min(settings.window, _MAX_FULL_RATE_WINDOW) + 1),
        initial_rate=rate,
        max_gradient_norm=_MAX_STEP_NORM / rate,
        max_total_rate=_MAX_TOTAL_RATE / min(settings.window + 1, settings.length - 1),
    )
