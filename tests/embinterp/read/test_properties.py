"""Any graph reads back the same from any format, and any bytes give a result or our own error."""

import csv
import gzip
import io
import json

import networkx as nx
import numpy as np
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from scipy import io as scipy_io
from scipy import sparse

from embinterp.errors import InputError
from embinterp.read import read_attributes, read_communities, read_embedding, read_graph
from embinterp.utils.escaping import escape_control_characters

WORDS = st.text("ab0179._-/é東", min_size=1, max_size=4) | st.sampled_from(
    ["NA", "nan", "None", "007", "1e3"]
)
PHRASES = st.text("ab01 ,;'\"<&=é東\\", min_size=1, max_size=6).map(str.strip).filter(bool)


@st.composite
def draw_graph(draw, ids):
    nodes = draw(st.lists(ids, min_size=2, max_size=12, unique=True))
    pairs = st.lists(st.sampled_from(nodes), min_size=2, max_size=2, unique=True)
    weights = st.floats(1e-12, 1e7) | st.integers(1, 9) if draw(st.booleans()) else st.none()
    graph = nx.Graph()
    graph.add_nodes_from(nodes)
    for u, v in draw(st.lists(pairs, min_size=1, max_size=25)):
        weight = draw(weights)
        graph.add_edge(u, v, **({} if weight is None else {"weight": weight}))
    return graph


def list_weighted_edges(graph):
    return graph.edges(data="weight", default=1)


def make_table_writer(separator):
    def write(graph, file):
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows(
            [("source", "target", "weight"), *list_weighted_edges(graph)]
        )
        file.write(text.getvalue().encode())

    return write


def write_parquet(graph, file):
    nx.to_pandas_edgelist(graph).to_parquet(file)


def write_json(graph, file):
    file.write(json.dumps(nx.node_link_data(graph, edges="links")).encode())


# For each: the writer, the ids that it can hold, and whether it keeps isolated nodes.
FORMATS = {
    "dicts.txt": (nx.write_edgelist, WORDS, False),
    "plain.txt": (nx.write_weighted_edgelist, WORDS, False),
    "graph.adjlist": (nx.write_adjlist, WORDS, True),
    "commas.csv": (make_table_writer(","), PHRASES, False),
    "semicolons.csv": (make_table_writer(";"), PHRASES, False),
    "tabs.tsv": (make_table_writer("\t"), PHRASES, False),
    "graph.gml": (nx.write_gml, PHRASES, True),
    "graph.graphml": (nx.write_graphml, PHRASES, True),
    "graph.gexf": (nx.write_gexf, PHRASES, True),
    "graph.net": (nx.write_pajek, WORDS, True),
    "graph.json": (write_json, PHRASES, True),
    "graph.parquet": (write_parquet, PHRASES, False),
    "graph.mtx": (lambda graph, file: scipy_io.mmwrite(file, nx.to_scipy_sparse_array(graph)), WORDS, True),
    "graph.npz": (lambda graph, file: sparse.save_npz(file, nx.to_scipy_sparse_array(graph)), WORDS, True),
}


def serialize_graph(name, graph):
    file = io.BytesIO()
    FORMATS[name][0](graph, file)
    return file.getvalue()


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@pytest.mark.parametrize("name", FORMATS)
@settings(phases=[Phase.generate])
@given(data=st.data())
def test_any_graph_reads_back_the_same(directory, name, data):
    _, ids, keeps_isolated = FORMATS[name]
    graph = data.draw(draw_graph(ids))
    content = serialize_graph(name, graph)
    (directory / name).write_bytes(gzip.compress(content) if data.draw(st.booleans()) else content)
    if name.endswith(("mtx", "npz")):
        graph = nx.relabel_nodes(graph, {node: str(n + name.endswith("mtx")) for n, node in enumerate(graph)})

    # In a file without a header, the first line and ids such as `NA` can be ambiguous, so options decide.
    options = {"header": False, "format": "edgelist"} if name == "plain.txt" else {}
    if name.endswith(".txt"):  # where a line of dashes is a table's border
        assume(not any(set(u + v) == {"-"} for u, v in graph.edges))
    actual = read_graph(directory / name, missing="none", **options)

    assert set(actual.ids) == {node for node in graph if keeps_isolated or graph[node]}
    expected = nx.to_numpy_array(graph, actual.ids, weight=None if name.endswith("adjlist") else "weight")
    np.testing.assert_array_equal(actual.adjacency.toarray(), expected)


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4), st.integers(0, 3)), max_size=30))
def test_merging_agrees_with_a_dense_count(rows):
    rows = [*rows, (0, 1, 1)]
    arcs = np.zeros((5, 5))
    for u, v, weight in rows:
        arcs[u, v] += weight * (u != v)
    edges = (arcs + arcs.T) / np.maximum(1, 1 * (arcs > 0) + (arcs.T > 0))

    graph = read_graph(rows, directed=True)

    order = np.ix_(*[list(map(int, graph.ids))] * 2)
    np.testing.assert_array_equal(graph.arcs.toarray(), arcs[order])
    np.testing.assert_array_equal(graph.adjacency.toarray(), edges[order])
    assert graph.adjacency.has_canonical_format


SAMPLE = nx.Graph([("a", "b", {"weight": 1.5}), ("b", "1", {"weight": 2}), ("1", "2", {"weight": 3})])
SEEDS = [serialize_graph(name, SAMPLE) for name in FORMATS] + [
    b"2 2\na 0.5 1\nb 2 3\n",
    b"2 1\na \0\0\x80?\nb \0\0\0@\n",
    b'id,label,age\na,"x;y",1\nb,x,2.5\n',
    b'{"a": [1, 2], "b": [3, 4]}',
]
FRAGMENTS = [
    *(bytes([byte]) for byte in b"ab012 \t\n\r,;|\"'#%{}[]()<>:*.-\0\xff"),
    b"weight",
    b"id",
    b"9" * 25,
    b"\xc2\xa0",
]
NOISE = st.binary(max_size=40) | st.lists(st.sampled_from(FRAGMENTS), max_size=40).map(b"".join)


@st.composite
def draw_damaged_file(draw):
    seed = draw(st.sampled_from(SEEDS))
    start = draw(st.integers(0, len(seed)))
    return seed[:start] + draw(NOISE)[:8] + seed[start + draw(st.integers(0, 8)) :]


READERS = {
    "graph": read_graph,
    "labels": lambda path: read_communities(path, read_graph(SAMPLE)),
    "attributes": lambda path: read_attributes(path, read_graph(SAMPLE)),
    "embedding": read_embedding,
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("reader", READERS)
@settings(phases=[Phase.generate])
@given(contents=st.lists(NOISE | draw_damaged_file(), min_size=10, max_size=10))
def test_any_bytes_give_a_result_or_our_own_error(directory, reader, contents):
    for content in contents:
        (directory / "bytes").write_bytes(content)
        try:
            actual = READERS[reader](directory / "bytes")
        except InputError as error:
            assert escape_control_characters(str(error)) == str(error)
            continue
        if reader == "graph":
            assert len(set(actual.ids)) == actual.n_nodes
            assert (actual.adjacency != actual.adjacency.T).nnz == 0
            assert (actual.adjacency.data > 0).all() and not actual.adjacency.diagonal().any()
