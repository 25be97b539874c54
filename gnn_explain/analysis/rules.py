"""Decision trees and rules from concepts to classes."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from gnn_explain.data.graph import Ids
from gnn_explain.results.explanation import Array

_FOLDS = 5


def compute_held_out_accuracy(counts: Array, labels: Ids, seed: int) -> float:
    """Return the five-fold cross-validated accuracy of a decision tree from concept counts to labels."""
    if len(labels) < _FOLDS:
        return math.nan
    counts = counts.astype(np.float32)
    folds, correct_count = np.random.default_rng(seed).permutation(len(labels)) % _FOLDS, 0
    for fold in range(_FOLDS):
        is_test = folds == fold
        tree = DecisionTreeClassifier(min_samples_leaf=3, random_state=0)
        tree.fit(counts[~is_test], labels[~is_test], check_input=False)
        correct_count += int((tree.predict(counts[is_test], check_input=False) == labels[is_test]).sum())
    return correct_count / len(labels)


def extract_node_rules(concepts: Ids, predicted: Ids) -> list[dict[str, Any]]:
    """Return one rule per class: the disjunction of the concepts whose majority prediction is that class."""
    class_counts = np.zeros((concepts.max() + 1, predicted.max() + 1), int)
    np.add.at(class_counts, (concepts, predicted), 1)
    majority_classes = np.where(class_counts.any(axis=1), class_counts.argmax(axis=1), -1)
    return [
        _build_rule(
            label,
            " OR ".join(f"c{concept}" for concept in np.flatnonzero(majority_classes == label)),
            covered,
            predicted,
        )
        for label in np.unique(majority_classes[majority_classes >= 0]).tolist()
        for covered in [majority_classes[concepts] == label]
    ]


def extract_graph_rules(present: Array, predicted: Ids, depth: int = 3) -> list[dict[str, Any]]:
    """Return the leaves of a shallow decision tree on concept presence. Single-class subtrees are merged."""
    tree = DecisionTreeClassifier(max_depth=depth, min_samples_leaf=0.02, random_state=0)
    nodes = tree.fit(present, predicted).tree_

    def iterate_leaves(node: int, terms: list[str], covered: Array) -> Iterator[tuple[int, list[str], Array]]:
        descendant_leaves: list[tuple[int, list[str], Array]] = []
        if (concept := nodes.feature[node]) >= 0:
            has_concept = present[:, concept]
            descendant_leaves += iterate_leaves(
                nodes.children_right[node], [*terms, f"c{concept}"], covered & has_concept
            )
            descendant_leaves += iterate_leaves(
                nodes.children_left[node], [*terms, f"NOT c{concept}"], covered & ~has_concept
            )
        if len({label for label, _, _ in descendant_leaves}) > 1:
            yield from descendant_leaves
        else:
            yield int(np.bincount(predicted[covered]).argmax()), terms, covered

    leaves = iterate_leaves(0, [], np.ones(len(predicted), bool))
    rules = [
        _build_rule(label, " AND ".join(terms) or "always", covered, predicted)
        for label, terms, covered in leaves
    ]
    return sorted(rules, key=lambda rule: (rule["class"], -rule["support"]))


def _build_rule(label: int, text: str, covered: Array, predicted: Ids) -> dict[str, Any]:
    correct_count, support = int((predicted[covered] == label).sum()), int(covered.sum())
    recall = correct_count / int((predicted == label).sum())
    return {
        "class": label,
        "support": support,
        "precision": correct_count / support,
        "recall": recall,
        "rule": text,
    }
