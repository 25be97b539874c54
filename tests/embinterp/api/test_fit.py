import json
import random
import runpy

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from torch_geometric.data import Data
from typer.testing import CliRunner

import embinterp
from embinterp import DINE, DeepWalk, Embedding, EmbinterpError, Node2Vec, fit
from embinterp.cli.app import app


@pytest.mark.parametrize(("name", "f1", "auc"), [("cora", 0.55, 0.91), ("lfr", 0.95, 0.82)])
def test_the_independent_scorer_finds_aligned_dimensions_that_predict_better(name, f1, auc, shared, tmp_path):
    split = shared / "yardstick" / name
    fit(split / "train.edgelist", tmp_path / "run", report=False, threads=1)
    scores = runpy.run_path(str(shared / "yardstick" / "score.py"))["score_run"](split, tmp_path / "run")
    assert scores["output"]["community_f1_truth"] > f1
    assert scores["output"]["auc"] > max(auc, scores["input"]["auc"])


def test_the_reference_never_reaches_the_fit():
    shuffled = {str(node): node % 3 for node in range(34)}
    runs = [fit("karate", communities=reference, threads=1) for reference in (None, "leiden", shuffled)]
    assert all(np.array_equal(run.embedding.vectors, runs[0].embedding.vectors) for run in runs)


def test_given_vectors_are_matched_by_id():
    base = embinterp.embed_nodes("karate")
    order = np.random.default_rng(0).permutation(34)
    shuffled = Embedding([base.ids[row] for row in order], base.vectors[order])
    first, second = (fit("karate", embedding=embedding, threads=1) for embedding in (base, shuffled))
    assert np.array_equal(first.embedding.vectors, second.embedding.vectors)


def test_every_kind_of_graph_object_gives_the_same_vectors():
    graph = nx.barbell_graph(6, 0)
    pairs = np.array(graph.edges)
    forms = [nx.to_scipy_sparse_array(graph), pairs, pd.DataFrame(pairs, columns=["source", "target"])]
    forms.append(Data(edge_index=torch.tensor(pairs.T), num_nodes=12))
    expected = fit(graph, threads=1).embedding.vectors
    assert all(np.array_equal(fit(form, threads=1).embedding.vectors, expected) for form in forms)


def test_fitting_leaves_global_state_alone_and_prints_nothing(capsys):
    def get_global_state():
        legacy = np.random.get_state()  # noqa: NPY002
        return (
            random.getstate(),
            legacy[1].tolist(),
            legacy[2],
            torch.get_rng_state().tolist(),
            torch.get_num_threads(),
        )

    before = get_global_state()
    with torch.inference_mode():
        fit("karate", threads=3)
    assert get_global_state() == before
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("estimator", [DeepWalk(8), Node2Vec(8, p=2, q=0.5), DINE(threads=1)], ids=repr)
def test_estimators_follow_scikit_learn_conventions(estimator):
    estimator = clone(estimator)
    with pytest.raises(NotFittedError):
        estimator.transform()
    vectors = estimator.fit_transform("karate")
    assert np.array_equal(clone(estimator).fit("karate").transform(), vectors)
    assert np.array_equal(estimator.transform([33, "0"]), vectors[[33, 0]])
    assert not np.array_equal(estimator.set_params(seed=1).fit_transform("karate"), vectors)
    with pytest.raises(EmbinterpError, match="unknown node '34'"):
        estimator.transform([34])
    with pytest.raises(EmbinterpError, match="seed must be"):
        estimator.set_params(seed=-1).fit("karate")


