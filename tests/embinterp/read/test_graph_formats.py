"""Structured files and objects in memory."""

import io
import json

import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

from embinterp.errors import InputError
from embinterp.read import read_communities, read_graph

MTX = "%%MatrixMarket matrix coordinate "
PATH = {"a-b": 2, "b-c": 1}
NUMBERED = {"1-2": 2, "2-3": 1}

FILES = {
    "gml": (
        'Creator "x"\ngraph [ # note\nnode [ id 7 label "a" box [ id 9 ] ] node [ id 8 label "&#98;" ]\n'
        'node [ id 9 label "c" ] edge [ source 7 target 8 value 1 ] edge [ source 7 target 8 value 1 ]\n'
        "edge [ source 8 target 9 ] ]",
        PATH,
    ),
    "gml with repeated labels": (
        'graph [ node [ id 1 label "x" ] node [ id 2 label "x" ] edge [ source 1 target 2 ] ]',
        {"1-2": 1},
    ),
    "graphml with a default": (
        '<graphml><key id="w" for="edge" attr.name="Weight"><default>2</default></key><graph>'
        '<edge source="a" target="b"/><edge source="b" target="c"><data key="w"> 1 </data></edge>'
        "</graph></graphml>",
        PATH,
    ),
    "graphml in its declared encoding": (
        '<?xml version="1.0" encoding="UTF-16"?><graphml><edge source="é" target="b"/></graphml>'.encode(
            "utf-16"
        ),
        {"b-é": 1},
    ),
    "gexf of any namespace": (
        '\ufeff<gexf xmlns="urn:old"><graph><nodes><node id="a" label="A"/></nodes><edges>'
        '<edge source="a" target="b" weight="2"/><edge source="b" target="c"/></edges></graph></gexf>',
        PATH,
    ),
    "gexf with a declared weight": (
        '<gexf><attributes class="edge"><attribute id="0" title="weight"/></attributes>'
        '<edge source="a" target="b"><attvalue for="0" value="2"/></edge>'
        '<edge source="b" target="c"/></gexf>',
        PATH,
    ),
    "pajek": ('*Network x\n*Vertices 3\n1 "a" 0.1 0.2\n2 b\n3 "c"\n*Arcs\n1 2 2 c Red\n*Edges\n2 3\n', PATH),
    "pajek lists": ("*vertices 3\n*edgeslist\n2 1 3\n", {"1-2": 1, "2-3": 1}),
    "pajek matrix": ("*Vertices 3\n*Matrix\n0 2 0\n2 0 1\n0 1 0\n", NUMBERED),
    "matrix market": (MTX + "integer symmetric\n% note\n3 3 2\n2 1 2\n3 2 1", NUMBERED),
    "matrix market with one percent sign": (MTX[1:] + "pattern general\n2 2 1\n1 2\n", {"1-2": 1}),
    "d3 by position": (
        '{"nodes": [{"name": "a"}, {"name": "b"}, {"name": "c"}],'
        '"links": [{"source": 0, "target": 1, "value": 2}, {"source": 1, "target": 2}]}',
        PATH,
    ),
    "json ids that are not positions": (
        '{"nodes": [{"id": 2}, {"id": 0}, {"id": 1}], "edges": [{"source": 0, "target": "1"}]}',
        {"0-1": 1},
    ),
    "cytoscape": (json.dumps(nx.cytoscape_data(nx.Graph([("a", "b", {"weight": 2}), ("b", "c")]))), PATH),
    "json adjacency": (
        json.dumps(nx.adjacency_data(nx.Graph([("a", "b", {"weight": 2}), ("b", "c")]))),
        PATH,
    ),
    "json neighbors": ('{"a": {"b": 2}, "b": ["c"]}', PATH),
    "json lines": ('{"src": "a", "dst": "b", "weight": 2}\n\n{"src": "b", "dst": "c"}\n', PATH),
    "json lines with other keys": (
        '{"id": 1, "user_a": "a", "user_b": "b", "edge_weight": 2}\n'
        '{"id": 2, "user_a": "b", "user_b": "c", "edge_weight": 1}\n',
        PATH,
    ),
    "graphml with graph data after the edges": (
        '<graphml><key id="w" attr.name="weight"/><graph><edge source="a" target="b"><data key="w">2</data>'
        '</edge><edge source="b" target="c"/><data key="w">7</data></graph></graphml>',
        PATH,
    ),
    "gexf with both forms of weight": (
        '<gexf><attributes class="edge"><attribute id="0" title="Weight"/></attributes>'
        '<edge source="a" target="b"><attvalues><attvalue for="0" value="3"/></attvalues></edge>'
        '<edge source="b" target="c" weight="4"/></gexf>',
        {"a-b": 3, "b-c": 4},
    ),
    "pajek project": (
        "*Vector v\n*Vertices 3\n1\n1\n2\n*Network n\n*Vertices 3\n*Edges\n1 2 2\n2 3\n",
        NUMBERED,
    ),
    "unsigned matrix market": (MTX + "unsigned-integer general\n3 3 2\n1 2 2\n2 3 1\n", NUMBERED),
    "commented size line": (MTX + "real general\n% 3 3 2\n1 2 2\n2 3 1\n", NUMBERED),
    "rectangular matrix market": (MTX + "real general\n1 2 1\n1 1 5\n", {"left:1-right:1": 5}),
    "mitab": (
        'db:a\tdb:b\t-\t-\t-\t-\tpsi-mi:"MI:0018"(two hybrid)\t"Roe, J"\t-\n'
        'db:c\t-\t-\t-\t-\t-\tpsi-mi:"MI:0018"(two hybrid)\t-\t-\n',
        {"db:a-db:b": 1},
    ),
    "sif": ("a pp b c d\nb pp c\nc pp d\ne\n", dict.fromkeys(["a-b", "a-c", "a-d", "b-c", "c-d"], 1)),
    "json pairs": ('[["a", "b", 2], ["b", "c"]]', PATH),
}


