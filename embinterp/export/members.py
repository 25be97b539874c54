"""CSV, Parquet and GMT writers for the table of `Run.members`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
from pyarrow import csv

from embinterp.errors import SettingsError
from embinterp.utils.escaping import escape_formula
from embinterp.utils.formatting import format_names
from embinterp.utils.output_file import create_output_file

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = (".csv", ".parquet", ".gmt")
_INVALID_GMT_FIELD = re.compile(r"[\t\r\n]|\A\s|\s\Z|\A\Z")


def write_members(table: pd.DataFrame, path: Path, *, spreadsheet: bool, overwrite: bool) -> None:
    """Write `table` atomically, in the format of the suffix of `path`. `spreadsheet` applies to CSV only."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise SettingsError(f"path must end in one of {', '.join(SUFFIXES)}, got {path.name!r}")
    with create_output_file(path, overwrite) as staging_path:
        if suffix == ".parquet":
            table.to_parquet(staging_path, index=False)
        elif suffix == ".gmt":
            staging_path.write_text(_format_gmt(table), encoding="utf-8", newline="\n")
        else:
            if spreadsheet:
                table = table.assign(**{key: _escape_formulas(table[key]) for key in ("node", "dimension")})
            csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), staging_path)


def _escape_formulas(column: pd.Series) -> pd.Index:
    codes, texts = column.factorize()
    return texts.map(escape_formula).take(codes)


def _format_gmt(table: pd.DataFrame) -> str:
    """Return one line per dimension: its name, a description, and its members, separated by tabs."""
    if invalid_ids := list(filter(_INVALID_GMT_FIELD.search, table["node"].unique())):
        raise SettingsError(
            f"GMT cannot store ids that are empty, or have a tab, a line break or surrounding white space: "
            f"{format_names(invalid_ids)}; use .csv or .parquet"
        )
    return "".join(
        "\t".join([str(dimension), "embinterp dimension", *nodes.tolist()]) + "\n"
        for dimension, nodes in table.groupby("dimension", sort=False)["node"]
    )
