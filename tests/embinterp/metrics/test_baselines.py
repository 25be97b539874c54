import networkx as nx
import numpy as np

from embinterp.metrics.baselines import factorize_resource_allocation, factorize_truncated_svd
from tests.embinterp.factories import convert_graph, make_planted_partition


def test_resource_allocation_equals_that_of_networkx():
    source = nx.karate_club_graph()
    left, right = factorize_resource_allocation(convert_graph(source, np.arange(1, 79)))
    sources, targets, expected = zip(*nx.resource_allocation_index(source), strict=True)
    np.testing.assert_allclose((left @ right.T).toarray()[sources, targets], expected)


def test_truncated_svd_is_the_best_low_rank_approximation():
    graph = make_planted_partition()[0]
    left, right = factorize_truncated_svd(graph, seed=0, rank=4)
    u, s, vt = np.linalg.svd(graph.adjacency.toarray())
    np.testing.assert_allclose(left @ right.T, u[:, :4] * s[:4] @ vt[:4], atol=0.01)
