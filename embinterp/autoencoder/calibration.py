"""Statistics that decide how far the model trusts second choices, degrees and the input vectors."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.autoencoder.preprocessing import (
    Labels,
    TrainingData,
    aggregate_adjacency,
    build_indicator,
    replace_weights,
)

_STANDARD_ERRORS = 3
_MAX_RESIDUAL = 4  # in standard deviations, so that one split community is no pattern
_MAX_SAMPLE_SIZE = 2048
_OVERDISPERSION_RANGE = 0.25


def estimate_overdispersion(adjacency: sparse.csr_array, labels: Labels) -> float:
    """Return, from 0 to 1, how far edges between communities favor some pairs beyond Poisson noise."""
    between = aggregate_adjacency(replace_weights(adjacency, np.ones(adjacency.nnz)), labels)
    between.setdiag(0)
    is_linked = between.sum(axis=1) > 0
    between = between[is_linked][:, is_linked].toarray()
    external_degrees = between.sum(axis=1)
    products = np.triu(np.outer(external_degrees, external_degrees), k=1)
    observed = between[products > 0]
    degrees_of_freedom = len(observed) - len(between)
    if degrees_of_freedom < 1:
        return 0.0
    expected = products[products > 0] * observed.sum() / products.sum()
    dispersion = (
        np.minimum((observed - expected) ** 2 / expected, _MAX_RESIDUAL**2).sum() / degrees_of_freedom
    )
    noise = 1 + _STANDARD_ERRORS * np.sqrt(2 / degrees_of_freedom)
    return float(np.clip((dispersion - noise) / _OVERDISPERSION_RANGE, 0, 1))


def fit_degree_shrinkage(degrees: NDArray[np.integer]) -> tuple[float, float]:
    """Return the intercept and slope of the empirical Bayes estimate of `degree / mean` under Poisson noise.

    If the variance of `degrees` does not exceed their mean, every estimate is 1.
    """
    mean = float(degrees.mean())
    shrinkage = mean / max(float(degrees.var()), mean)
    return shrinkage, (1 - shrinkage) / mean


def estimate_kappa(data: TrainingData, labels: Labels, rng: np.random.Generator) -> float:
    """Return Cohen's kappa of a leave-one-out nearest-centroid classifier of `labels` from the inputs.

    It is near 0 for inputs that carry no information on `labels`, however well an encoder memorizes them.
    """
    sizes = np.bincount(labels)
    rows = rng.permutation(np.flatnonzero(sizes[labels] > 1))[:_MAX_SAMPLE_SIZE]
    if not len(rows):
        return 1.0
    sums = build_indicator(labels, np.ones(len(labels), np.float32)) @ data.inputs
    inputs, expected = data.inputs[rows], labels[rows]
    cosines = inputs @ sums.T / (np.linalg.norm(sums, axis=1) + 1e-9)
    others = sums[expected] - inputs
    cosines[np.arange(len(rows)), expected] = np.vecdot(inputs, others) / (
        np.linalg.norm(others, axis=1) + 1e-9
    )
    predicted = cosines.argmax(axis=1)
    counts = [np.bincount(values, minlength=len(sizes)) for values in (predicted, expected)]
    chance = float(counts[0] @ counts[1]) / len(rows) ** 2
    return (float((predicted == expected).mean()) - chance) / (1 - chance) if chance < 1 else 1.0
