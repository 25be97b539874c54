"""Recall@k and mean reciprocal rank of held-out edges among all candidate links of a node."""

from collections.abc import Callable
from numbers import Integral

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma

from embinterp.core.graph import Graph
from embinterp.errors import SettingsError
from embinterp.metrics.sparsity import Matrix, to_dense
from embinterp.model_selection.bipartite import find_sides
from embinterp.model_selection.edge_split import Split
from embinterp.utils.batching import iterate_batch_slices

type RowScorer = Callable[[NDArray[np.intp]], NDArray[np.floating]]
"""Maps source rows to a new array of their link scores with every node; shape (n_sources, n_nodes)."""

_MIN_QUERY_COUNT = 200
_MAX_QUERY_COST = 200_000_000
_BATCH_ENTRIES = 1 << 23


def check_top(top: object) -> int:
    """Return `top` as an int, or raise `SettingsError` if it is not a positive integer."""
    if not isinstance(top, Integral) or int(top) < 1:
        raise SettingsError(f"top must be an integer of at least 1, got {top!r}")
    return int(top)


def make_inner_product_scorer(vectors: Matrix, target_vectors: Matrix | None = None) -> RowScorer:
    """Return a scorer by the inner product of `vectors` with `target_vectors`, by default with themselves."""
    transposed = (vectors if target_vectors is None else target_vectors).T
    if not isinstance(transposed, np.ndarray):
        transposed = transposed.tocsr()
    return lambda sources: to_dense(vectors[sources] @ transposed)


def select_candidates(graph: Graph, sides: NDArray[np.bool_] | None, source: int) -> NDArray[np.bool_]:
    """Return which nodes `source` can gain a link to: non-neighbors, on the other of any `sides`."""
    is_candidate = np.ones(graph.n_nodes, dtype=bool) if sides is None else sides != sides[source]
    is_candidate[source] = is_candidate[graph.neighbors(source)] = False
    return is_candidate


def compute_retrieval_metrics(
    score_rows: RowScorer, split: Split, k: int = 10, seed: int = 0
) -> dict[str, float]:
    """Return `recall_at_k` and `mrr`, averaged over nodes with a held-out edge.

    A node's recall is the fraction of its held-out edges among its top `k` candidates. Its reciprocal rank is
    the mean over its held-out edges, each ranked against the non-edges only. Ties contribute their expected
    value under random order. Large graphs use a sample of at least 200 nodes.
    """
    train, test = split.train, Graph.from_edges(split.train.ids, split.held_out)
    sides = find_sides(train)
    if sides is not None and (sides[split.held_out[:, 0]] == sides[split.held_out[:, 1]]).any():
        sides = None  # the whole graph is not bipartite
    n_queries = max(_MAX_QUERY_COST // (train.n_nodes + train.n_edges), _MIN_QUERY_COUNT)
    queries = np.random.default_rng(seed).permutation(np.flatnonzero(test.degrees))[:n_queries]
    results = [
        _evaluate_query(scores[select_candidates(train, sides, query)], scores[test.neighbors(query)], k)
        for batch in iterate_batch_slices(len(queries), train.n_nodes, _BATCH_ENTRIES)
        for query, scores in zip(queries[batch], score_rows(queries[batch]), strict=True)
    ]
    recall, mrr = np.mean(results, axis=0)
    return {"recall_at_k": float(recall), "mrr": float(mrr)}


def _evaluate_query(candidate_scores: NDArray, positive_scores: NDArray, k: int) -> tuple[float, float]:
    """Return recall@k and mean reciprocal rank. `candidate_scores` include `positive_scores`."""
    n_higher, n_tied = _count_higher_and_tied(candidate_scores, positive_scores)
    recall = np.clip((k - n_higher) / n_tied, 0, 1).mean()
    n_higher_positives, n_tied_positives = _count_higher_and_tied(positive_scores, positive_scores)
    n_higher, n_tied = n_higher - n_higher_positives, n_tied - n_tied_positives + 1
    return recall, ((digamma(n_higher + n_tied + 1) - digamma(n_higher + 1)) / n_tied).mean()


def _count_higher_and_tied(scores: NDArray, thresholds: NDArray) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    ascending = np.sort(scores[scores >= thresholds.min()])
    n_not_higher = np.searchsorted(ascending, thresholds, side="right")
    return len(ascending) - n_not_higher, n_not_higher - np.searchsorted(ascending, thresholds)
