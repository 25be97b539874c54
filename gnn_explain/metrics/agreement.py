"""Agreement of an explanation's nodes with nodes that are known to matter: decoys, or human rationales."""

import math

import numpy as np

from gnn_explain.metrics.masks import is_hard
from gnn_explain.results.explanation import Array, Explanation


def get_node_scores(explanation: Explanation) -> Array | None:
    """Return each stored node's score, or else the maximum over its edges."""
    if explanation.node_scores is not None or explanation.edge_scores is None:
        return explanation.node_scores
    scores = np.full(len(explanation.nodes), min(explanation.edge_scores.min(initial=0), 0))
    for endpoints in explanation.nodes.searchsorted(explanation.edge_index):
        np.maximum.at(scores, endpoints, explanation.edge_scores)
    return scores


def compute_top_k_weights(scores: Array, size: int) -> Array:
    """Return 1 for the top `size` scores or a hard mask's selection, and fractions for ties."""
    if is_hard(scores):
        return scores * min(1, size / max(scores.sum(), 1))
    if size >= len(scores):
        return np.ones(len(scores))
    cutoff = np.sort(scores)[-size]
    above, tied = scores > cutoff, scores == cutoff
    return above + tied * (size - above.sum()) / tied.sum()


def correctness(explanation: Explanation, decoys: Array | list[int], top: int = 20) -> dict[str, float]:
    """Measure whether an explanation's highest-scoring nodes are the planted decoys.

    Parameters
    ----------
    explanation
        The explanation of a node.
    decoys
        The indices of that node's decoys.
    top
        The number of nodes to select, excluding the target.

    Returns
    -------
    dict
        `precision`, `recall` and `f1`. They are NaN if the explanation scores neither nodes nor edges.

    Examples
    --------
    >>> from torch_geometric.datasets import KarateClub
    >>> from torch_geometric.nn import GCN
    >>> from gnn_explain import explain
    >>> [explanation] = explain(GCN(34, 4, num_layers=1), KarateClub()[0], "random", nodes=[11])
    >>> correctness(explanation, [0], top=1)["recall"]
    1.0
    """
    scores = get_node_scores(explanation)
    if scores is None:
        return dict.fromkeys(("precision", "recall", "f1"), math.nan)
    is_candidate = ~np.isin(explanation.nodes, explanation.centers)
    weights = compute_top_k_weights(scores[is_candidate], top)
    hits = float(weights[np.isin(explanation.nodes[is_candidate], decoys)].sum())
    size = float(weights.sum())
    return {
        "precision": hits / (size or 1),
        "recall": hits / len(decoys),
        "f1": 2 * hits / (size + len(decoys)),
    }


def compute_plausibility(scores: Array, rationale: Array) -> dict[str, float]:
    """Return the area under the precision-recall curve and the token F1 against the boolean `rationale`.

    For F1, a soft mask selects as many tokens as the rationale has, and a hard mask is used unchanged.
    """
    if not rationale.any():
        return dict.fromkeys(("auprc", "token_f1"), math.nan)
    sorted_scores = np.sort(-scores)
    rationale_scores = np.sort(-scores[rationale])
    precisions = rationale_scores.searchsorted(rationale_scores, "right") / sorted_scores.searchsorted(
        rationale_scores, "right"
    )
    weights = scores if is_hard(scores) else compute_top_k_weights(scores, len(rationale_scores))
    f1 = 2 * weights[rationale].sum() / (weights.sum() + len(rationale_scores))
    return {"auprc": float(precisions.mean()), "token_f1": float(f1)}
