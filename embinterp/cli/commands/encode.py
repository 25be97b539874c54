"""The command `encode`."""

from pathlib import Path
from typing import Annotated

import typer

from embinterp.cli.options import JsonOption, RunArgument
from embinterp.utils.console import create_app, print_json, show_progress
from embinterp.utils.escaping import escape_control_characters

commands = create_app()


@commands.command()
def encode(
    run: RunArgument,
    vectors: Annotated[Path, typer.Argument(metavar="VECTORS", help="A Parquet file or directory.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The Parquet directory to write or resume.")
    ],
    id_column: Annotated[str | None, typer.Option(metavar="NAME", help="[default: node or id]")] = None,
    vector_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="[default: the list column, or all float columns]")
    ] = None,
    min_membership: Annotated[float, typer.Option(metavar="X", help="The smallest value to write.")] = 0.1,
    threads: Annotated[int | None, typer.Option(metavar="N", help="[default: all cores]")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Delete earlier memberships in DIR.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Stream vectors of any size through a run's encoder, and write their memberships."""
    from embinterp.api.encode import encode_dataset
    from embinterp.utils.parallel import connect_scheduler

    with connect_scheduler(scheduler) as client, show_progress() as progress:
        summary = encode_dataset(
            run,
            vectors,
            output,
            id_column=id_column,
            vector_column=vector_column,
            min_membership=min_membership,
            threads=threads,
            executor=client,
            overwrite=overwrite,
            progress=progress,
        )
    if as_json:
        return print_json(summary)
    message = f"Wrote {output}: {summary['memberships']:,} memberships of {summary['vectors']:,} vectors"
    if summary["resumed_partitions"]:
        message += (
            f" ({summary['resumed_partitions']:,} of {summary['partitions']:,} partitions were complete)"
        )
    typer.echo(escape_control_characters(message))
