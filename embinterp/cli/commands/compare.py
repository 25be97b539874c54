"""The command `compare`."""

from pathlib import Path
from typing import Annotated

import typer

from embinterp.cli.formatting import print_line
from embinterp.cli.options import JsonOption, OverwriteOption
from embinterp.utils.console import create_app, print_json
from embinterp.utils.tables import print_table

commands = create_app()


@commands.command()
def compare(
    run_a: Annotated[Path, typer.Argument(metavar="RUN_A", help="The directory of the earlier run.")],
    run_b: Annotated[Path, typer.Argument(metavar="RUN_B", help="The directory of the later run.")],
    scale: Annotated[
        str | None, typer.Option(metavar="NAME", help="The scale to compare. [default: community]")
    ] = None,
    plot: Annotated[
        Path | None,
        typer.Option("--plot", "--output", "-o", metavar="FILE", help="Draw the flows to a PNG, SVG or PDF."),
    ] = None,
    top: Annotated[int, typer.Option(metavar="K", min=1, help="The number of moved nodes to print.")] = 10,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Match the dimensions of two runs, and show what changed."""
    from embinterp.api.compare import compare

    comparison = compare(run_a, run_b, scale=scale)
    if plot is not None:
        comparison.plot(plot, overwrite=overwrite)
    if as_json:
        print_json(comparison.to_dict())
        return
    rows = [
        event | {key: " + ".join(event[key]) or None for key in ("before", "after")}
        for event in comparison.events
    ]
    print_table(rows, f"Dimensions (scale: {comparison.scale})")
    if moved := comparison.moved:
        suffix = f" (the first {top:,} of {len(moved):,}; --json lists all)" if len(moved) > top else ""
        print_table(moved[:top], f"Moved nodes{suffix}")
    print_line(comparison.summary)
    if comparison.added_nodes or comparison.removed_nodes:
        print_line(
            f"Nodes added: {len(comparison.added_nodes):,}. Nodes removed: {len(comparison.removed_nodes):,}."
        )
    if plot is not None:
        print_line(f"Wrote {plot}")