@pytest.mark.parametrize(("content", "expected"), FILES.values(), ids=FILES)
def test_a_format_is_known_by_its_content(write_file, get_edge_weights, content, expected):
    assert get_edge_weights(read_graph(write_file(content, "graph"))) == expected


def build_npz(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


DAMAGED = {
    "gml truncated": ("graph [ node [ id 1 ]", "truncated"),
    "gml with an unknown node": ("graph [ node [ id 1 ] edge [ source 1 target 2 ] ]", "unknown node '2'"),
    "xml truncated": ("<graphml>\n<graph>", "line 2.*not valid XML"),
    "other xml": ("<?xml version='1.0'?><svg/>", "neither GraphML nor GEXF"),
    "two graphs": ('<graphml><graph><node id="a"/></graph><graph/></graphml>', "second graph"),
    "an edge without a target": ('<graphml>\n<edge source="a"/></graphml>', "line 2.*no target"),
    "text as a weight": (
        '<gexf>\n<edge source="a" target="b" weight="x"/></gexf>',
        "line 2.*'x' is not a number",
    ),
    "a vertex out of range": ("*Vertices 2\n*Edges\n1 3\n", "line 3.*vertex 3"),
    "a decimal comma in a matrix": (MTX + "real general\n2 2 1\n1 2 1,5\n", "line 3.*','"),
    "a matrix truncated": (MTX + "real general\n2 2 2\n1 2 1\n", "Matrix Market"),
    "a rectangular symmetric matrix": (MTX + "pattern symmetric\n2 3 1\n1 3\n", "shape"),
    "json truncated": ('{"nodes": [],\n"links": [', "line 2.*JSON"),
    "a position out of range": ('{"nodes": [{}, {}], "links": [{"source": 0, "target": 5}]}', "position 5"),
    "objects in an archive": (build_npz(edges=np.array([{}], dtype=object)), "pickle"),
    "indices out of range": (
        build_npz(data=[1], indices=[9], indptr=[0, 1, 1], shape=[2, 2], format="csr"),
        "npz",
    ),
}


@pytest.mark.parametrize(("content", "message"), DAMAGED.values(), ids=DAMAGED)
def test_a_damaged_file_is_rejected_by_cause(write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_graph(write_file(content, "graph"))


def test_undirected_edges_among_arcs_go_both_ways(write_file):
    graph = read_graph(write_file("*Vertices 3\n*Arcs\n1 2\n*Edges\n2 3\n"), directed=True)
    assert graph.arcs.toarray().tolist() == [[0, 1, 0], [0, 0, 1], [0, 1, 0]]
    assert read_graph(nx.path_graph(3), directed=True).arcs is None


def test_lgl_needs_its_extension_or_the_format(write_file, get_edge_weights):
    text = "# a\nb 2\n# b\nc\n# d\n"
    with pytest.raises(InputError, match="--format lgl"):
        read_graph(write_file(text))
    graph = read_graph(write_file(text, "tree.lgl"))
    assert (graph.n_nodes, get_edge_weights(graph)) == (4, PATH)


def test_a_symmetric_konect_file_has_no_one_way_arcs(write_file):
    assert read_graph(write_file("% sym unweighted\n1 2\n2 3\n"), directed=True).arcs is None
    assert read_graph(write_file("% asym unweighted\n1 2\n2 3\n"), directed=True).arcs.nnz == 2


def test_a_partitioned_parquet_directory(tmp_path, get_edge_weights):
    frame = pd.DataFrame({"src": ["a", "b"], "dst": ["b", "c"], "weight": [2, 1], "year": [2020, 2021]})
    frame.to_parquet(tmp_path / "edges", partition_cols=["year"])
    (tmp_path / "edges" / "_SUCCESS").touch()
    assert get_edge_weights(read_graph(tmp_path / "edges")) == PATH


def test_a_csr_archive_without_a_shape(write_file, get_edge_weights):
    content = build_npz(IDs=list("abc"), data=[2.0, 1.0], indices=[1, 2], indptr=[0, 1, 2, 2])
    assert get_edge_weights(read_graph(write_file(content))) == PATH


def test_node_names_match_labels_and_can_be_the_ids(tmp_path):
    network = nx.path_graph(["n0", "n1", "n2"])
    nx.set_node_attributes(network, {"n0": "TP53", "n1": "ATM", "n2": "MDM2"}, "name")
    nx.set_node_attributes(network, {"n0": "x", "n1": "x", "n2": "y"}, "group")
    nx.write_graphml(network, path := tmp_path / "genes.graphml")
    graph, named_graph = read_graph(path), read_graph(path, id_attribute="name")
    assert (graph.ids, named_graph.ids) == (["n0", "n1", "n2"], ["TP53", "ATM", "MDM2"])
    assert read_communities({"MDM2": "p", "TP53": "q"}, graph).labels().tolist() == [1, -1, 0]
    assert read_communities(path, named_graph).labels().tolist() == [0, 0, 1]
    with pytest.raises(InputError, match="several nodes have the 'group' 'x'"):
        read_graph(path, id_attribute="group")
    with pytest.raises(InputError, match="not an attribute of the nodes"):
        read_graph(path, id_attribute="symbol")


class Data:
    """What is used of PyG's `Data`, whose import alone would outlast these tests."""

    edge_index = np.array([[1, 2, 2, 3], [2, 1, 3, 2]])
    edge_weight = np.array([2.0, 2, 1, 1])
    num_nodes = 4


MATRIX = np.array([[0, 0, 0, 0], [0, 0, 2, 0], [0, 2, 0, 1], [0, 0, 1, 0]])
OBJECTS = {
    "networkx": nx.Graph([(1, 2, {"weight": 2}), (2, 3)]),
    "multigraph": nx.MultiGraph([(1, 2, {"weight": 1}), (2, 1, {"weight": 1}), (2, 3)]),
    "sparse": sparse.csr_matrix(MATRIX),
    "dense": MATRIX,
    "pyg": Data(),
    "frame": pd.DataFrame({"weight": [2, 1], "source": [1, 2], "target": [2.0, 3.0]}),
    "frame of mixed types": pd.DataFrame({"p": [1, "2"], "q": pd.Categorical([2, 3]), "weight": ["2", 1]}),
    "frame without column names": pd.DataFrame([(1, 2, 2.0), (2, 3, 1.0)]),
    "adjacency frame": pd.DataFrame(MATRIX[1:, 1:], index=[1, 2, 3], columns=[1, 2, 3]),
    "arrow": pa.table({"src": [1, 2], "dst": [2, 3], "weight": [2, 1]}),
    "array": np.array([[1, 2, 1.5], [1, 2, 0.5], [2, 3, 1]]),
    "triples": [(1, 2, 2), (np.int64(2), "3")],
    "edge view": nx.Graph([(1, 2, {"weight": 2}), (2, 3)]).edges(data=True),
    "mapping": {1: {2: {"weight": 2}}, 2: [3]},
}


@pytest.mark.parametrize("graph", OBJECTS.values(), ids=OBJECTS)
def test_objects_of_other_libraries(get_edge_weights, graph):
    assert get_edge_weights(read_graph(graph)) == NUMBERED


def test_an_objects_own_order_and_isolated_nodes_are_kept():
    graph = nx.Graph()
    graph.add_nodes_from("zay")
    graph.add_edge("y", "z")
    assert read_graph(graph).ids == ["z", "a", "y"]
    assert read_graph(graph.edges).ids == ["z", "y"]
    assert read_graph(Data()).ids == ["0", "1", "2", "3"]
    assert read_graph(Data.edge_index).ids == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.Graph([(1, "1")]), "same id"),
        (nx.empty_graph(3), "no edges"),
        ([], "no edges"),
        (["ab", "cd"], "not a pair"),
        ([("a", None)], "missing"),
        (sparse.csr_array((2, 3)), "square"),
        (np.zeros((5, 4)), "shape"),
        (7, "must be a path"),
    ],
)
def test_bad_objects_are_rejected(graph, message):
    with pytest.raises(InputError, match=message):
        read_graph(graph)
