"""Conversion of any method's explanation to the mask that a metric needs."""

import numpy as np

from gnn_explain.engine.instance import Instance
from gnn_explain.results.explanation import Array, Explanation
from gnn_explain.results.scores import reindex_values


def is_hard(scores: Array) -> bool:
    return bool(((scores == 0) | (scores == 1)).all())


def get_edge_scores(explanation: Explanation) -> Array | None:
    """Return each stored edge's score, or else the mean of its endpoints' (the minimum, if hard)."""
    if explanation.edge_scores is not None or explanation.node_scores is None:
        return explanation.edge_scores
    endpoints = explanation.node_scores[explanation.nodes.searchsorted(explanation.edge_index)]
    return endpoints.min(axis=0) if is_hard(explanation.node_scores) else endpoints.mean(axis=0)


def build_feature_mask(explanation: Explanation, instance: Instance) -> Array:
    """Return a mask from 0 to 1 on the instance's features.

    It is the scores of single entries, or else the outer product of node and feature scores. Without node
    scores, a node takes the highest score of its edges.
    """
    width = explanation.n_features
    if explanation.feature_entries is not None:
        rows, cols, values = explanation.feature_entries
        matrix = np.zeros((instance.n_nodes, width), values.dtype)
        matrix[instance.nodes.searchsorted(rows), cols] = _scale_to_unit_interval(values)
        return matrix
    nodes = np.ones(len(explanation.nodes))
    if explanation.node_scores is not None:
        nodes = _scale_to_unit_interval(explanation.node_scores)
    elif explanation.edge_scores is not None:
        nodes[:] = 0
        for endpoints in explanation.nodes.searchsorted(explanation.edge_index):
            np.maximum.at(nodes, endpoints, _scale_to_unit_interval(explanation.edge_scores))
    features = (
        np.ones(width)
        if explanation.feature_scores is None
        else _scale_to_unit_interval(explanation.feature_scores)
    )
    return np.outer(reindex_values(nodes, explanation.nodes, instance.nodes), features)


def _scale_to_unit_interval(scores: Array) -> Array:
    """Return a mask unchanged, and attributions as their positive part divided by its maximum."""
    if ((scores >= 0) & (scores <= 1)).all():
        return scores
    positive = scores.clip(min=0)
    return positive / (positive.max() or 1)
