"""Concept purity: the graph edit distance between the neighborhoods of one concept."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from gnn_explain.results.explanation import Array

MAX_NODES = 13
"""Larger neighborhoods are skipped, since the exact distance takes exponential time."""


def compute_purity(neighborhoods: Sequence[Array]) -> float:
    """Return the mean edit distance from the first adjacency matrix to the others. 0 is pure.

    Those of over `MAX_NODES` nodes are skipped. It is NaN if that leaves no pair with the first.
    """
    first, *others = neighborhoods
    small = [other for other in others if max(len(first), len(other)) <= MAX_NODES]
    return float(np.mean([compute_edit_distance(first, other) for other in small])) if small else math.nan


def compute_edit_distance(first: Array, second: Array) -> int:
    """Return the fewest node and edge insertions and deletions that make two undirected graphs isomorphic.

    It is exact. An optimal edit maps every node of the smaller graph, so it suffices to find the injective
    mapping with the most common edges.

    Examples
    --------
    >>> triangle, path = 1 - np.eye(3), np.eye(4, k=1) + np.eye(4, k=-1)
    >>> compute_edit_distance(triangle, path)
    3
    """
    small, large = sorted((np.asarray(graph, float) for graph in (first, second)), key=len)
    edges = (small.sum() + large.sum()) / 2
    return int(len(large) - len(small) + edges - 2 * _count_max_common_edges(small, large))


def _count_max_common_edges(small: Array, large: Array) -> float:
    """Run branch and bound. A linear assignment of the unmapped nodes gives the bound and an incumbent."""
    order: list[int] = []
    for _ in small:  # the node with the most edges to its predecessors tightens the bound fastest
        priorities = small[:, order].sum(axis=1) * len(small) + small.sum(axis=1)
        priorities[order] = -1
        order.append(int(priorities.argmax()))
    small, best = small[np.ix_(order, order)], 0.0

    def extend_mapping(images: list[int], common_count: float) -> None:
        nonlocal best
        depth, free = len(images), [node for node in range(len(large)) if node not in images]
        rows = large[free]
        anchored = small[depth:, :depth] @ rows[:, images].T
        gains = anchored + np.minimum.outer(small[depth:, depth:].sum(axis=1), rows[:, free].sum(axis=1)) / 2
        matched = linear_sum_assignment(gains, maximize=True)
        bound = math.floor(common_count + gains[matched].sum())
        if bound <= best:
            return
        mapping = [*images, *(free[column] for column in matched[1])]
        best = max(best, (small * large[np.ix_(mapping, mapping)]).sum() / 2)
        visited_rows = set()
        for column in np.argsort(-gains[0], kind="stable"):
            if (
                bound > best and (key := rows[column].tobytes()) not in visited_rows
            ):  # nodes with equal neighbors are interchangeable
                visited_rows.add(key)
                extend_mapping([*images, free[column]], common_count + anchored[0, column])

    extend_mapping([], 0)
    return best
