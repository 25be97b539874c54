"""Labels, attributes and embeddings, matched by id."""

import json
from itertools import pairwise
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from embinterp.errors import InputError
from embinterp.read import read_attributes, read_communities, read_embedding, read_graph
from embinterp.utils.escaping import escape_formula

LETTERS = read_graph([("a", "b"), ("b", "c"), ("c", "d")])
NUMBERS = read_graph([(n, n + 1) for n in range(5)])


def get_members(communities, graph):
    columns = communities.membership.toarray().T
    return {
        name: "".join(np.array(graph.ids)[column])
        for name, column in zip(communities.names, columns, strict=True)
    }


OVERLAPPING = {
    "in one row": "c y\na x\nb x y\n",
    "in several rows": "a,x\nb,x\nb,y\nc,y\nc,y\n",
    "header": "node,label\na,x\nb,x,y\nc,y\nd,\n",
    "unknown header": "Knoten;Fach\na;x\nb;x\nb;y\nc;y\n",
    "title and mark": "\ufeffOur labels\r\n\r\nid\tclass\r\na\tx\r\nb\tx\r\nb\ty\r\nc\ty\r\nd\tn/a\r\n",
    "reordered": "community,note,node\nx,p,a\nx,q,b\ny,r,b\ny,s,c\n",
    "pandas index": ",name,group\n0,a,x\n1,b,x\n2,b,y\n3,c,y\n",
    "gephi": "Id,Label,modularity_class\na,A,x\nb,B,x|y\nc,C,y\nd,D,y|x\n".replace("d,D,y|x", "d,D,\nd,E,"),
    "lists": "id,tags\na,['x']\nb,\"['x', 'y']\"\nc,['y']\n",
    "commas in a cell": 'a,x\nb,"x, y"\nc,y\n',
    "indicators": "id,x,y\na,1,0\nb,1,1\nc,0,1\n",
    "named communities": "x a b\ny b c\n",
    "names before colons": "x: a, b\ny: b, c\n",
    "markdown": "| node | label |\n|---|---|\n| a | x |\n| b | x |\n| b | y |\n| c | y |\n| d | - |\n",
    "json lines": '{"id": "a", "tags": ["x"]}\n{"id": "b", "tags": ["x", "y"]}\n{"id": "c", "tags": ["y"]}',
    "json": '{"a": "x", "b": ["x", "y"], "c": "y", "d": null}',
}


@pytest.mark.parametrize("text", OVERLAPPING.values(), ids=OVERLAPPING)
def test_label_files(write_file, text):
    communities = read_communities(write_file(text), LETTERS)
    assert get_members(communities, LETTERS) == {"x": "ab", "y": "bc"}
    assert communities.notes[-1] == "1 node without a label ('d')"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 1 2\n3 4 5\n", {"0": "012", "1": "345"}),
        ("0 1 2\n1 2\n2 1\n3 2\n", {"1": "02", "2": "013"}),
        ("id,target\n0,10\n1,2\n", {"2": "1", "10": "0"}),
        (",label\n0,1\n1,1\n2,0\n", {"0": "2", "1": "01"}),
        (",node,label\n0,3,1\n1,4,1\n2,5,0\n", {"0": "5", "1": "34"}),
        ("0 1,2\n1 2\n2 1,2\n", {"1": "02", "2": "012"}),
        ("0 0\n1 -1\n2 1\n", {"0": "0", "1": "2"}),
        ("0 1\n1 -1\n", {"1": "0", "-1": "1"}),
        ("0,1\n0,x\n1,x\n2,y\n", {"x": "01", "y": "2"}),
        ("0,1\n0,0\n1,0\n2,1\n", {"0": "01", "1": "2"}),
        ("0,1\n0,2\n1,1\n1,2\n2,1\n", {"1": "012", "2": "01"}),
        ("{0, 1, 2}\n{3, 4}\n{5}\n", {"0": "012", "1": "34", "2": "5"}),
        ("{0: 'a b', 1: 'a b', 2: 'c'}", {"a b": "01", "c": "2"}),
        ("Community 1: 0, 1\nCommunity 2: [2, 3]\n", {"Community 1": "01", "Community 2": "23"}),
        ("0 +\n1 -\n", {"+": "0", "-": "1"}),
        ("0 NA\n1 EU\n", {"EU": "1", "NA": "0"}),
        (
            "0 Machine Learning\n1 Theory\n2 Deep Learning\n",
            {"Deep Learning": "2", "Machine Learning": "0", "Theory": "1"},
        ),
        ('0,"Paris, France"\n1,"Lyon, France"\n', {"Lyon, France": "1", "Paris, France": "0"}),
        ("0 1 0.9\n1 2 0.8\n", {"1": "0", "2": "1"}),
        ("0 1 0 1 x\n1 0 0 1 y\n", {"x": "0", "y": "1"}),
    ],
)
def test_label_layouts_with_numbered_nodes(write_file, text, expected):
    assert get_members(read_communities(write_file(text), NUMBERS), NUMBERS) == expected


