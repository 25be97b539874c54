from pathlib import Path

import pytest

import embinterp
from embinterp.errors import SettingsError, UnknownNameError


def test_names_are_stored_and_used_by_every_table(planted, tmp_path):
    planted().rename({"d3": "Sales, EMEA", 0: "West"}).save(tmp_path / "run", report=False)

    run = embinterp.load(tmp_path / "run")

    assert list(run.to_frame().columns[:4]) == ["West", "d1", "d2", "Sales, EMEA"]
    assert run.inspect(community="clique 1")["dimension"] == "Sales, EMEA"
    assert run.inspect(dim="d3") == run.inspect(dim="Sales, EMEA")
    assert run.inspect(dim="d3")["parent"] == "West"
    assert "Sales, EMEA" in set(run.members()["dimension"])
    assert run.rename({"West": None}).dimensions[0].display_name == "d0"


def test_enriched_attributes_become_names_unless_one_is_given(planted):
    words = {f"n{node}": [["oak", "elm"], ["ash"], ["fir"], []][node // 10] + ["tree"] for node in range(40)}

    run = planted().rename({"d4": "Conifers"}, attributes=words)

    assert [dimension.label for dimension in run.dimensions[2:]] == [
        "d2 oak/elm",
        "d3 ash",
        "Conifers",
        None,
        None,
    ]


@pytest.mark.parametrize("name", ["", " ", "a\nb", "d2", "7", "x0", "node", "background", "West", 3])
def test_an_ambiguous_name_is_rejected_and_changes_nothing(run, name):
    with pytest.raises(SettingsError):
        run.rename({"d0": "West", "d1": name})

    assert not any(dimension.label for dimension in run.dimensions)


def test_an_unknown_dimension_is_rejected(run):
    with pytest.raises(UnknownNameError, match="d9"):
        run.rename({"d9": "West"})


def test_a_version_1_run_can_be_renamed(tmp_path):
    original = embinterp.load(Path(__file__).parents[1] / "storage" / "version_1")
    original.rename({0: "First"}).save(tmp_path / "run", report=False)

    run = embinterp.load(tmp_path / "run")

    assert run.dimensions[0].label == "First"
    assert run.inspect() == original.inspect()
