import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from embinterp.cli.app import app
from embinterp.cli.commands.inspect import print_fit_summary
from embinterp.errors import SettingsError
from embinterp.read import read_embedding
from embinterp.utils.tables import print_table


@pytest.fixture(scope="module")
def run_directory(hostile, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "run"
    hostile.save(path)
    return path


@pytest.fixture
def invoke(run_directory, tmp_path, monkeypatch):
    """Run a command on the saved run, in this process and an empty directory, and return its stdout."""
    monkeypatch.chdir(tmp_path)

    def invoke_command(command, *arguments):
        result = CliRunner().invoke(
            app, [command, str(run_directory), *arguments], catch_exceptions=False, color=True
        )
        assert result.exit_code == 0, result.output
        return result.stdout

    return invoke_command


@pytest.mark.parametrize(
    ("arguments", "options", "expected_text"),
    [
        ([], {}, "\\x1b[2J[b]"),
        (["--dimensions"], {}, "background"),
        (["--dim", "2"], {"dim": 2}, "[red]y[/red]"),
        (["--community", "\x1b[2J[b]"], {"community": "\x1b[2J[b]"}, "Verdict: explained. Dimension: d4"),
        (["--node", "\x1b[31mz"], {"node": "\x1b[31mz"}, "Node \\x1b[31mz"),
        (["--edge", "$\\nope$", "n15"], {"edge": ("$\\nope$", "n15")}, "$\\nope$ and n15 are not linked"),
    ],
)
def test_inspect_prints_the_result_of_the_python_call(invoke, hostile, arguments, options, expected_text):
    text = invoke("inspect", *arguments, "--top", "10")

    assert expected_text in text
    assert "\x1b[2J" not in text and "\x1b[31m" not in text
    assert json.loads(invoke("inspect", *arguments, "--json")) == hostile.inspect(**options)


def test_inspect_reads_label_and_attribute_files(invoke, hostile, tmp_path):
    rows = [
        (f'"{node}"', "ab"[row < 10], "oak" if row >= 30 else "elm")
        for row, node in enumerate(hostile.graph.ids)
    ]
    (tmp_path / "labels.csv").write_text(
        "node,label\n" + "".join(f"{node},{label}\n" for node, label, _ in rows)
    )
    (tmp_path / "trees.csv").write_text("node,tree\n" + "".join(f"{node},{tree}\n" for node, _, tree in rows))

    text = invoke("inspect", "--communities", "labels.csv", "--attributes", "trees.csv")

    lines = {line.split()[0]: line for line in text.splitlines() if line}
    assert " b " in lines["d2"] and "oak" not in lines["d2"]
    assert " a " in lines["d5"] and lines["d5"].endswith("oak")


def test_predict_scores_a_file_or_suggests_for_a_node(invoke, hostile, tmp_path):
    (tmp_path / "pairs.txt").write_text("n7 n15\nn8 n9\n")

    assert json.loads(invoke("predict", "pairs.txt", "--json")) == hostile.predict(
        [("n7", "n15"), ("n8", "n9")]
    )
    assert json.loads(invoke("predict", "--node", "n7", "--top", "2", "--json")) == hostile.suggest("n7", 2)
    assert invoke("predict", "n7", "--top", "2") == invoke("predict", "--node", "n7", "--top", "2")


def test_transform_shows_and_saves_new_nodes_and_reports_the_rest(invoke, hostile, tmp_path):
    (tmp_path / "new.txt").write_text("ash n12\nash n13\nlost far\n")

    with pytest.warns(UserWarning, match="'lost'"):
        result = json.loads(invoke("transform", "new.txt", "-o", "new.csv", "--json"))

    (ash,) = result["nodes"]
    assert (ash["node"], ash["dimension"], ash["community"]) == ("ash", "d3", hostile.communities.names[1])
    assert result["unplaced"] == ["lost", "far"]
    assert read_embedding(tmp_path / "new.csv")["ash"] == pytest.approx(ash["vector"])


def test_export_and_plot_print_the_output_path(invoke, tmp_path):
    paths = [
        json.loads(invoke(*arguments, "--json"))["path"]
        for arguments in (
            ["export", "--format", "parquet"],
            ["plot", "--kind", "graph", "--color", "dimension"],
        )
    ]

    assert sorted(paths) == sorted(file.name for file in tmp_path.iterdir())


def test_fit_prints_the_table_the_scores_and_the_files(hostile, run_directory, capsys):
    print_fit_summary(hostile, False, run_directory)
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["clique", "3", "10", "d5", "1.000", "1.000", "1.000"] in [line[:7] for line in lines]
    assert {"input", "output", "Agreement:"} <= {line[0] for line in lines if line}
    assert str(run_directory / "report.html") in lines[-1]

    print_fit_summary(hostile, True, run_directory)
    assert json.loads(capsys.readouterr().out)["scores"] == hostile.scores


def test_fit_lists_no_communities_where_there_are_none(planted, tmp_path, capsys):
    run = planted(significant=False, source="leiden")

    print_fit_summary(run, False, tmp_path)

    text = capsys.readouterr().out
    assert "no significant communities" in text and "clique" not in text
    assert {row["verdict"] for row in run.inspect()["communities"]} == {"chance"}


def test_tables_align_wide_characters_and_numbers(capsys):
    print_table([{"top_name": "中文", "n": 1200, "f1": None}, {"top_name": "ab", "n": 3, "f1": 0.5}])

    assert (
        capsys.readouterr().out
        == "top name      n     f1\n中文      1,200      -\nab            3  0.500\n\n"
    )


def test_inspecting_and_reporting_load_no_heavy_library(run_directory):
    script = f"""
import pathlib, sys, embinterp
from embinterp.cli.commands.inspect import print_fit_summary
run = embinterp.load({str(run_directory)!r})
run.inspect(), run.inspect(dim=0), run.inspect(node="n9"), run.to_html()
print_fit_summary(run, False, pathlib.Path())
heavy = {{"torch", "pandas", "matplotlib", "sklearn", "networkx", "numba"}}
sys.exit(" ".join(heavy & set(sys.modules)) or 0)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)

    assert (result.returncode, result.stderr) == (0, "")


def test_predict_distinguishes_a_node_from_a_file(invoke, hostile, tmp_path):
    assert json.loads(invoke("predict", "n20", "--json")) == hostile.suggest("n20")
    (tmp_path / "pairs.txt").write_text("n20 n21\n")
    with pytest.raises(SettingsError, match="leave it out"):
        invoke("predict", "pairs.txt", "--top", "3")
