import json
from dataclasses import replace

import numpy as np
import pytest

from embinterp.analysis.summaries import build_transform_rows
from embinterp.api.run import Run
from embinterp.core.embedding import Embedding
from embinterp.errors import SettingsError, UnknownNameError


def test_each_clique_is_explained_by_its_own_dimension(run):
    rows = run.inspect(top=3)["communities"]

    assert [(row["community"], row["dimension"], row["verdict"]) for row in rows] == [
        (f"clique {clique}", f"d{clique + 2}", "explained") for clique in range(4)
    ]
    assert {(row["size"], row["precision"], row["recall"], row["f1"]) for row in rows} == {(10, 1, 1, 1)}
    assert rows[1]["top_nodes"] == [f"n{row}" for row in np.argsort(-run.embedding.vectors[:, 3])[:3]]


@pytest.mark.filterwarnings("ignore:.*without a label")
def test_given_labels_replace_the_reference_without_changing_the_run(run):
    labels = {"n0": "pair", "n1": "pair", "n25": "alone"} | {f"n{node}": "ten" for node in range(10, 20)}
    labels |= {f"n{node}": "rest" for node in range(2, 10)}

    rows = {row["community"]: row for row in run.inspect(communities=labels)["communities"]}

    assert {name: (row["dimension"], row["verdict"]) for name, row in rows.items()} == {
        "ten": ("d3", "explained"),
        "rest": ("d2", "explained"),
        "pair": (None, "unexplained"),
        "alone": (None, "no edges"),
    }
    assert rows["rest"]["precision"] == pytest.approx(28 / 45)
    assert run.inspect()["community_f1"] == run.scores["output"]["community_f1"] == 1


@pytest.mark.filterwarnings("ignore:.*without a label")
def test_the_background_explains_no_community(run):
    bridge = dict.fromkeys(["n11", "n20"], "bridge")  # only the background has this edge

    result = run.inspect(communities=bridge)

    assert (result["communities"][0]["dimension"], result["dimensions"][-1]["community"]) == (None, None)


def test_a_dimension_lists_its_parent_and_children(run):
    half, clique = run.inspect(dim=1), run.inspect(dim="d4")

    assert (half["scale"], half["parent"], half["children"], half["size"]) == (
        "coarse",
        None,
        ["d4", "d5"],
        20,
    )
    assert (clique["parent"], clique["children"], clique["community"]) == ("d1", [], "clique 2")


@pytest.mark.parametrize("column", [0, 3, 6])
def test_top_edges_lose_most_when_the_dimension_is_deleted(run, column):
    vectors = run.embedding.vectors.astype(float)
    other_columns = np.delete(vectors, column, axis=1)
    losses = {
        (f"n{u}", f"n{v}"): np.mean(vectors[u] * vectors[v]) - np.mean(other_columns[u] * other_columns[v])
        for u, v in run.graph.edges
    }
    expected = [edge for edge in sorted(losses, key=losses.get, reverse=True)[:7] if losses[edge] > 0]

    top_edges = run.inspect(dim=column, top=7)["top_edges"]

    assert expected
    assert [(edge["source"], edge["target"]) for edge in top_edges] == expected
    assert [edge["importance"] for edge in top_edges] == pytest.approx([losses[edge] for edge in expected])


def test_a_community_lists_the_dimensions_that_contain_its_edges(run):
    result = run.inspect(community="clique 3")

    assert result["edges"] == 45
    assert [(row["dimension"], row["recall"]) for row in result["dimensions"]] == [("d5", 1), ("d1", 1)]


def test_nearest_nodes_agree_with_gensim(run, evaluate_keyed_vectors):
    result = run.inspect(node="n12")
    names, cosines = zip(*evaluate_keyed_vectors(run, "keyed.most_similar('n12', topn=5)"), strict=True)

    assert [row["node"] for row in result["nearest"]] == list(names)
    assert [row["cosine"] for row in result["nearest"]] == pytest.approx(cosines)
    assert [row["dimension"] for row in result["dimensions"][:2]] == ["d3", "d0"]
    assert result["communities"] == ["clique 1"]


