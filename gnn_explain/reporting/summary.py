"""The features and edge types that matter most across explanations, by explained class."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from embinterp.utils.escaping import escape_control_characters
from gnn_explain.plots.labels import find_type_indices
from gnn_explain.reporting.evidence import Evidence, format_feature

_LIST_LENGTH = 5
_MIN_FRACTION = 0.005


def summarize_classes(evidence: Sequence[Evidence]) -> list[dict[str, Any]]:
    """Return each class's top features and edge types, the most frequent class first.

    An item's `fraction` is its part of an explanation's total positive score, averaged over the class's
    explanations, so each explanation has the same weight. An edge type's `baseline` is its mean fraction of
    the edges.
    """
    groups = defaultdict(list)
    for item in evidence:
        groups[item.labeler.format_predicted_class()].append(item)
    return [
        {
            "name": name,
            "count": len(items),
            "features": _summarize_features(items),
            "edgeTypes": _summarize_edge_types(items),
        }
        for name, items in sorted(groups.items(), key=lambda group: -len(group[1]))
    ]


def _summarize_features(evidence: list[Evidence]) -> list[dict[str, Any]]:
    fractions: Any = Counter()
    for item in evidence:
        total = sum(score for _, score in item.features)
        for feature, score in item.features:
            fractions[feature] += score / total / len(evidence)
    return [
        {"name": format_feature(feature), "fraction": fraction}
        for feature, fraction in fractions.most_common(_LIST_LENGTH)
    ]


def _summarize_edge_types(evidence: list[Evidence]) -> list[dict[str, Any]]:
    fractions: Any = Counter()
    baselines: Any = Counter()
    for item in evidence:
        names, type_indices = _classify_edges(item)
        scores = item.edge_scores[item.distinct_rows].clip(min=0).astype(float)
        for index, name in enumerate(names if scores.any() else ()):
            fractions[name] += scores[type_indices == index].sum() / scores.sum() / len(evidence)
            baselines[name] += (type_indices == index).mean() / len(evidence)
    return [
        {"name": name, "fraction": fraction, "baseline": baselines[name]}
        for name, fraction in fractions.most_common(_LIST_LENGTH)
        if fraction >= _MIN_FRACTION and len(fractions) > 1
    ]


def _classify_edges(evidence: Evidence) -> tuple[list[str], np.ndarray]:
    """Return type names and each distinct edge's index into them.

    The type is the bond, the relation, or in a labeled homogeneous graph the endpoints' true classes.
    """
    explanation, structure, rows = evidence.explanation, evidence.structure, evidence.distinct_rows
    if structure is not None:
        bonds = [
            structure.format_bond(u, v, *sorted((structure.elements[u], structure.elements[v])))
            for u, v in explanation.edge_index[:, rows].T.tolist()
        ]
        names, indices = np.unique(bonds, return_inverse=True)
        return names.tolist(), indices
    if explanation.hetero:
        relations = [escape_control_characters(" ".join(edge_type)) for edge_type in explanation.edge_types]
        return relations, find_type_indices(explanation.edge_types, explanation.edges[rows])
    if explanation.node_classes is None or explanation.task == "graph":
        return [], rows
    classes = explanation.node_classes[explanation.nodes.searchsorted(explanation.edge_index[:, rows])]
    pairs, indices = np.unique(np.sort(classes, axis=0), axis=1, return_inverse=True)
    name_pairs = [[evidence.format_true_class(label) for label in pair] for pair in pairs.T.tolist()]
    return [f"within {u}" if u == v else f"{u} – {v}" for u, v in name_pairs], indices.ravel()
