"""DiSeNE's plausibility: whether a link predictor uses the dimensions of a link's own community."""

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from embinterp.core.communities import Communities
from embinterp.core.graph import Graph
from embinterp.metrics.attribution import EPSILON, Attribution, compute_mean_products
from embinterp.metrics.edge_groups import build_edge_groups
from embinterp.metrics.edge_importance import compute_edge_products
from embinterp.metrics.logistic_regression import limit_solver_threads
from embinterp.model_selection.edge_split import Split
from embinterp.model_selection.negative_sampling import encode_pairs, isin_sorted, sample_non_edges
from embinterp.utils.batching import iterate_batch_slices, map_batches

_MAX_TRAINING_EDGES = 10_000


def compute_plausibility(
    split: Split, vectors: NDArray[np.floating], communities: Communities, *, seed: int = 0, threads: int = 1
) -> float | None:
    """Return the mean, over held-out edges inside a community, of their SHAP values' F-score with it.

    Each dimension's linear SHAP values on all edges are a soft mask, with an F-score against the community.
    An edge's score is the mean of those, weighted by its own SHAP values. Returns None without such edges.
    """
    train, n_dims = split.train, vectors.shape[1]
    graph = Graph.from_edges(train.ids, np.vstack([train.edges, split.held_out]))
    groups = build_edge_groups(graph, communities, between=False)
    is_held_out = isin_sorted(
        encode_pairs(graph.edges, graph.n_nodes), np.sort(encode_pairs(split.held_out, graph.n_nodes))
    )
    is_test_member = is_held_out[groups.edge_indices]
    if not is_test_member.any():
        return None
    test_edges = groups.edge_indices[is_test_member]
    test_groups = np.repeat(np.arange(groups.n_communities), groups.sizes)[is_test_member]

    coefficients = fit_link_coefficients(train, vectors, seed)
    shap = Attribution(
        vectors, graph.edges, compute_mean_products(vectors, train.edges, threads), coefficients
    )
    sums = map_batches(lambda batch: groups.is_labeled[batch] @ shap(batch), graph.n_edges, n_dims, threads)
    total = 0.0
    for indices, scores in shap.iterate_f_scores(groups, np.asarray(sum(sums)), threads):
        positions = np.arange(*np.searchsorted(test_groups, [indices[0], indices[-1] + 1]))
        for batch in iterate_batch_slices(len(positions), n_dims):
            weights = np.maximum(shap(test_edges[positions[batch]]), EPSILON)
            group_scores = scores[np.searchsorted(indices, test_groups[positions[batch]])]
            total += np.average(group_scores, axis=1, weights=weights).sum()
    return float(total / len(test_edges))


def fit_link_coefficients(graph: Graph, vectors: NDArray[np.floating], seed: int) -> NDArray[np.float64]:
    """Fit logistic regression to the products of a sample of edges and as many non-edges."""
    rng = np.random.default_rng(seed)
    edges = rng.choice(graph.edges, min(graph.n_edges, _MAX_TRAINING_EDGES), replace=False)
    pairs = np.vstack([edges, sample_non_edges(graph, len(edges), rng)])
    with limit_solver_threads():
        model = LogisticRegression().fit(
            compute_edge_products(vectors, pairs), np.arange(len(pairs)) < len(edges)
        )
    return model.coef_[0]
