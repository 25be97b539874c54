from dataclasses import replace

import numpy as np
from scipy import sparse

from embinterp.present import plot_data


def test_large_graph_is_sampled_from_every_dimension(planted, monkeypatch):
    for limit, value in {"MAX_NODES": 100, "SAMPLED_NODES": 60, "MAX_EDGES": 200}.items():
        monkeypatch.setattr(plot_data, limit, value)
    run = planted(4, 40)

    drawn = plot_data.get_plot_data(run._analysis)

    assert np.bincount(run.communities.labels()[drawn.nodes]).tolist() == [15] * 4
    assert run.graph.adjacency[*drawn.nodes[drawn.edges].T].all()
    assert "a sample of 60 of 160 nodes and 200 of 3,124 edges" in run.plot("graph").get_supxlabel()


def test_sparse_and_dense_importance_equal_the_leave_one_out_difference(run):
    drawn, rng = plot_data.get_plot_data(run._analysis), np.random.default_rng(0)
    vectors = rng.random((40, 7)) * (rng.random((40, 7)) < 0.5)
    products = vectors[drawn.edges].prod(axis=1)
    differences = [products.mean(axis=1) - np.delete(products, column, 1).mean(axis=1) for column in range(7)]
    drawn = replace(drawn, vectors={"input": vectors, "output": sparse.csr_array(vectors)})

    for importance in (drawn.compute_importance("input"), drawn.compute_importance("output").toarray()):
        np.testing.assert_allclose(importance.T, np.maximum(differences, 0), atol=1e-7)
