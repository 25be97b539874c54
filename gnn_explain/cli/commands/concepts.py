"""`gnn-explain concepts`."""

from typing import Annotated

import typer

from embinterp.utils.console import print_json, print_stderr, show_progress
from embinterp.utils.tables import print_table
from gnn_explain.cli import options
from gnn_explain.cli.commands import _model_source


def concepts(
    source: _model_source.Source,
    weights: options.Weights = None,
    data: _model_source.Data = None,
    k: Annotated[int, typer.Option("-k", min=1, max=200, help="The number of concepts.")] = 10,
    radius: Annotated[int, typer.Option(min=1, help="The radius of example neighborhoods, in hops.")] = 2,
    names: _model_source.Names = "",
    neurons: Annotated[bool, typer.Option("--neurons", help="Also name the last layer's units.")] = False,
    seed: options.Seed = 0,
    plot: options.Plot = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Find and name the concepts that a model has learned: gnn-explain concepts ba-shapes"""
    options.check_destination(plot, figure=True)

    from gnn_explain.analysis.concepts import discover_concepts

    with show_progress() as progress:
        concept_set = discover_concepts(
            *_model_source.load_model(source, weights, data, seed, progress),
            k=k,
            radius=radius,
            feature_names=_model_source.parse_feature_names(names),
            seed=seed,
            progress=progress,
            device=device,
        )
    result = concept_set.to_dict() | ({"neurons": concept_set.name_neurons()} if neurons else {})
    if plot is not None:
        concept_set.plot(plot)
        print_stderr(f"wrote {plot}")
    if as_json:
        print_json(result)
        return
    print_table([{name: result[name] for name in ("completeness", "baseline", "fidelity")}])
    print_table(result["concepts"], "Concepts")
    print_table(result["rules"], "Rules for the model's classes")
    if neurons:
        print_table(result["neurons"], "Units of the last layer")
