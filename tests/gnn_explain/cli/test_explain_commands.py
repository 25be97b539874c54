"""`gnn-explain run` and `gnn-explain compare`, in process."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from gnn_explain.cli.app import app

FACTORY = """
import torch
from torch_geometric.data import Data
from torch_geometric.nn import SimpleConv

def build():
    edge_index = torch.tensor([[1, 2, 3, 0, 2], [0, 0, 0, 1, 1]])
    return SimpleConv(), Data(torch.tensor([[1.0], [2.0], [8.0], [-1.0]]), edge_index)
"""


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("neighbor_sum.py").write_text(FACTORY)

    def invoke_command(command, options):
        arguments = [command, "neighbor_sum:build", "--output-kind", "regression", *options.split()]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    return invoke_command


def test_run_defaults_to_shapley_and_writes_a_report(invoke):
    [result] = json.loads(invoke("run", "--nodes 0 --json --report page.html"))
    assert result["method"] == "shapley"
    assert result["edges"][0] == {"source": 2, "target": 0, "score": 8, "standard_error": 0}
    assert "shapley" in Path("page.html").read_text("utf-8")


def test_run_replaces_different_explanations_only_with_overwrite(invoke):
    invoke("run", "--nodes 0 -o result.npz")
    content = Path("result.npz").read_bytes()
    invoke("run", "--nodes 0 -o result.npz")
    with pytest.raises(ValueError, match="--overwrite"):
        invoke("run", "--nodes 1 -o result.npz")
    assert Path("result.npz").read_bytes() == content
    invoke("run", "--nodes 1 -o result.npz --overwrite")
    assert Path("result.npz").read_bytes() != content


def test_compare_prints_the_ranking(invoke):
    result = json.loads(invoke("compare", "--nodes 0-1 --methods occlusion --json --plot ranking.svg"))
    assert result["methods"][0]["name"] == "occlusion"
    assert result["methods"][0]["comprehensiveness"]["mean"] == pytest.approx((8.4 + 8) / 2)
    assert "occlusion" in Path("ranking.svg").read_text("utf-8")