@pytest.mark.parametrize(
    "labels",
    [
        {"c": 1, "a": 0, "b": 0},
        pd.Series([1, 0, 0, None], index=list("cabd")),
        pd.DataFrame({"label": [1, 0, 0]}, index=list("cab")),
        [{"a", "b"}, {"c"}],
        {0: ["a", "b"], 1: ["c"]},
        [("a", 0), ("c", 1), ("b", 0)],
    ],
)
def test_labels_in_memory(labels):
    assert get_members(read_communities(labels, LETTERS), LETTERS) == {"0": "ab", "1": "c"}


def test_the_data_of_networkx_nodes_are_a_table():
    club = nx.Graph([("a", "b"), ("b", "c"), ("c", "d")])
    nx.set_node_attributes(club, {"a": "x", "b": "x", "c": "y"}, "club")
    for data in (club, club.nodes, club.nodes(data=True), dict(club.nodes(data=True))):
        assert get_members(read_communities(data, LETTERS), LETTERS) == {"x": "ab", "y": "c"}
        assert get_columns(read_attributes(data, LETTERS)) == {"club=x": [1, 1, 0, 0], "club=y": [0, 0, 1, 0]}


def test_similar_names_are_noted(write_file):
    assert "similar ids kept apart ('ANN', 'ann')" in read_graph(write_file("ann bob\nbob ANN\n")).notes
    table = write_file("id,city\na,Oslo\nb,Oslo.\nc,Rome\nd,Rome\n")
    assert read_communities(table, LETTERS).notes == ("similar labels kept apart ('Oslo', 'Oslo.')",)
    assert read_attributes(table, LETTERS).notes == ("similar values of 'city' kept apart ('Oslo', 'Oslo.')",)


def test_nodes_missing_on_either_side_are_counted_and_named(write_file):
    notes = read_communities(write_file("e x\na x\nb y\n"), LETTERS).notes
    assert notes == ("1 id not in the graph ('e')", "2 nodes without a label ('c', 'd')")


def test_gmt_gene_sets(write_file):
    path = write_file("x\thttps://example.org\ta\tb\ny\t\tb\tc\tz\n", "sets.gmt")
    assert get_members(read_communities(path, LETTERS), LETTERS) == {"x": "ab", "y": "bc"}
    assert get_columns(read_attributes(path, LETTERS)) == {"x": [1, 1, 0, 0], "y": [0, 1, 1, 0]}


def test_escaped_ids_of_exported_files_are_restored(write_file):
    ids = ["@ann", "=1+1", "'=x", "'tis", "-5"]
    graph = read_graph(list(pairwise(ids)))
    rows = "".join(f"{escape_formula(id_)},{index}.5\n" for index, id_ in enumerate(ids))
    assert read_embedding(write_file("node,d0\n" + rows)).ids == ids
    assert read_communities(write_file("node,label\n" + rows), graph).labels().tolist() == [0, 1, 2, 3, 4]
    assert read_embedding(write_file("word,d0\n" + rows)).ids[0] == "'@ann"


def test_the_word_total_keeps_its_vector(write_file):
    assert read_embedding(write_file("a 0.5 1\nb 1 2\ntotal 0.1 0.2\n")).ids == ["a", "b", "total"]


def test_labels_match_hashtags_and_accents(write_file):
    graph = read_graph([("#ai", "caf\u00e9")])
    actual = read_communities(write_file("# note\n#ai x\ncafe\u0301 y\n"), graph)
    assert get_members(actual, graph) == {"x": "#ai", "y": "caf\u00e9"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p x\nq x\n", r"none of its ids \('p', 'q'\)"),
        ("x\ny\nx\ny\n", "never matched by position"),
        ("id,hue,size\na,r,s\nb,r,s\n", "any of the columns"),
        ("", "no rows"),
        ("graph [\n node [\n id 0\n ]\n]\n", "no data on its nodes"),
    ],
)
def test_bad_labels_are_rejected(write_file, text, message):
    with pytest.raises(InputError, match=message):
        read_communities(write_file(text), LETTERS)


