"""The command `check`."""

from typing import Any

import typer

from embinterp.cli.options import GraphArgument, JsonOption, with_groups
from embinterp.cli.read_options import READING
from embinterp.utils.console import create_app, print_json
from embinterp.utils.escaping import escape_control_characters
from embinterp.utils.tables import print_table

commands = create_app()

_SEPARATOR_NAMES = {" ": "whitespace", "\t": "tab"}


@commands.command()
@with_groups(read_options=READING)
def check(graph: GraphArgument, as_json: JsonOption = False, *, read_options: dict[str, Any]) -> None:
    """Show how a graph file would be read, without training."""
    from embinterp.api.check import check as check_graph

    report = check_graph(graph, **read_options)
    if as_json:
        print_json(report)
        return
    separator = report["separator"]
    fields = {
        "format": report["format"],
        "separator": separator and _SEPARATOR_NAMES.get(separator, repr(separator)),
        "header": {True: "yes", False: "no"}.get(report["header"]),
        "nodes": f"{report['nodes']:,}",
        "edges": f"{report['edges']:,}, {'weighted' if report['weighted'] else 'unweighted'}",
    }
    for name, value in [*fields.items(), *(("note", note) for note in report["notes"])]:
        if value is not None:
            typer.echo(f"{name:<11}{escape_control_characters(value)}")
    typer.echo()
    if report["columns"]:
        print_table(report["columns"], "Columns")
    print_table([edge | {"weight": f"{edge['weight']:g}"} for edge in report["first_edges"]], "First edges")
