import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import embinterp
from embinterp.cli.app import app
from embinterp.errors import InputError, RunError


@pytest.fixture(scope="module")
def fitted():
    return embinterp.fit("karate", base_dims=16, threads=1)


def test_run_exposes_only_documented_members(run):
    members = [getattr(embinterp.Run, name) for name in dir(run) if not name.startswith("_")]

    assert all(member.__doc__ for member in members)
    assert not {"get_matches", "assignments", "stored_matches", "write"} & set(dir(run))


def test_encoding_the_input_by_id_reproduces_the_output(fitted):
    ids = fitted.graph.ids[::-3]

    outputs = fitted.encode({node: fitted.base[node] for node in ids} | {"new": fitted.base["0"]})

    np.testing.assert_allclose(outputs.vectors[:-1], fitted.embedding.reindex(ids).vectors, atol=1e-4)
    np.testing.assert_allclose(outputs["new"], fitted.encode(fitted.base["0"]), atol=1e-4)


def test_a_rotation_decodes_exactly(rotated):
    vectors = np.random.default_rng(0).normal(size=(5, 6))

    np.testing.assert_allclose(rotated.decode().vectors, rotated.base.vectors, atol=1e-5)
    np.testing.assert_allclose(rotated.decode(rotated.encode(vectors.tolist())), vectors, atol=1e-5)


@pytest.mark.parametrize("vectors", [np.ones((2, 5)), [[1, 2], [3]], np.full(6, np.nan), {"a": [1.0, 2.0]}])
def test_invalid_vectors_are_rejected(rotated, vectors):
    with pytest.raises(InputError):
        rotated.encode(vectors)


def test_an_input_dimension_lists_the_outputs_that_change_most_with_it(rotated):
    changes = rotated.encode(np.eye(6)[2])

    feeds = rotated.inspect(dim="x2", top=3)["feeds"]

    assert [row["column"] for row in feeds] == np.argsort(-np.abs(changes[:4]))[:3].tolist()
    for row in feeds:
        correlations = np.corrcoef(rotated.base.vectors[:, 2], rotated.embedding.vectors[:, row["column"]])
        assert (row["weight"], row["correlation"]) == pytest.approx(
            (changes[row["column"]], correlations[0, 1])
        )


@pytest.mark.parametrize("edge", [("2", "3"), ("2", "25")])
def test_the_terms_of_a_rotation_sum_to_the_score_of_the_input(rotated, edge):
    expected = pytest.approx(rotated.base[edge[0]] @ rotated.base[edge[1]], abs=1e-5)

    result = rotated.inspect(edge=edge, top=2)

    assert sum(row["product"] for row in result["dimensions"]) + result["remainder"] == expected
    assert result["named_score"] + result["residual_score"] == expected
    assert result["input_score"] == expected


def test_residual_dimensions_have_no_members_and_no_community(rotated):
    rows = rotated.inspect()["dimensions"]

    assert [(row["size"], row["community"]) for row in rows[3:]] == [(10, "clique 3"), (0, None), (0, None)]
    assert set(rotated.members()["dimension"]) == {"d0", "d1", "d2", "d3"}


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--dimensions",
        "--dim d0",
        "--dim d5",
        "--dim x1",
        "--node 2",
        "--edge 2 25",
        "--communities leiden",
    ],
)
def test_inspect_prints_a_saved_rotation_run(rotated, tmp_path, options):
    rotated.save(tmp_path / "run", report=False)
    arguments = ["inspect", str(tmp_path / "run"), *options.split()]

    text, data = (
        CliRunner().invoke(app, arguments + extra, catch_exceptions=False).stdout
        for extra in ([], ["--json"])
    )

    assert "d0" in text or "d5" in text
    assert json.loads(data)["caveats"] == []


def test_a_saved_run_has_the_same_sets_without_a_pass_over_the_edges(fitted, tmp_path, monkeypatch):
    fitted.save(tmp_path / "run", report=False)
    monkeypatch.delattr("embinterp.analysis.run_analysis.select_dimension_sets")

    assert embinterp.load(tmp_path / "run").inspect() == fitted.inspect()


def test_a_version_1_run_reports_that_it_has_no_encoder():
    run = embinterp.load(Path(__file__).parents[1] / "storage" / "version_1")

    for call in (
        lambda: run.encode(run.base),
        run.decode,
        lambda: run.directions,
        lambda: run.inspect(dim="x0"),
    ):
        with pytest.raises(RunError, match="no encoder"):
            call()
    assert run.inspect(dim=0)["direction"] is None
    assert len(run.members()) >= np.count_nonzero(run.graph.degrees)


def test_the_summary_of_a_rotation_states_that_it_is_lossless(rotated, run):
    assert "lossless" in rotated._repr_html_() and "accounts for" not in rotated._repr_html_()
    assert "lossless" not in run._repr_html_()


def test_decode_matches_the_columns_of_a_frame_by_name(rotated):
    decoded = rotated.decode(rotated.to_frame().iloc[:, ::-1])

    np.testing.assert_allclose(decoded.vectors, rotated.base.vectors, atol=1e-5)


def test_encode_takes_records(rotated):
    outputs = rotated.encode([{"node": "new", "vector": rotated.base["3"].tolist()}])

    np.testing.assert_allclose(outputs["new"], rotated.embedding["3"], atol=1e-5)
