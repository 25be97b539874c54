"""Utilities without graph logic, shared with `gnn_explain`."""
