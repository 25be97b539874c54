"""Counterfactuals: a minimal set of edges whose deletion changes the predicted class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from gnn_explain.engine.batch import Batch
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.methods._base import Method, declare_setting
from gnn_explain.methods._common.budget import Budget
from gnn_explain.methods._common.edge_deletion_search import DeletionSearch, EdgeSet
from gnn_explain.model.gradients import compute_gradients
from gnn_explain.results.scores import Scores

_DEFAULT_WORK = 2**30


@dataclass(kw_only=True)
class Counterfactual(Method):
    """Find a small edge set whose deletion changes the class or, with `label=`, produces that class.

    Every result is verified by deleting its edges, and restoring any one of them restores the class.
    `details` holds `found` (False is a valid result), the `edges` as node pairs, their `edge_ids` and count
    `size`, the fraction of edges kept as `sparsity`, the `new_label` and its `new_score`, and `exact`:
    whether it is proven that no smaller set, or no set within `max_edges`, changes the class.

    Attributes
    ----------
    search
        `auto` enumerates all sets of each size while the budget allows, then runs a beam search. `relaxed` is
        CF-GNNExplainer's gradient descent on continuous edge weights.
    max_edges
        The maximum size of the edge set.
    beam
        The beam width.
    steps, lr, size_weight, momentum
        The optimizer settings of the `relaxed` search.
    tied
        Whether both directions of an edge are deleted together. By default, if the graph is undirected.
    budget
        The maximum number of model evaluations per target; by default, inversely proportional to the subgraph
        size. When it is exhausted, prefixes of the gradient ranking are tested, then pruned and verified.

    References
    ----------
    Lucic et al., CF-GNNExplainer: counterfactual explanations for graph neural networks, AISTATS 2022.
    """

    name = "counterfactual"
    needs = ("classes",)
    search: str = declare_setting("auto", choices=("auto", "relaxed"))
    max_edges: int | None = declare_setting(None, low=1)
    beam: int = declare_setting(8, low=1)
    steps: int = declare_setting(500, low=1)
    lr: float = declare_setting(0.1, low=0)
    size_weight: float = declare_setting(0.5, low=0)
    momentum: float = declare_setting(0.0, low=0, high=1)
    tied: bool | None = None
    budget: int | None = declare_setting(None, low=1)

    def attribute(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        def create_search(instance: Instance) -> DeletionSearch:
            budget = Budget(engine, instance, self.budget, _DEFAULT_WORK)
            return DeletionSearch(engine, instance, self.tied, budget)

        if self.search == "auto":
            for search in map(create_search, instances):
                yield self._build_scores(search, self._search_discrete(search))
            return
        for batch in engine.iterate_batches(instances):
            searches = list(map(create_search, batch.instances))
            for search, edge_set in zip(searches, self._search_relaxed(batch, searches), strict=True):
                edge_set = edge_set and search.prune_edges(edge_set)
                yield self._build_scores(
                    search, edge_set if len(edge_set) <= self._get_max_size(search) else ()
                )

    def _get_max_size(self, search: DeletionSearch) -> int:
        return min(self.max_edges or search.group_count, search.group_count)

    def _search_discrete(self, search: DeletionSearch) -> EdgeSet:
        max_size = self._get_max_size(search)
        if (
            edge_set := search.search_exhaustively(max_size, budget_fraction=0.02)
        ) or search.exhausted_size == max_size:
            return edge_set
        edge_set = search.search_beam(max_size, self.beam)
        edge_set = edge_set and search.prune_edges(edge_set)
        return (
            search.search_exhaustively(len(edge_set) - 1 if edge_set else max_size, budget_fraction=0.2)
            or edge_set
        )

    def _search_relaxed(self, batch: Batch, searches: list[DeletionSearch]) -> list[EdgeSet]:
        """Minimize `1[class unchanged]·log p + size_weight·Σ(1 - σ)`; return the smallest flips."""
        groups, counts = batch.get_edge_groups(self.tied), [search.group_count for search in searches]
        logits = batch.to_tensor(np.ones(sum(counts))).requires_grad_()
        optimizer = torch.optim.SGD([logits], self.lr, self.momentum, nesterov=self.momentum > 0)
        flip_caches: list[dict[EdgeSet, bool]] = [{(): False} for _ in searches]
        for _ in range(self.steps):
            loss_weights = np.zeros(len(batch))
            for index, is_deleted in enumerate(np.split((logits < 0).cpu().numpy(), np.cumsum(counts)[:-1])):
                search, flip_cache, edge_set = (
                    searches[index],
                    flip_caches[index],
                    tuple(is_deleted.nonzero()[0].tolist()),
                )
                if len(edge_set) > search.budget.limit:  # pruning takes one evaluation per edge
                    search.budget.ran_out = True
                if not search.budget.ran_out and search.budget.try_spend(1 + (edge_set not in flip_cache)):
                    if edge_set not in flip_cache:
                        flip_cache[edge_set] = bool(search.find_best_flip([edge_set]))
                    loss_weights[index] = 0 if flip_cache[edge_set] else search.sign
            if all(search.budget.ran_out for search in searches):
                break
            weights = logits.sigmoid()
            losses = batch.compute_loss(batch.run(edge_mask=weights[groups], semantics="weight"))
            objective = self.size_weight * (1 - weights).sum() - losses @ batch.to_tensor(loss_weights)
            (logits.grad,) = compute_gradients(objective, [logits])
            optimizer.step()
        return [min(filter(flip_cache.get, flip_cache), key=len, default=()) for flip_cache in flip_caches]

    def _build_scores(self, search: DeletionSearch, edge_set: EdgeSet) -> Scores:
        is_exact = search.exhausted_size >= (len(edge_set) - 1 if edge_set else self._get_max_size(search))
        return Scores(
            edges=~search.build_keep_masks([edge_set])[0],
            semantics="delete",
            tied=search.instance.is_tied(self.tied),
            partial=search.budget.ran_out and not is_exact,
            details=_build_details(search, edge_set) | {"exact": is_exact, "runs": search.budget.spent},
        )


def _build_details(search: DeletionSearch, edge_set: EdgeSet) -> dict[str, Any]:
    engine, instance = search.engine, search.instance
    output = engine.variants(instance, edge_mask=search.build_keep_masks([edge_set]))
    label = int(engine.output_interpreter.predict_labels(output))
    edge_ids = instance.edges[np.unique(search.groups, return_index=True)[1][list(edge_set)]]
    return {
        "found": bool(edge_set),
        "size": len(edge_set),
        "sparsity": 1 - len(edge_set) / max(search.group_count, 1),
        "edge_ids": edge_ids,
        "edges": instance.graph.edge_index[:, edge_ids].T,
        "new_label": label,
        "new_score": float(engine.output_interpreter.compute_scores(output)[0, label]),
    }
