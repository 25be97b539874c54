"""`gnn-explain consistency`."""

from pathlib import Path
from typing import Annotated

import typer

from embinterp.utils.console import print_json, show_progress
from embinterp.utils.tables import print_table
from gnn_explain.cli import options
from gnn_explain.cli.commands import _model_source


def consistency(
    name: Annotated[str, typer.Argument(help="A planted-motif benchmark.")] = "ba-shapes",
    methods: _model_source.Methods = "",
    models: Annotated[int, typer.Option(min=2, help="The number of models to train.")] = 30,
    epochs: Annotated[int | None, typer.Option(min=1, help="The training epochs per model.")] = None,
    data: Annotated[Path | None, typer.Option(help="The data directory, if not generated.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Explain at most this many targets.")] = None,
    seed: options.Seed = 0,
    as_json: options.Json = False,
) -> None:
    """Measure the agreement of explanations across the best 10% of the models of a hyperparameter scan."""
    from gnn_explain.benchmarks.scan import METHODS, scan_consistency

    with show_progress() as progress:
        result = scan_consistency(
            name,
            options.split_comma_list(methods) or METHODS,
            models=models,
            epochs=epochs,
            data_directory=data,
            limit=limit,
            seed=seed,
            progress=progress,
        )
    if as_json:
        print_json(result)
        return
    best_models = [
        model | {key: f"{model[key]:g}" for key in ("lr", "weight_decay")} for model in result["models"]
    ]
    print_table(best_models, f"The best {len(best_models)} of {models} models on {name}")
    rows = [{"method": method, **row} for method, row in result["methods"].items()]
    print_table(rows, f"Their explanations of {result['targets']:,} targets")
