"""Named columns from text, Parquet, JSON records or a data frame."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from embinterp.errors import InputError
from embinterp.read import limits
from embinterp.read.ambiguity import Reading
from embinterp.read.cells import from_strings, is_nonempty, match_pattern, pc, take_cells, to_numpy
from embinterp.read.column_names import is_index_name, is_known_name
from embinterp.read.delimited.framing import has_unnamed_index
from embinterp.read.delimited.numbers import is_mostly_numeric, parse_numbers
from embinterp.read.delimited.rows import Rows
from embinterp.read.input_file import InputFile, quote_value
from embinterp.read.node_tokens import format_value, to_list
from embinterp.utils.escaping import unescape_formula
from embinterp.utils.formatting import format_names

_SAMPLE_SIZE = 100
_MAX_DISPLAYED_COLUMNS = 8
_ALL_ROWS = slice(None)


@dataclass(frozen=True, eq=False)
class Table:
    """A table whose columns are converted on demand."""

    file: InputFile
    names: list[str]  # `column 1`, `column 2`, ... without a header
    get_column: Callable[[int, slice], pa.Array]  # selected rows of a column, in the stored type
    lines: NDArray[np.int64]  # the line or row number of each row, for messages
    rows: Rows | None = None
    has_header: bool = True
    has_comment_header: bool = False
    is_keyed: bool = False  # whether the first column is known to hold node ids

    @classmethod
    def from_rows(cls, rows: Rows, names: list[str] | None = None) -> Table:
        if names is not None and rows.max_width > len(names):
            row = int(np.argmax(rows.widths > len(names)))
            problem = f"{rows.widths[row]} fields under {len(names)} column names"
            raise rows.build_error(row, f"{problem}; put quotes around a field that contains the separator")
        default_names = [f"column {index + 1}" for index in range(rows.max_width)]
        return cls(rows.file, names or default_names, rows.get_column, rows.lines, rows, names is not None)

    @classmethod
    def from_rows_with_header(cls, rows: Rows) -> Table:
        """Use the first row as the header, and drop its copies, which concatenated files contain."""
        header, body = rows.get_row(0), rows[1:]
        if all(map(is_known_name, header[:2])) and rows.is_repeated(header[-1]):
            is_copy = body.widths == len(header)
            for column, name in enumerate(header[:10]):
                is_copy &= to_numpy(pc.equal(body.get_column(column), from_strings([name])[0]))
            body = body[~is_copy]
        return cls.from_rows(body, [""] * has_unnamed_index(rows.head) + header)

    @classmethod
    def from_columns(cls, file: InputFile, names: list[str], columns: list[pa.Array]) -> Table:
        lines = np.arange(len(columns[0]) if columns else 0) + file.is_file  # files number rows from 1
        return cls(file, names, lambda column, selection: _select_rows(columns[column], selection), lines)

    @classmethod
    def from_records(cls, file: InputFile, records: Sequence[Mapping[Any, Any]], ids: Any = None) -> Table:
        """Build a table with a row for each record, and with `ids`, if given, as an unnamed first column."""
        file.location_unit = "record"
        keys = list(dict.fromkeys(key for record in records for key in record))
        limits.check_size(file.name, 8 * len(keys) * len(records), len(file.data) or limits.MAX_BYTES)
        columns = {} if ids is None else {"": list(map(format_value, ids))}
        for key in keys:
            columns[str(key)] = ["|".join(map(format_value, to_list(record.get(key)))) for record in records]
        table = cls.from_columns(file, list(columns), list(map(from_strings, columns.values())))
        return replace(table, is_keyed=ids is not None)

    @classmethod
    def from_parquet(cls, file: InputFile) -> Table:
        """Read a Parquet file, or a directory of them with optional Hive partitions."""
        from pyarrow import parquet

        def check_metadata(metadata: Any, stored_size: int) -> None:
            size = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
            limits.check_size(file.name, max(size, 8 * metadata.num_rows * metadata.num_columns), stored_size)

        file.location_unit = "row"
        with file.wrap_errors("Parquet"):
            reader: Any
            if file.directory:
                reader = parquet.ParquetDataset(file.directory)
                for fragment in reader.fragments:
                    check_metadata(fragment.metadata, Path(fragment.path).stat().st_size)
            else:
                reader = parquet.ParquetFile(pa.BufferReader(file.data))
                check_metadata(reader.metadata, len(file.data))
            table = reader.read()
            table.validate(full=True)
            return cls.from_columns(file, table.column_names, [x.combine_chunks() for x in table.columns])

    @classmethod
    def from_frame(cls, frame: Any, include_index: bool = False) -> Table:
        """Wrap a pandas, Polars or Arrow table. With `include_index`, pandas' index is the first column."""
        file = InputFile("the data frame", location_unit="row")
        if not hasattr(frame, "iloc"):
            table = pa.table(frame)
            return cls.from_columns(file, table.column_names, [x.combine_chunks() for x in table.columns])
        columns = [(frame.index.name or "", frame.index)] * include_index + list(frame.items())

        def get_column(column: int, selection: slice) -> pa.Array:
            values = getattr(columns[column][1], "iloc", columns[column][1])[selection]
            try:
                array = pa.array(values, from_pandas=True)
            except pa.ArrowException, OverflowError:  # objects of mixed types
                return from_strings(list(map(format_value, values)))
            return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array

        return cls(file, [str(name) for name, _ in columns], get_column, np.arange(len(frame)))

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def data_columns(self) -> list[int]:
        """The columns other than an unnamed index."""
        return [column for column, name in enumerate(self.names) if not is_index_name(name)]

    def build_error(self, row: Any, message: str) -> InputError:
        return self.file.build_error(message, self.lines[row])

    def build_ambiguity_error(self, problem: str, readings: list[Reading], line: Any = None) -> InputError:
        """Build the error that shows the first values of each column, and the possible `readings`."""
        names = [f"{quote_value(name)} " * self.has_header for name in self.names[:_MAX_DISPLAYED_COLUMNS]]
        examples = (", ".join(map(quote_value, self.sample_column(i)[:3])) for i in range(len(names)))
        columns = list(map("{}({})".format, names, examples, strict=True))
        listing = ", ".join(f"{index}: {column}" for index, column in enumerate(columns, 1))
        listing += f" and {len(self.names) - len(columns):,} more" * (len(self.names) > len(columns))
        return self.file.build_ambiguity_error(f"{problem}. The columns are {listing}", readings, line)

    def resolve_column(self, value: object, flag: str) -> int:
        """Return the column that the option `flag` selects by name, in any case, or by number from 1."""
        text = str(value).strip()
        for normalize in (str, str.casefold):
            if normalize(text) in (names := list(map(normalize, self.names))):
                return names.index(normalize(text))
        if text.isdecimal() and len(text) < 9 and 1 <= int(text) <= len(self.names):
            return int(text) - 1
        problem = f"{flag} {quote_value(text)} is not among the columns {format_names(self.names, 10)}"
        raise self.file.build_error(problem)

    def get_texts(self, column: int, selection: slice = _ALL_ROWS) -> pa.Array:
        """Return a column as text, with empty cells for nulls. Integral floats lose their `.0`."""
        cells = self.get_column(column, selection)
        if pa.types.is_floating(cells.type):
            values = cells.to_numpy(zero_copy_only=False).astype(np.float64)
            if (np.isnan(values) | ((values == np.round(values)) & (np.abs(values) < 2**63))).all():
                cells = pa.array(values, from_pandas=True).cast(pa.int64(), safe=False)
        try:
            if isinstance(cells, pa.ListArray | pa.LargeListArray):
                cells = pc.binary_join(cells.cast(pa.list_(pa.string())), "|")
            cells = cells.cast(pa.large_string())
        except pa.ArrowException:
            raise self.file.build_error(f"{self.names[column]!r:.60} is neither text nor numeric") from None
        return cells.fill_null("") if cells.null_count else cells

    def get_ids(self, column: int) -> pa.Array:
        """Return a column of ids. In a CSV column named `node`, undo the exporter's formula escaping."""
        cells = self.get_texts(column)
        is_export = self.rows and self.rows.dialect.separator == "," and self.names[column] == "node"
        if is_export and pc.starts_with(cells, "'").true_count:
            return from_strings(list(map(unescape_formula, cells.to_pylist())))
        return cells

    def interleave_columns(self, columns: Sequence[int]) -> pa.Array | pa.ChunkedArray:
        """Return the text of `columns` in row-major order."""
        if self.rows is not None:
            return self.rows.interleave_columns(columns)
        cells = pa.concat_arrays([self.get_texts(column) for column in columns])
        return take_cells(cells, np.arange(len(cells)).reshape(len(columns), -1).ravel("F"))

    def sample_column(self, column: int) -> list[str]:
        """Return the first non-empty cells of a column; none if its type is nested."""
        if pa.types.is_nested(self.get_column(column, slice(1)).type):
            return []
        sample = list(filter(None, self.get_texts(column, slice(_SAMPLE_SIZE)).to_pylist()))
        if sample or len(self) <= _SAMPLE_SIZE:
            return sample
        cells = self.get_texts(column)
        return take_cells(cells, np.flatnonzero(is_nonempty(cells))[:_SAMPLE_SIZE]).to_pylist()

    def is_numeric(self, column: int) -> bool:
        return is_mostly_numeric(self.sample_column(column))

    def has_fractions(self, column: int) -> bool:
        """Return whether a numeric column has non-integers, so that it holds neither ids nor labels."""
        pattern = r"-?(\d*[.,]\d*[1-9].*|.+[eE]-\d+)"
        return self.is_numeric(column) and bool(match_pattern(self.get_texts(column), pattern).any())

    def get_numbers(self, column: int, hint: str = "") -> NDArray[np.float64]:
        """Return a column's numbers, with NaN for missing values. `hint` ends the error about other cells."""
        cells = self.get_column(column, _ALL_ROWS)
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or cells.type == pa.bool_():
            cells = cells.cast(pa.float64(), safe=False)
            return to_numpy(cells.fill_null(np.nan) if cells.null_count else cells)

        def build_error(row: int, message: str) -> InputError:
            return self.build_error(row, f"in {quote_value(self.names[column])}, {message}{hint}")

        if self.rows is None:
            return parse_numbers(self.get_texts(column), build_error)
        return parse_numbers(cells, build_error, self.rows.dialect.separator)

    def get_matrix(self, columns: Iterable[int]) -> NDArray[np.float64]:
        """Return numeric `columns` as a matrix, with 0 for missing values."""
        return np.column_stack([np.nan_to_num(self.get_numbers(column), posinf=np.inf) for column in columns])


def _select_rows(array: pa.Array, selection: slice) -> pa.Array:
    return (
        take_cells(array, np.arange(*selection.indices(len(array)))) if selection.step else array[selection]
    )


def is_record_list(document: Any) -> bool:
    return isinstance(document, list) and set(map(type, document)) == {dict}


def is_frame(value: object) -> bool:
    return hasattr(value, "columns") and (hasattr(value, "iloc") or hasattr(value, "__arrow_c_stream__"))


def is_parquet(file: InputFile) -> bool:
    has_signature = file.data[:4] == b"PAR1" and (file.data[-4:] == b"PAR1" or file.suffix == "parquet")
    return has_signature or file.directory is not None
