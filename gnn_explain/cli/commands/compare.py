"""`gnn-explain compare`."""

from typing import Annotated

import typer

from embinterp.utils.console import print_json, print_stderr, show_progress
from gnn_explain.cli import options
from gnn_explain.methods import get_method


def compare(
    factory: options.Factory,
    weights: options.Weights = None,
    data: options.DataSource = None,
    nodes: options.Nodes = None,
    links: options.Links = None,
    graphs: options.Graphs = None,
    target_type: options.TargetType = None,
    methods: Annotated[
        str, typer.Option(help="The methods to compare, as in shapley,saliency; by default, all.")
    ] = "",
    output_kind: options.OutputKind = None,
    seed: options.Seed = 0,
    plot: options.Plot = None,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Rank the methods by their faithfulness to your model, against random scores."""
    targets = options.parse_targets(nodes, links, graphs, target_type)
    options.check_destination(plot, figure=True)

    from gnn_explain.metrics.comparison import compare as compare_methods
    from gnn_explain.model_loading import load_model_and_data

    explainers = [get_method(name) for name in options.split_comma_list(methods)] or None
    model, graph = load_model_and_data(factory, weights, data)
    if weights is None:
        print_stderr("no --weights: explaining the model as its factory returns it")
    with show_progress() as progress:
        comparison = compare_methods(
            model,
            graph,
            explainers,
            seed=seed,
            output=output_kind,
            device=device,
            progress=progress,
            **targets,
        )
    if plot is not None:
        comparison.plot(plot)
        print_stderr(f"wrote {plot}")
    if as_json:
        print_json(comparison.to_dict())
        return
    for name, reason in comparison.skipped.items():
        print_stderr(f"skipped {name}: {reason}")
    typer.echo(comparison)
