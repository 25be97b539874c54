"""`gnn-explain run`."""

from pathlib import Path
from typing import Annotated

import typer

from embinterp.utils.console import print_json, print_stderr, show_progress
from gnn_explain.cli import options
from gnn_explain.cli.summaries import format_explanation, summarize_explanation
from gnn_explain.methods import DEFAULT_METHOD, get_method, load_method, method_names


def run(
    factory: options.Factory,
    weights: options.Weights = None,
    data: options.DataSource = None,
    nodes: options.Nodes = None,
    links: options.Links = None,
    graphs: options.Graphs = None,
    target_type: options.TargetType = None,
    method: Annotated[
        str, typer.Option(help=f"One of {', '.join(method_names())}; or a file of a fitted method.")
    ] = DEFAULT_METHOD,
    settings: options.Settings = None,
    label: Annotated[
        int | None, typer.Option(help="The class to explain; by default, the predicted one.")
    ] = None,
    output_kind: options.OutputKind = None,
    seed: options.Seed = 0,
    top: Annotated[int, typer.Option(min=1, help="The number of edges, nodes and features to list.")] = 5,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Save the explanations here.")] = None,
    plot: options.Plot = None,
    report_path: Annotated[
        Path | None, typer.Option("--report", help="Write an interactive HTML page to this file.")
    ] = None,
    overwrite: options.Overwrite = False,
    device: options.Device = None,
    scheduler: Annotated[str | None, typer.Option(help="The address of a Dask scheduler.")] = None,
    as_json: options.Json = False,
) -> None:
    """Explain your own model: gnn-explain run my_model:build --weights w.npz --data graph.npz --nodes 3,7"""
    targets = options.parse_targets(nodes, links, graphs, target_type)
    options.check_destination(output)
    options.check_destination(report_path)
    options.check_destination(plot, figure=True)

    from embinterp.utils.output_file import create_output_file
    from embinterp.utils.parallel import connect_scheduler
    from gnn_explain.api import explain
    from gnn_explain.model_loading import collect_factory_sources, load_model_and_data
    from gnn_explain.results.explanation import save
    from gnn_explain.results.serialization import check_replaceable

    if output is not None:
        check_replaceable(output, "explanations")
    is_file = method not in method_names() and Path(method).is_file()
    explainer = get_method(load_method(method) if is_file else method, **options.parse_settings(settings))
    model, graph = load_model_and_data(factory, weights, data)
    if weights is None:
        print_stderr("no --weights: explaining the model as its factory returns it")
    with (
        connect_scheduler(scheduler, collect_factory_sources(factory)) as client,
        show_progress() as progress,
    ):
        results = explain(
            model,
            graph,
            explainer,
            seed=seed,
            label=label,
            output=output_kind,
            device=device,
            executor=client,
            progress=progress,
            **targets,
        )

    if output is not None:
        with create_output_file(output, overwrite) as staging_path:
            save(results, staging_path)
        print_stderr(f"wrote {output}")
    if plot is not None:
        for result in results:
            target = "-".join(map(str, result.target)) if result.task == "link" else result.target
            path = plot if len(results) == 1 else plot.with_stem(f"{plot.stem}-{target}")
            result.plot(path)
            print_stderr(f"wrote {path}")
    if report_path is not None:
        from gnn_explain.reporting import report

        report(results, report_path, model=model, data=graph, seed=seed, device=device, overwrite=overwrite)
        print_stderr(f"wrote {report_path}")
    if as_json:
        print_json([summarize_explanation(result, top) for result in results])
    else:
        typer.echo("\n".join(format_explanation(result, top) for result in results))
