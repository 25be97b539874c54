"""Occlusion: the change in the prediction when one edge, node or feature is removed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.methods._base import declare_setting
from gnn_explain.methods._common.budget import Budget, report_hub_progress
from gnn_explain.methods._common.removal_games import (
    EdgeGame,
    FeatureGame,
    NodeFeatureGame,
    NodeGame,
    RemovalGame,
)
from gnn_explain.methods._common.scored_method import ScoredMethod
from gnn_explain.methods._common.shapley_regression import MAX_CHUNK_ENTRIES
from gnn_explain.results.scores import Scores

_WORK = 1_000_000_000
_MIN_DEFAULT_BUDGET = 64


@dataclass(kw_only=True)
class Occlusion(ScoredMethod):
    """Score each edge, node or feature by `p(full) - p(without it)`.

    It needs no gradients. It misses redundant evidence, since either copy alone can be removed.

    Attributes
    ----------
    of
        What is removed: `edges`, the features of `nodes`, or `features` in all nodes at once. Nodes without
        floating-point features are deleted.
    semantics
        `delete` removes an edge from the input, so that degrees change; `message` zeroes its messages.
    tied
        Whether an edge is removed together with its reverse. By default, it is if the graph is undirected.
    budget
        The maximum number of removals per target. By default, it falls with the size of the computation
        graph. Past it, the candidates with the largest gradients are removed, the others score 0, and the
        result is marked `partial`.
    """

    name = "occlusion"
    of: str = declare_setting("edges", choices=("edges", "nodes", "features"))
    semantics: str = declare_setting("delete", choices=("delete", "message"))
    tied: bool | None = None
    budget: int | None = declare_setting(None, low=1)

    def configure_masks(self, edges: bool, nodes: str | None) -> Self:
        return self if edges or nodes not in ("nodes", "features") else replace(self, of=nodes)

    def compute_scores(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        for instance in instances:
            game = self._create_game(engine, instance)
            limit = self.budget or max(Budget(engine, instance, None, _WORK).limit, _MIN_DEFAULT_BUDGET)
            players = np.arange(game.player_count)
            if len(players) > limit and (effects := game.estimate_effects()) is not None:
                players = np.argsort(-np.abs(effects), kind="stable")
            scores = Scores(partial=len(players) > limit)
            setattr(scores, self.of, game.expand_scores(self._remove_players(game, players[:limit])))
            if self.of == "edges":
                scores.semantics, scores.tied = self.semantics, instance.is_tied(self.tied)
            yield scores

    def _create_game(self, engine: Engine, instance: Instance) -> RemovalGame:
        if self.of == "edges":
            return EdgeGame(engine, instance, self.tied, self.semantics, degree_edges=True)
        if self.of == "features":
            return FeatureGame(engine, instance)
        return NodeGame(engine, instance) if engine.graph.x is None else NodeFeatureGame(engine, instance)

    def _remove_players(self, game: RemovalGame, players: np.ndarray) -> np.ndarray:
        """Return the decrease in the score from removing each of `players`, and 0 for the other players."""
        # Index -1 removes nothing, so that a player without an effect scores 0 and not a rounding error.
        removed = np.append(-1, players)
        chunk_size = max(MAX_CHUNK_ENTRIES // max(game.player_count, 1), 1)
        values = np.empty(len(removed))
        for start in range(0, len(removed), chunk_size):
            report_hub_progress(game.engine, [game.instance], f"removing {self.of}", start / len(removed))
            chunk = slice(start, start + chunk_size)
            values[chunk] = game.evaluate_coalitions(
                np.arange(game.player_count) != removed[chunk, None], self.score
            )
        decreases = np.zeros(game.player_count)
        decreases[players] = values[0] - values[1:]
        return decreases
