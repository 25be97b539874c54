"""`read_embedding`: vectors with their ids, from word2vec files, tables, arrays and objects."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from embinterp.core.embedding import Embedding
from embinterp.errors import InputError
from embinterp.read import column_names
from embinterp.read.cells import from_numpy, map_in_threads, pc, to_numpy
from embinterp.read.column_names import IDS, NODES, find_column, get_stem, is_header_word, is_index_name
from embinterp.read.converters import to_array
from embinterp.read.delimited import framing
from embinterp.read.delimited.dialect import SPACED_COMMENTS, Dialect, detect_dialect, sample_lines
from embinterp.read.delimited.framing import has_text_above_numbers, is_sequential
from embinterp.read.delimited.numbers import is_mostly_numeric, is_number, parse_numbers
from embinterp.read.delimited.rows import Rows
from embinterp.read.delimited.tokenizer import tokenize_blocks
from embinterp.read.format_detection import is_json
from embinterp.read.input_file import InputFile, format_count, is_path, open_input, quote_value
from embinterp.read.matrices import ID_KEYS, NpzArchive, is_npz
from embinterp.read.node_tokens import format_value
from embinterp.read.table import Table, is_frame, is_parquet, is_record_list
from embinterp.read.workbook import convert_workbook
from embinterp.utils.checksums import check_listed
from embinterp.utils.escaping import escape_control_characters
from embinterp.utils.formatting import format_names

_ID_FILE_STEMS = ("{}.ids", "{}_ids", "{}.nodes", "{}_nodes", "nodes", "ids", "{}")
_ID_FILE_PATTERNS = [f"{stem}.{suffix}" for stem in _ID_FILE_STEMS for suffix in ("json", "txt")] + ["{}.ids"]
_VALUES_PER_BATCH = 1 << 22
Vectors = tuple[list[str], NDArray[np.floating]]

_METADATA_STEMS = column_names.LABELS + NODES
_BINARY_HEADER = re.compile(rb"(\d{1,12}) (\d{1,9}) ?\n")
_FLOAT = r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_LIST_CELL = re.compile(rf"([\[{{]\s*)?{_FLOAT}(?:[\s,;|]++{_FLOAT})++[\s,;|]*[\]}}]?")
_FLOAT_LIST = rf"({_FLOAT})((?!\1)(?:[,;|] ?|[ \t]))(?:{_FLOAT}\3?)++"
_NESTED_ROW = re.compile(rf'(?:"[^"]*"|[^\t,;|]+?)([\t ,;|])"?{_FLOAT_LIST}"?')
"""An id, a separator, and values with another separator."""


def read_embedding(embedding: object, /, *, encoding: str = "utf-8") -> Embedding:
    """Read one vector for each node.

    Parameters
    ----------
    embedding
        A file in word2vec's text or binary format, CSV, Parquet, JSON, `.npz`, or `.npy` with a file of ids;
        a run directory; gensim's `KeyedVectors`; a data frame; a mapping of nodes to vectors; an `Embedding`.
    encoding
        The encoding of a text file.

    Returns
    -------
    Embedding
        The array of a `.npy` file is memory-mapped.

    Raises
    ------
    InputError
        If ids are absent or repeated, or the vectors differ in length or have non-finite values.

    Examples
    --------
    >>> read_embedding({"a": [1.0, 0.0], 7: [0.5, 0.5]}).ids
    ['a', '7']
    """
    file, vectors = _read_path(embedding, encoding) if is_path(embedding) else _convert_object(embedding)
    ids, values = vectors
    if values.ndim != 2 or values.dtype.kind not in "biuf" or not values.size:
        raise file.build_error(f"expected a numeric matrix, got {values.dtype} of shape {values.shape}")
    if len(ids) != len(values):
        raise file.build_error(f"has {len(values):,} vectors for {format_count(len(ids), 'id')}")
    if file.is_file and "" in ids:
        raise file.build_error(f"vector number {ids.index('') + 1:,} has no id")
    if len(set(ids)) < len(ids):
        duplicates = [id_ for id_, count in Counter(ids).items() if count > 1]
        raise file.build_error(f"more than one vector for {format_names(duplicates)}")
    batches = np.array_split(values, values.size // _VALUES_PER_BATCH + 1)
    is_finite = np.concatenate([np.isfinite(batch).all(axis=1) for batch in batches])
    if invalid_ids := [ids[row] for row in np.flatnonzero(~is_finite)]:
        problem = f"{format_count(len(invalid_ids), 'vector')} with missing or non-finite values"
        raise file.build_error(f"{problem}: {format_names(invalid_ids)}")
    if isinstance(embedding, Embedding):
        return embedding
    return Embedding(ids, values if values.dtype in (np.float32, np.float64) else values.astype(np.float32))


def _read_path(source: Any, encoding: str) -> tuple[InputFile, Vectors]:
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    if (path.is_dir() and not any(path.rglob("*.parquet"))) or (path / "nodes.json").is_file():
        if not (arrays := [path / name for name in ("embedding.npy", "base.npy") if (path / name).exists()]):
            raise InputError(f"{str(path)!r}: this directory has no embedding.npy or base.npy")
        path = arrays[0]
    if path.suffix.lower() == ".npy":
        return _read_npy(path, encoding)
    file = convert_workbook(open_input(source, encoding), "vector|embed")
    if is_parquet(file):
        return file, _convert_table(Table.from_parquet(file))
    if is_npz(file):
        archive, keys = NpzArchive(file), ("ids", "nodes", *ID_KEYS)
        values = archive.get_array("vectors", "embedding", "embeddings", "data")
        if values is None or not values.ndim or not any(key in archive for key in keys):
            raise file.build_error("needs the arrays `ids` and `vectors`")
        return file, (archive.get_names(len(values), keys), values)
    if _is_word2vec_binary(file):
        return file, _read_word2vec_binary(file)
    return file, _convert_mapping(file, file.read_json()) if is_json(file) else _read_text_vectors(file)


def _read_npy(path: Path, encoding: str) -> tuple[InputFile, Vectors]:
    file = InputFile(escape_control_characters(str(path)))
    check_listed(path)
    with file.wrap_errors("as a .npy array of numbers"):
        try:
            values = np.lib.format.open_memmap(path, mode="r")  # rejects object arrays, so never unpickles
        except OSError as error:
            raise InputError(f"cannot read {file.name}: {error.strerror}") from None
    id_paths = (path.with_name(pattern.format(path.stem)) for pattern in _ID_FILE_PATTERNS)
    if (id_path := next(filter(Path.is_file, id_paths), None)) is None:
        raise file.build_error(f"needs its ids, as lines of {path.stem}.ids.txt or as a list in nodes.json")
    check_listed(id_path)
    id_file = open_input(id_path, "utf-8" if id_path.suffix == ".json" else encoding)
    file.name += f" with {escape_control_characters(id_path.name)}"
    if id_path.suffix != ".json":
        ids = [line.strip() for line in id_file.read_text().split("\n") if line.strip()]
        has_header = values.ndim and len(ids) == len(values) + 1 and get_stem(ids[0]) in NODES
        return file, (ids[1:] if has_header else ids, values)
    if not isinstance(ids := id_file.read_json(), list) or not set(map(type, ids)) <= {str, int}:
        raise id_file.build_error("must be a list of ids")
    return file, (list(map(str, ids)), values)


def _convert_object(embedding: Any) -> tuple[InputFile, Vectors]:
    file, embedding = InputFile("the embedding"), getattr(embedding, "wv", embedding)
    if isinstance(embedding, Embedding):
        return file, (embedding.ids, embedding.vectors)
    if hasattr(embedding, "index_to_key"):
        return file, (list(map(str, embedding.index_to_key)), embedding.vectors)
    if is_frame(embedding):
        table = Table.from_frame(embedding, include_index=True)
        return table.file, _convert_table(table)
    return file, _convert_mapping(file, embedding)


def _convert_mapping(file: InputFile, mapping: Any) -> Vectors:
    if is_record_list(mapping):
        return _convert_table(Table.from_records(file, mapping))
    if not hasattr(mapping, "items"):
        expected = "a file, KeyedVectors, a data frame, a mapping of nodes to vectors, or an Embedding"
        raise file.build_error(f"must be {expected}; rows are never matched by position")
    with file.wrap_errors("as vectors of one length"):
        values = np.array([to_array(vector) for _, vector in mapping.items()])
    return [format_value(node) for node, _ in mapping.items()], values


def _is_word2vec_binary(file: InputFile) -> bool:
    """Return whether word2vec's header is followed by raw floats, as opposed to a line of text."""
    if not (header := _BINARY_HEADER.match(file.data)):
        return False
    n_dims, start = int(header[2]), file.data.find(b" ", header.end()) + 1
    vector = file.data[start : start + 4 * n_dims]
    fields = file.data[header.end() : start + 40 * n_dims + 1000].partition(b"\n")[0].split()
    has_text_values = len(fields) > n_dims and re.fullmatch(rb"[-+.,\w]+", fields[-1])
    return b"\0" in vector or not (has_text_values or re.fullmatch(rb"[\t-\r -~]*", vector))


