import json

import networkx as nx
import numpy as np
import pytest

import embinterp
from embinterp.api.split import read_split
from tests.embinterp.factories import make_ratings_graph


def to_pair_set(pairs):
    return {frozenset(pair) for pair in np.asarray(pairs).tolist()}


def get_weights_by_id(graph):
    return {
        frozenset(graph.ids[end] for end in edge): w
        for edge, w in zip(graph.edges, graph.edge_weights, strict=True)
    }


def test_edges_listed_in_both_directions_leave_in_both(tmp_path):
    ring = nx.circulant_graph(10, [1, 2]).to_directed()
    (tmp_path / "arcs.txt").write_text("".join(f"p{u} p{v}\n" for u, v in ring.edges))
    undirected = embinterp.split(tmp_path / "arcs.txt", fraction=0.2)
    assert (len(undirected["train"]), len(undirected["held_out"])) == (16, 4)
    directed = embinterp.split(tmp_path / "arcs.txt", fraction=0.2, directed=True)
    assert len(directed["train"]) == 32 and not to_pair_set(directed["train"]) & to_pair_set(
        directed["held_out"]
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "ids",
    [
        ["007", "7", "07", "1", "2", "3", "4", "5"],
        ["oak", "elm", "NA", "nan", "x.y", "a-b", "None", "e"],
        ["source", "target", "from", "to", "u", "v", "id", "weight"],
        ["Old Town", "a,b", 'say "hi"', "#tag", "Zoë", "=1+1", "1", "%x"],
    ],
)
def test_the_files_read_back_as_the_same_split(tmp_path, ids, weighted):
    source = nx.relabel_nodes(nx.circulant_graph(7, [1, 2]), dict(enumerate(ids)))
    source.add_node(ids[7])
    if weighted:
        nx.set_edge_attributes(source, {edge: 0.1 * 10.0**k for k, edge in enumerate(source.edges)}, "weight")
    frames, graph = embinterp.split(source, tmp_path / "out"), embinterp.read_graph(source)
    train, split = embinterp.read_graph(tmp_path / "out/train.edgelist"), read_split(tmp_path / "out", graph)
    assert sorted(train.ids) == sorted(ids)
    assert get_weights_by_id(train) == get_weights_by_id(split.train)
    for name in ("held_out", "non_edges"):
        assert to_pair_set(np.array(graph.ids)[getattr(split, name)]) == to_pair_set(frames[name])


@pytest.mark.parametrize(
    ("graph", "options", "cause"),
    [
        (nx.path_graph(5), {}, "no cycle"),
        (nx.complete_graph(5), {}, "no non-edges"),
        ("karate", {"fraction": 1.5}, "fraction"),
        ("karate", {"seed": -1}, "seed"),
    ],
)
def test_an_impossible_split_names_its_cause_and_writes_nothing(tmp_path, graph, options, cause):
    with pytest.raises(embinterp.EmbinterpError, match=cause):
        embinterp.split(graph, tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_pairs_marked_zero_in_a_test_file_are_its_non_edges(tmp_path):
    (tmp_path / "test.txt").write_text("0 1 1\n0 33 0\n2 3 1\n5 30 0\n")
    split = read_split(tmp_path / "test.txt", embinterp.read_graph("karate"))
    assert to_pair_set(split.held_out) == to_pair_set([(0, 1), (2, 3)])
    assert to_pair_set(split.non_edges) == to_pair_set([(0, 33), (5, 30)])


def test_a_graph_with_few_removable_edges_warns():
    with pytest.warns(UserWarning, match="only 1 edges, not 3"):
        assert len(embinterp.split(nx.cycle_graph(30))["held_out"]) == 1


def test_the_command_writes_unquoted_edge_lists(cli, tmp_path):
    report = json.loads(cli("split", "karate", "--json").stdout)
    for name, count in {"train": 70, "held_out": 8, "non_edges": 40}.items():
        assert report[name]["pairs"] == nx.read_edgelist(tmp_path / report[name]["file"]).size() == count


def test_same_side_non_edges_of_a_bipartite_graph_are_ignored():
    graph = make_ratings_graph()
    frames = embinterp.split(graph)
    non_edges = [*frames["non_edges"].to_numpy().tolist(), ["user:0", "user:1"]]
    with pytest.warns(UserWarning, match="1 non-edges lie within one side"):
        split = read_split(frames | {"non_edges": non_edges}, graph)
    assert len(split.non_edges) == len(frames["non_edges"])
