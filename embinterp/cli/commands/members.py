"""The commands `members` and `rename`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from embinterp.cli.formatting import print_line
from embinterp.cli.options import JsonOption, OverwriteOption, RunArgument, with_groups
from embinterp.cli.read_options import ENCODING
from embinterp.errors import SettingsError
from embinterp.utils.console import create_app, print_json
from embinterp.utils.tables import print_table

commands = create_app()


@commands.command()
def members(
    run_directory: RunArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="A .csv, .parquet or .gmt file.")
    ] = None,
    min_membership: Annotated[
        float | None,
        typer.Option(metavar="X", help="The membership from which a node is always listed. [default: 0.4]"),
    ] = None,
    spreadsheet: Annotated[
        bool, typer.Option(help="In CSV, prefix an apostrophe to text such as =1+1.")
    ] = True,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """List the members of each dimension."""
    from embinterp.api.run import load

    options = {} if min_membership is None else {"min_membership": min_membership}
    table = load(run_directory).members(output, spreadsheet=spreadsheet, overwrite=overwrite, **options)
    if output is None:
        (print_json if as_json else print_table)(table.to_dict("records"))
        return
    n_nodes, n_dims = table["node"].nunique(), table["dimension"].nunique()
    if as_json:
        print_json({"path": str(output), "rows": len(table), "nodes": n_nodes, "dims": n_dims})
    else:
        print_line(
            f"Wrote {output}: {len(table):,} memberships of {n_nodes:,} nodes in {n_dims:,} dimensions"
        )


@commands.command()
@with_groups(read_options=ENCODING)
def rename(
    run_directory: RunArgument,
    assignments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[DIM=NAME]...", help="A new name. DIM= restores the default name."),
    ] = None,
    attributes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Name dimensions after their enriched attributes.")
    ] = None,
    as_json: JsonOption = False,
    *,
    read_options: dict[str, Any],
) -> None:
    """Store names for dimensions in a run."""
    from embinterp.api.run import REPORT_FILE_NAME, load

    names: dict[int | str, str | None] = {}
    for assignment in assignments or []:
        dim, separator, name = assignment.partition("=")
        if not separator:
            raise SettingsError(f"each argument must have the form DIM=NAME, got {assignment!r}")
        names[dim] = name or None
    run = load(run_directory).rename(names or None, attributes=attributes, **read_options)
    run.save(run_directory, report=(run_directory / REPORT_FILE_NAME).exists())
    labels = {dimension.name: dimension.label for dimension in run.dimensions if dimension.label}
    if as_json:
        print_json(labels)
    else:
        rows = [{"dimension": name, "name": label} for name, label in labels.items()]
        print_table(rows, f"Names stored in {run_directory}")
