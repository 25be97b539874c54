"""Agreement with edges that are known to decide the label. The model may have used others."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from gnn_explain.errors import InputError
from gnn_explain.metrics.masks import get_edge_scores, is_hard
from gnn_explain.results.explanation import Array, Explanation


def compute_planted_accuracy(explanation: Explanation, truth: Any) -> tuple[float, float]:
    """Return the ROC-AUC and F1 against the true edges, over the computation graph.

    A soft mask selects as many edges as are true, so that F1 is also its precision; ties at the cutoff
    count fractionally. A hard mask is used unchanged.
    """
    scores, true = _align_with_truth(explanation, truth)
    if not true.any():
        return math.nan, math.nan
    if is_hard(scores):
        return _compute_auc(scores, true), float(2 * scores[true].sum() / (scores.sum() + true.sum()))
    size = int(true.sum())
    cutoff = np.sort(scores)[-size]
    above = scores > cutoff
    hits = true[above].sum() + (size - above.sum()) * true[scores == cutoff].mean()
    return _compute_auc(scores, true), float(hits / size)


def pooled_auc(explanations: Sequence[Explanation], truth: Any) -> float:
    """Return one ROC-AUC over the edges of all explanations, as in published results."""
    scores, true = zip(*(_align_with_truth(explanation, truth) for explanation in explanations), strict=True)
    return _compute_auc(np.concatenate(scores), np.concatenate(true))


def _align_with_truth(explanation: Explanation, truth: Any) -> tuple[Array, Array]:
    true_edges = truth[explanation.target] if explanation.task == "graph" else truth
    true_edges = np.asarray(true_edges.cpu() if isinstance(true_edges, Tensor) else true_edges)
    if true_edges.shape != (explanation.n_edges,):
        raise InputError(
            f"truth needs one value for each of {explanation.n_edges:,} edges, not {true_edges.shape}"
        )
    scores = get_edge_scores(explanation)
    if scores is None:
        return np.empty(0), np.empty(0, bool)
    return scores[explanation.carries], true_edges[explanation.edges[explanation.carries]].astype(bool)


def _compute_auc(scores: Array, true: Array) -> float:
    """Return the probability that a true edge outscores a false one, with ties counting half."""
    if true.all() or not true.any():
        return math.nan
    negatives = np.sort(scores[~true])
    ranks = negatives.searchsorted(scores[true], "left") + negatives.searchsorted(scores[true], "right")
    return float(ranks.mean() / (2 * len(negatives)))
