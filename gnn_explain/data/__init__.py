"""Validated graphs, targets and features."""

from gnn_explain.compatibility import check_pyg_compatibility

check_pyg_compatibility()
