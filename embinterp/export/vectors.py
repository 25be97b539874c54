"""Export of a run's vectors: format selection, id validation, and the word2vec, CSV and Parquet writers."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from embinterp.analysis.run_analysis import RunAnalysis
from embinterp.analysis.top_k import iterate_row_blocks
from embinterp.core.embedding import Embedding
from embinterp.errors import SettingsError
from embinterp.export.graphs import ILLEGAL_XML_CHARACTER, write_gexf, write_graphml
from embinterp.export.line_writer import format_matrix_rows, write_lines
from embinterp.read.cells import from_numpy, from_strings
from embinterp.utils.batching import IN_CACHE, iterate_batch_slices
from embinterp.utils.escaping import escape_formula, quote_csv_field
from embinterp.utils.formatting import format_names
from embinterp.utils.output_file import SIGNATURE, create_output_file

SUFFIXES = {"word2vec": ".emb", "csv": ".csv", "parquet": ".parquet", "gexf": ".gexf", "graphml": ".graphml"}

_FORMAT_BY_SUFFIX = {suffix: name for name, suffix in SUFFIXES.items()} | dict.fromkeys(
    (".txt", ".vec", ".w2v"), "word2vec"
)
_GRAPH_WRITERS = {"gexf": write_gexf, "graphml": write_graphml}
_ROW_GROUP_CELLS = 1 << 24


def export_vectors(
    run: RunAnalysis,
    embedding: Embedding,
    path: Path,
    format: str | None,
    spreadsheet: bool,
    overwrite: bool,
) -> str:
    """Write `embedding` to `path` atomically, and return the format. `Run.export` documents the options."""
    format = choose_format(format, path)
    if embedding.n_dims != len(run.dimensions):
        raise SettingsError(
            f"vectors must have the run's {len(run.dimensions)} dimensions, got {embedding.n_dims}"
        )
    if format in _GRAPH_WRITERS and embedding is not run.embedding:
        raise SettingsError(f"{format} stores the run's graph; for other nodes use word2vec, csv or parquet")
    _check_ids(embedding.ids, r"[\ud800-\udfff]", "are not valid Unicode")
    if format == "word2vec":
        reason = "are empty or contain whitespace, which word2vec cannot store; use csv or parquet"
        _check_ids(embedding.ids, r"\s|\A\Z", reason)
    elif format in _GRAPH_WRITERS:
        reason = "contain control characters, which XML cannot store; use parquet"
        _check_ids(embedding.ids, ILLEGAL_XML_CHARACTER, reason)

    column_names = run.get_dimension_names()
    with create_output_file(path, overwrite) as staging_path, staging_path.open("wb") as file:
        match format:
            case "word2vec":
                file.write(f"{len(embedding)} {embedding.n_dims}\n".encode())
                _write_rows(file, embedding.ids, embedding.vectors, " ")
            case "csv":
                _write_csv(embedding, column_names, file, spreadsheet)
            case "parquet":
                _write_parquet(embedding, column_names, file)
            case _:
                _GRAPH_WRITERS[format](run, column_names, file)
    return format


def choose_format(format: str | None, path: Path | None) -> str:
    """Return `format` in lower case, or if it is None, the format that the suffix of `path` implies."""
    name = (format or "").lower() or (_FORMAT_BY_SUFFIX.get(path.suffix.lower()) if path else None)
    if name is None:
        raise SettingsError(f"specify a format, or a file that ends in {', '.join(SUFFIXES.values())}")
    if name not in SUFFIXES:
        raise SettingsError(f"format must be one of {', '.join(SUFFIXES)}, but got {format!r}")
    return name


def _check_ids(ids: list[str], invalid_pattern: str | re.Pattern[str], reason: str) -> None:
    if invalid_ids := list(filter(re.compile(invalid_pattern).search, ids)):
        raise SettingsError(f"cannot export {format_names(invalid_ids)}: these ids {reason}")


def _write_rows(file: BinaryIO, ids: Sequence[str], vectors: NDArray[np.floating], separator: str) -> None:
    for rows, block in iterate_row_blocks(vectors):
        write_lines(file, ids[rows], separator, format_matrix_rows(block, separator))


def _write_csv(embedding: Embedding, column_names: list[str], file: BinaryIO, escape_formulas: bool) -> None:
    def format_field(text: str) -> str:
        return quote_csv_field(escape_formula(text) if escape_formulas else text)

    header = [name if name.isidentifier() else format_field(name) for name in ["node", *column_names]]
    file.write(",".join(header).encode() + b"\n")
    _write_rows(file, list(map(format_field, embedding.ids)), embedding.vectors, ",")


def _write_parquet(embedding: Embedding, column_names: list[str], file: BinaryIO) -> None:
    from pyarrow import parquet

    fields = [("node", pa.string()), *((name, pa.float32()) for name in column_names)]
    schema = pa.schema(fields, {"creator": SIGNATURE})
    # Dictionary encoding, compression and statistics cost time and gain nothing on dense floats.
    options = {"use_dictionary": False, "compression": "none", "write_statistics": False}
    with parquet.ParquetWriter(file, schema, **options) as writer:
        for rows in iterate_batch_slices(len(embedding), embedding.n_dims, _ROW_GROUP_CELLS):
            columns = [from_strings(embedding.ids[rows]), *_split_columns(embedding.vectors[rows])]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))


def _split_columns(vectors: NDArray[np.floating]) -> Iterator[pa.Array]:
    """Transpose `vectors` in cache-sized blocks, and yield each column as an Arrow array."""
    columns = np.empty(vectors.shape[::-1], dtype=np.float32)
    for rows in iterate_batch_slices(len(vectors), vectors.shape[1], IN_CACHE):
        columns[:, rows] = vectors[rows].T
    return map(from_numpy, columns)