def _read_word2vec_binary(file: InputFile) -> Vectors:
    data, start = file.data, file.data.index(b"\n") + 1
    n_rows, n_dims = map(int, data[:start].split())
    words, vectors = [], []
    for index in range(n_rows):
        if (space := data.find(b" ", start)) < 0 or space + 4 * n_dims >= len(data):
            raise file.build_error(f"declares {n_rows:,} vectors, but is truncated after {index:,}")
        words.append(data[start:space].lstrip(b"\n"))
        start = space + 1 + 4 * n_dims
        vectors.append(data[space + 1 : start])
    if data[start:].strip():
        raise file.build_error(f"has data after its {n_rows:,} declared vectors; an id may contain a space")
    ids = InputFile(file.name, b" ".join(words), file.encoding).read_text().split(" ")[:n_rows]
    return ids, np.frombuffer(bytearray().join(vectors), dtype="<f4").reshape(n_rows, n_dims)


def _read_text_vectors(file: InputFile) -> Vectors:
    header = re.match(r"\s*(\d{1,12})[ \t]+(\d{1,9})[ \t]*\n\s*(.*)", file.read_text(1 << 16))
    if header and len(header[3].split()) == 2 and header[2] != "1":
        header = None  # it is the first of several one-dimensional vectors
    dialect = Dialect(quote="", comment_prefixes=()) if header else _detect_vector_dialect(file)
    blocks = filter(len, tokenize_blocks(file, dialect))
    if (first := next(blocks, None)) is None:
        raise file.build_error("has no vectors")
    if header:
        ids, values = _convert_blocks(chain([first[1:]], blocks), int(header[2]), allow_spaces=True)
        if len(ids) != int(header[1]):
            raise file.build_error(f"declares {int(header[1]):,} vectors, but has {len(ids):,}")
        return ids, values

    has_lists = any(map(_is_list_cell, first.head[-1]))
    if not has_lists:
        first = framing.skip_title(first, _has_no_values)
    if has_lists and any(map(_is_list_cell, first.head[0])):
        return _convert_table(Table.from_rows(Rows.concatenate(chain([first], blocks))))
    if has_lists or _has_header(first.head):
        table = Table.from_rows_with_header(first)
        has_escapes = table.names[0] == "node" and b"'" in file.data
        if has_lists or has_escapes or _find_vector_columns(table) != (0, list(range(1, len(table.names)))):
            return _convert_table(Table.from_rows_with_header(Rows.concatenate(chain([first], blocks))))
        first, n_dims = first[1:], len(table.names) - 1
    elif not (n_dims := int(np.bincount(first.widths).argmax()) - 1):
        raise first.build_error(0, "needs an id and then numbers in each row")
    return _validate_rows(file, *_convert_blocks(chain([first], blocks), n_dims, allow_spaces=False))


