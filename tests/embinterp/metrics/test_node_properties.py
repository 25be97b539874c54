import networkx as nx
import numpy as np

from embinterp.metrics.node_properties import compute_clustering, compute_core_numbers, compute_pagerank
from tests.embinterp.factories import convert_graph


def test_properties_equal_those_of_networkx():
    source = nx.disjoint_union_all([nx.les_miserables_graph(), nx.path_graph(5), nx.empty_graph(2)])
    graph = convert_graph(source, [weight for *_, weight in source.edges(data="weight", default=1)])
    np.testing.assert_allclose(compute_pagerank(graph), [*nx.pagerank(source, tol=1e-9).values()], atol=1e-6)
    np.testing.assert_allclose(compute_clustering(graph, np.arange(84)), [*nx.clustering(source).values()])
    assert dict(enumerate(compute_core_numbers(graph))) == nx.core_number(source)
