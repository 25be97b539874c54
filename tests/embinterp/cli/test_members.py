import json

import pytest
from typer.testing import CliRunner

import embinterp
from embinterp.api.compare import compare
from embinterp.cli.app import app
from embinterp.errors import SettingsError


@pytest.fixture
def invoke(hostile, tmp_path, monkeypatch):
    """Save a run as `run` in an empty working directory, and return a function that runs a command."""
    monkeypatch.chdir(tmp_path)
    hostile.save("run", report=False)
    return lambda *arguments: CliRunner().invoke(app, arguments, catch_exceptions=False, color=True).stdout


def test_members_prints_or_writes_the_table(invoke, hostile):
    assert json.loads(invoke("members", "run", "--json")) == hostile.members().to_dict("records")
    assert "\\x1b[31mz" in invoke("members", "run")
    assert "80 memberships of 40 nodes in 6 dimensions" in invoke("members", "run", "-o", "modules.gmt")


def test_rename_updates_the_run_and_its_report_and_keeps_other_files(invoke, hostile, tmp_path):
    hostile.save("run")
    earlier_report = (tmp_path / "run/report.html").read_text()
    (tmp_path / "run/notes.txt").write_text("notes")

    labels = json.loads(invoke("rename", "run", "d5=a=b", "0=West", "--json"))

    assert labels == {"d0": "West", "d5": "a=b"}
    assert embinterp.load("run").dimensions[5].label == "a=b"
    assert (tmp_path / "run/report.html").read_text() != earlier_report
    assert (tmp_path / "run/notes.txt").read_text() == "notes"
    assert json.loads(invoke("rename", "run", "West=", "--json")) == {"d5": "a=b"}
    with pytest.raises(SettingsError, match="DIM=NAME"):
        invoke("rename", "run", "d0")


def test_compare_prints_the_result_of_the_python_call(invoke, planted, tmp_path):
    planted(2, 20).save("halves", report=False)

    text = invoke("compare", "run", "halves", "--plot", "flows.svg")

    assert ["merged", "d4", "+", "d5", "d3"] in [line.split()[:5] for line in text.splitlines()]
    assert (tmp_path / "flows.svg").exists()
    assert json.loads(invoke("compare", "run", "halves", "--json")) == compare("run", "halves").to_dict()
