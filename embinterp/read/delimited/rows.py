"""Rows of varying length, stored as one Arrow array with offsets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from embinterp.errors import InputError
from embinterp.read.cells import compute_offsets, from_offsets, from_strings, pc, take_cells
from embinterp.read.delimited.dialect import Dialect
from embinterp.read.input_file import InputFile

_CELLS_PER_CHUNK = 1 << 19
_HEAD_ROW_COUNT = 60
_HEAD_CELL_COUNT = 2_000


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of a text file, without blank lines and comments. Indexing selects rows and copies no text."""

    file: InputFile
    dialect: Dialect
    cells: pa.Array  # unquoted and trimmed; the last cell is an empty sentinel that is in no row
    starts: NDArray[np.int64]  # the index in `cells` of each row's first cell
    widths: NDArray[np.int32]  # the cell count of each row, without trailing empty cells
    padded_widths: NDArray[np.int32]  # the same, with trailing empty cells
    lines: NDArray[np.int64]  # the line number at which each row starts

    @classmethod
    def concatenate(cls, blocks: Iterable[Rows]) -> Rows:
        """Concatenate `blocks`, copying each as it arrives, so that the text is never in memory twice."""
        text, offsets, starts, widths, padded_widths, lines = (bytearray() for _ in range(6))
        for block in blocks:
            starts += (block.starts + len(offsets) // 8).data
            block_offsets = np.frombuffer(block.cells.buffers()[1], np.int64, len(block.cells))
            offsets += (block_offsets[:-1] + len(text)).data
            text += memoryview(block.cells.buffers()[2])[: block_offsets[-1]]
            widths += block.widths.data
            padded_widths += block.padded_widths.data
            lines += block.lines.data
        offsets += np.full(2, len(text), dtype=np.int64).data
        cells = from_offsets(text, np.frombuffer(offsets, np.int64))
        buffers = (starts, "i8"), (widths, "i4"), (padded_widths, "i4"), (lines, "i8")
        return cls(block.file, block.dialect, cells, *(np.frombuffer(*buffer) for buffer in buffers))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, selection: slice | NDArray[Any]) -> Rows:
        arrays: tuple[Any, ...] = (self.starts, self.widths, self.padded_widths, self.lines)
        return Rows(self.file, self.dialect, self.cells, *(array[selection] for array in arrays))

    @cached_property
    def head(self) -> list[list[str]]:
        """The first rows, which are the sample for detecting titles and headers."""
        n_rows = int(np.searchsorted(np.cumsum(self.widths[:_HEAD_ROW_COUNT]), _HEAD_CELL_COUNT))
        return [self.get_row(index) for index in range(min(len(self), max(n_rows, 12)))]

    @cached_property
    def max_width(self) -> int:
        return int(self.widths.max(initial=0))

    def get_row(self, index: int) -> list[str]:
        return self.cells.slice(self.starts[index], self.widths[index]).to_pylist()

    def get_column(self, column: int, selection: slice = slice(None)) -> pa.Array:
        return take_cells(self.cells, self[selection]._get_cell_indices(column))

    def drop_columns(self, count: int) -> Rows:
        """Return the rows without their first `count` columns."""
        widths, padded_widths = self.widths - count, self.padded_widths - count
        return replace(self, starts=self.starts + count, widths=widths, padded_widths=padded_widths)

    def interleave_columns(self, columns: Sequence[int]) -> pa.ChunkedArray:
        """Return the cells of `columns` in row-major order."""
        step, chunks = _CELLS_PER_CHUNK // len(columns) + 1, []
        for rows in (self[start : start + step] for start in range(0, len(self), step)):
            are_all_columns = list(columns) == [*range(len(columns))] and (rows.widths == len(columns)).all()
            if are_all_columns and rows.starts[-1] - rows.starts[0] == (len(rows) - 1) * len(columns):
                chunks.append(self.cells.slice(rows.starts[0], len(rows) * len(columns)))
            else:
                indices = np.column_stack([rows._get_cell_indices(column) for column in columns])
                chunks.append(take_cells(self.cells, indices.ravel()))
        return pa.chunked_array(chunks, self.cells.type)

    def flatten(self, first_column: int = 0) -> tuple[NDArray[np.int64], pa.Array]:
        """Return the row index and the text of every cell from `first_column` on."""
        sizes = np.maximum(self.widths - first_column, 0)
        row_indices = np.repeat(np.arange(len(self)), sizes)
        shifts = self.starts + first_column - compute_offsets(sizes)[:-1]
        return row_indices, take_cells(self.cells, np.arange(len(row_indices)) + shifts[row_indices])

    def count_cell(self, cell: str) -> int:
        return pc.equal(self.cells, from_strings([cell])[0]).true_count

    def is_repeated(self, cell: str) -> bool:
        return sum(row.count(cell) for row in self.head) > 1 or self.count_cell(cell) > 1

    def build_error(self, row: Any, message: str) -> InputError:
        return self.file.build_error(message, self.lines[row])

    def _get_cell_indices(self, column: int) -> NDArray[np.int64]:
        return np.where(self.widths > column, self.starts + column, len(self.cells) - 1)
