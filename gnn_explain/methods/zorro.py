"""Zorro: a small set of nodes and features that preserves the class when all other features are noise."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.methods._base import Method, declare_setting
from gnn_explain.methods._common.budget import Budget
from gnn_explain.methods._common.noise_evaluation import NoiseEvaluator
from gnn_explain.results.scores import Scores

_DEFAULT_WORK = 2**33
_STRIDE = 16
"""A step adds one extra element per this many selected elements."""
_FALLBACK_FRACTIONS = (1 / 256, 1 / 64, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)


class Selection(NamedTuple):
    """Boolean masks of the nodes and features that keep their original values."""

    nodes: np.ndarray
    features: np.ndarray


@dataclass(kw_only=True)
class Zorro(Method):
    """Greedily select nodes and features until their RDT-fidelity reaches `tau`.

    RDT-fidelity is the fraction of noise samples `Z` for which :math:`X ⊙ M + Z ⊙ (1 - M)` preserves the
    class, where `M` is the outer product of the two binary masks, which may be empty. The search overfits its
    own samples, so it stops only when a validation set of samples also reaches `tau`. `details` holds the
    `fidelity` on a third set, and the `explanations`, each with its `nodes`, `features` and `fidelity`.

    Attributes
    ----------
    tau, draws
        The target fidelity, and the number of noise samples in each set.
    candidates
        The number of top-ranked unselected nodes, and of features, that each step evaluates.
    shortlist
        The number of nodes, and of features, that are ranked by fidelity. The rest are ranked by gradient.
    explanations
        The number of explanations to search for. No two share a feature of the same node. The masks are those
        of the first.
    budget
        The maximum number of model evaluations per target; by default, inversely proportional to the subgraph
        size. When it is exhausted, prefixes of the rankings are added until the fidelity reaches `tau`.

    References
    ----------
    Funke et al., Zorro: valid, sparse, and stable explanations in graph neural networks, IEEE TKDE, 2023.
    """

    name = "zorro"
    needs = ("classes", "features")
    evaluator_class: ClassVar[type[NoiseEvaluator]] = NoiseEvaluator
    tau: float = declare_setting(0.85, low=0, high=1)
    draws: int = declare_setting(100, low=1)
    candidates: int = declare_setting(10, low=1)
    shortlist: int = declare_setting(50, low=1)
    explanations: int = declare_setting(1, low=1)
    budget: int | None = declare_setting(None, low=1)

    def attribute(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        for instance in instances:
            budget = Budget(engine, instance, self.budget, _DEFAULT_WORK * self.explanations)
            search_noise, validation_noise, test_noise = (
                self.evaluator_class(engine, instance, self.draws, seed, stream) for stream in range(3)
            )
            full_selection = Selection(*(np.ones(size, bool) for size in instance.x.shape))
            selections = self._find_disjoint_selections(
                full_selection, search_noise, validation_noise, budget
            )
            fidelities = test_noise.compute_fidelity(*map(np.array, zip(*selections, strict=True)))[
                0
            ].tolist()
            records = [
                {"nodes": instance.nodes[nodes], "features": np.flatnonzero(features), "fidelity": fidelity}
                for (nodes, features), fidelity in zip(selections, fidelities, strict=True)
            ]
            details = {"fidelity": fidelities[0], "explanations": records, "runs": budget.spent}
            nodes, features = selections[0]
            yield Scores(nodes=nodes, features=features, partial=budget.ran_out, details=details)

    def _find_disjoint_selections(
        self,
        full_selection: Selection,
        search_noise: NoiseEvaluator,
        validation_noise: NoiseEvaluator,
        budget: Budget,
    ) -> list[Selection]:
        """Find disjoint explanations by excluding an earlier one's nodes, or else its features."""
        empty_selection = Selection(*map(np.zeros_like, full_selection))
        if self._reaches_fidelity(empty_selection, budget, search_noise, validation_noise):
            return [empty_selection]
        selections, regions = (
            [self._search_greedily(full_selection, search_noise, validation_noise, budget)],
            deque([full_selection]),
        )
        while regions and len(selections) < self.explanations and not budget.ran_out:
            region = regions.popleft()
            overlapping = next(
                (
                    selection
                    for selection in selections
                    if all(overlap.any() for overlap in map(np.logical_and, selection, region, strict=True))
                ),
                None,
            )
            if overlapping is not None:
                regions.append(region._replace(nodes=region.nodes & ~overlapping.nodes))
                regions.append(region._replace(features=region.features & ~overlapping.features))
            elif all(mask.any() for mask in region) and self._reaches_fidelity(
                region, budget, search_noise, validation_noise
            ):
                selection = self._search_greedily(region, search_noise, validation_noise, budget)
                selections += [] if budget.ran_out else [selection]
                regions.append(region)
        return selections

    def _search_greedily(
        self,
        region: Selection,
        search_noise: NoiseEvaluator,
        validation_noise: NoiseEvaluator,
        budget: Budget,
    ) -> Selection:
        """Run the greedy search within `region`. Elements are indexed with nodes first, then features."""
        node_count = len(region.nodes)
        is_selected = np.zeros(node_count + len(region.features), bool)

        def rank_elements(base: np.ndarray, elements: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Sort `elements` by the fidelity of adding each to `base`, and return both."""
            if not budget.try_spend(len(elements) * self.draws):
                return elements, np.zeros(len(elements))
            rows = np.tile(base, (len(elements), 1))
            rows[np.arange(len(elements)), elements] = True
            fidelity, probability = search_noise.compute_fidelity(rows[:, :node_count], rows[:, node_count:])
            order = np.lexsort([-probability, -fidelity])
            return elements[order], fidelity[order]

        allowed, is_node = np.concatenate(region), np.arange(len(is_selected)) < node_count
        order = np.argsort(-np.concatenate(search_noise.compute_mask_gradients(*region)), kind="stable")
        rankings, best_fidelities = [], []
        for is_element_type in (is_node, ~is_node):
            type_order = order[(allowed & is_element_type)[order]]
            ranked, fidelity = rank_elements(allowed & ~is_element_type, type_order[: self.shortlist])
            rankings.append(np.concatenate([ranked, type_order[self.shortlist :]]))
            best_fidelities.append(fidelity[0])

        first_type = int(np.argmax(best_fidelities))
        is_selected[rankings[first_type][0]] = True
        elements = rankings[1 - first_type][: self.candidates]
        while len(elements) and not budget.ran_out:
            ranked, fidelity = rank_elements(is_selected, elements)
            is_selected[ranked[: 1 + is_selected.sum() // _STRIDE]] = True
            if fidelity[0] >= self.tau and self._reaches_fidelity(
                Selection(is_selected[:node_count], is_selected[node_count:]), budget, validation_noise
            ):
                break
            elements = np.concatenate(
                [ranking[~is_selected[ranking]][: self.candidates] for ranking in rankings]
            )
        if budget.ran_out:  # add growing prefixes of both rankings, and take the first that reaches tau
            rows = np.tile(is_selected, (len(_FALLBACK_FRACTIONS), 1))
            for row, fraction in zip(rows, _FALLBACK_FRACTIONS, strict=True):
                for ranking, prefix_fraction in zip(rankings, (fraction, fraction**0.5), strict=True):
                    row[ranking[: round(prefix_fraction * len(ranking))]] = True
            is_valid = (
                validation_noise.compute_fidelity(rows[:, :node_count], rows[:, node_count:])[0] >= self.tau
            )
            is_selected = rows[is_valid.argmax() if is_valid.any() else -1]
        return Selection(is_selected[:node_count], is_selected[node_count:])

    def _reaches_fidelity(self, selection: Selection, budget: Budget, *evaluators: NoiseEvaluator) -> bool:
        rows = selection.nodes[None], selection.features[None]
        return all(
            budget.try_spend(self.draws) and evaluator.compute_fidelity(*rows)[0][0] >= self.tau
            for evaluator in evaluators
        )
