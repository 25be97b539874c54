import csv
import sys
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from embinterp.api.run import Run
from embinterp.errors import MissingDependencyError, SettingsError
from embinterp.read import read_embedding, read_graph
from embinterp.utils.formatting import quote_name

IDS_WITHOUT_WHITESPACE = ["007", "7", "7.0", "NA", "nan", "-5", "é中😀", "a,b", 'say"hi"', "<b>&amp;", "#tag"]
IDS_WITH_WHITESPACE = ["Old Town", "tab\tbed", "two\nlines"]


def make_node_table_reader(read):
    def read_node_table(path):
        return pd.DataFrame.from_dict(dict(read(path).nodes(data=True)), orient="index").filter(
            regex=r"^d\d|^back"
        )

    return read_node_table


READERS = {
    "csv": lambda path: pd.read_csv(path, dtype={"node": str}, keep_default_na=False).set_index("node"),
    "parquet": lambda path: pd.read_parquet(path).set_index("node"),
    "gexf": make_node_table_reader(nx.read_gexf),
    "graphml": make_node_table_reader(nx.read_graphml),
}


@pytest.mark.parametrize("format", READERS)
def test_other_tools_read_back_every_id_and_value(planted, tmp_path, format):
    run = planted(names=IDS_WITHOUT_WHITESPACE + IDS_WITH_WHITESPACE)

    run.export(tmp_path / "out", format)

    frame = READERS[format](tmp_path / "out")
    assert list(frame.index) == run.graph.ids
    assert list(frame.columns) == run._analysis.get_dimension_names()
    np.testing.assert_array_equal(frame.to_numpy(np.float32), run.embedding.vectors)


def test_gensim_reads_back_every_id_and_value(planted, tmp_path, run_gensim):
    run = planted(names=IDS_WITHOUT_WHITESPACE)
    run.export(tmp_path / "out.emb")

    code = "keyed = KeyedVectors.load_word2vec_format(path); result = keyed.index_to_key, keyed.vectors"
    ids, vectors = run_gensim(code, path=tmp_path / "out.emb")

    assert ids == run.graph.ids
    np.testing.assert_array_equal(np.float32(vectors), run.embedding.vectors)


@pytest.mark.parametrize("name", ["out.emb", "out.csv", "out.parquet"])
def test_read_embedding_reads_back_every_id_and_value(planted, tmp_path, name):
    run = planted(names=IDS_WITHOUT_WHITESPACE)

    run.export(tmp_path / name)

    embedding = read_embedding(tmp_path / name)
    assert embedding.ids == run.graph.ids
    np.testing.assert_array_equal(embedding.vectors.astype(np.float32), run.embedding.vectors)


@pytest.mark.parametrize(("name", "read"), [("out.gexf", nx.read_gexf), ("out.graphml", nx.read_graphml)])
def test_graph_formats_carry_edges_communities_and_strongest_dimensions(planted, tmp_path, name, read):
    run = planted(community_names=['<"a">\x1b'])

    run.export(tmp_path / name)

    graph = read(tmp_path / name)
    assert (nx.to_scipy_sparse_array(graph, run.graph.ids) != run.graph.adjacency).nnz == 0
    assert (graph.nodes["n3"]["community"], graph.nodes["n3"]["dimension"]) == ('<"a">\\x1b', "d2")


@pytest.mark.parametrize(
    ("format", "node"),
    [
        *(("word2vec", node) for node in ("Old Town", "", "no\xa0break")),
        ("gexf", "bell\a"),
        ("parquet", "half\ud800"),
    ],
)
def test_unrepresentable_id_raises_before_writing(planted, tmp_path, format, node):
    (tmp_path / "out").write_text("earlier")

    with pytest.raises(SettingsError) as error:
        planted(names=[node]).export(tmp_path / "out", format)

    assert quote_name(node) in str(error.value)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_formulas_are_marked_as_text_for_a_spreadsheet(planted, tmp_path):
    planted(names=["=1+1", "-5"]).export(tmp_path / "out.csv", spreadsheet=True)

    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row[0] for row in rows[:4]] == ["node", "'=1+1", "-5", "n2"]


@pytest.mark.parametrize(("name", "read"), [("out.gexf", nx.read_gexf), ("out.graphml", nx.read_graphml)])
def test_directed_run_exports_its_arcs(run, tmp_path, name, read):
    ids = run.graph.ids
    expected = nx.DiGraph()
    expected.add_nodes_from(ids)
    expected.add_weighted_edges_from([(ids[1], ids[0], 2.0), (ids[0], ids[1], 3.0), (ids[5], ids[2], 0.5)])

    Run(replace(run._analysis, graph=read_graph(expected, directed=True))).export(tmp_path / name)

    graph = read(tmp_path / name)
    assert graph.is_directed()
    assert set(graph.edges(data="weight")) == set(expected.edges(data="weight"))


def test_conversions_match_by_id_and_are_copies(run, evaluate_keyed_vectors):
    frame, keyed, tensor = run.to_frame(), run.to_keyed_vectors(), run.to_torch(["n31", "n4"])

    for vector in (frame.loc["n31"], evaluate_keyed_vectors(run, "keyed['n31']"), tensor[0]):
        np.testing.assert_array_equal(vector, run.embedding["n31"])
    assert list(frame.columns) == run._analysis.get_dimension_names()
    for array in (frame.to_numpy(), keyed.vectors, run.to_torch().numpy()):
        assert not np.shares_memory(array, run.embedding.vectors)


def test_to_keyed_vectors_without_gensim_names_the_alternatives(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim.models", None)
    with pytest.raises(MissingDependencyError, match=r"extra `gensim`.*word2vec"):
        run.to_keyed_vectors()


def test_nodes_may_be_named_by_a_tensor_or_alone(planted):
    import torch

    run = planted(names=["12", "1", "2"])
    assert torch.equal(run.to_torch(torch.tensor([2, 12])), run.to_torch()[[2, 0]])
    assert torch.equal(run.to_torch("12"), run.to_torch()[:1])
    assert run.inspect(node=torch.tensor(12)) == run.inspect(node="12")


def test_escaped_csv_ids_are_restored_by_read_embedding(planted, tmp_path):
    run = planted(names=["@handle", "=1+1", "'=1+1", "-2+3", "-5", "'tis"])

    run.export(tmp_path / "out.csv")

    assert """"'@handle",""" in (tmp_path / "out.csv").read_text()
    assert read_embedding(tmp_path / "out.csv").ids == run.graph.ids


@pytest.mark.parametrize("format", READERS)
def test_stored_dimension_names_are_column_names(planted, tmp_path, format):
    run, name = planted(), 'd2: <R&D>, "lab"'

    run.rename({"d2": name}).export(tmp_path / "out", format)

    np.testing.assert_array_equal(
        READERS[format](tmp_path / "out")[name].astype(np.float32), run.embedding.vectors[:, 2]
    )


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_dimensions_named_like_metadata_columns_read_back(planted, tmp_path, suffix):
    run = planted().rename({"d0": "id", "d1": "Label", "d4": "topic", "d5": "name"})
    run.export(tmp_path / f"vectors.{suffix}")

    embedding = read_embedding(tmp_path / f"vectors.{suffix}")

    assert embedding.ids == run.graph.ids
    np.testing.assert_array_equal(embedding.vectors, run.embedding.vectors)
