import json

from typer.testing import CliRunner

from embinterp.api.check import check
from embinterp.cli.app import app
from embinterp.cli.read_options import READING
from embinterp.read import ReadOptions


def test_check_reports_the_roles_counts_and_first_edges(tmp_path):
    (path := tmp_path / "ties.csv").write_text("key;person_a;person_b;edge_weight\n1;b\x1b;a;2,5\n2;a;c;1\n")
    report = check(path, min_weight=2)
    assert [column["role"] for column in report["columns"]] == ["unused", "source", "target", "weight"]
    assert (report["format"], report["separator"], report["header"]) == ("edgelist", ";", True)
    assert (report["nodes"], report["edges"]) == (3, 1)
    assert report["first_edges"][0] == {"source": "b\x1b", "target": "a", "weight": 2.5}

    arguments = ["check", str(path), "--min-weight", "2"]
    assert json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout) == report
    output = CliRunner().invoke(app, arguments).stdout
    assert "edge_weight" in output and "b\\x1b" in output and "\x1b" not in output


def test_check_accepts_a_built_in_graph():
    assert check("ring-of-cliques:3x4")["edges"] == 3 * 6 + 3


def test_every_read_option_has_a_flag():
    assert READING.keys() == ReadOptions.__optional_keys__
