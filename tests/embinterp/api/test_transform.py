import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

import embinterp
from embinterp import fit
from embinterp.read.datasets import load_builtin


def test_new_nodes_get_their_neighbors_mean_and_unconnected_ones_are_reported():
    run = fit("ring-of-cliques", threads=1)
    with pytest.warns(UserWarning, match="'far', 'off'"):
        transformed = run.transform([("new", "12"), ("15", "new"), ("far", "off")])
    assert (transformed.ids, transformed.unplaced) == (["new"], ("far", "off"))
    np.testing.assert_allclose(transformed["new"], (run.embedding["12"] + run.embedding["15"]) / 2)


def test_transformed_nodes_of_cora_are_classified_about_as_well_as_after_a_refit():
    graph, topics = load_builtin("cora")
    hidden = np.random.default_rng(0).random(graph.n_nodes) < 0.1
    known = [node for node, is_hidden in zip(graph.ids, hidden, strict=True) if not is_hidden]
    run = fit(embinterp.Graph(known, graph.adjacency[~hidden][:, ~hidden]), dims=128, threads=1)
    with pytest.warns(UserWarning, match="no known neighbor"):
        transformed = run.transform(graph)
    refit, labels = fit(graph, dims=128, threads=1).embedding, topics.labels()

    def compute_accuracy(old, new):
        model = LogisticRegression(alpha=0.1, max_iter=300).fit(
            normalize(old.reindex(known).vectors), labels[~hidden]
        )
        return model.score(
            normalize(new.reindex(transformed.ids).vectors), labels[graph.rows(transformed.ids)]
        )

    assert compute_accuracy(run.embedding, transformed) >= compute_accuracy(refit, refit) - 0.03
