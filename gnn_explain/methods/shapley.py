"""Shapley values of edges, nodes and features, by real deletion."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from threadpoolctl import threadpool_limits

from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.errors import SettingsError
from gnn_explain.methods._base import declare_setting
from gnn_explain.methods._common.budget import Budget, report_hub_progress
from gnn_explain.methods._common.removal_games import Coalitions, EdgeGame, FeatureGame, NodeGame, RemovalGame
from gnn_explain.methods._common.scored_method import ScoredMethod
from gnn_explain.methods._common.shapley_estimator import (
    MIN_EVALUATIONS,
    ShapleyEstimate,
    estimate_shapley_values,
)
from gnn_explain.methods._common.shapley_regression import Floats
from gnn_explain.results.scores import Scores

_PLAYER_KINDS = ("edges", "nodes", "features")
_PRIMARY_WORK, _SECONDARY_WORK = 60_000_000, 4_000_000
_MIN_DEFAULT_BUDGET = 256
_NARROW_WIDTH = 64


@dataclass(kw_only=True)
class Shapley(ScoredMethod):
    """The mean change in the score when an edge, node or feature joins a random subset of the others.

    Edges, nodes and features are three separate games, and the scores of each add up to the change from
    removing all of its players. Edges and nodes are really deleted, and features are set to zero, so the
    method needs neither hooks nor gradients. Games of up to 10 players are exact if the budget
    allows. Larger ones are sampled,
    and `edge_errors`, `node_errors` and `feature_errors` hold the standard errors.

    `details["evaluations"]`, `details["exact"]` and `details["stability"]` describe each game. `partial` is
    set if the budget ended before the first game's ranking was stable.

    Attributes
    ----------
    edges, nodes, features
        Which games to compute. A game that the model's inputs do not have is skipped.
    budget
        The maximum number of model evaluations per game. By default, it falls with the size of the
        computation graph, to a minimum of 256, and the first game gets most of the time.
    top_k, stability
        Sampling stops when two runs are expected to share the fraction `stability` of their `top_k` players.
        With `stability=1` it uses the whole budget.
    tied
        Whether an edge and its reverse are one player. By default, they are if the graph is undirected.

    References
    ----------
    Lundberg and Lee, A Unified Approach to Interpreting Model Predictions, NeurIPS 2017.
    """

    name = "shapley"
    edges: bool = True
    nodes: bool = True
    features: bool = True
    budget: int | None = declare_setting(None, low=MIN_EVALUATIONS)
    top_k: int = declare_setting(5, low=1)
    stability: float = declare_setting(0.97, low=0, high=1)
    tied: bool | None = None

    def configure_masks(self, edges: bool, nodes: str | None) -> Self:
        return replace(self, edges=edges, nodes=nodes in ("nodes", "entries"), features=nodes == "features")

    def check_support(self, engine: Engine) -> None:
        super().check_support(engine)
        if not self._get_player_kinds(engine):
            raise SettingsError(
                "shapley has no players: set nodes=True, or enable edges or features if the model reads them"
            )

    def compute_scores(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        player_kinds = self._get_player_kinds(engine)
        for instance in instances:
            fields: dict[str, Any] = {}
            estimates = {}
            for kind in player_kinds:
                game = self._create_game(kind, engine, instance)
                work = _compute_work(engine, is_primary=kind == player_kinds[0])
                estimate = estimates[kind] = self._estimate_values(kind, game, work, seed)
                fields[kind] = game.expand_scores(estimate.values)
                fields[f"{kind.removesuffix('s')}_errors"] = game.expand_scores(estimate.errors)
            yield Scores(
                **fields,
                semantics="delete",
                tied="edges" in estimates and instance.is_tied(self.tied),
                partial=estimates[player_kinds[0]].stability < self.stability,
                details={
                    "evaluations": {kind: estimate.evaluation_count for kind, estimate in estimates.items()},
                    "exact": {kind: estimate.exact for kind, estimate in estimates.items()},
                    "stability": {kind: estimate.stability for kind, estimate in estimates.items()},
                },
            )

    def _get_player_kinds(self, engine: Engine) -> list[str]:
        available = {
            "edges": engine.uses_edges,
            "nodes": True,
            "features": engine.graph.x is not None,
        }
        return [kind for kind in _PLAYER_KINDS if getattr(self, kind) and available[kind]]

    def _create_game(self, kind: str, engine: Engine, instance: Instance) -> RemovalGame:
        if kind == "edges":
            return EdgeGame(engine, instance, self.tied)
        return NodeGame(engine, instance) if kind == "nodes" else FeatureGame(engine, instance)

    # NumPy's idle BLAS threads spin between the small regressions, which halves the speed of torch's passes.
    @threadpool_limits.wrap(limits=1, user_api="blas")
    def _estimate_values(self, kind: str, game: RemovalGame, work: int, seed: int) -> ShapleyEstimate:
        limit = self.budget or max(Budget(game.engine, game.instance, None, work).limit, _MIN_DEFAULT_BUDGET)
        evaluation_count = 0

        def score_coalitions(coalitions: Coalitions) -> Floats:
            nonlocal evaluation_count
            report_hub_progress(game.engine, [game.instance], f"sampling {kind}", evaluation_count / limit)
            evaluation_count += len(coalitions)
            return game.evaluate_coalitions(coalitions, self.score)

        return estimate_shapley_values(
            score_coalitions,
            game.player_count,
            game.instance.create_rng(seed, _PLAYER_KINDS.index(kind)),
            budget=limit,
            top_k=self.top_k,
            stability=self.stability,
            estimate_prior=game.estimate_effects,
        )


def _compute_work(engine: Engine, is_primary: bool) -> int:
    """Return a game's `Budget` work, corrected so that it takes about the same time on any model.

    Attention doubles the cost of a row. The columns past `_NARROW_WIDTH` are vectorized and cost about a
    quarter, and only the first game spends that saving.
    """
    width = engine.runner.width
    effective_width = min(width, _NARROW_WIDTH + (width - _NARROW_WIDTH) / 4)
    work = _PRIMARY_WORK * width / effective_width if is_primary else _SECONDARY_WORK
    return int(work / 2 if any(layer.has_softmax for layer in engine.runner.hooks.layers) else work)
