import json
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from typer.testing import CliRunner

import embinterp
from embinterp.api.encode import encode_dataset
from embinterp.cli.app import app
from embinterp.errors import InputError, RunError, SettingsError

N_DIMS = 16


@pytest.fixture(scope="module")
def fitted():
    return embinterp.fit("ring-of-cliques", base_dims=N_DIMS, threads=1)


def write_dataset(run, directory, n_files=3, rows_per_file=200):
    """Write noisy copies of the run's input vectors, as Spark would. Node `i` is a copy of row `i % 40`."""
    directory.mkdir()
    (directory / "_SUCCESS").touch()
    nodes = np.arange(n_files * rows_per_file)
    vectors = run.base.vectors[nodes % 40] + np.random.default_rng(0).normal(0, 0.02, (len(nodes), N_DIMS))
    for index, rows in enumerate(np.split(nodes, n_files)):
        lists = pa.FixedSizeListArray.from_arrays(vectors[rows].ravel(), N_DIMS).cast(pa.list_(pa.float64()))
        parquet.write_table(
            pa.table({"features": lists, "id": rows}), directory / f"part-{index:03d}.parquet"
        )
    return vectors


def read_parts(directory):
    return {path.name: path.read_bytes() for path in directory.glob("*.parquet")}


def test_memberships_equal_the_encoders_and_recover_the_cliques(fitted, tmp_path):
    vectors = write_dataset(fitted, tmp_path / "vectors")
    fitted.save(tmp_path / "run", report=False)

    arguments = ["encode", tmp_path / "run", tmp_path / "vectors", "-o", tmp_path / "out", "--json"]
    summary = json.loads(CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout)

    frame, names = pd.read_parquet(tmp_path / "out"), fitted._analysis.get_dimension_names()
    assert (summary["vectors"], summary["memberships"]) == (600, len(frame))
    expected = fitted._analysis.get_encoder().compute_memberships(vectors)
    actual = (
        frame.pivot(index="node", columns="dimension", values="membership").reindex(columns=names).fillna(0)
    )
    np.testing.assert_allclose(actual, expected * (expected >= 0.1), atol=1e-5)
    contingency = pd.crosstab(actual.idxmax(axis=1), fitted.communities.labels()[actual.index % 40])
    assert sorted(contingency.to_numpy().ravel()) == [0] * 12 + [150] * 4


def test_one_column_per_dimension_and_small_row_groups_give_the_same_rows(fitted, tmp_path, monkeypatch):
    vectors = write_dataset(fitted, tmp_path / "lists")
    frame = pd.DataFrame(vectors).add_prefix("x").assign(user=[f"={node}" for node in range(600)])
    frame.to_parquet(tmp_path / "wide.parquet", row_group_size=70)
    monkeypatch.setattr("embinterp.streaming.vector_dataset.PARTITION_ROWS", 200)

    encode_dataset(fitted, tmp_path / "lists", tmp_path / "first")
    assert encode_dataset(fitted, tmp_path / "wide.parquet", tmp_path / "second")["partitions"] == 3

    expected = pd.read_parquet(tmp_path / "first").assign(node=lambda rows: "=" + rows.node.astype(str))
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "second"), expected)


def test_interrupted_job_resumes_without_rewriting_complete_partitions(fitted, tmp_path):
    write_dataset(fitted, tmp_path / "vectors", n_files=30)
    arguments = fitted, tmp_path / "vectors", tmp_path / "out"

    def raise_interrupt(stage, fraction):
        if fraction:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        encode_dataset(*arguments, threads=1, progress=raise_interrupt)
    inodes = {path: path.stat().st_ino for path in (tmp_path / "out").glob("*.parquet")}
    assert not (tmp_path / "out" / "_SUCCESS").exists()

    assert encode_dataset(*arguments)["resumed_partitions"] == len(inodes) > 0
    assert all(path.stat().st_ino == inode for path, inode in inodes.items())
    assert (tmp_path / "out" / "_SUCCESS").exists()
    encode_dataset(fitted, tmp_path / "vectors", tmp_path / "expected")
    assert read_parts(tmp_path / "out") == read_parts(tmp_path / "expected")


