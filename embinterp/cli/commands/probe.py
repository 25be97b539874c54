"""The command `probe`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from embinterp.cli.options import (
    EMBEDDING,
    CommunitiesOption,
    GraphArgument,
    JsonOption,
    OverwriteOption,
    with_groups,
)
from embinterp.cli.read_options import READING
from embinterp.utils.console import create_app, print_json, print_stderr, show_progress
from embinterp.utils.tables import print_table

commands = create_app()

_COLUMNS = {
    "property": "property",
    "metric": "metric",
    "predictability": "predictability",
    "predictability_shuffled": "shuffled",
    "variance_explained": "variance explained",
    "variance_explained_shuffled": "shuffled ",
    "nodes": "nodes",
}


@commands.command()
@with_groups(options={"seed": EMBEDDING["seed"]} | READING)
def probe(
    graph: GraphArgument,
    embedding: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Vectors from any tool, or a run.")
    ] = None,
    communities: CommunitiesOption = None,
    attributes: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Node attributes or words to probe.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="A PNG, SVG or PDF file for the plot."),
    ] = None,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    options: dict[str, Any],
) -> None:
    """Measure which node properties an embedding encodes. A run directory as GRAPH probes that run."""
    from embinterp.api.probe import probe as probe_embedding

    with show_progress() as progress:
        results = probe_embedding(
            graph,
            embedding,
            communities=communities,
            attributes=attributes,
            plot=output,
            overwrite=overwrite,
            progress=progress,
            **options,
        )
    for note in results.attrs["notes"]:
        print_stderr(note)
    rows = results.astype(object).where(results.notna(), None).to_dict("records")
    if as_json:
        return print_json({**results.attrs, "results": rows})
    for name in results["vectors"].unique():
        print_table(
            [
                {header: row[key] for key, header in _COLUMNS.items()}
                for row in rows
                if row["vectors"] == name
            ],
            f"What the {name} encodes (communities: {results.attrs['communities']})",
        )
    typer.echo("Both measures are cross-validated: 1 is perfect, and the shuffled control shows chance.")
    if output:
        print_stderr(f"Wrote {output}")
