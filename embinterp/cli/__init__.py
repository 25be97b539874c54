"""The `embinterp` command: a thin layer on the Python API."""

from embinterp.cli.app import main

__all__ = ["main"]
