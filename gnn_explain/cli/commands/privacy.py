"""`gnn-explain privacy`."""

from typing import Annotated

import typer

from embinterp.utils.console import print_json, show_progress
from embinterp.utils.tables import print_table
from gnn_explain.cli import options
from gnn_explain.cli.commands import _model_source


def privacy(
    source: _model_source.Source = "cora",
    weights: options.Weights = None,
    data: _model_source.Data = None,
    methods: _model_source.Methods = "",
    pairs: Annotated[
        int, typer.Option(min=1, help="The number of edges, and of non-edges, to sample.")
    ] = 200,
    share: Annotated[float, typer.Option(help="The fraction of features that a hard mask keeps.")] = 0.05,
    epsilon: Annotated[float, typer.Option(min=0, help="The flip probability is 1 / (1 + e^epsilon).")] = 1.0,
    seed: options.Seed = 0,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Audit how much a node classifier's feature explanations reveal about its graph's edges."""
    from gnn_explain.analysis.privacy import METHODS, audit_privacy

    with show_progress() as progress:
        result = audit_privacy(
            *_model_source.load_model(source, weights, data, seed, progress),
            options.split_comma_list(methods) or METHODS,
            pairs=pairs,
            share=share,
            epsilon=epsilon,
            seed=seed,
            progress=progress,
            device=device,
        )
    if as_json:
        print_json(result)
        return
    rows = [{"released": name, **row} for name, row in result["methods"].items()]
    title = f"ROC-AUC on {result['edges']:,} edges and {result['non_edges']:,} non-edges; chance is 0.5"
    print_table(
        [{"released": "raw features", "soft": result["features"], "hard": None, "flipped": None}, *rows],
        title,
    )
    typer.echo(
        f"hard: the top {share:.0%} of features. flipped: those, with bits flipped at epsilon {epsilon:g}."
    )
    typer.echo("A low AUC is no guarantee of privacy.")
