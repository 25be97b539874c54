from itertools import pairwise

import networkx as nx
import numpy as np
import pytest

from gnn_explain.plots.paths import find_strongest_paths


@pytest.mark.parametrize("seed", range(20))
def test_first_path_has_the_highest_mean_of_all_short_paths(seed):
    graph = nx.gnm_random_graph(9, 18, seed=seed)
    scores = np.random.default_rng(seed).normal(0.5, 1, 18)
    nx.set_edge_attributes(graph, dict(zip(graph.edges, scores, strict=True)), "score")

    def compute_mean(path):
        return np.mean([graph.edges[edge]["score"] for edge in pairwise(path)])

    paths = find_strongest_paths(np.array(graph.edges).T, scores, 0, 1)

    best = max(
        (compute_mean(path) for path in nx.all_simple_paths(graph, 0, 1, 3) if len(path) > 2), default=0
    )
    assert all(nx.is_simple_path(graph, path) and compute_mean(path) > 0 for path in paths)
    assert best <= 0 or compute_mean(paths[0]) == pytest.approx(best)


@pytest.mark.parametrize(
    ("length", "score", "expected"), [(4, 1, [[0, 1, 2, 3, 4]]), (5, 1, []), (2, -1, [])]
)
def test_paths_are_short_and_supporting(length, score, expected):
    endpoints = np.array(nx.path_graph(length + 1).edges).T
    assert find_strongest_paths(endpoints, np.full(length, score), 0, length) == expected
