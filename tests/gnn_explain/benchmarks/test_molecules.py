"""Reading molecule data sets."""

from gnn_explain.benchmarks.molecules import read_tu


def test_mutagenicity_is_read_as_published(shared):
    graphs = read_tu(shared / "data" / "mutagenicity", "Mutagenicity")
    assert (len(graphs), sum(len(graph.x) for graph in graphs)) == (4_337, 131_488)
    assert sum(bool(graph.y == 0 and graph.edge_truth.any()) for graph in graphs) == 1_015
    marked = {int(atom) for g in graphs[:300] for atom in g.x.argmax(1)[g.edge_index[0, g.edge_truth]]}
    assert marked == {1, 3, 4}  # oxygen, hydrogen, nitrogen
