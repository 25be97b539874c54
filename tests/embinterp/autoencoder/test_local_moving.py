import networkx as nx
import numpy as np
import pytest

from embinterp.autoencoder.local_moving import find_clusters, move_nodes


def test_misassigned_nodes_return_to_their_cliques():
    adjacency = nx.to_scipy_sparse_array(nx.ring_of_cliques(4, 6), nodelist=range(24), dtype=float)
    expected = np.arange(24) // 6
    labels = expected.copy()
    labels[[2, 9, 20]] = [3, 0, 1]
    np.testing.assert_array_equal(
        move_nodes(adjacency, labels, np.ones(24), np.random.default_rng(0)), expected
    )


@pytest.mark.parametrize("resolution", [1, 5, 30])
@pytest.mark.parametrize(
    "graph", [nx.les_miserables_graph(), nx.powerlaw_cluster_graph(1500, 3, 0.4, seed=0)]
)
def test_clusters_reach_the_modularity_of_networkx_louvain(graph, resolution):
    adjacency = nx.to_scipy_sparse_array(graph, dtype=float)
    labels = find_clusters(adjacency, resolution, np.random.default_rng(0))
    clusters = nx.utils.groups(dict(zip(graph, labels, strict=True))).values()
    expected = nx.community.louvain_communities(graph, resolution=resolution, seed=0)
    actual_modularity, expected_modularity = (
        nx.community.modularity(graph, partition, resolution=resolution) for partition in (clusters, expected)
    )
    assert actual_modularity > expected_modularity - 0.01


def test_clusters_do_not_span_components():
    adjacency = nx.to_scipy_sparse_array(nx.disjoint_union_all([nx.cycle_graph(5)] * 30), dtype=float)
    labels = find_clusters(adjacency, 0.01, np.random.default_rng(0)).reshape(30, 5)
    assert (labels == labels[:, :1]).all()
    assert len(np.unique(labels)) == 30