def test_the_command_is_deterministic_on_several_threads_and_prints_only_json(cli, tmp_path):
    nx.write_edgelist(nx.planted_partition_graph(8, 80, 0.1, 0.002, seed=0), tmp_path / "g.txt", data=False)
    for directory in "ab":
        result = cli("fit", "g.txt", "-o", directory, "--threads", 2, "--seed", 3, "--walks", 10, "--json")
        assert json.loads(result.stdout)["scores"]["output"]["community_f1"] > 0.9
        assert "640 nodes" in result.stderr
    for name in ("base.npy", "embedding.npy"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


def test_embed_writes_vectors_that_fit_takes(cli, tmp_path):
    assert cli("embed", "karate", "-o", "base", "--base-dims", 8, "-q", 0.5).returncode == 0
    assert json.loads((tmp_path / "base" / "run.json").read_text())["settings"]["method"] == "node2vec"
    run = fit("karate", embedding=tmp_path / "base", threads=1)
    assert np.array_equal(run.base.vectors, np.load(tmp_path / "base" / "base.npy"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.txt"], "missing.txt"),
        (["empty.txt"], "empty.txt"),
        (["karate", "--dims", "many"], "dims must be"),
        (["karate", "--dims", 100], "at most 34 dimensions"),
        (["karate", "--walks", "x"], "--walks"),
        (["karate", "-p", 0], "p must be"),
        (["karate", "--method", "deepwalk", "-q", 2], "node2vec"),
        (["karate", "--colour"], "--colour"),
    ],
)
def test_an_error_gets_one_line_and_leaves_nothing(arguments, cause, cli, tmp_path):
    (tmp_path / "empty.txt").touch()
    result = cli("fit", *arguments, "-o", "run")
    errors = [line for line in result.stderr.splitlines() if not line.startswith("Read ")]
    assert result.returncode != 0
    assert len(errors) == 1
    assert cause in errors[0]
    assert [path.name for path in tmp_path.iterdir()] == ["empty.txt"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_an_absent_device_is_rejected():
    with pytest.raises(EmbinterpError, match="cuda is absent"):
        fit("karate", device="cuda")


def test_a_job_too_large_for_memory_is_rejected_with_the_figure_and_the_option(monkeypatch):
    monkeypatch.setattr("embinterp.api.validation.get_available_memory", lambda: 1e9)
    with pytest.raises(EmbinterpError, match=r"about \d\.\d GB.*1\.0 GB.*--dims"):
        fit("cora", dims=2000)


@pytest.mark.parametrize("function", [fit, embinterp.embed_nodes])
def test_an_unknown_option_is_rejected_by_name(function):
    with pytest.raises(EmbinterpError, match=f"{function.__name__} got the unknown option 'sede'"):
        function("karate", sede=1)


def test_embed_nodes_rejects_an_autoencoder_option():
    with pytest.raises(EmbinterpError, match=r"unknown option 'dims'.*base_dims"):
        embinterp.embed_nodes("karate", dims=8)


def test_attributes_name_the_dimensions_of_the_stored_run(tmp_path):
    attributes = pd.DataFrame({"node": range(40), "color": np.repeat(["red", "green", "blue", "gray"], 10)})
    fit("ring-of-cliques", tmp_path / "run", attributes=attributes, report=False, threads=1)
    run = embinterp.load(tmp_path / "run")
    assert "green" in run.dimensions[run.embedding["15"].argmax()].label


def test_the_default_directory_never_replaces_the_run_of_another_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for year, size in [("2025", 4), ("2026", 5), ("2026", 5)]:
        (tmp_path / year).mkdir(exist_ok=True)
        nx.write_edgelist(nx.barbell_graph(size, 0), tmp_path / year / "edges.txt", data=False)
        assert CliRunner().invoke(app, ["fit", f"{year}/edges.txt", "--no-report"]).exit_code == 0
    runs = sorted(path.parent for path in tmp_path.glob("runs/*/run.json"))
    assert [embinterp.load(path).graph.n_nodes for path in runs] == [8, 10]


def test_input_vectors_do_not_replace_a_fitted_run(tmp_path):
    fit("karate", tmp_path / "run", walks=5, report=False, threads=1)
    with pytest.raises(EmbinterpError, match="holds a fitted run"):
        embinterp.embed_nodes("karate", tmp_path / "run")
    assert embinterp.load(tmp_path / "run").graph.n_nodes == 34
