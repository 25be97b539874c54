"""Vectorized text output: Arrow kernels format and join the cells, instead of a Python loop."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from embinterp.read.cells import from_numpy, from_strings, pc, take_cells

type TextPart = str | Sequence[str] | NDArray[np.number] | pa.Array
"""A constant string, or a column with one string or number per line."""


def to_arrow_text(values: TextPart) -> pa.Array | pa.Scalar:
    """Convert `values` to Arrow strings. A float gets the shortest form that round-trips."""
    if isinstance(values, str):
        return from_strings([values])[0]
    if isinstance(values, np.ndarray):
        return from_numpy(values).cast(pa.large_string())
    return values if isinstance(values, pa.Array) else from_strings(values)


def format_matrix_rows(
    matrix: NDArray[np.floating], separator: str, prefixes: Sequence[str] | None = None
) -> pa.Array:
    """Return one string per row: its values joined by `separator`, each after its column's prefix."""
    n_rows, n_columns = matrix.shape
    cells = to_arrow_text(matrix.ravel())
    if prefixes:
        cells = _concatenate_parts(
            take_cells(to_arrow_text(prefixes), np.tile(np.arange(n_columns), n_rows)), cells
        )
    rows = pa.LargeListArray.from_arrays(from_numpy(np.arange(n_rows + 1) * n_columns), cells)
    return pc.binary_join(rows, to_arrow_text(separator))


def write_lines(file: BinaryIO, *parts: TextPart) -> None:
    """Write one line per row, as the concatenation of `parts`."""
    lines = _concatenate_parts(*parts, "\n")
    _, offsets, data = lines.buffers()
    file.write(data[: np.frombuffer(offsets, dtype=np.int64)[len(lines)]])


def _concatenate_parts(*parts: TextPart) -> pa.Array:
    return pc.binary_join_element_wise(*map(to_arrow_text, parts), to_arrow_text(""))
