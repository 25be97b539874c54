"""Shapley values of a cooperative game: exact, or sampled until the top of the ranking is stable."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from gnn_explain.methods._common.shapley_regression import (
    MAX_CHUNK_ENTRIES,
    Floats,
    GaussianEstimate,
    PairedRegression,
    ValueFunction,
)

MIN_EVALUATIONS = 64
_ALWAYS_EXACT_EVALUATIONS = 1_024
_MAX_EXACT_PLAYERS = 20
_RANKING_DRAWS = 256
_MAX_CONTESTED_PLAYERS = 10
_MIN_SAMPLES_PER_PAIR = 128


@dataclass(frozen=True)
class ShapleyEstimate:
    """Shapley values with their standard errors.

    Attributes
    ----------
    evaluation_count
        The number of coalitions that were evaluated.
    exact
        Whether every coalition was evaluated.
    stability
        The expected overlap of the top players between two independent runs, from 0 to 1.
    """

    values: Floats
    errors: Floats
    evaluation_count: int
    exact: bool
    stability: float


def estimate_shapley_values(
    evaluate: ValueFunction,
    player_count: int,
    rng: np.random.Generator,
    *,
    budget: int,
    top_k: int,
    stability: float,
    estimate_prior: Callable[[], Floats | None],
) -> ShapleyEstimate:
    """Double the sample until the `top_k` players reach `stability`, or `budget` evaluations are spent.

    A regression estimates all values. Later rounds sample the differences between the players whose
    membership in the top is uncertain, which have a much smaller variance. Every coalition is enumerated
    instead if there are few.

    Parameters
    ----------
    estimate_prior
        Returns approximate values, or None. It is called only if the budget is too small for one regressor
        per player. The players with the largest priors then get a regressor each, and the others share one.
    """
    budget = max(budget, MIN_EVALUATIONS)
    coalition_count = 2**player_count if player_count <= _MAX_EXACT_PLAYERS else math.inf
    if coalition_count <= min(budget, _ALWAYS_EXACT_EVALUATIONS) or (
        stability == 1 and coalition_count <= budget
    ):
        return compute_exact_shapley_values(evaluate, player_count)

    regression = PairedRegression(evaluate, player_count, rng, budget, estimate_prior)
    round_size = 512 + 6 * regression.regressor_count
    while True:
        regression.add_samples(min(round_size, budget - regression.evaluation_count) // 2)
        estimate, spent = regression.estimate_values(), regression.evaluation_count
        overlap, contested = _assess_ranking(estimate, top_k, rng)
        if stability <= overlap and stability < 1:
            return ShapleyEstimate(estimate.values, estimate.errors, spent, False, overlap)
        if coalition_count <= min(8 * spent, budget - spent):
            return compute_exact_shapley_values(evaluate, player_count)
        # Regression gets about a quarter of the budget, or all of it if pairs cannot use the rest.
        can_compare = len(contested) > 1 and budget - spent >= 8 * _MIN_SAMPLES_PER_PAIR and stability < 1
        if budget - spent < 2 or (can_compare and 6 * spent > budget):
            break
        round_size = spent

    while overlap < stability:
        round_size = min(spent // 2 + 2 * _MIN_SAMPLES_PER_PAIR, budget - spent)
        players = contested[: 1 + round_size // (2 * _MIN_SAMPLES_PER_PAIR)]
        if len(players) < 2:
            break
        players = players[np.argsort(estimate.values[players])]
        pairs = np.stack([players[:-1], players[1:]])
        samples = _sample_differences(evaluate, player_count, pairs, round_size // pairs.size, rng)
        estimate, spent = estimate.condition_on_differences(pairs, samples), spent + 2 * samples.size
        overlap, contested = _assess_ranking(estimate, top_k, rng)
    return ShapleyEstimate(estimate.values, estimate.errors, spent, False, overlap)


def compute_exact_shapley_values(evaluate: ValueFunction, player_count: int) -> ShapleyEstimate:
    """Evaluate all `2 ** player_count` coalitions."""
    bitmasks = np.arange(2**player_count)
    coalitions = (bitmasks[:, None] >> np.arange(player_count) & 1).astype(bool)
    coalition_values, sizes = evaluate(coalitions), np.bitwise_count(bitmasks)
    weights = 1 / (player_count * special.comb(player_count - 1, np.arange(player_count)))
    values = np.zeros(player_count)
    for player in range(player_count):
        without = bitmasks[~coalitions[:, player]]
        gains = coalition_values[without | 1 << player] - coalition_values[without]
        values[player] = weights[sizes[without]] @ gains
    return ShapleyEstimate(values, np.zeros(player_count), len(bitmasks), True, 1.0)


def _sample_differences(
    evaluate: ValueFunction, player_count: int, pairs: NDArray[np.intp], count: int, rng: np.random.Generator
) -> Floats:
    """Return `count` samples of `v(S + i) - v(S + j)` for each pair `(i, j)`, in shape (count, pairs).

    If `S` holds each other player with a uniformly distributed probability, the mean is the difference of
    the two Shapley values.
    """
    pair_indices = np.arange(pairs.shape[1])
    probabilities = (np.arange(count) + rng.random(count)) / count
    chunk_size = max(MAX_CHUNK_ENTRIES // (pairs.size * player_count), 1)
    differences = []
    for start in range(0, count, chunk_size):
        chunk = probabilities[start : start + chunk_size, None]
        backgrounds = rng.random((len(chunk), player_count)) < chunk
        coalitions = np.tile(backgrounds[:, None], (2, 1, len(pair_indices), 1))
        for side in range(2):
            coalitions[side][:, pair_indices, pairs[side]] = True
            coalitions[side][:, pair_indices, pairs[1 - side]] = False
        values = evaluate(coalitions.reshape(-1, player_count)).reshape(coalitions.shape[:3])
        differences.append(values[0] - values[1])
    return np.concatenate(differences)


def _assess_ranking(
    estimate: GaussianEstimate, top_k: int, rng: np.random.Generator
) -> tuple[float, NDArray[np.intp]]:
    """Return the expected overlap of two runs' `top_k`, and the contested players, most uncertain first."""
    candidates = np.sort(np.argsort(-(estimate.values + 2 * estimate.errors), kind="stable")[: 8 * top_k])
    # Symmetric players have equal estimates in every run, so they share a draw and rank by index.
    _, first_indices, tie_groups = np.unique(
        estimate.values[candidates], return_index=True, return_inverse=True
    )
    players = candidates[first_indices]
    rows = estimate.rows[players]
    covariance = estimate.covariance[np.ix_(rows, rows)] + np.diag(estimate.pooled_variances[players])
    draws = rng.multivariate_normal(
        estimate.values[players], covariance, _RANKING_DRAWS, check_valid="ignore", method="eigh"
    )
    selected = np.argsort(-draws[:, tie_groups], axis=1, kind="stable")[:, :top_k]
    inclusion = np.bincount(selected.ravel(), minlength=len(candidates)) / _RANKING_DRAWS
    uncertainty = np.bincount(tie_groups, inclusion * (1 - inclusion)) * (
        estimate.pooled_variances[players] == 0
    )
    order = np.argsort(-uncertainty, kind="stable")[:_MAX_CONTESTED_PLAYERS]
    contested = order[uncertainty[order] > 0.15 * uncertainty.max()]
    return float(inclusion @ inclusion / selected.shape[1]), players[contested]
