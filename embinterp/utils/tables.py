"""Terminal tables of JSON-serializable rows.

`rich.table.Table` takes 60 times as long for 2,000 rows, and `predict` prints one row per input pair.
"""

import shutil
import sys
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import typer

from embinterp.utils.escaping import escape_control_characters
from embinterp.utils.formatting import format_cell

_MAX_PADDING = 72  # a longer cell is not truncated, but does not widen its column


def print_table(rows: Sequence[Mapping[str, Any]], title: str | None = None) -> None:
    """Print one line per row under the first row's keys, then a blank line. Cells are escaped.

    In a terminal, a last column of lists is truncated to the width. Piped output is never truncated.
    """
    from rich.cells import cell_len, set_cell_size

    if title:
        typer.secho(escape_control_characters(title), bold=True)
    if not rows:
        typer.echo("none\n")
        return

    columns = []
    for key in rows[0]:
        values = [row.get(key) for row in rows]
        cells = [escape_control_characters(key.replace("_", " ")), *map(format_cell, values)]
        lengths = list(map(cell_len, cells))
        width = min(max(lengths), _MAX_PADDING)
        padding = [" " * (width - length) for length in lengths]
        numeric = any(isinstance(value, Real) and not isinstance(value, bool) for value in values)
        columns.append(
            list(map(str.__add__, *((padding, cells) if numeric else (cells, padding)), strict=True))
        )

    header, *lines = ("  ".join(cells).rstrip() for cells in zip(*columns, strict=True))
    if sys.stdout.isatty() and isinstance(values[0], list):
        max_width = max(shutil.get_terminal_size().columns, cell_len(header))
        lines = [
            set_cell_size(line, max_width - 1) + "…" if cell_len(line) > max_width else line for line in lines
        ]
    typer.secho(header, dim=True)
    typer.echo("\n".join(lines) + "\n")
