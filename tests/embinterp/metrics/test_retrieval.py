import networkx as nx
import numpy as np
import pytest

from embinterp.metrics.retrieval import compute_retrieval_metrics
from embinterp.model_selection.edge_split import hold_out_edges
from tests.embinterp.factories import make_planted_partition, make_ratings_graph


@pytest.mark.parametrize("graph", [make_planted_partition()[0], make_ratings_graph(30, 12)])
def test_metrics_equal_the_mean_of_full_sorts_with_random_tie_breaks(graph):
    split, rng = hold_out_edges(graph, 0.15, 0), np.random.default_rng(0)
    scores = rng.integers(6, size=graph.adjacency.shape).astype(float)
    test, results = nx.Graph(split.held_out.tolist()), []
    for node in test:
        excluded = {node, *split.train.neighbors(node)}
        if graph.sides:
            excluded |= set(range(30) if node < 30 else range(30, 42))
        candidates = np.setdiff1d(np.arange(graph.n_nodes), list(excluded))
        for _ in range(100):
            order = np.argsort(rng.random(len(candidates)) / 2 - scores[node, candidates])
            ranks = np.flatnonzero(np.isin(candidates[order], list(test[node])))
            results.append([(ranks < 5).mean(), (1 / (1 + ranks - np.arange(len(ranks)))).mean()])
    metrics = compute_retrieval_metrics(scores.__getitem__, split, k=5)
    assert [metrics["recall_at_k"], metrics["mrr"]] == pytest.approx(np.mean(results, axis=0), abs=0.01)
