from itertools import combinations

import numpy as np
import pytest
from sklearn.metrics import f1_score

pytestmark = pytest.mark.filterwarnings("ignore:.*without a label")


@pytest.fixture(scope="module")
def cliques(build_partition_run):
    """Twelve disjoint cliques of 20 nodes, with one dimension each."""
    edges = [pair for start in range(0, 240, 20) for pair in combinations(range(start, start + 20), 2)]
    return build_partition_run([(str(u), str(v)) for u, v in edges], {str(n): n // 20 for n in range(240)})


def get_rows(run, labels):
    return {row["community"]: row for row in run.inspect(communities=labels)["communities"]}


def test_a_union_of_cliques_is_explained_by_exactly_their_dimensions(cliques):
    labels = {str(node): "five" if node < 100 else f"clique {node // 20}" for node in range(240)}

    rows = get_rows(cliques, labels)

    assert (rows["five"]["f1"], rows["five"]["verdict"]) == (pytest.approx(1 / 3), "explained")
    assert sorted(rows["five"]["dimension_set"]["dimensions"]) == ["d0", "d1", "d2", "d3", "d4"]
    assert rows["five"]["dimension_set"]["f1"] == 1
    assert rows["clique 7"]["dimension_set"]["dimensions"] == ["d7"]


def test_the_f1_of_a_set_is_that_of_the_union_of_overlapping_masks(planted):
    run = planted(8, 10)
    labels = np.where(np.arange(80) < 58, 0, 1)
    labels[::9] = -1
    products = np.prod(run.embedding.vectors[run.graph.edges].astype(float), axis=1)
    masks, endpoint_labels = products > products.mean(axis=1, keepdims=True), labels[run.graph.edges]
    is_labeled = (endpoint_labels >= 0).all(axis=1)

    rows = get_rows(run, {f"n{node}": str(label) for node, label in enumerate(labels) if label >= 0})

    assert len(rows["0"]["dimension_set"]["columns"]) > 1
    for name, row in rows.items():
        is_inside = (endpoint_labels == int(name)).all(axis=1)
        is_covered = masks[:, row["dimension_set"]["columns"]].any(axis=1)
        assert row["dimension_set"]["strict_f1"] == pytest.approx(f1_score(is_inside, is_covered))
        assert row["dimension_set"]["f1"] == pytest.approx(
            f1_score(is_inside[is_labeled], is_covered[is_labeled])
        )


@pytest.mark.parametrize("majority_fraction", [0.5, 0.85])
def test_labels_that_are_independent_of_the_dimensions_get_no_set(cliques, majority_fraction):
    labels = {str(node): str(node % 20 < 20 * majority_fraction) for node in range(240)}

    assert {row["dimension_set"] for row in get_rows(cliques, labels).values()} == {None}


@pytest.mark.parametrize(("size", "verdict"), [(20, "explained"), (10, "partly"), (5, "inconclusive")])
def test_unlabeled_nodes_of_a_dimension_lower_the_verdict(cliques, size, verdict):
    labels = {str(node): "complex" for node in range(size)} | {str(node): "other" for node in range(20, 40)}

    result = cliques.inspect(communities=labels, community="complex")

    assert (result["dimension"], result["f1"], result["verdict"]) == ("d0", 1, verdict)
    assert result["unlabeled_fraction"] == pytest.approx(1 - size * (size - 1) / 380)
    assert f"{220 - size} of 240 nodes are unlabeled" in result["caveats"][0]
