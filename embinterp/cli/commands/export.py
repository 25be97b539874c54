"""The commands `export` and `transform`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from embinterp.cli.formatting import print_line
from embinterp.cli.options import JsonOption, OverwriteOption, RunArgument, with_groups
from embinterp.cli.read_options import READING
from embinterp.utils.console import create_app, print_json
from embinterp.utils.tables import print_table

commands = create_app()

_SpreadsheetOption = Annotated[
    bool, typer.Option(help="In CSV, prefix an apostrophe to ids that a spreadsheet would evaluate.")
]
_MAX_PREVIEW_ROWS = 20


@commands.command()
def export(
    directory: RunArgument,
    format: Annotated[
        str | None,
        typer.Option(metavar="word2vec|csv|parquet|gexf|graphml", help="[default: by the file's suffix]"),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="[default: RUN-vectors.SUFFIX]")
    ] = None,
    spreadsheet: _SpreadsheetOption = True,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write the vectors in another tool's format."""
    from embinterp.api.run import load
    from embinterp.export.vectors import SUFFIXES, choose_format

    format = choose_format(format, output)
    output = output or Path(f"{directory.resolve().name}-vectors{SUFFIXES[format]}")
    summary = load(directory).export(output, format, spreadsheet=spreadsheet, overwrite=overwrite)
    if as_json:
        print_json(summary)
    else:
        print_line(f"Wrote {output}: {summary['nodes']:,} nodes, {summary['dims']} dimensions")


@commands.command()
@with_groups(read_options=READING)
def transform(
    directory: RunArgument,
    edges: Annotated[
        str, typer.Argument(metavar="EDGES", help="A graph file that links new nodes to known ones.")
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="A .csv, .parquet or .emb file.")
    ] = None,
    spreadsheet: _SpreadsheetOption = True,
    overwrite: OverwriteOption = False,
    as_json: JsonOption = False,
    *,
    read_options: dict[str, Any],
) -> None:
    """Compute vectors for new nodes without refitting."""
    from embinterp.analysis.summaries import build_transform_rows
    from embinterp.api.run import load

    run = load(directory)
    result = run.transform(edges, **read_options)
    if output:
        run.export(output, spreadsheet=spreadsheet, vectors=result, overwrite=overwrite)
    rows = build_transform_rows(run._analysis, result)
    if as_json:
        nodes = [row | {"vector": vector.tolist()} for row, vector in zip(rows, result.vectors, strict=True)]
        names = run._analysis.get_dimension_names()
        return print_json({"dimensions": names, "nodes": nodes, "unplaced": result.unplaced})
    preview = rows[:_MAX_PREVIEW_ROWS] if output else rows
    print_table(preview, "New nodes" if len(preview) == len(rows) else f"The first {len(preview)} new nodes")
    print_line(
        f"Placed {len(rows):,}. " + (f"Wrote {output}" if output else "Add -o FILE to save their vectors.")
    )
