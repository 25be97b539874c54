"""Public data sets, and regression inputs, read with no options."""

import csv

import pytest

from embinterp.errors import InputError
from embinterp.read import read_attributes, read_communities, read_embedding, read_graph, read_pairs

CASES = {
    "ids_look_numeric.txt": ("007,7,07,7.0,1e3,1000", 6),
    "ids_look_missing.tsv": ("NA,EU,nan,null,None", 5),
    "ids_wide_integers.txt": ("2147483648,5,4294967301,9007199254740992,9007199254740993", 5),
    "ids_with_spaces.tsv": ("Old Town,New Harbour,Pier 9,Old", 4),
    "header_commas.csv": ("1,2,3,4", 4),
    "third_column_year.csv": ("u1,book1,book2,u2,book3", 4),
    "repeated_edges.txt": ("oak,elm,fir,yew", 3),
    "islands.txt": ("a,b,c,x,y,solo", 4),
    "weight_zero.csv": ("a,b,c,d", 3),
    "directed_sink.txt": ("start,mid,fork,end", 3),
    "star_30000.txt.gz": (",".join(["hub", *(f"n{n}" for n in range(30_000))]), 30_000),
    "row_order.txt": ("30,4,2,11,100,3,21,10", 13),
    "repeatable.txt": (",".join(f"r{n}" for n in range(8)), 16),
    "both_directions.txt": (",".join(f"p{n}" for n in range(10)), 20),
}


@pytest.mark.parametrize("name", CASES)
def test_cases_from_bug_reports(shared, name):
    graph = read_graph(shared / "cases" / name)
    assert (",".join(graph.ids), graph.n_edges) == CASES[name]
    assert graph.weighted == (name == "weight_zero.csv")


def test_cases_with_other_outcomes(shared):
    with pytest.raises(InputError, match=r"line 3.*-0\.8"):
        read_graph(shared / "cases/weight_negative.csv")
    assert read_graph(shared / "cases/directed_sink.txt", directed=True).arcs.nnz == 4
    assert read_pairs(shared / "cases/unseen_pairs.txt") == [("oak", "yew"), ("oak", "ash")]


def test_every_format_gives_its_published_counts(shared):
    directory = shared / "data/formats"
    for row in csv.DictReader((directory / "expected.tsv").read_text().splitlines(), delimiter="\t"):
        if row["edges"] == "NA":
            assert read_embedding(directory / row["file"]).vectors.shape == (int(row["nodes"]), 128)
            continue
        graph = read_graph(directory / row["file"])
        expected = (int(row["nodes"]), int(row["edges"]), row["weighted"] == "yes")
        assert (graph.n_nodes, graph.n_edges, graph.weighted) == expected, row["file"]


@pytest.mark.parametrize(
    ("edges", "labels", "counts"),
    [
        ("blogcatalog/bc_adjlist.txt.gz", "blogcatalog/bc_labels.txt", (10_312, 333_983, 39, 10_312)),
        (
            "com_dblp/com-dblp.ungraph.txt.gz",
            "com_dblp/com-dblp.top5000.cmty.txt.gz",
            (317_080, 1_049_866, 5_000, 93_432),
        ),
        ("lastfm_asia/edges.csv", "lastfm_asia/labels.csv", (7_624, 27_806, 18, 7_624)),
        ("ppi/node2vec_PPI.edgelist", "ppi/node2vec_PPI_labels.txt", (3_890, 37_845, 50, 3_890)),
        ("email_eu_core/edges.txt", "email_eu_core/labels.txt", (1_005, 16_064, 42, 1_005)),
        ("cora/cora.cites", "cora/cora.content.gz", (2_708, 5_278, 7, 2_708)),
        ("cora_ml/cora_ml.npz", "cora_ml/cora_ml.npz", (2_995, 8_158, 7, 2_995)),
    ],
)
def test_data_sets_with_their_labels(shared, edges, labels, counts):
    graph = read_graph(shared / "data" / edges)
    communities = read_communities(shared / "data" / labels, graph)
    assert (graph.n_nodes, graph.n_edges, len(communities.names), (communities.labels() >= 0).sum()) == counts


def test_words_and_vectors(shared):
    archive = shared / "data/cora_ml/cora_ml.npz"
    assert read_attributes(archive, read_graph(archive)).values.shape == (2_995, 2_879)
    vectors = read_embedding(shared / "data/cora_dine/cora_DeepWalk_128dims.txt.gz")
    assert (vectors.vectors.shape, vectors["0"][0]) == ((2_485, 128), pytest.approx(-0.51887763))
