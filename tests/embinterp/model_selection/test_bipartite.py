import networkx as nx
import pytest

from embinterp.model_selection.bipartite import find_sides
from tests.embinterp.factories import convert_graph


@pytest.mark.parametrize(
    "source", [nx.grid_2d_graph(5, 5), nx.disjoint_union_all([nx.hypercube_graph(3)] * 2)]
)
def test_every_edge_joins_the_two_sides(source):
    graph = convert_graph(source)
    assert (find_sides(graph)[graph.edges].sum(axis=1) == 1).all()


@pytest.mark.parametrize(
    "source",
    [
        nx.balanced_tree(2, 5),
        nx.cycle_graph(8),
        nx.disjoint_union(nx.grid_2d_graph(5, 5), nx.cycle_graph(21)),
    ],
)
def test_an_odd_cycle_or_too_few_cycles_give_no_sides(source):
    assert find_sides(convert_graph(source)) is None
