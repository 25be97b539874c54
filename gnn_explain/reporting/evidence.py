"""The ranked and named evidence of one explanation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from embinterp.utils.escaping import escape_control_characters
from gnn_explain.metrics.masks import get_edge_scores
from gnn_explain.plots.labels import Labeler
from gnn_explain.plots.molecules import Structure
from gnn_explain.plots.options import Names
from gnn_explain.plots.protocols import Array
from gnn_explain.results.explanation import Explanation

MAX_SUPPORTING_EDGES = 20
MAX_OPPOSING_EDGES = 10


@dataclass(frozen=True, eq=False)
class Evidence:
    """An explanation with its display names. A `row` is an index into its stored edges."""

    explanation: Explanation
    labeler: Labeler
    feature_names: Names | None
    structure: Structure | None

    @cached_property
    def edge_explanation(self) -> Explanation:
        """The explanation, with edge scores derived from its node scores if it has no others."""
        if self.explanation.edge_scores is not None or self.explanation.node_scores is None:
            return self.explanation
        return replace(self.explanation, edge_scores=get_edge_scores(self.explanation), tied=True)

    @cached_property
    def edge_scores(self) -> Array:
        scores = self.edge_explanation.edge_scores
        return np.zeros(len(self.explanation.edges)) if scores is None else scores

    @cached_property
    def distinct_rows(self) -> Array:
        """The rows without the second direction of tied edges."""
        sources, targets = self.explanation.edge_index.astype(np.int64)
        rows = np.arange(len(sources))
        if not self.edge_explanation.tied or not len(rows):
            return rows
        keys, first_rows = np.unique(sources << 32 | targets, return_index=True)
        indices = keys.searchsorted(reverse_keys := targets << 32 | sources).clip(max=len(keys) - 1)
        return rows[(keys[indices] != reverse_keys) | (first_rows[indices] >= rows) | (sources == targets)]

    @cached_property
    def supporting_rows(self) -> Array:
        """The highest-scoring edges with a positive score, in the order of `Explanation.top_edges`."""
        return self._rank_rows(self.edge_scores, MAX_SUPPORTING_EDGES)

    @cached_property
    def opposing_rows(self) -> Array:
        return self._rank_rows(-self.edge_scores, MAX_OPPOSING_EDGES)

    @cached_property
    def features(self) -> list[tuple[Any, float]]:
        """The features with a positive score, as `Explanation.top_features` returns them."""
        if (mask := self.explanation.feature_mask) is None:
            return []
        return self.explanation.top_features(int((mask > 0).sum()), self.feature_names)

    def format_node(self, node: int) -> str:
        if self.structure is None or self.labeler.node_names is not None:
            return self.labeler.format_node(node)
        return f"{self.structure.elements[node]}{node}"

    def format_true_class(self, label: int) -> str:
        """Return the name of a node's true class. `class_names` name node classes only in a node task."""
        if label < 0:
            return "unlabeled"
        return self.labeler.format_class(label) if self.explanation.task == "node" else f"class {label}"

    def format_edge(self, row: int) -> str:
        source, target = self.explanation.edge_index[:, row].tolist()
        connector = " – " if self.edge_explanation.tied else " → "
        if self.structure is not None and self.edge_explanation.tied:
            return self.structure.format_bond(
                source, target, self.format_node(source), self.format_node(target)
            )
        elif self.explanation.hetero:
            connector = f" {self.get_relation(row)} "
        return self.format_node(source) + connector + self.format_node(target)

    def get_relation(self, row: int) -> str:
        """Return the relation name of an edge of a heterogeneous graph."""
        return escape_control_characters(self.explanation.get_edge_type(row)[1])

    def _rank_rows(self, scores: Array, count: int) -> Array:
        rows = self.distinct_rows[scores[self.distinct_rows] > 0]
        return rows[np.argsort(-scores[rows], kind="stable")[:count]]


def format_feature(feature: Any) -> str:
    """Return the display name of a feature from `Explanation.top_features`."""
    if isinstance(feature, tuple) and isinstance(feature[0], str):
        return f"{escape_control_characters(feature[0])}: {format_feature(feature[1])}"
    return escape_control_characters(feature) if isinstance(feature, str) else f"feature {feature}"
