import json
import subprocess
import sys

import numpy as np
import pytest

from embinterp.core.communities import Communities
from embinterp.core.dimension import Dimension
from embinterp.core.embedding import Embedding
from embinterp.metrics.edge_importance import EdgeMasks
from embinterp.metrics.summary import compute_fit_scores
from embinterp.read.datasets import build_ring_of_cliques
from tests.embinterp.factories import make_planted_partition


def test_one_indicator_per_clique_is_perfect_and_a_constant_embedding_is_dead():
    graph, cliques = build_ring_of_cliques(4, 10)
    constant = Embedding(graph.ids, np.full((40, 3), 0.1))
    scores, _ = compute_fit_scores(
        graph, constant, Embedding(graph.ids, cliques.membership.toarray() * 1.0), cliques
    )
    assert [scores["output"][name] for name in ("community_f1", "purity", "overlap", "dead")] == [1, 1, 0, 0]
    assert [scores["input"][name] for name in ("community_f1", "sparsity", "dead")] == [0, None, 3]
    json.dumps(scores, allow_nan=False)


def test_the_scores_of_a_fit_load_no_heavy_library():
    code = "import sys, embinterp.metrics.summary; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not {"torch", "sklearn", "pandas", "networkx", "numba"} & set(loaded.stdout.split())


def test_named_scores_exclude_the_background():
    graph, cliques = build_ring_of_cliques(2, 5)
    output = Embedding(graph.ids, np.repeat([[1.0, 0.0], [0.0, 2.0]], 5, axis=0))
    dimensions = [Dimension("d0", "community"), Dimension("background", "background")]
    scores, _ = compute_fit_scores(graph, output, output, cliques, dimensions=dimensions)
    assert scores["output"]["community_f1"] == 1
    assert (scores["named_f1"], scores["named_score_fraction"]) == pytest.approx((0.5, 0.2))


def test_agreement_of_independent_vectors_is_at_its_chance_level():
    graph, cliques = build_ring_of_cliques(30, 10)
    base, output = (Embedding(graph.ids, v) for v in np.random.default_rng(0).normal(size=(2, 300, 16)))
    scores, _ = compute_fit_scores(graph, base, output, cliques)
    assert scores["agreement"] == pytest.approx(scores["agreement_chance"], abs=0.03)
    assert scores["input_encodes_communities"] is False


def test_sparse_and_dense_code_paths_give_equal_scores(monkeypatch, small_batches):
    graph, base, communities = make_planted_partition()
    communities = Communities.from_labels(np.where(np.arange(60) % 7, communities.labels(), -1))
    rng = np.random.default_rng(0)
    vectors = np.hstack([np.maximum(base.vectors - 0.4, 0), np.zeros((60, 40)), rng.random((60, 1)) / 9])
    arguments = graph, base, Embedding(graph.ids, vectors), communities
    expected, expected_matches = compute_fit_scores(*arguments)
    monkeypatch.setattr("embinterp.metrics.sparsity._MIN_ENTRY_COUNT", 0)
    assert EdgeMasks(vectors, graph.edges).matrix is not None
    scores, matches = compute_fit_scores(*arguments)
    for name, value in expected.items():
        assert scores[name] == pytest.approx(value), name
    np.testing.assert_array_equal(matches["output"].shared, expected_matches["output"].shared)
