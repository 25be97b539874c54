"""Shapley values by weighted regression on sampled coalitions."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type ValueFunction = Callable[[NDArray[np.bool_]], Floats]
"""Maps coalitions of shape (coalitions, players) to their values."""

MAX_CHUNK_ENTRIES = 1 << 21
_MAX_REGRESSORS = 256
_EVALUATIONS_PER_REGRESSOR = 8
_INTERACTING_PLAYERS = 7


@dataclass(frozen=True)
class GaussianEstimate:
    """Estimated values with the covariance of their errors.

    Attributes
    ----------
    rows
        Each player's row in `covariance`. The players without a regressor of their own share the last row.
    pooled_variances
        The additional, independent variance of those players; 0 for the others.
    """

    values: Floats
    rows: NDArray[np.intp]
    covariance: Floats
    pooled_variances: Floats

    @property
    def errors(self) -> Floats:
        return np.sqrt(self.covariance.diagonal()[self.rows].clip(min=0) + self.pooled_variances)

    def condition_on_differences(self, pairs: NDArray[np.intp], samples: Floats) -> Self:
        """Return the Kalman update for independent `samples` of `values[pairs[0]] - values[pairs[1]]`.

        `pairs` has shape (2, pair_count), and `samples` has shape (sample_count, pair_count).
        """
        first, second = self.rows[pairs]
        cross_covariance = self.covariance[:, first] - self.covariance[:, second]
        sample_covariance = np.atleast_2d(np.cov(samples.T)) / len(samples)
        innovation_covariance = cross_covariance[first] - cross_covariance[second] + sample_covariance
        gain = cross_covariance @ np.linalg.pinv(innovation_covariance, rtol=1e-10, hermitian=True)
        correction = (gain * (samples.mean(0) - np.subtract(*self.values[pairs]))).sum(1)
        covariance = self.covariance - gain @ cross_covariance.T
        return replace(self, values=self.values + correction[self.rows], covariance=covariance)


class PairedRegression:
    """Weighted least squares of `(v(S) - v(complement of S)) / 2` on membership in `S`.

    With the Shapley kernel as weights, and the values' sum constrained to `v(all) - v(none)`, the solution is
    the Shapley value. Pairing cancels all pairwise interactions. Control variates, which are orthogonal to
    the memberships under the kernel and so leave the solution unchanged, absorb most of the others.
    """

    def __init__(
        self,
        evaluate: ValueFunction,
        player_count: int,
        rng: np.random.Generator,
        budget: int,
        estimate_prior: Callable[[], Floats | None],
    ) -> None:
        self._evaluate, self._player_count, self._rng = evaluate, player_count, rng
        empty_value, full_value = evaluate(np.repeat([[False], [True]], player_count, axis=1))
        self._total, self.evaluation_count = full_value - empty_value, 2
        self.regressor_count = min(player_count - 1, budget // _EVALUATIONS_PER_REGRESSOR, _MAX_REGRESSORS)
        pooled = self.regressor_count < player_count - 1

        self._sizes = np.arange(1 if pooled else 2, player_count // 2 + 1)
        self._kernel = 1 / (self._sizes * (player_count - self._sizes))
        self._kernel[2 * self._sizes == player_count] /= 2  # these coalitions are each other's complements
        self._size_probabilities = np.sqrt(self._kernel) / np.sqrt(self._kernel).sum()

        order, scaled_prior = np.arange(player_count), np.zeros(player_count)
        if pooled:
            prior = estimate_prior()
            prior = self._estimate_prior_by_sampling(budget // 8) if prior is None else prior
            order = np.argsort(-np.abs(prior), kind="stable")
            others = order[self.regressor_count :]
            centered = prior - prior[others].mean()
            scaled_prior = centered / (np.linalg.norm(centered[others]) or 1)
        self._individual, self._pooled = np.split(order, [self.regressor_count])
        self._individual_prior, self._pooled_prior = scaled_prior[self._individual], scaled_prior.copy()
        self._pooled_prior[self._individual] = 0

        self._designs: list[Floats] = []
        self._responses: list[Floats] = []
        self._sampled_sizes: list[NDArray[np.intp]] = []
        self._singleton_count = 0 if pooled else player_count
        self._symmetry_classes = np.arange(player_count)
        if not pooled:  # the kernel's heaviest stratum is small enough to enumerate
            alone, without = self._add_rows(np.eye(player_count, dtype=bool))
            self._symmetry_classes = _find_symmetry_classes(alone - empty_value, full_value - without)

    def add_samples(self, pair_count: int) -> None:
        """Evaluate `pair_count` random coalitions and their complements."""
        for coalitions in self._draw_coalitions(pair_count):
            self._add_rows(coalitions)
            self._sampled_sizes.append(coalitions.sum(1))

    def estimate_values(self) -> GaussianEstimate:
        """Return the values with their leverage-corrected sandwich covariance."""
        count, first_sample = self._player_count, self._singleton_count
        design, responses = np.concatenate(self._designs), np.concatenate(self._responses)
        sizes = np.concatenate(self._sampled_sizes)
        weights = (self._kernel / self._size_probabilities)[sizes - self._sizes[0]] / len(sizes)
        weights = np.append(np.full(first_sample, 1 / (count * (count - 1))), weights)
        scales = np.sqrt(weights)
        controls = self._build_control_variates(design, responses, scales, sizes)
        design, responses = np.hstack([design, controls]) * scales[:, None], responses * scales

        influence = np.linalg.inv(_compute_regularized_gram(design)) @ design.T
        coefficients = influence @ responses
        leverages = np.einsum("ij,ji->i", design, influence)
        residuals = (responses - design @ coefficients) / (1 - leverages).clip(min=0.01)
        residuals[:first_sample] = 0

        # One row for each individual player, and a last one for the mean of the pooled players.
        regressors = self.regressor_count
        noise = np.vstack([influence[:regressors] * residuals, np.zeros_like(residuals)])
        noise -= noise.sum(0) / count
        estimates = np.append(coefficients[:regressors], 0)
        estimates += (self._total - estimates.sum()) / count
        if first_sample:
            _average_symmetric_players(estimates, noise, self._symmetry_classes)
        rows = np.full(count, regressors)
        rows[self._individual] = np.arange(regressors)
        values = estimates[rows] + coefficients[regressors] * self._pooled_prior
        pooled_variances = np.zeros(count)
        if not first_sample:  # an upper bound: it attributes the whole residual to the pooled players
            membership_variance = weights @ (sizes / count * (1 - sizes / count))
            pooled_variance = residuals @ residuals / membership_variance / len(self._pooled)
            pooled_variances[self._pooled] = pooled_variance
            predictions = estimates[-1] + coefficients[regressors] * self._individual_prior
            deviations, variances = estimates[:-1] - predictions, np.square(noise[:-1]).sum(1)
            sample_weights = _compute_posterior_weights(
                deviations, variances, predictions**2 + pooled_variance
            )
            values[self._individual] = predictions + sample_weights * deviations
            values[self._pooled] += (self._total - values.sum()) / len(self._pooled)
            noise[:-1] *= np.sqrt(sample_weights)[:, None]
        return GaussianEstimate(values, rows, noise @ noise.T, pooled_variances)

    def _build_control_variates(
        self, design: Floats, responses: Floats, scales: Floats, sampled_sizes: NDArray[np.intp]
    ) -> Floats:
        """Return columns that depend on a coalition, but whose Shapley values are all zero.

        They are a polynomial in its size, the size dependence of the main effects, and the three-way and
        five-way interactions of the players that a preliminary fit finds largest.
        """
        count = self._player_count
        sizes = np.append(np.ones(self._singleton_count), sampled_sizes)
        polynomial = np.vander(np.log(sizes) / math.log(count), min(4, len(self._sizes)))
        polynomial[: self._singleton_count] = 0
        if len(sampled_sizes) < 128 + 2 * self.regressor_count:  # more columns would overfit
            return polynomial

        weighted = np.hstack([design, polynomial]) * scales[:, None]
        coefficients = np.linalg.solve(_compute_regularized_gram(weighted), weighted.T @ (responses * scales))
        effects = coefficients[: self.regressor_count]
        largest = np.argsort(-np.abs(effects + (self._total - effects.sum()) / count))[:_INTERACTING_PLAYERS]
        additive = design @ coefficients[: design.shape[1]]
        main_effects = np.column_stack([design[:, largest], additive / (np.abs(additive).max() or 1)])

        all_sizes = np.minimum(np.arange(1, count), np.arange(count - 1, 0, -1))
        columns = [polynomial]
        for transform in (np.log, lambda size: 1 / size, lambda size: size / count):
            columns.append(main_effects * (transform(sizes) - transform(all_sizes).mean())[:, None])
        signs = np.sign(design[:, largest].T)
        for subset in map(
            list, [*combinations(range(len(signs)), 3), *combinations(range(len(signs) - 1), 5)]
        ):
            columns.append((signs[subset].prod(0) - signs[subset].mean(0))[:, None])
        return np.hstack(columns)

    def _draw_coalitions(self, count: int) -> Iterator[NDArray[np.bool_]]:
        chunk_size = max(MAX_CHUNK_ENTRIES // self._player_count, 1)
        quantiles = (np.arange(count) + self._rng.random()) / max(count, 1)
        sizes = self._sizes[self._size_probabilities.cumsum()[:-1].searchsorted(quantiles)]
        for start in range(0, count, chunk_size):
            leading = np.arange(self._player_count) < sizes[start : start + chunk_size, None]
            yield self._rng.permuted(leading, axis=1)

    def _evaluate_pairs(self, coalitions: NDArray[np.bool_]) -> Floats:
        self.evaluation_count += 2 * len(coalitions)
        return self._evaluate(np.vstack([coalitions, ~coalitions])).reshape(2, -1)

    def _add_rows(self, coalitions: NDArray[np.bool_]) -> Floats:
        values, fractions = self._evaluate_pairs(coalitions), coalitions.mean(1)
        members = coalitions[:, self._individual] - fractions[:, None]
        self._designs.append(np.column_stack([members, coalitions @ self._pooled_prior]))
        self._responses.append((values[0] - values[1]) / 2 - self._total * (fractions - 0.5))
        return values

    def _estimate_prior_by_sampling(self, pair_count: int) -> Floats:
        """Return the covariance of each player's membership with the value."""
        prior = np.zeros(self._player_count)
        for _ in range(pair_count):
            coalition = self._rng.random((1, self._player_count)) < 0.5
            prior += np.subtract(*self._evaluate_pairs(coalition)) * (coalition[0] - 0.5)
        return prior


