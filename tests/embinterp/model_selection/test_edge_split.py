import networkx as nx
from hypothesis import given
from hypothesis import strategies as st

import embinterp
from embinterp.model_selection.edge_split import hold_out_edges
from tests.embinterp.factories import convert_graph


def to_pair_set(pairs):
    return set(map(frozenset, pairs.tolist()))


@given(st.integers(0, 999))
def test_a_split_partitions_the_edges_and_keeps_components(seed):
    graph = convert_graph(nx.disjoint_union_all([nx.gnm_random_graph(n, 2 * n, seed) for n in (25, 8, 1)]))
    split = hold_out_edges(graph, 0.2, seed)
    edges, train, held_out = map(to_pair_set, (graph.edges, split.train.edges, split.held_out))
    assert train | held_out == edges and not train & held_out and len(held_out) == round(0.2 * len(edges))
    assert len(to_pair_set(split.non_edges) - edges) == 5 * len(held_out)
    assert split.train.components.max() == graph.components.max()


def test_a_split_does_not_depend_on_how_many_edges_are_taken_at_once(monkeypatch):
    full = embinterp.split("cora")["held_out"]
    monkeypatch.setattr("embinterp.model_selection.edge_split._SPANNING_TREE_BATCH_SIZE", 700)
    assert embinterp.split("cora")["held_out"].equals(full)