def get_columns(attributes):
    return dict(zip(attributes.names, attributes.values.toarray().T.tolist(), strict=True))


TABLE = "id,age,hue\nb,2.5,red\na,1.5,blue\nc,,red\nd,2,\n"


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "People\n\n" + TABLE.replace(",", ";").replace(".", ","),
        "hue,age,who\nred,2.5,b\nblue,1.5,a\nred,NA,c\nn/a,2,d\n",
        json.dumps(
            {
                "b": {"age": 2.5, "hue": "red"},
                "a": {"age": 1.5, "hue": "blue"},
                "c": {"hue": "red"},
                "d": {"age": 2},
            }
        ),
    ],
)
def test_attribute_tables(write_file, text):
    expected = {"age": [1.5, 2.5, 2, 2], "hue=blue": [1, 0, 0, 0], "hue=red": [0, 1, 1, 0]}
    assert get_columns(read_attributes(write_file(text), LETTERS)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "a deep nets\nb nets\n",
        "node words\na deep nets\nb nets\n",
        "a\tDeep deep nets\nb\tnets, nets, nets\n",
        'id,abstract\na,"Deep, deep nets."\nb,Nets\n',
        "id,word,count\na,deep,1\na,nets,1\nb,nets,1\n",
    ],
)
def test_words(write_file, text):
    assert get_columns(read_attributes(write_file(text), LETTERS)) == {
        "deep": [1, 0, 0, 0],
        "nets": [1, 1, 0, 0],
    }


def test_numbered_categories_are_not_quantities(write_file):
    actual = read_attributes(write_file("id,department,age\na,1,30\nb,2,40\n"), LETTERS)
    assert actual.names == ["age", "department=1", "department=2"]


def test_nodes_without_attributes_are_marked(write_file):
    assert read_attributes(write_file("id,age\nc,0\na,2\n"), LETTERS).known.tolist() == [
        True,
        False,
        True,
        False,
    ]


def test_dirty_or_conflicting_attributes_are_rejected(write_file):
    with pytest.raises(InputError, match="line 2: in 'age', '#DIV/0!' is not a number"):
        read_attributes(write_file("id,age\na,#DIV/0!\nb,2\nc,3\n"), LETTERS)
    with pytest.raises(InputError, match="line 3: 'a' has a second, different 'age'"):
        read_attributes(write_file("id,age\na,1\na,2\n"), LETTERS)


VECTORS = np.array([[0.5, -1.25], [2, 0.125]], dtype=np.float32)
FRAME = pd.DataFrame(VECTORS, index=["b", "007"])
EMBEDDINGS = {
    "word2vec": "2 2\nb 0.5 -1.25\n007 2 0.125\n",
    "no first line": "\ufeffb 0.5 -1.25 \r\n\r\n007 2 0.125 \r\n",
    "binary": b"2 2\nb " + VECTORS[0].tobytes() + b"\n007 " + VECTORS[1].tobytes(),
    "csv": "b,0.5,-1.25\n007,2,0.125\n",
    "pandas": FRAME.to_csv(),
    "pandas with an index and ids": FRAME.reset_index(names="node").to_csv(),
    "numbered column names": "id,0,1\nb,0.5,-1.25\n007,2,0.125\n",
    "ids last": "x,y,node\n0.5,-1.25,b\n2,0.125,007\n",
    "title and decimal commas": "Vectors\nid;x;y\nb;0,5;-1,25\n007;2;0,125\n",
    "parquet": FRAME.rename(columns=str).to_parquet(),
    "a column of labels": FRAME.assign(label=[1, 0]).to_csv(index_label="id"),
    "printed lists": pd.DataFrame({"vector": VECTORS.tolist()}, FRAME.index).to_csv(),
    "printed arrays": pd.DataFrame({"vector": list(VECTORS)}, FRAME.index).to_csv(header=False),
    "parquet lists": pd.DataFrame({"id": FRAME.index, "vector": list(VECTORS)}).to_parquet(),
    "values with their own separator": "b,0.5;-1.25\n007,2;0.125\n",
    "a tab before spaced values": "id\tvector\nb\t0.5 -1.25\n007\t2.0 0.125\n",
    "a space before comma-separated values": "b 0.5,-1.25\n007 2.0,0.125\n",
    "decimal commas in a cell": "b\t0,5;-1,25\n007\t2;0,125\n",
    "negatives in parentheses": "id,d0,d1\nb,0.5,(1.25)\n007,2,0.125\n",
    "a row of totals": "id,d0,d1\nb,0.5,-1.25\n007,2,0.125\nTotal,2.5,-1.13\n",
    "json lines": '{"id": "b", "vector": [0.5, -1.25]}\n{"id": "007", "vector": [2, 0.125]}\n',
    "json": '{"b": [0.5, -1.25], "007": [2, 0.125]}',
}


