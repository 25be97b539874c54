import networkx as nx
import numpy as np
import pytest

from embinterp.community.null_model import rewire_graph, sample_null_graph
from embinterp.read.datasets import load_builtin
from tests.embinterp.factories import make_ratings_graph


def test_rewiring_keeps_degrees_and_little_else():
    graph = load_builtin("cora")[0]
    null = rewire_graph(graph, np.random.default_rng(0))
    assert not null.weighted and not null.adjacency.diagonal().any()
    np.testing.assert_array_equal(null.degrees, graph.degrees)
    assert null.adjacency.multiply(graph.adjacency).nnz < 0.03 * graph.adjacency.nnz


@pytest.mark.parametrize("max_edges", [300, 50_000])
def test_the_null_graph_of_a_bipartite_graph_is_bipartite(max_edges):
    graph = make_ratings_graph()
    null_graph = sample_null_graph(graph, graph.get_side_mask("user"), max_edges, np.random.default_rng(0))
    assert nx.is_bipartite(nx.from_scipy_sparse_array(null_graph.adjacency))
    assert null_graph.n_edges == pytest.approx(min(max_edges, graph.n_edges), rel=0.3)
