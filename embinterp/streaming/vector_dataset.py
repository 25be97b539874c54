"""Reading a Parquet data set of vectors in partitions and batches."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import parquet

from embinterp.errors import InputError
from embinterp.read.cells import pc, to_numpy
from embinterp.utils.formatting import format_names, quote_name

PARTITION_ROWS = 2**17
_READ_BUFFER_BYTES = 2**16  # per column; without a buffer, Arrow loads a whole row group


@dataclass(frozen=True)
class Partition:
    """Consecutive row groups of one file."""

    path: Path
    row_groups: tuple[int, ...]
    n_rows: int


@dataclass(frozen=True)
class VectorColumns:
    """The column of ids, and either one column of lists or one numeric column per dimension."""

    id_name: str
    id_type: pa.DataType
    vector_names: tuple[str, ...]
    n_dims: int


def list_partitions(source: Path) -> list[Partition]:
    """Split a Parquet file, or the files under a directory, into partitions of about `PARTITION_ROWS` rows.

    Files and directories whose names start with `.` or `_` are metadata, and are skipped.
    """
    if not source.exists():
        raise InputError(f"{source} does not exist; vectors must be a Parquet file or directory")
    paths = [source] if source.is_file() else sorted(_iterate_data_files(source))
    partitions = []
    for path in paths:
        with _open_parquet(path) as file:
            sizes = [file.metadata.row_group(index).num_rows for index in range(file.num_row_groups)]
        keys = (np.cumsum([0, *sizes]) // PARTITION_ROWS).tolist()
        for _, group in groupby(filter(sizes.__getitem__, range(len(sizes))), keys.__getitem__):
            row_groups = tuple(group)
            partitions.append(Partition(path, row_groups, sum(sizes[index] for index in row_groups)))
    if not partitions:
        raise InputError(f"{source} contains no Parquet rows")
    return partitions


def select_columns(
    path: Path, n_dims: int, id_column: str | None, vector_column: str | None
) -> VectorColumns:
    """Identify the ids and the vectors in the schema of `path`, or raise `InputError` if ambiguous."""
    with _open_parquet(path) as file:
        schema = file.schema_arrow
    description = f"{path} has the columns {format_names(schema.names, 8)}"
    for name in (id_column, vector_column):
        if name is not None and name not in schema.names:
            raise InputError(f"there is no column {quote_name(name)}; {description}")

    id_names = [name for name in schema.names if name.lower() in ("node", "id")] or [
        field.name
        for field in schema
        if not (pa.types.is_floating(field.type) or pa.types.is_nested(field.type))
    ]
    if id_column is None and len(id_names) != 1:
        raise InputError(f"specify the ids with --id-column; {description}")
    id_name = id_names[0] if id_column is None else id_column

    list_names = [
        field.name for field in schema if _is_list(field.type) and vector_column in (None, field.name)
    ]
    float_names = [
        field.name for field in schema if pa.types.is_floating(field.type) and field.name != id_name
    ]
    if len(list_names) > 1:
        raise InputError(f"specify one of {format_names(list_names)} with --vector-column")
    if not list_names and (vector_column is not None or len(float_names) != n_dims):
        raise InputError(f"the vectors must be one column of lists, or {n_dims} float columns; {description}")
    id_type = schema.field(id_name).type
    id_type = id_type.value_type if pa.types.is_dictionary(id_type) else id_type
    return VectorColumns(id_name, id_type, tuple(list_names or float_names), n_dims)


def iterate_vectors(
    partition: Partition, columns: VectorColumns, batch_size: int
) -> Iterator[tuple[pa.Array, NDArray[np.floating]]]:
    """Yield the ids and vectors of `partition`, at most `batch_size` rows at a time."""
    names = [columns.id_name, *columns.vector_names]
    with _open_parquet(partition.path) as file:
        if missing := sorted(set(names) - set(file.schema_arrow.names)):
            raise InputError(f"{partition.path} lacks the columns {format_names(missing)} of the first file")
        for batch in file.iter_batches(batch_size, list(partition.row_groups), names, use_threads=False):
            ids = batch[columns.id_name].cast(columns.id_type)
            if ids.null_count:
                raise InputError(f"{partition.path}: the column {quote_name(columns.id_name)} has null ids")
            vectors, is_valid = _convert_vectors(batch, columns)
            if not is_valid.all():
                raise InputError(
                    f"{partition.path}: the vector of {quote_name(ids[int(is_valid.argmin())].as_py())} "
                    f"must have {columns.n_dims} finite values, like the run's input vectors"
                )
            yield ids, vectors


def _convert_vectors(batch: pa.RecordBatch, columns: VectorColumns) -> tuple[NDArray, NDArray[np.bool_]]:
    """Return the vectors of `batch` as a matrix, and whether each row is complete and finite."""
    arrays = [batch[name] for name in columns.vector_names]
    if _is_list(arrays[0].type):
        is_valid = _convert_numbers(pc.list_value_length(arrays[0])) == columns.n_dims
        if not is_valid.all():
            return np.empty(0), is_valid
        vectors = _convert_numbers(arrays[0].flatten()).reshape(-1, columns.n_dims)
    else:
        vectors = np.stack(list(map(_convert_numbers, arrays))).T.copy()
    return vectors, np.isfinite(vectors).all(axis=1)


def _convert_numbers(array: pa.Array) -> NDArray[np.floating]:
    """Return `array` as float32 or float64, with NaN for null."""
    if array.type != pa.float32():
        array = array.cast(pa.float64())
    return to_numpy(array.fill_null(np.nan) if array.null_count else array)


def _is_list(data_type: pa.DataType) -> bool:
    return isinstance(data_type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _iterate_data_files(directory: Path) -> Iterator[Path]:
    for path in directory.iterdir():
        if not path.name.startswith((".", "_")):
            yield from _iterate_data_files(path) if path.is_dir() else [path]


@contextmanager
def _open_parquet(path: Path) -> Iterator[parquet.ParquetFile]:
    try:
        with parquet.ParquetFile(path, buffer_size=_READ_BUFFER_BYTES, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"cannot read {path} as Parquet vectors: {error}") from None
