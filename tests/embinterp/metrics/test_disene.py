import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import entropy

from embinterp.metrics.disene import compute_disene_scores
from embinterp.metrics.edge_groups import build_edge_groups
from embinterp.metrics.hop_distance import compute_closeness
from embinterp.metrics.plausibility import compute_plausibility, fit_link_coefficients
from embinterp.model_selection.edge_split import hold_out_edges
from embinterp.read.datasets import build_ring_of_cliques
from tests.embinterp.factories import convert_graph, make_planted_partition


def compute_soft_f_score(mask, group):
    precision, recall = mask[group].sum() / mask.sum(), (mask[group] > 0).mean()
    return 2 * precision * recall / (precision + recall) if recall else 0.0


def compute_closeness_matrix(graph):
    hops = nx.floyd_warshall_numpy(nx.from_scipy_sparse_array(graph.adjacency), weight=None)
    return 1 / (1 + hops)


def test_disene_scores_follow_their_definitions(small_batches):
    graph, embedding, communities = make_planted_partition()
    h, edges, dims = embedding.vectors.astype(float), graph.edges, np.arange(9)
    phi = h[edges[:, 0]] * h[edges[:, 1]]
    phi -= phi.mean(0)
    group = np.unique(np.sort(communities.labels()[edges]), axis=0, return_inverse=True)[1]
    best = [max(compute_soft_f_score(mask, group == g) for g in set(group)) for mask in np.maximum(phi, 0).T]
    zeta = np.column_stack(
        [compute_closeness_matrix(graph)[:, np.unique(edges[mask > 1e-9])].sum(1) for mask in phi.T]
    )
    column_correlations = np.abs(np.corrcoef(h.T, zeta.T)[:9, 9:])
    rng = np.random.default_rng(0)
    rng.permutation(graph.n_nodes)
    chance = np.mean([column_correlations[dims, rng.permutation(dims)] for _ in range(5)])
    correlations, jaccard = np.abs(1 - pdist(h.T, "correlation")), 1 - pdist(phi.T > 1e-9, "jaccard")

    assert compute_disene_scores(
        graph, embedding.vectors, build_edge_groups(graph, communities), threads=2
    ) == pytest.approx(
        {
            "comprehensibility": np.mean(best),
            "disene_sparsity": 1 - entropy(np.maximum(phi, 1e-9)).mean() / np.log(len(edges)),
            "overlap_consistency": abs(np.corrcoef(correlations, jaccard)[0, 1]),
            "positional_coherence": column_correlations.diagonal().mean() / chance,
        },
        rel=1e-5,
    )


def test_comprehensibility_counts_true_recall():
    graph, cliques = build_ring_of_cliques(32, 10)
    full = cliques.membership.toarray() * 1.0
    one_edge = full * (np.arange(320) % 10 >= 8)[:, None]
    scores = [
        compute_disene_scores(graph, h, build_edge_groups(graph, cliques))["comprehensibility"]
        for h in (full, one_edge)
    ]
    assert scores == pytest.approx([1, 2 / 46])


def test_an_inactive_dimension_has_no_sparsity():
    graph, cliques = build_ring_of_cliques(3, 4)
    scores = compute_disene_scores(graph, np.full((12, 2), 0.3), build_edge_groups(graph, cliques))
    assert scores == pytest.approx(
        {
            "comprehensibility": 0,
            "disene_sparsity": 0,
            "overlap_consistency": None,
            "positional_coherence": None,
        }
    )


def test_plausibility_follows_its_definition(small_batches):
    graph, embedding, communities = make_planted_partition()
    split, h, endpoint_labels = (
        hold_out_edges(graph, 0.2, 0),
        embedding.vectors.astype(float),
        communities.labels()[graph.edges],
    )
    products = h[graph.edges[:, 0]] * h[graph.edges[:, 1]]
    tested = np.array([edge in split.held_out.tolist() for edge in graph.edges.tolist()])
    psi = fit_link_coefficients(split.train, embedding.vectors, 0) * (products - products[~tested].mean(0))
    expected = [
        np.average(
            [
                compute_soft_f_score(mask, (endpoint_labels == endpoint_labels[edge]).all(1))
                for mask in np.maximum(psi, 0).T
            ],
            weights=np.maximum(psi[edge], 1e-9),
        )
        for edge in np.flatnonzero(tested & (endpoint_labels[:, 0] == endpoint_labels[:, 1]))
    ]
    assert compute_plausibility(split, embedding.vectors, communities) == pytest.approx(np.mean(expected))


def test_closeness_equals_shortest_paths():
    graph = convert_graph(nx.disjoint_union(nx.gnm_random_graph(70, 90, seed=0), nx.path_graph(30)))
    sources = np.random.default_rng(0).permutation(100)[:64]
    np.testing.assert_allclose(
        compute_closeness(graph, sources), compute_closeness_matrix(graph)[:, sources], rtol=1e-6
    )
