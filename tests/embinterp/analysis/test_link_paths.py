import networkx as nx
import numpy as np
import pytest

from embinterp.analysis.link_paths import compute_path_features, find_well_connected_pairs
from tests.embinterp.factories import convert_graph


def test_path_features_equal_an_enumeration_of_paths():
    source = nx.gnm_random_graph(25, 60, seed=0)
    pairs, expected = np.array(list(nx.non_edges(source))), []
    for pair in pairs.tolist():
        paths = list(nx.all_simple_paths(source, *pair, cutoff=3))
        two, three = (
            np.array(
                [
                    1 / np.prod([source.degree[node] for node in path[1:-1]])
                    for path in paths
                    if len(path) == length
                ]
            )
            for length in (3, 4)
        )
        expected.append([len(two), two.sum(), len(three), np.sqrt(three).sum(), three.sum()])
    np.testing.assert_allclose(compute_path_features(convert_graph(source), *pairs.T), expected)


def test_well_connected_pairs_have_the_highest_resource_allocation():
    source = nx.gnm_random_graph(80, 400, seed=0)
    scores = {frozenset(pair): score for *pair, score in nx.resource_allocation_index(source)}
    pairs = find_well_connected_pairs(convert_graph(source), False, 20).tolist()
    assert sorted(scores[frozenset(pair)] for pair in pairs) == pytest.approx(sorted(scores.values())[-20:])
