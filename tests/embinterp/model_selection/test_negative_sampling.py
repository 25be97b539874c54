import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from embinterp.model_selection.negative_sampling import sample_non_edges, sample_pairs
from tests.embinterp.factories import convert_graph, make_ratings_graph


@given(st.integers(2, 12), st.floats(0, 1), st.integers(0, 999))
def test_drawing_every_non_edge_gives_the_complement(n_nodes, density, seed):
    source = nx.gnp_random_graph(n_nodes, density, seed)
    drawn = sample_non_edges(convert_graph(source), 100, np.random.default_rng(seed))
    assert sorted(map(tuple, drawn.tolist())) == sorted(nx.complement(source).edges)


@pytest.mark.parametrize("has_side_names", [True, False])
def test_pairs_of_a_bipartite_graph_join_its_sides(has_side_names):
    graph, rng = make_ratings_graph(30, 12, has_side_names=has_side_names), np.random.default_rng(0)
    absent = np.argwhere(graph.adjacency[:30, 30:].toarray() == 0) + np.array([0, 30])
    assert sorted(sample_non_edges(graph, 1000, rng).tolist()) == absent.tolist()
    assert ((sample_pairs(graph, 200, rng) < 30).sum(axis=1) == 1).all()
