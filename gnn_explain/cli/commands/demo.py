"""`gnn-explain demo`."""

from pathlib import Path
from typing import Annotated

import typer

from embinterp.utils.console import print_json, show_progress
from gnn_explain.cli import options
from gnn_explain.cli.summaries import format_explanation, summarize_explanation
from gnn_explain.methods import DEFAULT_METHOD, get_method

_OTHER_NODES = range(100, 2_700, 240)


def demo(
    node: Annotated[int, typer.Option(help="The paper to explain.")] = 10,
    method: Annotated[str, typer.Option(help="The method to explain it with.")] = DEFAULT_METHOD,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The figure's file. The HTML page gets the same stem.")
    ] = Path("explanation.png"),
    overwrite: options.Overwrite = False,
    seed: options.Seed = 0,
    device: options.Device = None,
    as_json: options.Json = False,
) -> None:
    """Train a GCN on the built-in Cora, draw one paper's explanation, and write a page with eleven more."""
    options.check_destination(output, figure=True)

    from gnn_explain.api import explain
    from gnn_explain.benchmarks.cora import load_cora, train_gcn
    from gnn_explain.reporting import report

    explainer, data, page = get_method(method), load_cora(), output.with_suffix(".html")
    nodes = list(dict.fromkeys([node, *_OTHER_NODES]))
    with show_progress() as progress:
        progress("training", 0)
        model, accuracy = train_gcn(data, seed)
        results = explain(model, data, explainer, nodes=nodes, seed=seed, device=device, progress=progress)
    results[0].plot(output, class_names=data.class_names)
    report(results, page, model=model, data=data, seed=seed, device=device, overwrite=overwrite)
    if as_json:
        summary = summarize_explanation(results[0], 5)
        print_json({"accuracy": accuracy, "plot": str(output), "report": str(page), **summary})
        return
    typer.echo(f"A 2-layer GCN on Cora: accuracy {accuracy:.3f} on held-out papers")
    typer.echo(format_explanation(results[0], 5, data.class_names))
    typer.echo(f"Drawn in {output}; open {page} for {len(results)} papers")