def _detect_vector_dialect(file: InputFile) -> Dialect:
    """Detect the dialect. The values may have their own separator, and `#`, `%` or `"` may be an id."""
    dialect, lines = detect_dialect(file, SPACED_COMMENTS), sample_lines(file, SPACED_COMMENTS)
    matches = list(filter(None, map(_NESTED_ROW.fullmatch, sample := lines[1:10] or lines)))
    separators = {match[1] for match in matches if match[1] != " " or "." in match[2]}  # not as in `Pier 9`
    if len(matches) == len(sample) and len(separators) == 1:
        return replace(dialect, separator=separators.pop())
    characters = [character for character in '#%"' if character.encode() in file.data]
    if dialect.separator != " " or not characters:
        return dialect
    n_dims = max(Counter(len(line.split()) for line in lines or [""]).most_common(1)[0][0] - 1, 1)
    # A comment may contain integers, such as the counts of rows and columns, but not fractions.
    values = rb"(?=[^\n]*\.)(?:[ \t]+%s){%d}[ \t\r]*(?:\n|\Z)" % (_FLOAT.encode(), n_dims)
    rows = {character: character.encode() + values for character in characters}
    ids = [key for key, row in rows.items() if re.match(row, file.data) or re.search(b"\n" + row, file.data)]
    prefixes = tuple(prefix for prefix in dialect.comment_prefixes if prefix[0] not in ids)
    return replace(dialect, comment_prefixes=prefixes, quote="" if dialect.quote in ids else dialect.quote)


