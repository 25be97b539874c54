import pandas as pd
import pytest

from embinterp.errors import RunError, SettingsError
from embinterp.read import read_communities


@pytest.fixture(scope="module")
def named_run(planted):
    return planted(names=["=1+1", "007", "NA", 'a,"b"', "é ü"]).rename({"d2": "@Sales, EMEA"})


def test_csv_escapes_formulas_and_is_otherwise_exact(named_run, tmp_path):
    expected = named_run.members(tmp_path / "members.csv")

    table = pd.read_csv(tmp_path / "members.csv", dtype={"node": str}, keep_default_na=False)

    pd.testing.assert_frame_equal(table, expected.replace({"=1+1": "'=1+1", "@Sales, EMEA": "'@Sales, EMEA"}))


def test_parquet_is_exact(named_run, tmp_path):
    expected = named_run.members(tmp_path / "members.parquet")

    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "members.parquet"), expected)


def test_gmt_reads_back_as_communities(named_run, tmp_path):
    table = named_run.members(tmp_path / "members.gmt")

    communities = read_communities(tmp_path / "members.gmt", named_run.graph)

    rows, columns = communities.membership.nonzero()
    pairs = {(named_run.graph.ids[r], communities.names[c]) for r, c in zip(rows, columns, strict=True)}
    assert pairs == set(zip(table["node"], table["dimension"], strict=True))


@pytest.mark.parametrize("name", ["members.csv", "members.parquet", "members.gmt"])
def test_different_content_is_replaced_only_with_overwrite(run, tmp_path, name):
    (path := tmp_path / name).write_text("notes")
    with pytest.raises(RunError, match="--overwrite"):
        run.members(path)
    assert path.read_text() == "notes"

    run.members(path, overwrite=True)

    assert b"n39" in path.read_bytes() or len(pd.read_parquet(path)) == 80


@pytest.mark.parametrize(("node", "name"), [("a\tb", "members.gmt"), ("a", "members.xlsx")])
def test_an_unsupported_id_or_suffix_writes_nothing(planted, tmp_path, node, name):
    with pytest.raises(SettingsError):
        planted(names=[node]).members(tmp_path / name)

    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_table_reads_back_as_communities(run, tmp_path, suffix):
    table = run.members(tmp_path / f"members.{suffix}")

    communities = read_communities(tmp_path / f"members.{suffix}", run.graph)

    rows, columns = communities.membership.nonzero()
    pairs = {
        (run.graph.ids[row], communities.names[column]) for row, column in zip(rows, columns, strict=True)
    }
    assert pairs == set(zip(table["node"], table["dimension"], strict=True))
