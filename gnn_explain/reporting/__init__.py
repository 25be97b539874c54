"""The offline HTML report of explanations."""

from gnn_explain.reporting.page import report

__all__ = ["report"]