def _has_no_values(row: list[str]) -> bool:
    return not is_number(row[0]) and (len(row) < 3 or not is_mostly_numeric(row[1:]))


def _has_header(head: framing.Head) -> bool:
    """Return whether the first row has words or column numbers where the other rows have values."""
    row = head[0]
    if not row[0] or (has_text_above_numbers([x[1:] for x in head]) and not is_mostly_numeric(row[1:])):
        return True
    names = [cell for cell in row[1:] if not is_header_word(cell)]
    is_numbered = is_sequential(names) and not any(is_sequential(other[1:]) for other in head[1:])
    return is_numbered and (is_header_word(row[0]) or len(row) > 5)


def _convert_blocks(blocks: Iterable[Rows], n_dims: int, allow_spaces: bool) -> Vectors:
    parts = list(map_in_threads(lambda rows: _convert_rows(rows, n_dims, allow_spaces), blocks))
    return [id_ for ids, _ in parts for id_ in ids], np.concatenate([values for _, values in parts])


def _convert_rows(rows: Rows, n_dims: int, allow_spaces: bool) -> Vectors:
    """Read an id and `n_dims` numbers from each row. gensim writes ids that contain spaces without quotes."""
    ids, n_extra = rows.get_column(0).to_pylist(), rows.widths - 1 - n_dims
    for index in np.flatnonzero(n_extra).tolist():
        words = rows.get_row(index)[: n_extra[index] + 1]
        if n_extra[index] < 0 or not allow_spaces or (is_number(words[-1]) and not words[-1].isdecimal()):
            count = format_count(rows.widths[index] - 1, "value")
            raise rows.build_error(index, f"{quote_value(ids[index])} has {count}, not {n_dims:,}")
        ids[index] = " ".join(words)
    stops = rows.starts + rows.widths
    bounds = np.concatenate([[0], np.column_stack([stops - n_dims, stops]).ravel(), [len(rows.cells)]])
    cells = rows.cells.filter(from_numpy(np.repeat(np.arange(len(bounds) - 1) % 2 == 1, np.diff(bounds))))
    # Vector values have no thousands separators, so a comma is a decimal comma.
    values = parse_numbers(cells, lambda index, message: rows.build_error(index // n_dims, message), ";")
    return ids, _to_float32(values.reshape(len(rows), n_dims))


def _convert_table(table: Table) -> Vectors:
    """Read a column of ids with numeric columns, or with one column of lists."""
    id_column, columns = _find_vector_columns(table)
    if not _has_lists(table, columns[0]):
        values = np.column_stack([table.get_numbers(column) for column in columns])
    elif pa.types.is_nested((lists := table.get_column(columns[0], slice(None))).type):
        with table.file.wrap_errors("as vectors of one length"):
            values = np.stack(lists.to_numpy(zero_copy_only=False)).astype(np.float64)
    else:
        cells = pc.ascii_trim(table.get_texts(columns[0]), "[]{},;| \n")
        has_decimal_commas = re.search(r"\d[ ;|]+-?\d", cells[0].as_py())
        lists = pc.split_pattern_regex(cells, r"[\s;|]+" if has_decimal_commas else r"[\s,;|]+")
        lengths = np.diff(to_numpy(lists.offsets))
        if row := np.argmax(lengths != lengths[0]):
            raise table.build_error(row, f"a vector has the length {lengths[row]:,}, not {lengths[0]:,}")
        values = parse_numbers(lists.flatten(), lambda i, text: table.build_error(i // lengths[0], text), ";")
        values = values.reshape(len(table), -1)
    return _validate_rows(table.file, table.get_ids(id_column).to_pylist(), _to_float32(values))


def _validate_rows(file: InputFile, ids: list[str], values: NDArray[np.floating]) -> Vectors:
    """Raise if the ids are in fact a dimension, and drop a last row of column totals or means."""
    sample = ids[:100]
    fractions = [id_ for id_ in sample if re.fullmatch(r"-?\d*[.,]\d*[1-9].*|-.+|.+[eE]-.+", id_)]
    if all(map(is_number, sample)) and 2 * len(fractions) > len(sample):
        is_value_like = all(len(re.split("[.,eE]", id_.lstrip("-"))[0]) < 3 for id_ in fractions)
        if is_value_like or any(re.search(r"[.,]\d{3}", id_) for id_ in fractions):
            raise file.build_error("has no column of ids; add one, as rows are never matched by position")
    if len(ids) > 2 and re.fullmatch(f"{framing.TOTAL_LABEL}|mean|average", ids[-1]):
        totals = values[:-1].sum(axis=0, dtype=np.float64)
        tolerance = 0.01 * len(ids) ** 0.5  # for values that are rounded to two decimals
        is_mean = np.allclose(values[-1], totals / (len(ids) - 1), 1e-3, 0.01)
        if is_mean or np.allclose(values[-1], totals, 1e-3, tolerance) or "".join(ids[:-1]).isdecimal():
            return ids[:-1], values[:-1]
    return ids, values


def _find_vector_columns(table: Table) -> tuple[int, list[int]]:
    """Return the id column and the value columns. Only the four columns at either end can be metadata."""
    names, all_columns = table.names, range(len(table.names))
    outer_columns = sorted({*all_columns[:4], *all_columns[-4:]})
    list_columns = [column for column in outer_columns if _has_lists(table, column)]
    scalars = [column for column in outer_columns if column not in list_columns]
    texts = [column for column in scalars if not table.is_numeric(column)]
    candidates = [find_column(names, IDS, scalars), find_column(names, NODES, texts or scalars[:2])]
    indexes = [column for column in scalars if is_index_name(names[column])]
    id_column = next(column for column in (*candidates, *texts, *indexes, 0) if column is not None)
    # Dimensions have numbered names, such as `topic3`. One that is not numeric is an error, not metadata.
    stems = {get_stem(names[column]) for column in scalars if column not in texts and column != id_column}
    metadata = [i for i in texts if get_stem(names[i]) not in stems]
    metadata = [i for i in metadata if not any(map(is_number, table.sample_column(i)))]
    metadata += [
        i for i in scalars if pa.types.is_dictionary(table.get_column(i, slice(1)).type)
    ]  # partitions
    named = [i for i in scalars if is_header_word(names[i]) and get_stem(names[i]) in _METADATA_STEMS]
    metadata += [i for i in named if i in texts or not table.has_fractions(i)]
    columns = list_columns[:1] or [i for i in table.data_columns if i != id_column and i not in metadata]
    if not columns or not len(table):
        raise table.file.build_error("has no vectors")
    return id_column, columns


def _has_lists(table: Table, column: int) -> bool:
    cells = table.get_column(column, slice(1))
    return pa.types.is_nested(cells.type) or any(map(_is_list_cell, cells.to_pylist()))


def _is_list_cell(cell: object) -> bool:
    """Return whether `cell` is text such as `[0.5, 1]` or `0.5;1.5`."""
    match = isinstance(cell, str) and _LIST_CELL.fullmatch(cell)
    return bool(match and (match[1] or not is_number(str(cell))))


def _to_float32(values: NDArray[np.float64]) -> NDArray[np.floating]:
    """Convert to single precision, unless the values are outside its range."""
    max_value = np.abs(values).max(initial=0)
    return values.astype(np.float32) if max_value == 0 or 1e-30 < max_value < 1e38 else values