@pytest.mark.parametrize(("other", "linked", "top_dimension"), [("n3", True, "d2"), ("n15", False, "d0")])
def test_shares_of_an_edge_add_up_to_its_score(run, other, linked, top_dimension):
    result = run.inspect(edge=("n2", other), top=7)

    assert (result["linked"], result["dimension"]) == (linked, top_dimension)
    assert result["score"] == pytest.approx(run.embedding["n2"] @ run.embedding[other])
    assert sum(row["share"] for row in result["dimensions"]) == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"node": "n100"}, "unknown node 'n100'; did you mean 'n10'"),
        ({"node": 3}, "unknown node '3'"),
        ({"edge": ("n1", "ash")}, "unknown node 'ash'"),
        ({"dim": "backgrond"}, "did you mean 'background'"),
        ({"dim": -1}, "unknown dimension '-1'.* 0 to 6"),
        ({"community": "Clique 1"}, "did you mean 'clique 1'"),
    ],
)
def test_unknown_names_get_suggestions(run, options, message):
    with pytest.raises(UnknownNameError, match=message):
        run.inspect(**options)


@pytest.mark.parametrize("options", [{"dim": 0, "node": "n0"}, {"top": 0}, {"edge": "n1"}])
def test_invalid_options_are_rejected(run, options):
    with pytest.raises(SettingsError):
        run.inspect(**options)


@pytest.mark.parametrize(
    "options", [{}, {"dim": 0}, {"community": "clique 0"}, {"node": "n0"}, {"edge": ("n0", "n39")}]
)
def test_results_are_json_serializable_even_for_long_lists(run, options):
    result = run.inspect(**options, top=1000)

    assert json.loads(json.dumps(result, allow_nan=False)) == result


def test_predictions_keep_their_order_and_name_the_top_dimension(run):
    rows = run.predict([("n35", "n5"), ("n5", "n6"), ("n5", "n15"), ("n5", "n6")])

    assert [(row["source"], row["linked"], row["dimension"]) for row in rows] == [
        ("n35", False, "background"),
        ("n5", True, "d2"),
        ("n5", False, "d0"),
        ("n5", True, "d2"),
    ]
    assert rows[0]["percentile"] < rows[2]["percentile"] < rows[1]["percentile"]
    with pytest.raises(UnknownNameError, match="'ash'"):
        run.predict([("n5", "n6"), ("n5", "ash")])


def test_no_community_is_explained_if_the_input_is_noise(planted):
    run = planted(noise=True)

    for result in (run.inspect(), run.inspect(communities="leiden")):
        assert {row["verdict"] for row in result["communities"]} == {"not encoded"}
        assert "do not encode" in result["caveats"][0]


@pytest.mark.parametrize(("size", "message"), [(3, "too small to test"), (10, "no significant communities")])
def test_a_tiny_graph_is_reported_as_untestable(planted, size, message):
    assert message in planted(4, size, significant=False).inspect()["structure"]["verdict"]


def test_a_signed_dimension_is_not_named_after_a_community_of_negative_values(rotated):
    vectors = np.array(rotated.embedding.vectors)
    vectors[:, 0] = np.repeat([3, -4, 0, 0], 10)
    vectors[0, 0] = 0  # clique 0 now has a lower F1 than clique 1
    embedding = Embedding(rotated.graph.ids, vectors)
    run = Run(replace(rotated._analysis, embedding=embedding, stored_matches={}, derived_arrays={}))

    f1 = run._analysis.get_matches().f1[:, 0]
    assert f1[1] > f1[0]
    assert run.inspect(dim="d0")["community"] == "clique 0"
    assert run.inspect(node="3")["dimensions"][0]["community"] == "clique 0"


def test_members_of_a_rotation_ignore_the_offset_and_scale_of_a_column(rotated):
    vectors = rotated.embedding.vectors * np.float32([0.1, 1, 1, 5, 1, 1]) + np.float32([0, 4, 0, 0, 0, 0])
    embedding = Embedding(rotated.graph.ids, vectors)
    run = Run(replace(rotated._analysis, embedding=embedding, stored_matches={}, derived_arrays={}))

    members = run.members().groupby("dimension")["node"].apply(set).to_dict()
    assert members == {f"d{c}": set(map(str, range(10 * c, 10 * c + 10))) for c in range(4)}
    assert build_transform_rows(run._analysis, run.transform([("new", "3")]))[0]["dimension"] == "d0"
