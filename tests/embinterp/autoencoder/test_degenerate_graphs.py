import networkx as nx
import numpy as np
import pytest

from embinterp import Embedding, EmbinterpError, embed_nodes, fit


def fit_finite(graph, **options):
    run = fit(graph, threads=1, **options)
    assert np.isfinite(run.base.vectors).all()
    assert np.isfinite(run.embedding.vectors).all()
    assert (run.embedding.vectors.max(axis=1) > 0).all()
    assert 0 <= run.scores["output"]["community_f1"] <= 1
    return run


GRAPHS = {
    "one edge": nx.path_graph(2),
    "triangle": nx.complete_graph(3),
    "two edges apart": nx.Graph([(0, 1), (2, 3)]),
    "complete": nx.complete_graph(30),
    "path": nx.path_graph(200),
    "tree": nx.balanced_tree(3, 4),
    "complete bipartite": nx.complete_bipartite_graph(10, 25),
    "southern women": nx.davis_southern_women_graph(),
    "star": nx.star_graph(50),
    "many pairs": nx.Graph([(2 * i, 2 * i + 1) for i in range(200)]),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_degenerate_shapes_give_finite_vectors(name):
    assert 2 <= fit_finite(GRAPHS[name], walks=10).embedding.n_dims <= len(GRAPHS[name])


@pytest.mark.parametrize("name", ["complete", "star", "complete bipartite"])
def test_a_graph_without_structure_is_not_partitioned(name):
    run = fit_finite(GRAPHS[name])
    assert run.embedding.n_dims <= 3
    assert not run.scores["structure"]["significant"]


def test_a_random_graph_is_not_said_to_have_communities():
    assert not fit_finite(nx.gnm_random_graph(400, 2000, seed=0)).scores["structure"]["significant"]


def test_separate_cliques_each_get_a_dimension():
    run = fit_finite(nx.caveman_graph(12, 6))
    assert (run.embedding.n_dims, run.scores["output"]["community_f1"]) == (13, 1)


def test_weights_over_24_orders_of_magnitude_leave_the_communities_visible():
    graph = nx.ring_of_cliques(6, 12)
    weights = 10.0 ** np.random.default_rng(0).uniform(-12, 12, graph.size())
    nx.set_edge_attributes(graph, dict(zip(graph.edges, weights, strict=True)), "weight")
    run = fit_finite(graph, communities={node: node // 12 for node in graph})
    assert run.scores["output"]["community_f1"] > 0.8


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
def test_communities_that_only_the_weights_show_are_found(unit):
    graph = nx.complete_graph(40)
    nx.set_edge_attributes(
        graph, {(u, v): unit * (20 if u // 10 == v // 10 else 1) for u, v in graph.edges}, "weight"
    )
    assignments = fit_finite(graph).embedding.vectors.argmax(axis=1).reshape(4, 10)
    assert (assignments == assignments[:, :1]).all()
    assert len(set(assignments[:, 0])) == 4


@pytest.fixture(scope="module")
def base():
    return embed_nodes("ring-of-cliques")


@pytest.mark.parametrize("factor", [1e-30, 1e30])
def test_the_inputs_magnitude_does_not_matter(base, factor):
    run = fit_finite("ring-of-cliques", embedding=Embedding(base.ids, base.vectors.astype(float) * factor))
    assert run.scores["output"]["community_f1"] == 1


def test_nodes_with_a_zero_or_missing_vector_are_imputed_from_their_neighbors(base):
    vectors = base.vectors[:-1].copy()
    vectors[5] = 0
    with pytest.warns(UserWarning, match="1 of the graph's 40 nodes have no vector: '39'"):
        run = fit_finite("ring-of-cliques", embedding=Embedding(base.ids[:-1], vectors))
    assert run.scores["output"]["community_f1"] == 1


@pytest.mark.parametrize(
    ("value", "cause"), [(0, "same input vector"), (0.3, "same input vector"), (np.nan, "'0'")]
)
def test_constant_or_nan_vectors_are_rejected(base, value, cause):
    with pytest.raises(EmbinterpError, match=cause):
        fit("ring-of-cliques", embedding=Embedding(base.ids, np.full((40, 8), value, dtype=float)))


def test_vectors_of_another_graph_are_rejected(base):
    with pytest.raises(EmbinterpError, match="40 of the graph's 40 nodes have no vector"):
        fit("ring-of-cliques", embedding=Embedding([f"n{node}" for node in base.ids], base.vectors))
