from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from embinterp import Graph, read_graph
from embinterp.core.embedding import Embedding
from embinterp.core.settings import Settings
from embinterp.errors import SettingsError
from embinterp.skipgram.random_walks import Walker
from embinterp.skipgram.train import embed_graph

SETTINGS = Settings(base_dims=32, walks=15, threads=1)
TORCH_CPU = "cpu:0"  # any device name other than `cpu` selects the torch trainer
LABELS = np.arange(800) // 40
N_HELD_OUT = 500


@pytest.fixture(scope="module")
def split():
    """The training graph of a planted partition, and its held-out edges followed by random pairs."""
    edges = np.array(nx.planted_partition_graph(20, 40, 0.25, 0.003, seed=0).edges)
    rng = np.random.default_rng(0)
    held_out, train = np.split(rng.permutation(edges), [N_HELD_OUT])
    graph = Graph.from_edges([str(node) for node in range(800)], train)
    return graph, np.vstack([held_out, rng.integers(800, size=(2500, 2))])


@pytest.fixture(scope="module")
def embedding(split):
    return embed_graph(split[0], SETTINGS)


def score_pairs(vectors, pairs):
    return np.vecdot(vectors[pairs[:, 0]], vectors[pairs[:, 1]])


def compute_auc(vectors, pairs):
    return roc_auc_score(np.arange(len(pairs)) < N_HELD_OUT, score_pairs(vectors, pairs))


def compute_accuracy(vectors):
    return LogisticRegression().fit(vectors[::2], LABELS[::2]).score(vectors[1::2], LABELS[1::2])


def compute_cosines(first, second):
    return np.vecdot(first, second) / np.linalg.norm(first, axis=-1) / np.linalg.norm(second, axis=-1)


def test_link_scores_match_gensim(split, embedding, run_gensim):
    graph, pairs = split
    starts = np.random.default_rng(0).permutation(np.repeat(np.arange(800), 15))
    code = (
        "model = Word2Vec(walks, vector_size=32, window=5, sg=1, epochs=1, min_count=1, workers=1)\n"
        "result = model.wv[[str(row) for row in range(800)]]"
    )
    expected = np.array(
        run_gensim(code, walks=Walker(graph).sample_walks(starts, 20, np.uint64(0)).astype(str))
    )

    assert compute_auc(embedding.vectors, pairs) > compute_auc(expected, pairs) - 0.01
    assert spearmanr(score_pairs(embedding.vectors, pairs), score_pairs(expected, pairs)).statistic > 0.8


def test_torch_trainer_matches_numba_trainer(split, embedding):
    graph, pairs = split
    vectors = embed_graph(graph, replace(SETTINGS, device=TORCH_CPU)).vectors

    assert compute_auc(vectors, pairs) == pytest.approx(compute_auc(embedding.vectors, pairs), abs=0.01)
    assert compute_accuracy(vectors) == pytest.approx(compute_accuracy(embedding.vectors), abs=0.01)
    assert compute_accuracy(vectors) > 0.9


@pytest.mark.parametrize("device", ["cpu", TORCH_CPU])
def test_seed_determines_vectors_at_any_thread_count(device, monkeypatch):
    monkeypatch.setattr("os.process_cpu_count", lambda: 8)
    graph, settings = read_graph("cora"), Settings(q=0.5, walks=2, base_dims=16, device=device)
    first, second, third, other_seed = (
        embed_graph(graph, replace(settings, seed=seed, threads=threads)).vectors
        for seed, threads in [(1, 1), (1, 2), (1, 5), (2, 1)]
    )
    assert np.array_equal(first, second) and np.array_equal(first, third)
    assert not np.array_equal(first, other_seed)


@pytest.mark.parametrize(
    "options",
    [{"q": 0.5}, {"p": 1e12, "q": 1e12}, {"window": 60, "length": 60, "walks": 1}, {"device": TORCH_CPU}],
)
def test_large_hub_does_not_diverge(options):
    star = Graph.from_edges([str(node) for node in range(30_001)], [(0, leaf) for leaf in range(1, 30_001)])
    vectors = embed_graph(star, Settings(**{"walks": 2, "base_dims": 16, "threads": 2, **options})).vectors
    assert np.abs(vectors).max() < 10


@pytest.mark.parametrize("device", ["cpu", TORCH_CPU])
def test_two_node_components_converge_and_isolated_node_is_untrained(device):
    graph = Graph.from_edges([str(node) for node in range(201)], np.arange(200).reshape(-1, 2))
    vectors = embed_graph(
        graph, Settings(base_dims=32, walks=20, length=80, window=10, device=device)
    ).vectors

    assert (compute_cosines(vectors[:200, None], vectors[:200]).argsort()[:, -2] == np.arange(200) ^ 1).all()
    assert np.abs(vectors).max() < 10
    assert np.abs(vectors[200]).max() <= 1 / 32


@pytest.mark.parametrize("device", ["cpu", TORCH_CPU])
def test_warm_start_keeps_coordinates_and_moves_changed_nodes(split, embedding, device):
    """Node 0 and node 799 exchange their edges, and nodes 100 and 200 are new."""
    graph, _ = split
    ids = ["799", *graph.ids[1:-1], "0"]
    is_known = ~np.isin(np.arange(800), [100, 200])
    initial = Embedding(np.array(ids)[is_known].tolist(), embedding.vectors[is_known])
    settings = replace(SETTINGS, seed=1, device=device)

    vectors = embed_graph(graph, settings, initial=initial).vectors

    mean = embedding.vectors.mean(axis=0)
    cosines = compute_cosines(vectors - mean, embedding.vectors - mean)
    assert cosines.mean() > 0.95
    assert cosines[[0, 799, 100, 200]].min() > 0.8
    assert compute_cosines(embed_graph(graph, settings).vectors - mean, embedding.vectors - mean).mean() < 0.3


@pytest.mark.parametrize(
    ("ids", "n_dims", "message"),
    [(["0"], 8, "base_dims must equal"), (["other"], 32, "no node of the graph")],
)
def test_incompatible_initial_vectors_raise(split, ids, n_dims, message):
    with pytest.raises(SettingsError, match=message):
        embed_graph(split[0], SETTINGS, initial=Embedding(ids, np.ones((1, n_dims))))


def test_insufficient_device_memory_raises_before_training(split, monkeypatch):
    monkeypatch.setattr("embinterp.skipgram.torch_trainer.get_free_memory", lambda device: 2**20)
    fractions = []
    with pytest.raises(SettingsError, match=r"needs about .* GiB on cpu:0"):
        embed_graph(split[0], replace(SETTINGS, device=TORCH_CPU), lambda _, done: fractions.append(done))
    assert not any(fractions)
