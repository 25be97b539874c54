import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from embinterp.autoencoder.dendrogram import build_dendrogram


@given(st.integers(0, 1000), st.integers(2, 12))
def test_merges_equal_a_brute_force_search(seed, size):
    rng = np.random.default_rng(seed)
    weights = rng.random((size, size)) * ((rng.random((size, size)) < 0.3) | np.eye(size, k=1, dtype=bool))
    weights += weights.T
    tree, clusters = build_dendrogram(sparse.csr_array(weights)), [[leaf] for leaf in range(size)]

    def compute_ratio(pair):
        return (
            weights[np.ix_(*pair)].sum() * weights.sum() / (weights[pair[0]].sum() * weights[pair[1]].sum())
        )

    for height in tree.heights:
        best = max(itertools.combinations(clusters, 2), key=compute_ratio)
        clusters = [cluster for cluster in clusters if cluster not in best] + [sorted(best[0] + best[1])]
        labels = tree.cut(len(clusters))
        assert height == pytest.approx(compute_ratio(best))
        assert sorted(np.flatnonzero(labels == label).tolist() for label in set(labels)) == sorted(clusters)


def test_groups_are_never_merged_and_components_within_a_group_are():
    adjacency = nx.to_scipy_sparse_array(nx.caveman_graph(4, 3), dtype=float)
    groups = np.arange(12) // 6
    tree = build_dendrogram(adjacency, groups)
    assert tree.count_clusters(0) == 2
    assert len(set(zip(tree.cut(2), groups, strict=True))) == 2


def test_a_gap_overrules_modularity_on_a_ring_of_cliques_but_not_on_a_lattice():
    ring, lattice = (
        build_dendrogram(nx.to_scipy_sparse_array(graph, dtype=float))
        for graph in (nx.ring_of_cliques(64, 5), nx.grid_2d_graph(25, 25))
    )
    assert ring.count_clusters(1) < ring.count_clusters(ring.find_gap_height(2.8)) == 64
    assert lattice.find_gap_height(2.8) is None
