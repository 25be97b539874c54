import importlib
import json

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import embinterp
from embinterp import Communities, Embedding, EmbinterpError, Graph
from tests.embinterp.factories import convert_graph, make_planted_partition, make_ratings_graph

ALIGNMENT = ["dead", "community_f1", "dimension_f1", "effective_f1", "purity", "sparsity", "overlap"]
LINKS = ["auc", "auc_cosine", "ap", "ap_cosine", "agreement", "recall_at_k", "mrr"]


@pytest.mark.parametrize("name", ["cora", "ring"])
def test_scores_equal_the_independent_scorer(shared, monkeypatch, name):
    monkeypatch.syspath_prepend(shared / "yardstick")
    scorer, fidelity = map(importlib.import_module, ["score", "fidelity"])
    directory = shared / "yardstick" / name
    split = scorer.load_split(directory)
    rng, ids = np.random.default_rng(0), list(map(str, range(len(split["truth"]))))
    base = (np.eye(40)[split["louvain"]] + rng.normal(0, 0.1, (len(ids), 40))).astype(np.float32)
    output = np.maximum(base - 0.25, 0) * (np.arange(40) < 38)
    expected = scorer.score(output, base, split)
    for partition in ("louvain", "truth"):
        scores = embinterp.score(
            directory / "train.edgelist",
            Embedding(ids, output),
            communities=directory / f"{partition}.txt",
            held_out=directory,
            base=Embedding(ids, base),
            threads=1,
        )
        for measure in ("dims", "dead", "overlap", "auc", "auc_cosine", "agreement"):
            assert scores[measure] == pytest.approx(expected[measure], abs=1e-6), measure
        for measure in ("community_f1", "dimension_f1", "effective_f1"):
            assert scores[measure] == pytest.approx(expected[f"{measure}_{partition}"], abs=1e-6), measure
    output, base = output.astype(float), base.astype(float)
    assert scores["explained_variance"] == pytest.approx(fidelity.compute_explained_variance(output, base))
    # Most output rows are tied, and the two implementations break ties with different random numbers.
    assert scores["neighbor_recall"] == pytest.approx(
        fidelity.compute_neighbor_recall(output, base), abs=0.03
    )
    assert scores["accuracy"] == pytest.approx(expected["accuracy"], abs=0.02)


@settings(max_examples=8)
@given(
    st.lists(st.text("ab7é-", min_size=1, max_size=5), min_size=60, max_size=60, unique=True),
    st.integers(0, 99),
)
def test_renaming_and_reordering_nodes_changes_no_alignment_or_link_score(names, seed):
    graph, embedding, communities = make_planted_partition()
    frames = embinterp.split(graph)

    def score_with_ids(ids, rng):
        pairs = {
            name: np.array(ids)[frames[name].to_numpy().astype(int)] for name in ("held_out", "non_edges")
        }
        rows = rng.permutation(60)
        scores = embinterp.score(
            rng.permutation(np.array(ids)[graph.edges]),
            Embedding([ids[row] for row in rows], embedding.vectors[rows]),
            communities=dict(zip(ids, communities.labels().tolist(), strict=True)),
            held_out=pairs,
            base=Embedding(ids, embedding.vectors[:, 2:]),
        )
        return [scores[name] for name in [*ALIGNMENT, *LINKS, "comprehensibility", "disene_sparsity"]]

    rng = np.random.default_rng(seed)
    assert score_with_ids(names, rng) == pytest.approx(score_with_ids(graph.ids, rng))


