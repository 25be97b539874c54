"""The estimator on games whose Shapley values have a closed form."""

import numpy as np
import pytest

from gnn_explain.methods._common.shapley_estimator import estimate_shapley_values


def create_unanimity_game(player_count, seed, term_count=40):
    """Return a sum of unanimity games and its Shapley values: each term is split evenly among its members."""
    rng = np.random.default_rng(seed)
    members = np.zeros((term_count, player_count))
    for row in members:
        row[rng.choice(player_count, rng.integers(1, 6), replace=False)] = 1
    weights = rng.normal(size=term_count)

    def score_coalitions(coalitions):
        return (coalitions @ members.T == members.sum(1)) @ weights

    return score_coalitions, weights / members.sum(1) @ members


def run_estimator(score_coalitions, player_count, seed=0, *, budget=4_000, stability=0.97, prior=None):
    rng = np.random.default_rng(seed)
    options = {"budget": budget, "top_k": 5, "stability": stability, "estimate_prior": lambda: prior}
    return estimate_shapley_values(score_coalitions, player_count, rng, **options)


@pytest.mark.parametrize("player_count", [5, 10])
def test_small_games_are_exact(player_count):
    score_coalitions, expected = create_unanimity_game(player_count, seed=0)
    result = run_estimator(score_coalitions, player_count)
    assert result.exact and not result.errors.any()
    np.testing.assert_allclose(result.values, expected, atol=1e-12)


@pytest.mark.parametrize(("player_count", "stability"), [(13, 1), (24, 1), (25, 0.99), (60, 0.99)])
def test_standard_errors_are_calibrated(player_count, stability):
    z_scores = []
    for seed in range(12):
        score_coalitions, expected = create_unanimity_game(player_count, seed)
        result = run_estimator(score_coalitions, player_count, seed, stability=stability)
        assert result.values.sum() == pytest.approx(expected.sum(), abs=1e-6)
        assert result.evaluation_count <= 4_000
        if not result.exact:
            z_scores.extend((result.values - expected) / result.errors)
    assert 0.75 < np.sqrt(np.mean(np.square(z_scores))) < 1.25


def test_sampling_stops_early_once_the_ranking_is_stable():
    weights = 0.8 ** np.arange(40)
    result = run_estimator(lambda coalitions: np.tanh(coalitions @ weights / 5), 40, budget=100_000)
    assert result.evaluation_count < 2_000
    assert np.argsort(-result.values)[:5].tolist() == [0, 1, 2, 3, 4]


def test_symmetric_players_get_equal_estimates():
    weights = np.append([0.7, 0.7, 0.7], np.linspace(0.01, 0.6, 27))
    result = run_estimator(lambda coalitions: np.tanh(coalitions @ weights / 5), 30)
    assert result.values[0] == result.values[1] == result.values[2] > result.values[3:].max()


@pytest.mark.parametrize("has_prior", [True, False])
def test_a_budget_below_the_player_count_still_finds_the_large_players(has_prior):
    weights = np.random.default_rng(0).normal(0, 0.002, 3_000)
    weights[[17, 2_500]] = 2, 1.5
    result = run_estimator(
        lambda coalitions: coalitions @ weights,
        3_000,
        budget=1_000,
        prior=weights * has_prior if has_prior else None,
    )
    assert result.evaluation_count <= 1_000
    assert np.argsort(-result.values)[:2].tolist() == [17, 2_500]
    assert np.mean(np.abs(result.values - weights) <= 3 * result.errors + 1e-6) > 0.95
    assert result.values.sum() == pytest.approx(weights.sum())


def test_interaction_noise_does_not_become_large_scores_on_a_hub():
    weights, phases = np.random.default_rng(0).normal(size=(2, 5_000))
    weights /= 500

    def score_coalitions(coalitions):  # the sine acts as noise: each player's Shapley value in it is about 0
        return coalitions @ weights + 0.1 * np.sin(coalitions @ phases * 50)

    result = run_estimator(score_coalitions, 5_000, budget=256, prior=weights)
    assert np.abs(result.values - weights).max() < 2 * weights.max()  # 3 times without shrinkage
