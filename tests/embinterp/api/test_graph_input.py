"""Files as they come from ratings, word lists and graph editors, through the public API."""

import shutil
import unicodedata

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import embinterp
from embinterp.read import read_attributes, read_communities, read_embedding, read_graph


@pytest.fixture(scope="module")
def ratings(tmp_path_factory):
    """Users and movies that are both numbered from 0, in two groups, and the run fitted to them."""
    rng = np.random.default_rng(0)
    users = rng.integers(60, size=400)
    frame = pd.DataFrame({"userId": users, "movieId": 2 * rng.integers(15, size=400) + users % 2, "stars": 3})
    directory = tmp_path_factory.mktemp("ratings")
    frame.to_csv(directory / "ratings.csv", index=False)
    embinterp.fit(directory / "ratings.csv", directory / "run", weight="stars", report=False)
    return frame, directory / "run"


def test_users_and_movies_of_one_number_stay_apart(ratings):
    frame, directory = ratings
    run = embinterp.load(directory)
    assert run.graph.n_nodes == frame.userId.nunique() + frame.movieId.nunique()
    assert read_graph(frame, bipartite=False).n_nodes == len({*frame.userId, *frame.movieId})
    assert read_graph([(1, 1)], bipartite=True).ids == ["left:1", "right:1"]
    assert read_graph(frame.rename(columns={"movieId": "friend"})).ids[0].isdecimal()

    [link] = run.predict(pd.DataFrame({"movie": [2], "user": [4]}))
    assert (link["source"], link["target"]) == ("movie:2", "user:4")
    assert {link["target"].partition(":")[0] for link in run.suggest("movie:0")} == {"user"}


def test_new_edges_are_weighted_by_the_column_that_was_fitted(ratings):
    run = embinterp.load(ratings[1])
    result = run.transform(pd.DataFrame({"userId": 99, "movieId": [0, 1], "stars": [9, 1]}))
    expected = 0.9 * run.embedding["movie:0"] + 0.1 * run.embedding["movie:1"]
    np.testing.assert_allclose(result["user:99"], expected, rtol=1e-5)


def test_labels_of_one_side_get_a_note(ratings):
    genres = {f"movie:{movie}": movie % 2 for movie in range(30)}
    assert "no edge joins" in read_communities(genres, embinterp.load(ratings[1]).graph).notes[-1]


def test_the_vectors_of_a_damaged_run_are_rejected(ratings, tmp_path):
    directory = shutil.copytree(ratings[1], tmp_path / "run")
    np.lib.format.open_memmap(directory / "embedding.npy", mode="r+")[:5] = 0
    with pytest.raises(embinterp.EmbinterpError, match=r"damaged: embedding\.npy"):
        read_embedding(directory)


def test_accents_match_however_they_are_stored():
    graph = nx.relabel_nodes(nx.ring_of_cliques(3, 5), "José {}".format)
    run, other = embinterp.fit(graph), [unicodedata.normalize("NFD", node) for node in graph]
    assert run.inspect(node=other[0])["node"] == "José 0"
    assert run.transform([("new", other[0])]).ids == ["new"]
    vectors = {node: run.embedding[node] for node in other}
    assert embinterp.score(graph, vectors) == embinterp.score(graph, run.embedding)


def test_ties_go_to_the_higher_degree():
    graph = nx.planted_partition_graph(3, 60, 0.25, 0.002, seed=0)
    run = embinterp.fit(graph)
    tied = run.embedding.vectors[:, 0] == run.embedding.vectors[:, 0].max()
    assert tied.sum() > 10
    best = max(graph.degree[int(run.graph.ids[row])] for row in np.flatnonzero(tied))
    first = run.inspect(dim=0)["top_nodes"][0]["node"]
    assert graph.degree[int(first)] == best and run.inspect()["dimensions"][0]["top_nodes"][0] == first


@pytest.mark.parametrize("write", [nx.write_gml, nx.write_graphml, nx.write_gexf])
def test_a_graph_file_gives_its_own_labels_and_attributes(write, tmp_path):
    network = nx.relabel_nodes(nx.karate_club_graph(), "member {}".format)
    write(network, path := tmp_path / "club")
    graph = read_graph(path)
    actual, expected = (read_communities(labels, graph) for labels in (path, network))
    assert actual.names == ["Mr. Hi", "Officer"] and (actual.labels() == expected.labels()).all()
    assert read_attributes(path, graph).names == ["club=Mr. Hi", "club=Officer"]


def test_labels_that_pandas_wrote_as_floats_read_as_integers(tmp_path):
    pd.Series({"a": 0, "b": 1, "c": -1, "d": None}).to_csv(path := tmp_path / "labels.csv")
    assert read_communities(path, read_graph([("a", "b"), ("c", "d")])).labels().tolist() == [0, 1, -1, -1]


@pytest.mark.parametrize("ids", [["the", "%", '"', "#", "of"], ["#", "a", "b"]])
def test_punctuation_is_a_word_among_vectors(ids, tmp_path):
    (path := tmp_path / "glove.txt").write_text("".join(f"{word} 0.5 -1.25 3.0\n" for word in ids))
    assert read_embedding(path).ids == ids
    path.write_text("# rows columns\n# 2 2\n" + '"New York" 0.5 1\n' + "# a remark\nb 1 2\n")
    assert read_embedding(path).ids == ["New York", "b"]


def test_a_bipartite_run_takes_bare_ids_in_tables_and_pairs(ratings):
    run = embinterp.load(ratings[1])
    genres = pd.DataFrame({"movieId": range(30), "genre": ["drama", "comedy"] * 15})
    assert read_communities(genres, run.graph).sizes.tolist() == [15, 15]
    assert read_attributes(genres, run.graph).known.sum() == 30
    assert run.predict([(4, 2)]) == run.predict([("user:4", "movie:2")])
    assert run.transform(pd.DataFrame({"user": ["guest"], "item": [2]})).ids == ["user:guest"]
    with pytest.raises(embinterp.EmbinterpError, match="names its own nodes"):
        read_graph(nx.path_graph(3), bipartite=True)


def test_a_weight_column_that_was_given_by_number_carries_over(tmp_path):
    (path := tmp_path / "edges.csv").write_text("a,b,2001,9\nb,c,2002,1\nc,a,2003,1\n")
    assert read_graph(path, like=read_graph(path, weight=4)).edge_weights.tolist() == [9, 1, 1]


def test_data_after_a_nested_graph_belongs_to_its_own_node(tmp_path):
    (path := tmp_path / "groups.graphml").write_text(
        '<!-- groups --><graphml><key id="k" for="all" attr.name="group"/><graph><node id="a">'
        '<graph><node id="b"><data key="k">x</data></node></graph><data key="k">y</data></node>'
        '<data key="k">z</data><edge source="a" target="b"><data key="k">w</data></edge></graph></graphml>'
    )
    actual = read_communities(path, read_graph(path))
    assert [actual.names[label] for label in actual.labels()] == ["y", "x"]
