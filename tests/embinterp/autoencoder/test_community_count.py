import networkx as nx
import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

import embinterp
from embinterp.autoencoder.community_count import merge_insignificant_communities


def build_block_model(sizes, inside, between):
    probabilities = np.full((len(sizes),) * 2, between)
    np.fill_diagonal(probabilities, inside)
    return nx.stochastic_block_model(sizes, probabilities, seed=0), np.repeat(np.arange(len(sizes)), sizes)


def test_a_dominant_community_gets_one_dimension():
    graph, truth = build_block_model([700, 100, 50], [0.015, 0.1, 0.2], 0.0005)
    run = embinterp.fit(graph)
    assert run.communities.sizes.max() < 400  # Leiden cuts it
    assert adjusted_rand_score(truth, run._analysis.assignments) > 0.95


@pytest.mark.parametrize("sizes", [[200] * 4, [400, 300, 100]])
def test_real_communities_stay_apart(sizes):
    graph, truth = build_block_model(sizes, 10 / np.array(sizes), 0.008)
    assert (
        adjusted_rand_score(
            truth, merge_insignificant_communities(embinterp.read_graph(graph).adjacency, truth, 1.35)
        )
        == 1
    )


def test_weak_communities_beside_a_clear_one_stay_apart():
    probabilities = np.pad(0.016 + 0.034 * np.eye(6), (0, 1), constant_values=0.0005)
    probabilities[6, 6] = 0.2
    graph = embinterp.read_graph(nx.stochastic_block_model([200] * 6 + [50], probabilities, seed=0))
    truth = np.arange(1250) // 200
    assert adjusted_rand_score(truth, merge_insignificant_communities(graph.adjacency, truth, 1.35)) == 1


def test_communities_that_leiden_misses_are_significant_and_noise_is_not():
    weak, noise = (
        build_block_model([150] * 8, inside, between)[0]
        for inside, between in [(0.035, 0.0046), (0.008, 0.008)]
    )
    assert embinterp.fit(weak).scores["structure"]["significant"]
    assert not embinterp.fit(noise).scores["structure"]["significant"]
