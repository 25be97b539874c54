import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from embinterp import fit


def test_small_components_beside_a_large_one_get_dimensions_of_their_own():
    graph = nx.disjoint_union(nx.planted_partition_graph(3, 50, 0.3, 0.01, seed=0), nx.caveman_graph(400, 5))
    graph.add_node("isolated")
    run = fit(graph, walks=20, threads=1)
    assignments = run.embedding.reindex(range(2150)).vectors.argmax(axis=1)
    expected = np.append(np.arange(150) // 50, 3 + np.arange(2000) // 5)
    assert adjusted_rand_score(expected, assignments) > 0.98
    assert run.embedding["150"] @ run.embedding["151"] > 1.5 * run.embedding["150"] @ run.embedding["155"]
    assert run.dimensions[run.embedding["isolated"].argmax()].scale == "background"


def test_a_few_tiny_components_share_dimensions(caplog):
    graph = nx.ring_of_cliques(6, 12)
    graph.add_edges_from((f"{index}a", f"{index}b") for index in range(16))
    with caplog.at_level("INFO", "embinterp"):
        run = fit(graph, threads=1)
    assert run.embedding.n_dims == 6 + 4 + 1
    assert "16 components of fewer than 5 nodes share 4 dimensions" in caplog.text
    assert run.embedding["3a"].argmax() == run.embedding["3b"].argmax() >= 6


def test_communities_beyond_the_dimension_limit_are_reported(monkeypatch):
    monkeypatch.setattr("embinterp.autoencoder.train.get_max_auto_dims", lambda n_nodes: 33)
    with pytest.warns(UserWarning, match="found 60 communities.*32 smallest share 4"):
        assert fit(nx.caveman_graph(60, 5), threads=1).embedding.n_dims == 33