def _compute_posterior_weights(deviations: Floats, variances: Floats, prior_variances: Floats) -> Floats:
    """Return the weight of each sampled value against its prior, so that noise cannot reach the top ranks.

    The part of a deviation beyond 3 standard errors is evidence against the prior, and widens it.
    """
    prior_variances = prior_variances + (deviations**2 - 9 * variances).clip(min=0)
    totals = prior_variances + variances
    return np.divide(prior_variances, totals, out=np.ones_like(totals), where=totals > 0)


def _compute_regularized_gram(design: Floats) -> Floats:
    gram = design.T @ design
    gram[np.diag_indices_from(gram)] += 1e-10 * gram.trace() / len(gram)
    return gram


def _find_symmetry_classes(first_gains: Floats, last_gains: Floats) -> NDArray[np.intp]:
    """Give players one label if their marginal contributions agree as the first and as the last member."""
    gains = np.column_stack([first_gains, last_gains])
    distances = np.abs(gains[:, None] - gains).max(2)
    return (distances <= 1e-4 * np.abs(gains).max(1) * (np.abs(last_gains) > 0)).argmax(1)


def _average_symmetric_players(estimates: Floats, noise: Floats, classes: NDArray[np.intp]) -> None:
    """Average each class in place, unless a member differs from the mean by over 3 standard errors."""
    for label in np.flatnonzero(np.bincount(classes) > 1):
        members = classes == label
        mean, mean_noise = estimates[members].mean(), noise[members].mean(0)
        if (
            np.abs(estimates[members] - mean) <= 3 * np.linalg.norm(noise[members] - mean_noise, axis=1)
        ).all():
            estimates[members], noise[members] = mean, mean_noise
