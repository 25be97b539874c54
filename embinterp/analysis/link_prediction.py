"""Scores of given links and suggestions of new ones, each with its explanation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from embinterp.analysis.run_analysis import RunAnalysis
from embinterp.analysis.top_k import find_top_indices
from embinterp.metrics.edge_importance import compute_edge_products
from embinterp.metrics.link_prediction import compute_pair_scores
from embinterp.metrics.sparsity import compress_if_sparse
from embinterp.model_selection.negative_sampling import sample_pairs
from embinterp.utils.batching import IN_CACHE, iterate_batch_slices

if TYPE_CHECKING:
    from embinterp.analysis.link_ranking import LinkRanker

_RANDOM_PAIR_COUNT = 2_000
_MAX_LISTED_NEIGHBORS = 3
_MIN_CANDIDATE_COUNT = 50_000
_CANDIDATES_PER_SUGGESTION = 10

_random_scores: WeakKeyDictionary[RunAnalysis, NDArray[np.float64]] = WeakKeyDictionary()
_rankers: WeakKeyDictionary[RunAnalysis, LinkRanker] = WeakKeyDictionary()


def score_links(analysis: RunAnalysis, pairs: NDArray[np.integer]) -> list[dict[str, Any]]:
    """Return one row per pair of node indices, with its inner product and the dimension of the largest term.

    `percentile` is the percentage of random pairs that score lower, and `share` is the largest term's
    fraction of the positive terms.
    """
    if not len(pairs):
        return []
    scores, top_columns, top_fractions = _compute_top_terms(analysis.embedding.vectors, pairs)
    ids, names, random_scores = (
        analysis.graph.ids,
        analysis.get_dimension_names(),
        _get_random_scores(analysis),
    )
    percentiles = 100 * np.searchsorted(random_scores, scores) / len(random_scores)
    is_linked = analysis.graph.adjacency[pairs[:, 0], pairs[:, 1]] != 0
    columns = (*pairs.T, scores, percentiles, is_linked, top_columns, top_fractions)
    return [
        {
            "source": ids[source],
            "target": ids[target],
            "score": score,
            "percentile": percentile,
            "linked": linked,
            "dimension": names[top_column] if score > 0 else None,
            "share": top_fraction if score > 0 else None,
        }
        for source, target, score, percentile, linked, top_column, top_fraction in zip(
            *(column.tolist() for column in columns), strict=True
        )
    ]


def suggest_links(analysis: RunAnalysis, row: int | None, count: int) -> list[dict[str, Any]]:
    """Return the `count` best new links of node `row`, or of the whole graph if it is None.

    A node is compared with all of its candidates. The whole graph is searched among its best-connected pairs:
    50,000 of them, or ten per suggestion if that is more.
    """
    from embinterp.analysis.link_paths import find_well_connected_pairs  # imports Numba
    from embinterp.metrics.retrieval import select_candidates

    ranker, graph = _get_ranker(analysis), analysis.graph
    if row is None:
        n_candidates = max(_MIN_CANDIDATE_COUNT, _CANDIDATES_PER_SUGGESTION * count)
        pairs = find_well_connected_pairs(graph, ranker.sides is not None, n_candidates)
        pairs = pairs[find_top_indices(ranker.score_pairs(pairs), count)]
    else:
        targets = np.flatnonzero(select_candidates(graph, ranker.sides, row))
        targets = targets[find_top_indices(ranker.score_rows(np.array([row]))[0, targets], count)]
        pairs = np.column_stack([np.full_like(targets, row), targets])
    return _describe_suggestions(analysis, ranker, pairs)


def _get_random_scores(analysis: RunAnalysis) -> NDArray[np.float64]:
    if analysis not in _random_scores:
        pairs = sample_pairs(analysis.graph, _RANDOM_PAIR_COUNT, np.random.default_rng(0))
        _random_scores[analysis] = np.sort(compute_pair_scores(analysis.embedding.vectors, pairs))
    return _random_scores[analysis]


def _get_ranker(analysis: RunAnalysis) -> LinkRanker:
    from embinterp.analysis.link_ranking import LinkRanker

    if analysis not in _rankers:
        vectors = compress_if_sparse(np.asarray(analysis.embedding.vectors))
        _rankers[analysis] = LinkRanker.fit(analysis.graph, vectors, analysis.settings.seed)
    return _rankers[analysis]


def _describe_suggestions(
    analysis: RunAnalysis, ranker: LinkRanker, pairs: NDArray[np.integer]
) -> list[dict[str, Any]]:
    """Return the rows of `score_links` with the ranking's factors. Pairs without evidence are dropped."""
    from embinterp.analysis.link_paths import THREE_STEP_PATHS, compute_path_features

    graph, rows = analysis.graph, score_links(analysis, pairs)
    factors = np.exp(
        ranker.compute_log_factors(pairs[:, 0], pairs[:, 1], compute_pair_scores(ranker.vectors, pairs))
    ).T
    path_counts = compute_path_features(graph, *pairs.T)[:, THREE_STEP_PATHS]
    degrees = np.diff(graph.adjacency.indptr)
    for row, pair, (dimension_factor, local_factor), n_paths in zip(
        rows, pairs, factors, path_counts, strict=True
    ):
        common = np.intersect1d(graph.neighbors(pair[0]), graph.neighbors(pair[1]), assume_unique=True)
        most_specific = common[np.argsort(degrees[common], kind="stable")[:_MAX_LISTED_NEIGHBORS]]
        row |= {
            "rank_score": float(dimension_factor * local_factor),
            "dimension_factor": float(dimension_factor),
            "local_factor": float(local_factor),
            "common_neighbors": len(common),
            "three_step_paths": int(n_paths),
            "via": [graph.ids[node] for node in most_specific],
        }
    return [row for row in rows if row["score"] > 0 or row["common_neighbors"] or row["three_step_paths"]]


def _compute_top_terms(
    vectors: NDArray[np.floating], pairs: NDArray[np.integer]
) -> tuple[NDArray, NDArray, NDArray]:
    """Return each pair's inner product, the column of its largest term, and that term's `share`."""
    scores, top_terms, positive_sums = np.empty((3, len(pairs)))
    top_columns = np.empty(len(pairs), dtype=np.intp)
    for batch in iterate_batch_slices(len(pairs), vectors.shape[1], IN_CACHE):
        terms = compute_edge_products(vectors, pairs[batch])
        scores[batch], top_columns[batch] = terms.sum(axis=1), terms.argmax(axis=1)
        top_terms[batch] = terms[np.arange(len(terms)), top_columns[batch]]
        positive_sums[batch] = np.maximum(terms, 0).sum(axis=1)
    return scores, top_columns, top_terms / np.where(positive_sums > 0, positive_sums, 1)
