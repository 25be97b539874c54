"""The generated motif graphs."""

import networkx as nx
import pytest

from gnn_explain.benchmarks import motifs


@pytest.mark.parametrize(
    ("make", "n_nodes", "n_classes", "motif", "count"),
    [
        (motifs.generate_ba_shapes, 700, 4, nx.house_graph(), 80),
        (motifs.generate_ba_community, 1400, 8, nx.house_graph(), 160),
        (motifs.generate_tree_cycles, 871, 2, nx.cycle_graph(6), 60),
        (motifs.generate_tree_grid, 1231, 2, nx.grid_2d_graph(3, 3), 80),
        (lambda: motifs.ba_2motifs(count=2)[1], 25, 2, nx.house_graph(), 1),
    ],
)
def test_the_true_edges_are_the_planted_motifs(make, n_nodes, n_classes, motif, count):
    data = make()
    planted = nx.Graph(data.edge_index[:, data.edge_truth].T.tolist())
    parts = [planted.subgraph(nodes) for nodes in nx.connected_components(planted)]
    assert (data.num_nodes, int(data.y.max()) + 1, len(parts)) == (n_nodes, n_classes, count)
    assert data.is_undirected() and all(nx.is_isomorphic(part, motif) for part in parts[::10])
