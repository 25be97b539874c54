from collections import defaultdict

import networkx as nx
import numpy as np
import pytest

from embinterp import Communities, read_graph
from embinterp.metrics.edge_groups import build_edge_groups


@pytest.mark.parametrize("between", [False, True])
@pytest.mark.parametrize("n_communities", [1, 15, 16, 255, 256, 300])  # around the limits of the key types
def test_groups_equal_brute_force(n_communities, between):
    graph = read_graph(nx.gnm_random_graph(602, 20_000, seed=0))
    labels = np.arange(graph.n_nodes) % (n_communities + 1) - 1
    expected = defaultdict(list, {(label, label): [] for label in range(n_communities)})
    for index, (low, high) in enumerate(np.sort(labels[graph.edges]).tolist()):
        if low >= 0 and (between or low == high):
            expected[low, high].append(index)

    groups = build_edge_groups(graph, Communities.from_labels(labels), between=between)

    actual = [part.tolist() for part in np.split(groups.edge_indices, groups.offsets[1:-1])]
    assert actual == [expected[key] for key in sorted(expected, key=lambda key: (key[0] != key[1], key))]
