"""The metrics of DiSeNE that need no held-out edges. Higher is better for all."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from embinterp.core.graph import Graph
from embinterp.metrics.attribution import EPSILON, Attribution, compute_mean_products
from embinterp.metrics.edge_groups import EdgeGroups
from embinterp.metrics.hop_distance import MAX_SOURCES, compute_closeness
from embinterp.metrics.overlap import compute_jaccard, count_cooccurrences
from embinterp.utils.batching import iterate_batch_slices, map_batches

_N_PERMUTATIONS = 5
_MAX_NODE_PAIRS = 10_000**2
_MIN_SAMPLE_SIZE = 1_024


@dataclass(frozen=True, eq=False)
class _SubgraphStatistics:
    """Statistics of each dimension's subgraph, which consists of the edges with a positive mask."""

    labeled_totals: NDArray[np.float64]
    entropies: NDArray[np.float64]
    cooccurrences: NDArray[np.float64]
    nodes: NDArray[np.bool_]


def compute_disene_scores(
    graph: Graph, vectors: NDArray[np.floating], groups: EdgeGroups, *, seed: int = 0, threads: int = 1
) -> dict[str, float | None]:
    """Return comprehensibility (with true recall), sparsity, overlap consistency and positional coherence."""
    attribution = Attribution(vectors, graph.edges, compute_mean_products(vectors, graph.edges, threads))
    subgraphs = _compute_subgraph_statistics(attribution, groups.is_labeled, threads)
    best_scores = np.zeros(vectors.shape[1])
    for _, scores in attribution.iterate_f_scores(groups, subgraphs.labeled_totals, threads):
        best_scores = np.maximum(best_scores, scores.max(axis=0))
    sparsity = float(1 - subgraphs.entropies.mean() / np.log(graph.n_edges)) if graph.n_edges > 1 else None
    return {
        "comprehensibility": float(best_scores.mean()) if len(groups.edge_indices) else None,
        "disene_sparsity": sparsity,
        "overlap_consistency": _compute_overlap_consistency(vectors, subgraphs.cooccurrences),
        "positional_coherence": _compute_positional_coherence(graph, vectors, subgraphs.nodes, seed, threads),
    }


def _compute_subgraph_statistics(
    attribution: Attribution, is_labeled: NDArray[np.bool_], threads: int
) -> _SubgraphStatistics:
    n_edges, n_dims = len(attribution.edges), len(attribution.center)
    nodes = np.zeros(attribution.vectors.shape, dtype=bool)

    def sum_batch(batch: slice) -> NDArray[np.float64]:
        masks = attribution(batch)
        positive = masks > 0
        offsets = np.flatnonzero(positive)
        (rows, dims), values = np.divmod(offsets, n_dims), masks.ravel()[offsets]
        for endpoint_offsets in attribution.edges[batch].T.astype(np.intp) * n_dims:
            nodes.ravel()[endpoint_offsets[rows] + dims] = True
        terms = (values, values * is_labeled[batch][rows], values * np.log(values))
        return np.vstack(
            [*(np.bincount(dims, term, n_dims) for term in terms), count_cooccurrences(positive)]
        )

    sums = np.asarray(sum(map_batches(sum_batch, n_edges, n_dims, threads)))
    (totals, labeled_totals, weighted_logs), cooccurrences = sums[:3], sums[3:]
    zero_mass = EPSILON * (n_edges - cooccurrences.diagonal())  # the other edges count as EPSILON each
    entropies = np.log(totals + zero_mass) - (weighted_logs + zero_mass * np.log(EPSILON)) / (
        totals + zero_mass
    )
    return _SubgraphStatistics(labeled_totals, entropies, cooccurrences, nodes)


def _compute_overlap_consistency(
    vectors: NDArray[np.floating], cooccurrences: NDArray[np.float64]
) -> float | None:
    """Return the correlation, over pairs of dimensions, of column correlation with Jaccard index."""
    pairs = np.triu_indices(vectors.shape[1], 1)
    correlations, overlaps = (
        np.abs(_compute_correlations(vectors, vectors))[pairs],
        compute_jaccard(cooccurrences)[pairs],
    )
    is_correlated = correlations > 0
    if (
        is_correlated.sum() < 2
        or min(np.ptp(correlations[is_correlated]), np.ptp(overlaps[is_correlated])) < EPSILON
    ):
        return None
    return float(abs(np.corrcoef(correlations[is_correlated], overlaps[is_correlated])[0, 1]))


def _compute_positional_coherence(
    graph: Graph, vectors: NDArray[np.floating], members: NDArray[np.bool_], seed: int, threads: int
) -> float | None:
    """Return a column's correlation with closeness to its own subgraph, relative to another subgraph."""
    live_columns = np.flatnonzero(members.any(axis=0))
    if len(live_columns) < 2:
        return None
    rng = np.random.default_rng(seed)
    sample = np.sort(
        rng.permutation(graph.n_nodes)[: max(_MAX_NODE_PAIRS // graph.n_nodes, _MIN_SAMPLE_SIZE)]
    )

    def sum_closeness(batch: slice) -> NDArray[np.float64]:
        weights = compute_closeness(graph, sample[batch])
        terms = (
            weights[rows].T @ members[rows].astype(np.float32)
            for rows in iterate_batch_slices(*members.shape)
        )
        return np.asarray(sum(term.astype(np.float64) for term in terms))

    closeness = np.vstack(list(map_batches(sum_closeness, len(sample), 1, threads, MAX_SOURCES)))
    correlations = np.abs(_compute_correlations(vectors[sample][:, live_columns], closeness[:, live_columns]))
    dims = np.arange(len(live_columns))
    chance = np.mean([correlations[dims, rng.permutation(dims)] for _ in range(_N_PERMUTATIONS)])
    return float(correlations.diagonal().mean() / chance) if chance > 0 else None


def _compute_correlations(first: NDArray[np.floating], second: NDArray[np.floating]) -> NDArray[np.float64]:
    """Return Pearson's correlation of each column of `first` with each of `second`; 0 for constants."""
    means = [matrix.mean(axis=0, dtype=np.float64) for matrix in (first, second)]
    products, squares = np.zeros((first.shape[1], second.shape[1])), np.zeros((2, first.shape[1]))
    for rows in iterate_batch_slices(*first.shape):
        left = first[rows] - means[0]
        right = left if second is first else second[rows] - means[1]
        products += left.T @ right
        squares += [np.einsum("ij,ij->j", side, side) for side in (left, right)]
    norms = np.sqrt(squares)
    norms[norms <= EPSILON * np.abs(means) * np.sqrt(len(first))] = np.inf
    return products / np.outer(*norms)
