import networkx as nx
import numpy as np
import pytest

from embinterp import Communities, Embedding
from embinterp.api.run import Run
from embinterp.core.dimension import Dimension
from embinterp.core.settings import Settings
from embinterp.storage.run_record import RunRecord
from tests.embinterp.factories import convert_graph, make_planted_partition, make_ratings_graph


def build_run(graph, vectors):
    embedding = Embedding(graph.ids, vectors.astype(np.float32))
    dimensions = [Dimension(f"d{column}", "community") for column in range(embedding.n_dims)]
    communities = Communities.from_labels(vectors.argmax(axis=1))
    return Run(RunRecord(graph, embedding, embedding, dimensions, communities, Settings(), {}))


def test_suggestions_are_sorted_non_edges_with_both_parts_of_the_reason():
    graph, embedding, _ = make_planted_partition()
    source, run = nx.from_scipy_sparse_array(graph.adjacency), build_run(graph, embedding.vectors)
    rows = run.suggest("0", 5)
    assert len(rows) == 5 and rows == sorted(run.suggest("0", 99), key=lambda row: -row["rank_score"])[:5]
    for row in rows:
        target = int(row["target"])
        common = set(map(str, nx.common_neighbors(source, 0, target)))
        assert target < 15 and not source.has_edge(0, target) and row["dimension"] == "d0"
        assert row["common_neighbors"] == len(common) and set(row["via"]) <= common
        assert row["rank_score"] == pytest.approx(row["dimension_factor"] * row["local_factor"])
        assert run.predict([("0", target)])[0].items() <= row.items()


@pytest.mark.parametrize("is_bipartite", [False, True])
def test_top_links_of_the_graph_equal_the_best_suggestions_of_all_nodes(is_bipartite):
    graph = make_ratings_graph(45, 15) if is_bipartite else make_planted_partition()[0]
    labels = np.arange(60) % 3 if is_bipartite else np.arange(60) // 15
    run = build_run(graph, np.eye(4)[labels] + np.random.default_rng(0).random((60, 4)) / 9)
    scores = {
        frozenset([node, row["target"]]): row["rank_score"]
        for node in graph.ids
        for row in run.suggest(node)
        if row["three_step_paths" if is_bipartite else "common_neighbors"]
    }
    rows = run.suggest(top=10)
    assert [frozenset([row["source"], row["target"]]) for row in rows] == sorted(scores, key=scores.get)[
        :-11:-1
    ]
    assert not is_bipartite or all(first[:4] != second[:4] for first, second in scores)


def test_percentiles_of_a_bipartite_graph_compare_with_pairs_across_its_sides():
    graph = make_ratings_graph()
    run = build_run(graph, np.vstack([np.zeros((120, 2)) + 0.01, np.linspace(1, 2, 30)[:, None] * [1, 1]]))
    assert run.predict([("user:0", "item:15")])[0]["percentile"] == pytest.approx(50, abs=4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("source", "expected_count"), [(nx.path_graph(2), 0), (nx.complete_graph(9), 0), (nx.star_graph(30), 3)]
)
def test_degenerate_graphs_get_only_the_links_that_they_lack(source, expected_count):
    run = build_run(convert_graph(source), np.ones((len(source), 2)))
    assert len(run.suggest("1", 3)) == len(run.suggest(top=3)) == expected_count
