import json

import numpy as np
import pandas as pd
import pytest

import embinterp
from embinterp.api import evaluate as sweep
from embinterp.api.evaluate import aggregate_repeats
from embinterp.model_selection.edge_split import hold_out_edges
from embinterp.present.ratios import plot_ratios

RING = "ring-of-cliques:4x8"
OPTIONS = {"dims": [4], "repeats": 2, "threads": 1, "seed": 5}


@pytest.fixture(scope="module")
def local_sweep(tmp_path_factory):
    """A local sweep, its directory, and every graph that the trainers received."""
    from embinterp.autoencoder import train as autoencoder
    from embinterp.skipgram import train as embedder

    observed, directory = [], tmp_path_factory.mktemp("sweep") / "out"

    def spy_on(train):
        def record_call(graph, *arguments):
            observed.append((arguments[-1].seed, graph))
            return train(graph, *arguments)

        return record_call

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(embedder, "embed_graph", spy_on(embedder.embed_graph))
        patch.setattr(autoencoder, "train_autoencoder", spy_on(autoencoder.train_autoencoder))
        return embinterp.evaluate(RING, directory, **OPTIONS), directory, observed


def test_no_held_out_edge_reaches_training_and_no_non_edge_is_an_edge(local_sweep):
    full, observed = embinterp.read_graph(RING), local_sweep[2]
    assert len(observed) == 10 and len({seed for seed, _ in observed}) == 4  # two fits per split
    for index, (_, graph) in enumerate(observed):
        split, links = hold_out_edges(full, 0.1, 5 + index // 5), graph.adjacency.toarray()
        assert graph.n_edges == full.n_edges - len(split.held_out) and graph.arcs is None
        assert not (links + links.T)[tuple(split.held_out.T)].any()
        assert not full.adjacency.toarray()[tuple(split.non_edges.T)].any()


def test_every_method_is_compared_at_the_same_width(local_sweep):
    results, directory, _ = local_sweep
    rows = results[results["repeat"] == 1].set_index("method")
    trained = ["input", "published", "default"]
    assert list(rows.index) == [
        *trained,
        "suggest",
        "louvain one-hot",
        "louvain shares",
        "degree product",
        "resource allocation",
        "truncated svd",
    ]
    assert rows[["auc", "recall_at_k", "mrr"]].notna().all(axis=None)
    assert (rows.loc[["suggest", "resource allocation"], "recall_at_k"] > 0.8).all()
    assert rows.at["default", "stability"] == 1 > rows.at["input", "stability"]
    assert rows.at["default", "explained_variance"] > 0.5
    assert (rows.loc[trained, "width"] == 4).all()
    assert rows.at["default", "auc_ratio"] == rows.at["default", "auc"] / rows.at["input", "auc"]
    assert rows.at["default", "community_f1"] > 0.9 and rows.at["louvain one-hot", "community_f1"] == 1
    np.testing.assert_allclose(pd.read_csv(directory / "results.csv")["auc"], results["auc"])
    assert (directory / "ratios.png").read_bytes().startswith(b"\x89PNG")
    assert [path.name for path in directory.parent.iterdir()] == ["out"]


def test_means_and_curves_show_the_results(local_sweep):
    results = local_sweep[0]
    ratios = results.loc[results["method"] == "default", "auc_ratio"].to_numpy()
    entry = json.loads(json.dumps(aggregate_repeats(results), allow_nan=False))[2]
    assert entry["auc_ratio"] == pytest.approx({"mean": ratios.mean(), "std": ratios.std(ddof=1)})
    curve = plot_ratios(results, "auc").containers[0]
    assert curve.get_label() == "default"
    assert curve.lines[0].get_xydata().tolist() == [[pytest.approx(4, 0.05), pytest.approx(ratios.mean())]]


def test_an_interrupted_sweep_resumes_from_its_own_finished_trials_only(local_sweep, tmp_path, monkeypatch):
    calls = []

    def replay_trial(experiment, parameters):
        calls.append(parameters)
        if len(calls) in (3, 6):
            raise KeyboardInterrupt
        rows = local_sweep[0][
            (local_sweep[0]["repeat"] == parameters.repeat)
            & (local_sweep[0]["dims"].isna() == (parameters.dims is None))
        ]
        return rows.to_dict("records")

    monkeypatch.setattr(sweep, "run_trial", replay_trial)
    for seed in (5, 6):
        with pytest.raises(KeyboardInterrupt):
            embinterp.evaluate(RING, tmp_path / "out", **OPTIONS | {"seed": seed})
    assert calls[:3] == calls[3:] and not (tmp_path / "out").exists()
    pd.testing.assert_frame_equal(embinterp.evaluate(RING, tmp_path / "out", **OPTIONS), local_sweep[0])
    assert len(calls) == 8 and not set(calls[6:]) & set(calls[:2])


def test_a_cluster_that_loses_a_worker_gives_the_local_results(local_sweep, failing_cluster):
    client, kill_a_busy_worker = failing_cluster
    results = embinterp.evaluate(RING, executor=client, progress=kill_a_busy_worker, **OPTIONS)
    pd.testing.assert_frame_equal(results, local_sweep[0], check_exact=True)


@pytest.mark.parametrize(
    "options", [{"dims": "wide"}, {"dims": []}, {"repeats": 0}, {"top": 0}, {"objective": "edge"}]
)
def test_bad_options_are_rejected_by_name(options):
    with pytest.raises(embinterp.EmbinterpError, match=next(iter(options))):
        embinterp.evaluate(RING, **options)


def test_the_command_prints_every_method(cli):
    process = cli("evaluate", RING, "--repeats", 1, "--threads", 1, "--communities", "leiden")
    assert process.returncode == 0, process.stderr
    for word in (
        "input as read",
        "published",
        "default",
        "louvain shares",
        "degree product",
        "auc cosine",
    ):
        assert word in process.stdout
    assert "accuracy" not in process.stdout  # a detector's communities are not true labels
