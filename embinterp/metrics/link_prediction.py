"""Scores of node pairs, and classification metrics of edges against non-edges."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.metrics.edge_importance import compute_edge_products
from embinterp.metrics.sparsity import Matrix, get_row_cost
from embinterp.utils.batching import IN_CACHE, IN_MEMORY, iterate_batch_slices


def compute_pair_scores(vectors: Matrix, pairs: NDArray[np.integer]) -> NDArray[np.float64]:
    """Return the inner product of each pair of rows."""
    scores = np.empty(len(pairs))
    batch_entries = IN_MEMORY if sparse.issparse(vectors) else IN_CACHE
    for batch in iterate_batch_slices(len(pairs), get_row_cost(vectors), batch_entries):
        scores[batch] = compute_edge_products(vectors, pairs[batch]).sum(axis=1)
    return scores


def compute_link_metrics(vectors: Matrix, pairs: NDArray[np.integer], n_edges: int) -> dict[str, float]:
    """Return AUC and average precision, by inner product and cosine. The first `n_edges` pairs are edges."""
    inner_products = compute_pair_scores(vectors, pairs)
    rows = np.arange(vectors.shape[0])
    norms = np.sqrt(compute_pair_scores(vectors, np.column_stack([rows, rows])))
    norm_products = norms[pairs[:, 0]] * norms[pairs[:, 1]]
    cosines = np.divide(inner_products, norm_products, out=np.zeros(len(pairs)), where=norm_products > 0)
    cosine_metrics = {f"{name}_cosine": value for name, value in compute_auc_and_ap(cosines, n_edges).items()}
    return compute_auc_and_ap(inner_products, n_edges) | cosine_metrics


def compute_auc_and_ap(scores: NDArray[np.float64], n_edges: int) -> dict[str, float]:
    """Return ROC-AUC and average precision, without breaking ties. The first `n_edges` scores are positives.

    >>> compute_auc_and_ap(np.array([3.0, 1.0, 1.0, 0.0]), 2)["auc"]
    0.875
    """
    positives, negatives = np.sort(scores[:n_edges]), np.sort(scores[n_edges:])
    n_below = np.searchsorted(negatives, positives)
    n_below_or_tied = np.searchsorted(negatives, positives, side="right")
    true_positives, false_positives = (
        n_edges - np.searchsorted(positives, positives),
        len(negatives) - n_below,
    )
    return {
        "auc": float((n_below + n_below_or_tied).mean() / (2 * len(negatives))),
        "ap": float((true_positives / (true_positives + false_positives)).mean()),
    }


def compute_agreement(vectors: Matrix, base: Matrix, pairs: NDArray[np.integer], k: int) -> dict[str, float]:
    """Return the fraction of the top `k` pairs by `base` that are in the top `k` by `vectors`.

    `agreement_chance` is its expected value for independent rankings.
    """
    first, second = (_compute_top_k_weights(compute_pair_scores(side, pairs), k) for side in (vectors, base))
    return {"agreement": float(first @ second / k), "agreement_chance": k / len(pairs)}


def _compute_top_k_weights(scores: NDArray[np.float64], k: int) -> NDArray[np.float64]:
    """Return the probability that each score is in the top `k` when ties are broken at random."""
    threshold = np.partition(scores, -k)[-k]
    weights = (scores > threshold).astype(np.float64)
    is_tied = scores == threshold
    weights[is_tied] = (k - weights.sum()) / is_tied.sum()
    return weights
