import networkx as nx
import numpy as np
import pytest

from embinterp.community import significance as structure
from embinterp.community.detection import detect_leiden
from embinterp.community.significance import assess_community_structure
from embinterp.core.communities import Communities
from embinterp.read.datasets import load_builtin
from tests.embinterp.factories import convert_graph, make_ratings_graph

RANDOM_GRAPHS = {
    "small": lambda seed: nx.gnm_random_graph(30, 70, seed),
    "sparse": lambda seed: nx.gnm_random_graph(1500, 1500, seed),
    "dense": lambda seed: nx.gnp_random_graph(100, 0.5, seed),
    "preferential": lambda seed: nx.barabasi_albert_graph(600, 4, seed),
    "preferential tree": lambda seed: nx.barabasi_albert_graph(900, 1, seed),
    "configuration": lambda seed: nx.configuration_model(
        [2 * (30 // rank + 1) for rank in range(1, 900)], seed=seed
    ),
}


@pytest.fixture(params=["rewired", "configuration model"])
def null_model_kind(request, monkeypatch):
    if request.param == "configuration model":
        monkeypatch.setattr(structure, "_MAX_NULL_EDGES", 1000)


@pytest.mark.parametrize("kind", RANDOM_GRAPHS)
def test_a_random_graph_has_no_communities(kind, null_model_kind):
    for seed in range(2):
        graph = convert_graph(RANDOM_GRAPHS[kind](seed))
        assert not assess_community_structure(graph, detect_leiden(graph, seed), seed)["significant"]


@pytest.mark.parametrize("name", ["karate", "cora", "ring-of-cliques:4x5", "ring-of-cliques:32x10"])
def test_real_communities_are_found_whatever_the_labels(name, null_model_kind):
    graph = load_builtin(name)[0]
    result = assess_community_structure(graph, Communities.from_labels(np.arange(graph.n_nodes) % 3))
    assert result["significant"] is True


@pytest.mark.parametrize("size", [2, 3])
def test_tiny_components_neither_hide_communities_nor_pass_for_them(size):
    tiny = nx.caveman_graph(2000, size)
    for large, expected in [(nx.ring_of_cliques(8, 8), True), (nx.gnm_random_graph(100, 400, 0), False)]:
        graph = convert_graph(nx.disjoint_union(large, tiny))
        assert assess_community_structure(graph, detect_leiden(graph))["significant"] is expected


def test_communities_of_weight_alone_count_and_random_weights_do_not():
    complete = nx.complete_graph(40)
    blocks = convert_graph(complete, [20 if u // 10 == v // 10 else 1 for u, v in complete.edges])
    noise = convert_graph(complete, 10 ** np.random.default_rng(0).uniform(-12, 12, 780))
    assert [assess_community_structure(g, detect_leiden(g))["significant"] for g in (blocks, noise)] == [
        True,
        False,
    ]


def test_a_bipartite_graph_is_significant_only_with_planted_groups():
    random_graph = convert_graph(nx.bipartite.random_graph(300, 30, 0.1, seed=0))
    for graph, expected in [(make_ratings_graph(), True), (random_graph, False)]:
        assert assess_community_structure(graph, detect_leiden(graph))["significant"] is expected
