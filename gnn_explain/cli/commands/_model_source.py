"""Options and model loading for the commands that analyze a model as a whole."""

from pathlib import Path
from typing import Annotated, Any

import typer

from embinterp.utils.console import print_stderr
from embinterp.utils.progress import ProgressCallback

Source = Annotated[
    str, typer.Argument(metavar="MODEL", help="Your MODULE:FACTORY, as for run; a benchmark's name; or cora.")
]
Data = Annotated[str | None, typer.Option(help="As for run; or a benchmark's data directory.")]
Names = Annotated[str, typer.Option(help="Comma-separated feature names.")]
Methods = Annotated[str, typer.Option(help="Comma-separated method names. random is always added.")]


def load_model(
    source: str, weights: Path | None, data: str | None, seed: int, progress: ProgressCallback
) -> tuple[Any, Any]:
    from gnn_explain.benchmarks.model_source import load_model_source

    progress("loading" if ":" in source else "training", 0)
    if ":" in source and weights is None:
        print_stderr("no --weights: using the weights that the factory returns")
    return load_model_source(source, weights, data, seed)


def parse_feature_names(text: str) -> list[str] | None:
    return [name.strip() for name in text.split(",")] if text else None
