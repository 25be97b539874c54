"""`gnn-explain bench`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from embinterp.utils.console import print_json, print_stderr, show_progress
from embinterp.utils.tables import print_table
from gnn_explain.benchmarks import list_benchmark_names
from gnn_explain.cli.options import Device, Json, Plot, Seed, check_destination, split_comma_list


def bench(
    name: Annotated[str, typer.Argument(help=f"One of {', '.join(list_benchmark_names())}.")],
    methods: Annotated[str, typer.Option(help="Comma-separated method names, or all.")] = "",
    metrics: Annotated[str, typer.Option(help="Comma-separated metric names, as in auc,f1.")] = "",
    data: Annotated[Path | None, typer.Option(help="The data directory, if not generated.")] = None,
    seeds: Annotated[int, typer.Option(min=1, help="The number of models to train and explain.")] = 3,
    seed: Seed = 0,
    limit: Annotated[int | None, typer.Option(min=1, help="Explain at most this many targets.")] = None,
    plot: Plot = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Score methods on a task with ground-truth explanations, with random scores as a baseline."""
    check_destination(plot, figure=True)

    from gnn_explain.benchmarks import runner

    with show_progress() as progress:
        options: dict[str, Any] = {"seeds": seeds, "seed": seed, "limit": limit, "device": device}
        options["metrics"] = split_comma_list(metrics)
        result = runner.bench(
            name, split_comma_list(methods), data_directory=data, progress=progress, **options
        )
    if plot is not None:
        from gnn_explain.plots.bench import bench_plot

        bench_plot(result).savefig(plot, dpi=150)
    if as_json:
        print_json(result)
        return
    for label, reason in result["skipped"].items():
        print_stderr(f"skipped {label}: {reason}")
    _print_result(result)


def _print_result(result: dict[str, Any]) -> None:
    rows = result["methods"]
    metrics = list(
        {name: 0 for row in rows.values() for name in row if name not in ("method", "tuned", "settings")}
    )
    sample_description = f"{len(result['seeds'])} seeds" if len(result["seeds"]) > 1 else "targets"
    title = f"{result['benchmark']}: model accuracy {_format_metric(result['model']['accuracy'])}"
    print_table(
        [
            {"method": label} | {name: _format_metric(row.get(name)) for name in metrics}
            for label, row in rows.items()
        ],
        f"{title}; {result['targets']:,} targets; ± is the standard deviation over {sample_description}",
    )


def _format_metric(summary: dict[str, Any] | None) -> str:
    return "-" if not summary or summary["mean"] is None else f"{summary['mean']:.3f} ± {summary['std']:.3f}"
