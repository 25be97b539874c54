"""Search for edge sets whose deletion changes the predicted class."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations, islice

import numpy as np
import torch
from torch import Tensor

from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.methods._common.budget import Budget
from gnn_explain.model.gradients import compute_gradients

EdgeSet = tuple[int, ...]
"""Sorted edge group indices. Tied directions share one index. A failed search returns the empty set."""

_FLIP_MARGIN = -1e-4
"""The margin must fall below this value, so that rounding error never counts as a class change."""
_BLOCK_SIZE = 1 << 22
_CANDIDATE_COUNT = 48
_PREFIX_COUNT = 12
_MAX_EXHAUSTIVE_SIZE = 8
"""Pruning tests every subset of a counterfactual with at most this many edges."""


class DeletionSearch:
    """The search state for one instance: its edge groups, its budget, and the set sizes ruled out so far.

    The margin is the log-probability of the explained class minus that of the best other class, signed so
    that it is positive on the unmodified graph. An edge set *flips* the prediction if deleting it makes the
    margin negative.
    """

    def __init__(self, engine: Engine, instance: Instance, tied: bool | None, budget: Budget) -> None:
        self.engine, self.instance, self.budget = engine, instance, budget
        self.groups = instance.get_edge_groups(tied)
        self.group_count = int(self.groups.max(initial=-1)) + 1
        self.exhausted_size = 0  # no edge set of at most this size changes the class
        self.sign = 1 if self._compute_unsigned_margin(instance.output[None]) >= 0 else -1

    def build_keep_masks(self, edge_sets: Sequence[EdgeSet]) -> np.ndarray:
        """Return, for each edge set, the mask of the instance's edges that remain after deleting it."""
        keep_masks = np.ones((len(edge_sets), self.group_count), bool)
        rows = np.repeat(np.arange(len(edge_sets)), [len(edge_set) for edge_set in edge_sets])
        keep_masks[rows, [edge for edge_set in edge_sets for edge in edge_set]] = False
        return keep_masks[:, self.groups]

    def compute_margin(self, output: Tensor) -> Tensor:
        return self.sign * self._compute_unsigned_margin(output)

    def evaluate_margins(self, edge_sets: Iterable[EdgeSet]) -> np.ndarray:
        """Return the margin after deleting each edge set. Only one block of sets is held at a time."""
        outputs, remaining = [], iter(edge_sets)
        while block := list(islice(remaining, self._batch_size)):
            self.engine.progress("searching", self.budget.spent / self.budget.limit)
            outputs.append(self.engine.variants(self.instance, edge_mask=self.build_keep_masks(block)))
        return self.compute_margin(torch.cat(outputs)).cpu().numpy()

    def find_best_flip(self, edge_sets: Iterable[EdgeSet]) -> EdgeSet:
        """Return the edge set with the most negative margin, or the empty set if none flips."""
        best: EdgeSet = ()
        min_margin, edge_sets = _FLIP_MARGIN, iter(edge_sets)
        while block := list(islice(edge_sets, self._batch_size)):
            margins = self.evaluate_margins(block)
            if margins.min() < min_margin:
                best, min_margin = block[margins.argmin()], margins.min()
        return best

    def search_exhaustively(self, max_size: int, budget_fraction: float) -> EdgeSet:
        """Test all sets of each size up to `max_size` that fits in `budget_fraction` of the budget left."""
        for size in range(self.exhausted_size + 1, min(max_size, self.group_count) + 1):
            cost = math.comb(self.group_count, size)
            if cost > budget_fraction * self.budget.left or not self.budget.try_spend(cost):
                break
            if edge_set := self.find_best_flip(combinations(range(self.group_count), size)):
                return edge_set
            self.exhausted_size = size
        return ()

    def search_beam(self, max_size: int, beam_width: int) -> EdgeSet:
        """Extend the lowest-margin sets one edge at a time. The beam narrows as the sets grow."""
        beam: dict[EdgeSet, float] = {(): self.evaluate_margins([()])[0]}
        for size in range(min(max_size, self.group_count)):
            rankings = self._rank_edges(list(beam))
            parents = {
                tuple(sorted((*edge_set, edge))): margin
                for (edge_set, margin), ranking in zip(beam.items(), rankings, strict=True)
                for edge in ranking[: _CANDIDATE_COUNT if self._has_edge_gradients else None].tolist()
            }
            edge_sets = list(parents)
            if not self.budget.try_spend(len(edge_sets)):
                # Pruning a larger edge set would cost more than the budget.
                max_prefix_size = min(max_size - size, self.budget.limit // 8 + 1)
                return self._search_prefixes(next(iter(beam)), rankings[0][:max_prefix_size])
            margins = self.evaluate_margins(edge_sets)
            if margins.min() < _FLIP_MARGIN:
                return edge_sets[margins.argmin()]
            # Edges with no effect rank last, or they would displace sets whose margin rises before it falls.
            has_no_effect = np.abs(margins - list(parents.values())) < 1e-6
            order = np.lexsort([margins, has_no_effect])[: max(beam_width * 4 // max(size, 4), 1)]
            beam = {edge_sets[index]: margins[index] for index in order}
        return ()

    def prune_edges(self, edge_set: EdgeSet) -> EdgeSet:
        """Restore edges, least important first and in groups, while the rest flips the prediction."""
        while len(edge_set) > _MAX_EXHAUSTIVE_SIZE:
            margins = self.evaluate_margins(
                edge_set[:index] + edge_set[index + 1 :] for index in range(len(edge_set))
            )
            edges_by_importance = np.array(edge_set)[np.argsort(-margins, kind="stable")]
            if not (subset := self._search_prefixes((), edges_by_importance[:-1])):
                return edge_set
            edge_set = subset
        sizes = range(self.exhausted_size + 1, len(edge_set))
        return next(
            filter(None, (self.find_best_flip(combinations(edge_set, size)) for size in sizes)), edge_set
        )

    def _search_prefixes(self, edge_set: EdgeSet, ranking: np.ndarray) -> EdgeSet:
        """Extend `edge_set` by the shortest sampled prefix of `ranking` that flips the prediction."""
        prefix_sizes = np.geomspace(1, len(ranking), _PREFIX_COUNT).round().astype(int)
        counts = np.union1d(prefix_sizes, len(ranking) + 1 - prefix_sizes)
        edge_sets = [tuple(sorted((*edge_set, *ranking[:count].tolist()))) for count in counts]
        flips = self.evaluate_margins(edge_sets) < _FLIP_MARGIN
        return edge_sets[flips.argmax()] if flips.any() else ()

    def _rank_edges(self, edge_sets: list[EdgeSet]) -> list[np.ndarray]:
        """Return the remaining edges of each set, by decreasing gradient if too many to test."""
        orders = [np.arange(self.group_count)] * len(edge_sets)
        if self.group_count > _CANDIDATE_COUNT and self._has_edge_gradients:
            keep_masks, orders = self.build_keep_masks(edge_sets), []
            for span, batch in self.engine.iterate_copy_batches(self.instance, len(edge_sets)):
                mask = batch.to_tensor(keep_masks[span].ravel() * 1.0).requires_grad_()
                total_margin = self.compute_margin(batch.run(edge_mask=mask, semantics="weight")).sum()
                gradients = compute_gradients(total_margin, [mask])[0].view(len(batch), -1).cpu().numpy()
                orders += [
                    np.argsort(-np.bincount(self.groups, edge_gradients), kind="stable")
                    for edge_gradients in gradients
                ]
        return [order[~np.isin(order, edge_set)] for order, edge_set in zip(orders, edge_sets, strict=True)]

    @property
    def _has_edge_gradients(self) -> bool:
        return self.engine.runner.supports_edge_masks("weight")

    def _compute_unsigned_margin(self, output: Tensor) -> Tensor:
        interpreter, label = self.engine.output_interpreter, self.instance.label
        scores = interpreter.compute_log_scores(output)
        if interpreter.kind.startswith("binary") and output.shape[1] > 1:  # multi-label classification
            return scores[:, label] - math.log(0.5)
        other_scores = torch.cat([scores[:, :label], scores[:, label + 1 :]], 1)
        return scores[:, label] - other_scores.amax(1)

    @property
    def _batch_size(self) -> int:
        return max(_BLOCK_SIZE // max(self.instance.n_edges, 64), 1)
