"""Faithfulness and sparsity metrics."""

import math
from typing import Literal

import numpy as np
import torch
from scipy.special import entr

from gnn_explain.engine.engine import Engine
from gnn_explain.engine.feature_sampling import blend_features, draw_noise
from gnn_explain.engine.instance import Instance
from gnn_explain.methods._common.removal_games import EdgeGame, FeatureGame, NodeGame, RemovalGame
from gnn_explain.metrics.agreement import get_node_scores
from gnn_explain.metrics.masks import build_feature_mask, get_edge_scores, is_hard
from gnn_explain.results.explanation import Array, Explanation
from gnn_explain.results.scores import reindex_values

type Component = Literal["edges", "nodes", "features"]

TOP_FRACTIONS = (0.01, 0.05, 0.1, 0.2, 0.5)
"""The top fractions of a soft mask over which sufficiency and comprehensiveness are averaged."""

_NOISE_STREAM = 1_000
"""Makes the metric's noise independent of any that a method drew from the same seed."""


@torch.no_grad()
def compute_rdt_fidelity(
    engine: Engine, instance: Instance, explanation: Explanation, seed: int, draws: int
) -> float:
    """Return the fraction of draws of `Z` for which `X ⊙ M + Z ⊙ (1 - M)` keeps the class. Higher is better.

    References
    ----------
    Funke et al., Zorro, IEEE TKDE, 2023.
    """
    if engine.output_interpreter.regression or engine.graph.x is None:
        return math.nan
    mask = torch.from_numpy(build_feature_mask(explanation, instance)).to(engine.device, engine.dtype)
    rng, preserved_count = instance.create_rng(seed, _NOISE_STREAM), 0
    for _, batch in engine.iterate_copy_batches(instance, draws):
        x = blend_features(batch.entries, draw_noise(engine, instance, len(batch), rng), mask)
        preserved_count += int(batch.keeps_class(batch.run(x=x)).sum())
    return preserved_count / draws


def get_primary_component(explanation: Explanation) -> Component | None:
    """Return the first of edges, nodes and features for which `explanation` has scores."""
    if explanation.edge_scores is not None:
        return "edges"
    if explanation.node_scores is not None:
        return "nodes"
    return None if explanation.feature_mask is None else "features"


def compute_erasure_metrics(
    engine: Engine,
    instance: Instance,
    explanation: Explanation,
    component: Component | None,
    tie_breaker: np.random.Generator | None = None,
) -> tuple[float, float]:
    """Return sufficiency, `p - p(explanation only)`, and comprehensiveness, `p - p(explanation removed)`.

    Edges and nodes of the computation graph are really deleted, with both directions of an undirected edge
    together; features are set to zero. In regression, both metrics are absolute changes of the value.

    Parameters
    ----------
    component
        What is removed.
    tie_breaker
        If given, a hard mask is treated as a ranking with random tie-breaking, so that it is evaluated at
        the same sizes as a soft one.

    References
    ----------
    DeYoung et al., ERASER, ACL 2020.
    """
    game: RemovalGame
    if component == "edges" and (edge_scores := get_edge_scores(explanation)) is not None:
        game = EdgeGame(engine, instance)
        players = game.player_ids.searchsorted(game.groups[instance.carries])
        scores = reindex_values(edge_scores, explanation.edges, instance.edges)[instance.carries]
        totals = np.bincount(players, scores, game.player_count)
        selections = _select_top(
            np.sign(totals) if is_hard(scores) else totals / np.bincount(players), tie_breaker
        )
    elif component == "nodes" and (node_scores := get_node_scores(explanation)) is not None:
        game = NodeGame(engine, instance)
        scores = reindex_values(node_scores, explanation.nodes, instance.nodes[game.player_ids])
        selections = _select_top(scores, tie_breaker)
    elif component == "features" and (feature_mask := explanation.feature_mask) is not None:
        game = FeatureGame(engine, instance)
        selections = _select_top(feature_mask.numpy(), tie_breaker)[:, game.player_ids]
    else:
        return math.nan, math.nan
    decreases = instance.score - game.evaluate_coalitions(np.vstack([selections, ~selections]), "probability")
    decreases = np.abs(decreases) if engine.output_interpreter.regression else decreases
    sufficiency, comprehensiveness = decreases.reshape(2, -1).mean(1).tolist()
    return sufficiency, comprehensiveness


def compute_sparsity(explanation: Explanation) -> float:
    """Return the fraction that a hard mask selects, or the entropy of a soft mask's normalized magnitudes.

    Lower is sparser. It is measured on the computation graph's edges, or else on features, and is NaN for a
    mask of zeros.
    """
    scores = get_edge_scores(explanation) if explanation.carries.any() else None
    if scores is not None:
        scores = scores[explanation.carries]
    elif explanation.edge_scores is None and explanation.node_scores is not None:
        scores = explanation.node_scores
    elif explanation.edge_scores is None and explanation.feature_mask is not None:
        scores = explanation.feature_mask.numpy()
    if scores is None or not scores.any():
        return math.nan
    magnitudes = np.abs(scores.astype(float))
    return float(magnitudes.mean() if is_hard(scores) else entr(magnitudes / magnitudes.sum()).sum())


def _select_top(scores: Array, tie_breaker: np.random.Generator | None) -> Array:
    """Return one boolean row for a hard mask, or one for each of a soft mask's top `TOP_FRACTIONS`."""
    if is_hard(scores):
        if tie_breaker is None:
            return scores[None] == 1
        scores = scores + tie_breaker.random(len(scores))
    ranks = np.argsort(np.argsort(-scores, kind="stable"))
    return ranks < np.ceil(np.round(np.array(TOP_FRACTIONS) * len(scores), 9))[:, None]
