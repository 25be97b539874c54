"""The stability of dimensions between two fits of one graph."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment


def compute_stability(first: NDArray[np.integer], second: NDArray[np.integer]) -> float:
    """Return the fraction of nodes whose dimension is the same under the best one-to-one matching.

    >>> compute_stability(np.array([0, 0, 1, 1]), np.array([2, 2, 0, 2]))
    0.75
    """
    counts = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(counts, (first, second), 1)
    return float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(first))