DEGENERATE_GRAPHS = {
    "one edge": nx.path_graph(2),
    "complete": nx.complete_graph(8),
    "path": nx.path_graph(40),
    "tree": nx.balanced_tree(2, 5),
    "bipartite": nx.complete_bipartite_graph(4, 9),
    "star": nx.star_graph(200),
    "tiny components and isolated nodes": nx.disjoint_union_all(
        [nx.complete_graph(6), *[nx.path_graph(2)] * 50, nx.empty_graph(5)]
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", DEGENERATE_GRAPHS)
def test_degenerate_graphs_and_vectors_get_valid_scores(kind):
    rng, source = np.random.default_rng(0), DEGENERATE_GRAPHS[kind]
    noise = rng.normal(size=(len(source), 4))
    unweighted, weighted = (
        convert_graph(source),
        convert_graph(source, 10 ** rng.uniform(-12, 12, source.size())),
    )
    for graph, vectors in [
        (unweighted, noise),
        (unweighted, 0 * noise),
        (weighted, noise * (noise[:, :1] > 0)),
    ]:
        scores = embinterp.score(graph, Embedding(graph.ids, vectors), base=Embedding(graph.ids, noise))
        json.dumps(scores, allow_nan=False)
        fractions = [
            scores[name] for name in [*ALIGNMENT[1:], "comprehensibility", "disene_sparsity", "agreement"]
        ]
        assert all(share is None or -1e-9 <= share <= 1 + 1e-9 for share in fractions)
        assert not scores["structure"]["significant"] or "components" in kind


def test_labels_that_group_no_edge_give_no_score():
    graph, embedding, _ = make_planted_partition()
    scores = embinterp.score(graph, embedding, communities={"0": "alone"}, held_out=embinterp.split(graph))
    assert [scores[name] for name in ("community_f1", "purity", "plausibility", "accuracy")] == [None] * 4


def test_unmatched_nodes_are_left_out_and_named():
    graph, embedding, communities = make_planted_partition()
    partial = Embedding([*graph.ids[:-1], "stranger"], embedding.vectors)
    scores = embinterp.score(graph, partial, communities=communities)
    assert "1 ('59')" in scores["notes"][0] and "1 ('stranger')" in scores["notes"][1]
    smaller = Graph(graph.ids[:-1], graph.adjacency[:-1, :-1])
    expected = embinterp.score(smaller, embedding, communities=Communities.from_labels(np.arange(59) // 15))
    assert [scores[name] for name in ALIGNMENT] == [expected[name] for name in ALIGNMENT]


def test_held_out_edges_are_not_scored_as_training_edges():
    graph, embedding, communities = make_planted_partition()
    frames, labels = embinterp.split(graph), dict(enumerate(communities.labels().tolist()))
    full, train = (
        embinterp.score(source, embedding, communities=labels, held_out=frames)
        for source in (graph, frames["train"])
    )
    assert [full[name] for name in [*ALIGNMENT, "auc"]] == pytest.approx(
        [train[name] for name in [*ALIGNMENT, "auc"]]
    )
    assert embinterp.score(graph, embedding, held_out=frames["held_out"])["auc"] > 0.7


def test_what_cannot_be_scored_is_rejected_by_name():
    graph, embedding, _ = make_planted_partition()
    broken = embedding.vectors.copy()
    broken[7, 1] = np.nan
    swapped = {"held_out": graph.edges[:3].astype(str), "non_edges": graph.edges[3:5].astype(str)}
    for cause, arguments in {
        "--embedding": {},
        "'7'": {"embedding": Embedding(graph.ids, broken)},
        "dimensions": {"embedding": Embedding(graph.ids, broken[:, :1])},
        "no edge has a vector": {"embedding": Embedding(["x", "y"], broken[:2])},
        "'ash'": {"embedding": embedding, "held_out": [("0", "ash")]},
        "non-edges are edges": {"embedding": embedding, "held_out": swapped},
        "every edge": {"embedding": embedding, "held_out": graph},
    }.items():
        with pytest.raises(EmbinterpError, match=cause):
            embinterp.score(graph, **arguments)


def test_a_run_is_scored_as_fit_scored_it_and_never_on_edges_that_it_saw(tmp_path):
    run = embinterp.fit("karate", threads=1)
    run.save(tmp_path / "run")
    scores = embinterp.score(tmp_path / "run")
    assert {name: scores[name] for name in run.scores["output"]} == run.scores["output"]
    for name in (
        "agreement",
        "agreement_chance",
        "explained_variance",
        "neighbor_recall",
        "input_community_test",
    ):
        assert scores[name] == run.scores[name]
    assert embinterp.score(run)["named_f1"] == scores["named_f1"] <= scores["community_f1"]
    with pytest.raises(EmbinterpError, match="fitted on 8 of the held-out edges"):
        embinterp.score("karate", tmp_path / "run", held_out=embinterp.split("karate"))


def test_the_command_prints_an_auc_only_for_held_out_edges(cli, tmp_path):
    rows = np.random.default_rng(0).normal(size=(34, 3))
    (tmp_path / "v.txt").write_text(
        "34 3\n" + "".join(f"{node} {a} {b} {c}\n" for node, (a, b, c) in enumerate(rows))
    )
    stdout = cli("score", "karate", "--embedding", "v.txt").stdout
    assert "community_f1" in stdout and "auc" not in stdout and "embinterp split" in stdout
    frames = embinterp.split("karate", tmp_path / "split")
    report = json.loads(
        cli("score", "karate", "--embedding", "v.txt", "--held-out", "split", "--json").stdout
    )
    assert report["auc"] == embinterp.score("karate", tmp_path / "v.txt", held_out=frames)["auc"]


def test_vectors_that_embed_trained_on_held_out_edges_are_rejected(tmp_path):
    frames = embinterp.split("karate")
    for name, graph in (("full", "karate"), ("train", frames["train"])):
        embinterp.embed_nodes(graph, tmp_path / name, base_dims=8, walks=2, threads=1)
    for leaky in (tmp_path / "full", tmp_path / "full" / "base.npy"):
        with pytest.raises(EmbinterpError, match="trained on all 78 edges"):
            embinterp.score("karate", leaky, held_out=frames, threads=1)
    assert embinterp.score("karate", tmp_path / "train", held_out=frames, threads=1)["auc"] is not None


@pytest.mark.parametrize("has_side_names", [True, False])
def test_vectors_that_only_encode_the_side_score_at_chance(has_side_names):
    graph = make_ratings_graph(has_side_names=has_side_names)
    side_vectors = Embedding(graph.ids, np.where(np.arange(150)[:, None] < 120, [1.0, 1.0], [3.0, 3.0]))
    assert embinterp.score(graph, side_vectors, held_out=embinterp.split(graph))["auc"] == 0.5