def assert_is_expected(embedding):
    assert embedding.ids == ["b", "007"]
    np.testing.assert_array_equal(embedding.vectors, VECTORS)


@pytest.mark.parametrize("content", EMBEDDINGS.values(), ids=EMBEDDINGS)
def test_embedding_files(write_file, content):
    assert_is_expected(read_embedding(write_file(content)))


@pytest.mark.parametrize(
    "embedding",
    [
        FRAME,
        dict(zip(FRAME.index, VECTORS, strict=True)),
        SimpleNamespace(index_to_key=["b", "007"], vectors=VECTORS),
    ],
)
def test_embeddings_in_memory(embedding):
    assert_is_expected(read_embedding(embedding))


@pytest.mark.parametrize("binary", [False, True])
def test_what_gensim_writes(tmp_path, binary, run_gensim):
    ids = ["#ai", '"', "a,b", "é", "1", *([] if binary else ["Pier 9"])]
    vectors = np.random.default_rng(0).normal(size=(len(ids), 8)).astype(np.float32)
    code = "keyed = KeyedVectors(8); keyed.add_vectors(ids, vectors)\n"
    code += "keyed.save_word2vec_format(path, binary=binary)"
    run_gensim(code, ids=ids, vectors=vectors, path=tmp_path / "vectors", binary=binary)
    embedding = read_embedding(tmp_path / "vectors")
    assert embedding.ids == ids
    np.testing.assert_array_equal(embedding.vectors, vectors)


@pytest.mark.parametrize(("name", "ids"), [("nodes.json", '["b", "007"]'), ("base.ids.txt", "b\r\n007\r\n")])
def test_npy_is_memory_mapped(tmp_path, write_file, name, ids):
    np.save(tmp_path / "base.npy", VECTORS)
    with pytest.raises(InputError, match="needs its ids"):
        read_embedding(tmp_path / "base.npy")
    write_file(ids, name)
    for path in (tmp_path, tmp_path / "base.npy"):
        assert_is_expected(read_embedding(path))
    assert isinstance(read_embedding(tmp_path).vectors, np.memmap)


def test_npy_is_never_unpickled(tmp_path, write_file):
    np.save(tmp_path / "base.npy", np.array([[{}]], dtype=object))
    write_file('["a"]', "nodes.json")
    with pytest.raises(InputError, match="array of numbers"):
        read_embedding(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a 1 nan\nb 1 2\nc inf 0\n", "2 vectors with missing or non-finite values: 'a', 'c'"),
        ("a 1 2\na 3 4\n", "more than one vector for 'a'"),
        ("3 2\na 1 2\nb 1 2\n", "declares 3 vectors, but has 2"),
        ("a 1 2\nb 1 2\nc 1\n", "line 3: 'c' has 1 value"),
        ("a 1 2\nb 1 x\n", "line 2: 'x' is not a number"),
        ("0.5\t0.25\t1\n-0.1\t2\t3\n", "no column of ids"),
        ("id,d0,d1\na,1,5%\nb,2,6%\n", "line 2: '5%'"),
        ("0.123,0.5\n0.456,0.5\n", "no column of ids"),
        (EMBEDDINGS["binary"][:-2], "truncated"),
        (b"\x80\x04\x95gensim", "pickle"),
    ],
)
def test_bad_embeddings_are_rejected(write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_embedding(write_file(content))


def test_a_partition_column_is_not_a_dimension(tmp_path):
    frame = FRAME.rename(columns=str).rename_axis("node").reset_index()
    frame.assign(shard=np.arange(len(frame)) % 2).to_parquet(tmp_path / "vectors", partition_cols=["shard"])

    embedding = read_embedding(tmp_path / "vectors")

    np.testing.assert_allclose(embedding.reindex(list(map(str, FRAME.index))).vectors, VECTORS, rtol=1e-6)
