"""The highest-scoring paths between the endpoints of a link."""

from itertools import pairwise

import numpy as np

from gnn_explain.plots.protocols import Array

MAX_PATHS = 3


def find_strongest_paths(endpoints: Array, scores: Array, source: int, target: int) -> list[list[int]]:
    """Return up to `MAX_PATHS` paths of 2 to 4 edges from `source` to `target`, as lists of nodes.

    Paths are selected greedily by mean edge score, which must be positive. An edge of an earlier path then
    counts as 0, so each path adds evidence. Paths of 4 edges are considered only if no shorter one qualifies.

    Parameters
    ----------
    endpoints : ndarray of shape (2, n_edges)
        The edges of a simple undirected graph, each once.
    scores : ndarray of shape (n_edges,)

    Examples
    --------
    >>> find_strongest_paths(np.array([[0, 1, 0, 3], [1, 2, 3, 2]]), np.array([1.0, 1, 2, 3]), 0, 2)
    [[0, 3, 2], [0, 1, 2]]
    """
    tails, heads = np.hstack([endpoints, endpoints[::-1]])
    scores = np.tile(scores.astype(float), 2)
    paths: list[list[int]] = []
    while source != target and len(paths) < MAX_PATHS:
        if not (path := _find_best_path(tails, heads, scores, source, target, allow_long=not paths)):
            break
        paths.append(path)
        for u, v in pairwise(path):
            is_used = (tails == u) & (heads == v) | (tails == v) & (heads == u)
            scores[is_used] = scores[is_used].clip(max=0)
    return paths


def _find_best_path(
    tails: Array, heads: Array, scores: Array, source: int, target: int, allow_long: bool
) -> list[int]:
    node_count = max(tails.max(initial=0), source, target) + 1
    is_inner = ~np.isin(tails, (source, target)) & ~np.isin(heads, (source, target))
    first_hop, last_hop = np.full((2, node_count), -np.inf)
    for hop_scores, endpoint in ((first_hop, source), (last_hop, target)):
        hop_scores[heads[tails == endpoint]] = scores[tails == endpoint]
        hop_scores[[source, target]] = -np.inf
    tails, heads, scores = tails[is_inner], heads[is_inner], scores[is_inner]

    two_edge_means = (first_hop + last_hop) / 2
    candidates = [(two_edge_means.max(), [two_edge_means.argmax()])]
    if len(scores):
        three_edge_means = (first_hop[tails] + scores + last_hop[heads]) / 3
        best = three_edge_means.argmax()
        candidates.append((three_edge_means[best], [tails[best], heads[best]]))
    if len(scores) and allow_long and max(mean for mean, _ in candidates) <= 0:
        (first_sums, firsts), (last_sums, lasts) = (
            _find_best_predecessors(tails, heads, hop[tails] + scores, node_count)
            for hop in (first_hop, last_hop)
        )
        four_edge_means = np.where(firsts != lasts, first_sums + last_sums, -np.inf) / 4
        middle = four_edge_means.argmax()
        candidates.append((four_edge_means[middle], [firsts[middle], middle, lasts[middle]]))
    mean, inner_nodes = max(candidates, key=lambda candidate: candidate[0])
    return [source, *map(int, inner_nodes), target] if mean > 0 else []


def _find_best_predecessors(tails: Array, heads: Array, sums: Array, node_count: int) -> tuple[Array, Array]:
    """For each node, return the maximum of `sums` over its incoming edges, and the tail of that edge."""
    order = np.argsort(-sums)
    nodes, first_indices = np.unique(heads[order], return_index=True)
    best_sums, predecessors = np.full(node_count, -np.inf), np.full(node_count, -1)
    best_sums[nodes], predecessors[nodes] = sums[order[first_indices]], tails[order[first_indices]]
    return best_sums, predecessors
