"""The `gnn-explain` command: a thin layer on the Python API."""

from gnn_explain.cli.app import main

__all__ = ["main"]
