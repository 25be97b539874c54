import tracemalloc
from collections import defaultdict

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from embinterp.core.communities import Communities
from embinterp.metrics.alignment import compute_alignment, match_communities
from embinterp.metrics.edge_groups import build_edge_groups
from embinterp.metrics.edge_importance import EdgeMasks, compute_edge_importance
from tests.embinterp.factories import convert_graph, make_planted_partition


def compute_importance_by_deletion(vectors, edges):
    """Each dimension's edges, found by really deleting it."""
    products = vectors[edges[:, 0]].astype(float) * vectors[edges[:, 1]]
    lost = [products.mean(1) - np.delete(products, dim, 1).mean(1) for dim in range(vectors.shape[1])]
    return np.column_stack(lost)


def compute_alignment_by_brute_force(graph, vectors, communities):
    member = [set(np.flatnonzero(row)) for row in communities.membership.toarray()]
    labeled = {e for e, (u, v) in enumerate(graph.edges) if member[u] and member[v]}
    mask_sets = [
        set(np.flatnonzero(column > 0)) & labeled
        for column in compute_importance_by_deletion(vectors, graph.edges).T
    ]
    inside, between = defaultdict(set), defaultdict(set)
    for e in labeled:
        u, v = graph.edges[e]
        for community in member[u] & member[v]:
            inside[community].add(e)
        if not communities.overlapping and member[u] != member[v]:
            between[frozenset(member[u] | member[v])].add(e)
    groups = [*inside.values(), *between.values()]
    f1 = np.array([[2 * len(group & dim) / (len(group) + len(dim)) for dim in mask_sets] for group in groups])
    best, covered = [], set()
    for dim in np.argsort(-f1.max(0), kind="stable"):
        if len(covered) < 0.9 * len(labeled):
            best.append(f1[:, dim].max())
            covered |= mask_sets[dim]
    scores = {
        "community_f1": np.average(f1[: len(inside)].max(1), weights=list(map(len, inside.values()))),
        "dimension_f1": f1.max(0).mean(),
        "effective_f1": np.mean(best),
        "purity": np.mean([max(len(group & dim) for group in groups) / len(dim) for dim in mask_sets]),
    }
    return scores, inside, mask_sets


def test_importance_is_the_score_lost_by_deleting_a_dimension():
    graph, embedding, _ = make_planted_partition()
    expected = compute_importance_by_deletion(embedding.vectors, graph.edges)
    np.testing.assert_allclose(compute_edge_importance(embedding.vectors, graph.edges), expected, atol=1e-12)


@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("kind", ["partition", "unlabeled", "overlapping"])
def test_scores_and_matches_equal_set_arithmetic(kind, batched, request):
    if batched:
        request.getfixturevalue("small_batches")
    graph, embedding, communities = make_planted_partition()
    rng, member = np.random.default_rng(0), np.insert(communities.membership.toarray(), 2, False, axis=1)
    if kind != "partition":
        member[rng.random(60) < 0.2] = False
    if kind == "overlapping":
        member |= rng.random(member.shape) < 0.15
    communities = Communities(list("abcde"), sparse.csr_array(member))
    expected, inside, mask_sets = compute_alignment_by_brute_force(graph, embedding.vectors, communities)

    masks = EdgeMasks(embedding.vectors, graph.edges, threads=2)
    scores, _ = compute_alignment(masks, build_edge_groups(graph, communities))
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    sizes = (compute_importance_by_deletion(embedding.vectors, graph.edges) > 0).sum(0)
    assert scores["sparsity"] == pytest.approx(np.mean(np.log(sizes) / np.log(graph.n_edges)))

    matches = match_communities(graph, embedding, communities)
    shared = np.array([[len(inside[community] & dim) for dim in mask_sets] for community in range(5)])
    assert matches.edges.tolist() == [len(inside[community]) for community in range(5)]
    assert matches.dimension_edges.tolist() == sizes.tolist()
    np.testing.assert_allclose(matches.precision, shared / list(map(len, mask_sets)))
    np.testing.assert_allclose(matches.recall * matches.edges[:, None], shared)


def test_memory_does_not_grow_with_edges_times_dimensions(monkeypatch):
    monkeypatch.setattr("embinterp.metrics.edge_importance._should_cache", lambda *_: False)
    graph = convert_graph(nx.complete_graph(500))
    vectors = np.random.default_rng(0).normal(size=(500, 256)).astype(np.float32)
    groups = build_edge_groups(graph, Communities.from_labels(np.arange(500) // 2))
    tracemalloc.start()
    compute_alignment(EdgeMasks(vectors, graph.edges), groups)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < graph.n_edges * 256  # less than one byte for each