def test_dask_gives_the_same_files_with_a_killed_worker(fitted, tmp_path, failing_cluster):
    client, kill_worker = failing_cluster
    write_dataset(fitted, tmp_path / "vectors", n_files=40)

    encode_dataset(fitted, tmp_path / "vectors", tmp_path / "dask", executor=client, progress=kill_worker)

    encode_dataset(fitted, tmp_path / "vectors", tmp_path / "local")
    assert read_parts(tmp_path / "dask") == read_parts(tmp_path / "local")
    assert len(read_parts(tmp_path / "dask")) == 40


def test_memory_does_not_grow_with_the_row_count(fitted, tmp_path, monkeypatch):
    monkeypatch.setattr("embinterp.streaming.membership_dataset._BATCH_ENTRIES", 2**15)
    compute_memberships = type(fitted._analysis.get_encoder()).compute_memberships
    allocated = []

    def record_memory(encoder, vectors):
        allocated.append(pa.total_allocated_bytes() + tracemalloc.get_traced_memory()[0])
        return compute_memberships(encoder, vectors)

    monkeypatch.setattr(type(fitted._analysis.get_encoder()), "compute_memberships", record_memory)
    monkeypatch.setattr("embinterp.streaming.membership_dataset._ROW_GROUP_ROWS", 2**12)
    vectors = write_dataset(fitted, tmp_path / "vectors", n_files=1, rows_per_file=300_000)
    baseline = pa.total_allocated_bytes()
    tracemalloc.start()
    try:
        encode_dataset(fitted, tmp_path / "vectors", tmp_path / "out")
    finally:
        tracemalloc.stop()
    assert max(allocated) - baseline < vectors.nbytes / 3


def test_other_job_and_user_files_are_not_replaced(fitted, tmp_path):
    write_dataset(fitted, tmp_path / "vectors")
    arguments = fitted, tmp_path / "vectors", tmp_path / "out"
    encode_dataset(*arguments)
    with pytest.raises(RunError, match="--overwrite"):
        encode_dataset(*arguments, min_membership=0.5)
    (tmp_path / "vectors" / "part-000.parquet").unlink()
    with pytest.raises(RunError, match="--overwrite"):
        encode_dataset(*arguments)

    encode_dataset(*arguments, overwrite=True)
    assert set(pd.read_parquet(tmp_path / "out").node) == set(range(200, 600))

    write_dataset(fitted, tmp_path / "other")
    with pytest.raises(RunError, match="did not write"):
        encode_dataset(fitted, tmp_path / "vectors", tmp_path / "other", overwrite=True)
    with pytest.raises(SettingsError, match="outside the input"):
        encode_dataset(fitted, tmp_path / "vectors", tmp_path / "vectors" / "out")


VALID = [0.5] * N_DIMS


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"id": ["a", "b"], "v": [VALID, VALID[1:]]}, "vector of 'b' must have 16 finite"),
        ({"id": ["a", "b"], "v": [VALID, None]}, "vector of 'b'"),
        ({"id": ["a", "b"], "v": [VALID, [None, *VALID[1:]]]}, "vector of 'b'"),
        ({"id": [7, 8], "v": [[np.inf, *VALID[1:]], VALID]}, "vector of 7"),
        ({"id": ["a", None], "v": [VALID, VALID]}, "null ids"),
        ({"id": ["a"], "v": [VALID], "w": [VALID]}, "--vector-column"),
        ({"user": ["a"], "shard": [1], "v": [VALID]}, "--id-column"),
        ({"id": ["a"], "x": [1.0]}, "16 float columns"),
        ({"id": ["a"], "v": [["text"] * N_DIMS]}, "cannot read"),
        ({"id": [], "v": []}, "no Parquet rows"),
    ],
)
def test_invalid_vectors_raise_an_error_that_names_the_cause(fitted, tmp_path, columns, message):
    parquet.write_table(pa.table(columns), tmp_path / "vectors.parquet")
    with pytest.raises(InputError, match=message):
        encode_dataset(fitted, tmp_path / "vectors.parquet", tmp_path / "out")
    assert not list(tmp_path.glob("out/[!.]*"))
