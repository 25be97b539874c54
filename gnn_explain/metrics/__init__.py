"""Metrics of explanation quality."""

from gnn_explain.metrics.evaluate import METRICS, evaluate
from gnn_explain.metrics.planted import pooled_auc

__all__ = ["METRICS", "evaluate", "pooled_auc"]
