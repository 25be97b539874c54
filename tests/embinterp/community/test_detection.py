import networkx as nx
import numpy as np
import pytest

from embinterp.api.reference import resolve_reference_communities
from embinterp.community.detection import detect_leiden
from embinterp.community.significance import compute_modularity
from embinterp.read.datasets import load_builtin
from tests.embinterp.factories import convert_graph


@pytest.mark.parametrize("detector", [None, "louvain"])
def test_detected_references_are_good_repeatable_and_largest_first(detector):
    source = nx.convert_node_labels_to_integers(nx.les_miserables_graph())
    source.add_node(77)
    graph = convert_graph(source, [weight for *_, weight in source.edges(data="weight")])
    first, again = (
        resolve_reference_communities("a.txt", graph, detector, seed=2**40).labels() for _ in range(2)
    )
    np.testing.assert_array_equal(first, again)
    assert first[77] == -1 and (np.diff(np.bincount(first[:77])) <= 0).all()
    expected = nx.community.modularity(source, [np.flatnonzero(first == label) for label in set(first)])
    assert compute_modularity(graph, first) == pytest.approx(expected) and expected > 0.55


def test_leiden_repeats_within_one_process_and_a_builtin_has_its_own_labels():
    graph, topics = load_builtin("cora")
    np.testing.assert_array_equal(detect_leiden(graph).labels(), detect_leiden(graph).labels())
    assert compute_modularity(graph, detect_leiden(graph).labels()) > 0.81
    assert resolve_reference_communities("cora", graph).names == topics.names
