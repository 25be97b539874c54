import networkx as nx
import numpy as np
import pytest

from embinterp import read_graph
from embinterp.autoencoder.calibration import estimate_overdispersion, fit_degree_shrinkage


@pytest.mark.parametrize(("sibling_probability", "expected"), [(0.01, 0), (0.04, 1)])
def test_overdispersion_detects_groups_of_communities(sibling_probability, expected):
    probabilities = np.where(
        np.equal.outer(np.arange(12) // 3, np.arange(12) // 3), sibling_probability, 0.01
    )
    np.fill_diagonal(probabilities, 0.4)
    graph = read_graph(nx.stochastic_block_model([30] * 12, probabilities, seed=0))
    assert estimate_overdispersion(graph.adjacency, np.array(graph.ids, dtype=int) // 30) == expected


def test_degrees_count_only_beyond_poisson_noise():
    assert fit_degree_shrinkage(np.array([9, 10, 11, 10])) == (1, 0)
    assert fit_degree_shrinkage(np.array([1, 1, 1, 97])) == pytest.approx((0, 1 / 25), abs=0.02)
