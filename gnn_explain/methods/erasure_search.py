"""Erasure search: the smallest edge set that preserves the predicted class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.errors import UnsupportedError
from gnn_explain.methods._base import Method, declare_setting
from gnn_explain.results.scores import Scores

_BLOCK_SIZE = 4_096


@dataclass(kw_only=True)
class ErasureSearch(Method):
    """Enumerate edge sets by increasing size, and return the first that alone preserves the class.

    The search is exact, but has hindsight bias: it discards evidence that the model used as long as the class
    is preserved. The empty set is a valid result. Ties are broken by edge order.

    Attributes
    ----------
    max_edges
        The maximum number of edges in a target's computation graph, since `n` edges have `2ⁿ` subsets.
    budget
        The maximum number of sets to test. If none preserves the class, the partial result has all edges.
    semantics
        `message` zeroes the messages of the other edges; `delete` removes them from the input.
    tied
        Whether both directions of an edge count as one. By default, if the graph is undirected.
    """

    name = "erasure_search"
    needs = ("classes",)
    max_edges: int = declare_setting(20, low=1, high=64)
    budget: int = declare_setting(2**20, low=1)
    semantics: str = declare_setting("message", choices=("message", "delete"))
    tied: bool | None = None

    def attribute(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        candidates = [
            np.unique(instance.get_edge_groups(self.tied)[instance.carries]) for instance in instances
        ]
        for instance, edge_groups in zip(instances, candidates, strict=True):
            if len(edge_groups) > self.max_edges:
                target = f"{engine.task} {'-'.join(map(str, instance.target))}"
                raise UnsupportedError(
                    f"erasure_search got {len(edge_groups):,} edges in the computation graph of {target}, "
                    f"but max_edges is {self.max_edges}; use shapley"
                )
        for instance, edge_groups in zip(instances, candidates, strict=True):
            groups = instance.get_edge_groups(self.tied)
            subset = self._find_smallest_subset(engine, instance, groups, edge_groups)
            edges = np.isin(groups, edge_groups if subset is None else subset)
            tied = instance.is_tied(self.tied)
            yield Scores(edges=edges, semantics=self.semantics, tied=tied, partial=subset is None)

    def _find_smallest_subset(
        self, engine: Engine, instance: Instance, groups: np.ndarray, candidates: np.ndarray
    ) -> np.ndarray | None:
        remaining_budget, is_fixed = self.budget, ~np.isin(np.arange(instance.n_edges), candidates)
        for size in range(len(candidates) + 1):
            subsets = combinations(candidates.tolist(), size)
            while block := list(islice(subsets, min(_BLOCK_SIZE, remaining_budget))):
                members = np.array(block, np.int64)
                keep_masks = np.tile(is_fixed, (len(block), 1))
                np.put_along_axis(keep_masks, members, True, axis=1)
                outputs = engine.variants(instance, edge_mask=keep_masks[:, groups], semantics=self.semantics)
                if len(
                    matches := (engine.output_interpreter.predict_labels(outputs) == instance.label).nonzero()
                ):
                    return members[int(matches[0])]
                remaining_budget -= len(block)
                engine.progress("searching", 1 - remaining_budget / self.budget)
        return None
