"""The command `predict`."""

import os
from typing import Annotated, Any

import typer

from embinterp.cli.options import JsonOption, RunArgument, with_groups
from embinterp.cli.read_options import READING
from embinterp.errors import SettingsError
from embinterp.utils.console import create_app, print_json
from embinterp.utils.tables import print_table

commands = create_app()

_PAIR_OPTIONS = (
    "format",
    "source",
    "target",
    "header",
    "comment",
    "missing",
    "sheet",
    "encoding",
    "bipartite",
)
_SUGGESTION_COLUMNS = {
    "source": "source",
    "target": "target",
    "rank_score": "rank score",
    "dimension_factor": "= dimensions",
    "local_factor": "× local",
    "dimension": "dimension",
    "share": "share",
    "three_step_paths": "3-step paths",
    "common_neighbors": "common neighbors",
    "via": "via",
}


@commands.command()
@with_groups(read_options={name: READING[name] for name in _PAIR_OPTIONS})
def predict(
    run_directory: RunArgument,
    pairs: Annotated[
        str | None,
        typer.Argument(metavar="[PAIRS]", help="A file of candidate links, or a node to suggest links for."),
    ] = None,
    node: Annotated[str | None, typer.Option(metavar="ID", help="Suggest new links for this node.")] = None,
    top: Annotated[
        int | None,
        typer.Option(
            metavar="K", help="The number of suggestions; without a node, for the whole graph. [default: 10]"
        ),
    ] = None,
    as_json: JsonOption = False,
    *,
    read_options: dict[str, Any],
) -> None:
    """Score candidate links, or suggest new ones for a node or for the whole graph."""
    from embinterp.api.run import load

    if (pairs is not None and node is not None) or (pairs, node, top) == (None, None, None):
        raise SettingsError(
            "give either a file of PAIRS to score, or --node ID or --top K to get suggestions"
        )
    run = load(run_directory)
    if pairs is not None:
        is_node, is_file = run.graph.find([pairs])[0] >= 0, pairs == "-" or os.path.lexists(pairs)
        if top is not None and is_file and not is_node:
            raise SettingsError("--top suggests links; leave it out to score a file of pairs")
        if top is not None or (is_node and not is_file):
            node, pairs = pairs, None
    if pairs is None and read_options:
        raise SettingsError(f"--{next(iter(read_options))} applies to a file of PAIRS, not to suggestions")

    rows = (
        run.suggest(node, 10 if top is None else top) if pairs is None else run.predict(pairs, **read_options)
    )
    if as_json:
        print_json(rows)
    elif pairs is not None:
        print_table(rows)
    else:
        print_table([{header: row[key] for key, header in _SUGGESTION_COLUMNS.items()} for row in rows])
        typer.echo("A factor of 1 is that of a typical edge. Local evidence is short paths and degrees.")
