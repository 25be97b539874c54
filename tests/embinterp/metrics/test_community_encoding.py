import numpy as np
import pytest

import embinterp
from embinterp import Communities
from embinterp.metrics.community_encoding import assess_community_encoding
from embinterp.read.datasets import load_builtin
from tests.embinterp.factories import make_planted_partition


def is_encoded(vectors, labels):
    return assess_community_encoding(vectors, Communities.from_labels(labels))["input_encodes_communities"]


@pytest.mark.parametrize(("n_nodes", "n_communities"), [(6, 2), (34, 2), (34, 8), (500, 5), (5000, 1000)])
@pytest.mark.parametrize("n_dims", [8, 128])
def test_gaussian_noise_encodes_no_communities(n_nodes, n_communities, n_dims):
    rng, labels = np.random.default_rng(0), np.arange(n_nodes) % n_communities
    assert {is_encoded(rng.normal(size=(n_nodes, n_dims)), labels) for _ in range(8)} == {False}


def test_deepwalk_encodes_the_factions_of_karate_unless_its_rows_are_shuffled():
    labels, rng = load_builtin("karate")[1].labels(), np.random.default_rng(0)
    vectors = embinterp.embed_nodes("karate", threads=1).vectors
    assert is_encoded(vectors, labels) is True
    assert {is_encoded(rng.permutation(vectors), labels) for _ in range(30)} == {False}


def test_a_signal_in_low_variance_columns_is_found():
    labels = np.arange(1000) % 4
    vectors = np.hstack([np.eye(4)[labels], np.random.default_rng(0).normal(0, 10, (1000, 4))])
    assert (
        assess_community_encoding(vectors, Communities.from_labels(labels))["input_community_test"][
            "accuracy"
        ]
        > 0.9
    )


def test_one_community_is_contrasted_with_unlabeled_nodes_and_is_untestable_without_them():
    _, embedding, communities = make_planted_partition()
    assert is_encoded(embedding.vectors, np.where(communities.labels() == 0, 0, -1)) is True
    assert is_encoded(embedding.vectors, np.zeros(60, dtype=int)) is None
    assert is_encoded(embedding.vectors, np.full(60, -1)) is None
    assert is_encoded(0 * embedding.vectors, communities.labels()) is None
