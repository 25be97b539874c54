import json
import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from embinterp import EmbinterpError, embed_nodes, fit, load

VERSION_1 = Path(__file__).parent / "version_1"
FILES = ["run.json", "nodes.json", "base.npy", "embedding.npy", "graph.npz"]


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(VERSION_1, tmp_path / "run")


def test_a_run_reopens_as_it_was(tmp_path):
    graph = nx.DiGraph(nx.les_miserables_graph().edges(data=True))
    graph.add_node("Éponine's <cat>")
    run = fit(graph, tmp_path / "run", directed=True, dims=20, report=False, threads=1)
    again = load(tmp_path / "run")
    for name in ("dimensions", "settings", "scores"):
        assert getattr(again, name) == getattr(run, name)
    for name in ("base", "embedding"):
        assert np.array_equal(getattr(again, name).vectors, getattr(run, name).vectors)
    assert (again.graph.ids, again.graph.notes) == (run.graph.ids, run.graph.notes)
    assert (again.graph.adjacency != run.graph.adjacency).nnz == (again.graph.arcs != run.graph.arcs).nnz == 0
    assert again.inspect() == run.inspect()


def test_a_run_of_format_1_opens_completely():
    """The fixture was written by the first release. Never write it again."""
    run = load(VERSION_1)
    assert run.graph.ids == ["007", "7", "Old Town", "é", "w", "x", "y", "z", "alone"]
    assert (run.graph.n_edges, run.graph.edge_weights.sum(), run.graph.arcs.nnz) == (13, 24.5, 25)
    assert (run.base.n_dims, run.settings.seed) == (4, 7)
    assert [dimension.name for dimension in run.dimensions] == ["d0", "d1", "background"]
    assert run.embedding["alone"].argmax() == 2
    assert run.communities.names == ["east", "west"]
    assert [row["f1"] for row in run.inspect()["communities"]] == [1, 1]
    assert run.scores["output"]["community_f1"] == 1


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", ["remove", "cut", "flip"])
def test_a_damaged_file_is_rejected_by_name(directory, name, damage):
    data = bytearray((directory / name).read_bytes())
    data[-2] ^= 0x40
    if damage == "remove":
        (directory / name).unlink()
    else:
        (directory / name).write_bytes(data if damage == "flip" else data[: len(data) // 2])
    with pytest.raises(EmbinterpError, match=name):
        load(directory)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format_version": 3}, "format_version 3"), ({"n_nodes": 3}, "damaged"), ({"scores": {}}, "damaged")],
)
def test_a_newer_or_inconsistent_index_is_rejected(directory, change, cause):
    (directory / "run.json").write_text(json.dumps(json.loads((directory / "run.json").read_text()) | change))
    with pytest.raises(EmbinterpError, match=cause):
        load(directory)


def test_input_vectors_alone_point_to_fit(tmp_path):
    embed_nodes("karate", tmp_path / "base")
    with pytest.raises(EmbinterpError, match="embinterp fit GRAPH --embedding"):
        load(tmp_path / "base")


@pytest.mark.parametrize("options", [{"dims": 12}, {"objective": "rotation"}], ids=str)
def test_a_stored_encoder_reproduces_the_output(options, tmp_path):
    fit("karate", tmp_path / "run", base_dims=16, report=False, threads=1, **options)
    run = load(tmp_path / "run")
    outputs = run._analysis.get_encoder().encode(run.base.vectors, run.graph.degrees)
    np.testing.assert_allclose(outputs, run.embedding.vectors, atol=1e-6)


def test_a_run_of_format_1_has_no_encoder():
    with pytest.raises(EmbinterpError, match="no encoder"):
        load(VERSION_1).encode(np.ones((1, 4)))
    with pytest.raises(EmbinterpError, match="no encoder"):
        fit("karate", warm_start=VERSION_1)


def test_a_run_of_format_2_opens_completely():
    """The fixture is frozen. Never write it again."""
    run = load(Path(__file__).parent / "version_2")
    assert (run.graph.n_nodes, run.graph.n_edges, run.settings.seed) == (13, 31, 7)
    assert [dimension.scale for dimension in run.dimensions] == ["community"] * 2 + ["fine"] * 4 + [
        "background"
    ]
    assert run.dimensions[0].label == "First, café"
    assert [row["f1"] for row in run.inspect()["communities"]] == [1, 1]
    np.testing.assert_allclose(run.encode(run.base).vectors, run.embedding.vectors, atol=1e-5)
