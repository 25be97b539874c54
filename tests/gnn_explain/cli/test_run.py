"""The `run` and `demo` commands, and executors."""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch, Data

from embinterp.errors import EmbinterpError
from gnn_explain import cli, explain, load
from gnn_explain.benchmarks.motifs import ba_2motifs
from gnn_explain.model_loading import call_factory, load_model_and_data


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run the program in this process, to import torch only once."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run_command(line):
        monkeypatch.setattr(sys, "argv", ["gnn-explain", *line.split()])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code or 0, *capsys.readouterr()

    return run_command


@pytest.fixture
def saved_model(make_case, tmp_path):
    case = make_case("gcn")
    (tmp_path / "my_gnn.py").write_text(
        "from torch_geometric.nn import GCN\ndef build(): return GCN(6, 8, 2, 3)"
    )
    np.savez(tmp_path / "weights.npz", **case.model.state_dict())
    torch.save(case.model, tmp_path / "pickled.pt")
    np.savez(tmp_path / "graph.npz", **case.data.to_dict())
    np.savez(tmp_path / "wide.npz", x=case.data.x.double().numpy(), edge_index=case.data.edge_index.numpy())
    return case


@pytest.mark.parametrize("data", ["graph.npz", "wide.npz"])
def test_run_explains_a_saved_model(command, saved_model, tmp_path, data):
    line = f"run my_gnn:build --weights weights.npz --data {data} --nodes 0,2-3"
    line += " --method gnnexplainer --set epochs=4 --json -o out"
    status, out, _ = command(line)
    expected = explain(saved_model.model, saved_model.data, "gnnexplainer", nodes=[0, 2, 3], epochs=4)
    assert status == 0
    assert [result["edges"][0] for result in json.loads(out)] == [
        result.top_edges(1)[0]._asdict() for result in expected
    ]
    assert load(tmp_path / "out")[2].edge_mask.equal(expected[2].edge_mask)


_OWN_LAYER = """
from torch_geometric.nn import MessagePassing

class Mean(MessagePassing):
    def forward(self, x, edge_index):
        return self.propagate(edge_index, x=x)

    def message(self, x_j):
        return x_j.tanh()
"""


_OWN_MODEL = """
from nets.own_layer import Mean
def build(): return Mean("mean")
"""


def test_cluster_with_missing_files_or_a_lost_worker_matches_local_results(
    failing_cluster, command, saved_model, tmp_path
):
    client, kill_a_busy_worker = failing_cluster
    (tmp_path / "nets").mkdir()
    (tmp_path / "nets/own_layer.py").write_text(_OWN_LAYER)
    (tmp_path / "own_model.py").write_text(_OWN_MODEL)
    model, data = call_factory("own_model:build"), saved_model.data
    with pytest.raises(EmbinterpError, match=r"cannot load the job.*nets.*upload_file"):
        explain(model, data, nodes=[0], executor=client)

    line = "run own_model:build --data graph.npz --links 3:5,1:2 --method gnnexplainer --set epochs=4"
    status, out, _ = command(f"{line} --scheduler {client.scheduler.address}")
    assert (status, out) == command(line)[:2] and out.startswith("link (3, 5)")

    shared = explain(
        saved_model.model, data, "gnnexplainer", nodes=range(40), executor=client, progress=kill_a_busy_worker
    )
    for remote, actual in zip(
        shared, explain(saved_model.model, data, "gnnexplainer", nodes=range(40)), strict=True
    ):
        assert remote.target == actual.target
        torch.testing.assert_close(remote.edge_mask, actual.edge_mask, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("method", ["gnnexplainer", "pgexplainer"])
def test_executor_matches_local_results(make_case, method):
    case = make_case("gcn")
    options = {"nodes": [9, 3, 20, 39], "label": [0, 1, 2, 0], "epochs": 3}
    with ThreadPoolExecutor(2) as executor:
        shared = explain(case.model, case.data, method, executor=executor, **options)
    for remote, actual in zip(shared, explain(case.model, case.data, method, **options), strict=True):
        assert (remote.target, remote.prediction.label) == (actual.target, actual.prediction.label)
        torch.testing.assert_close(remote.edge_mask, actual.edge_mask)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run my_gnn:build --weights pickled.pt --data graph.npz --nodes 3", "never opened"),
        ("run my_gnn:build --weights graph.npz --data graph.npz --nodes 3", "does not fit the model"),
        ("run my_gnn:GCN --data graph.npz --nodes 3", "must take no arguments"),
        ("run nowhere:build --nodes 3", "cannot import nowhere"),
        ("run my_gnn:build --nodes 3", "give --data"),
        ("run my_gnn:build --data graph.npz --nodes 3x", "--nodes takes numbers"),
        ("run my_gnn:build --data graph.npz --nodes 3 --device cuda:99", "cuda:99 is absent"),
        ("run my_gnn:build --data graph.npz --nodes 3 -o graph.npz", "something other than explanations"),
        ("bench mutagenicity", "--data"),
        ("bench cora-shapes", "choose from ba-2motifs"),
        ("demo -o missing/plot.png", "no such directory"),
    ],
)
def test_command_line_error_is_one_line(command, saved_model, line, message):
    status, out, err = command(line)
    assert status and not out and message in err.splitlines()[-1]


def test_demo_trains_explains_and_draws(command, tmp_path):
    status, out, _ = command("demo --json")
    assert status == 0 and json.loads(out)["accuracy"] > 0.8
    assert (tmp_path / "explanation.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("option", ["--help", "--version"])
def test_help_does_not_load_torch(option):
    process = [sys.executable, "-X", "importtime", "-m", "gnn_explain", option]
    done = subprocess.run(process, capture_output=True, text=True, check=True)
    assert done.stdout and not re.search(r"\| +(torch|numpy)$", done.stderr, re.MULTILINE)


def test_saved_batch_is_loaded(tmp_path):
    molecules = [Data(graph.x, graph.edge_index, smiles="CCO") for graph in ba_2motifs(0, 2)]
    np.savez(tmp_path / "molecules.npz", **Batch.from_data_list(molecules).to_dict())
    assert load_model_and_data("torch.nn:Identity", None, str(tmp_path / "molecules.npz"))[1].batch.max() == 1
