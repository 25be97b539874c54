"""`gnn-explain generate`."""

from typing import Annotated

import typer

from embinterp.utils.console import print_json, print_stderr, show_progress
from embinterp.utils.tables import print_table
from gnn_explain.cli import options
from gnn_explain.cli.commands import _model_source
from gnn_explain.methods import get_method


def generate(
    source: _model_source.Source,
    weights: options.Weights = None,
    data: _model_source.Data = None,
    label: Annotated[int | None, typer.Option(help="The class; by default, each in turn.")] = None,
    settings: options.Settings = None,
    names: _model_source.Names = "",
    seed: options.Seed = 0,
    plot: options.Plot = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Generate a small graph per class of a graph classifier, with xgnn: gnn-explain generate ba-2motifs"""
    options.check_destination(plot, figure=True)

    from gnn_explain.analysis import generation

    method, feature_names = (
        get_method("xgnn", **options.parse_settings(settings)),
        _model_source.parse_feature_names(names),
    )
    with show_progress() as progress:
        model_and_data = _model_source.load_model(source, weights, data, seed, progress)
        results = generation.generate(
            *model_and_data, label=label, method=method, seed=seed, progress=progress, device=device
        )
    rows = [result.to_dict(feature_names) for result in results]
    if plot is not None:
        from gnn_explain.plots.gallery import plot_generated_graphs

        plot_generated_graphs(results, feature_names).savefig(plot, dpi=150)
        print_stderr(f"wrote {plot}")
    if as_json:
        print_json(rows)
    else:
        print_table([row | {"edges": [f"{u}-{v}" for u, v in row["edges"]]} for row in rows])
