"""`read_attributes`: node attributes and words."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from embinterp.core.attributes import Attributes
from embinterp.core.graph import Graph
from embinterp.errors import InputError
from embinterp.read import limits, node_table
from embinterp.read.cells import compute_offsets, encode_cells, from_strings, pc, to_numpy
from embinterp.read.column_names import LABELS, TEXTS, get_stem
from embinterp.read.delimited.dialect import WHITESPACE
from embinterp.read.delimited.framing import has_unnamed_index
from embinterp.read.delimited.numbers import is_missing, is_number
from embinterp.read.delimited.rows import Rows
from embinterp.read.input_file import InputFile, quote_value
from embinterp.read.matrices import NpzArchive
from embinterp.read.node_tokens import NodeTokens, build_indicators, clear_missing_labels, split_list_cells
from embinterp.read.table import Table
from embinterp.utils.formatting import format_names

_MAX_NON_NUMERIC_VALUES = 3
_MAX_UNIQUE_CATEGORIES = 30

_Block = tuple[list[str], sparse.csr_array]
"""The names and the values of some attributes."""


def read_attributes(table: object, graph: Graph, *, encoding: str = "utf-8") -> Attributes:
    """Read node attributes, and match them to a graph's nodes by id.

    Parameters
    ----------
    table
        A file or data frame with a column of nodes. Numeric columns stay numeric, with their mean for missing
        values; free text becomes word indicators; other columns become `column=value` indicators. Or a file
        with a node and its words in each row, GMT gene sets, or a mapping from nodes to words or records.
    graph
        The graph whose nodes are described.
    encoding
        The encoding of a text file.

    Returns
    -------
    Attributes

    Raises
    ------
    InputError
        If the input is invalid, or describes no node of `graph`.

    Examples
    --------
    >>> from embinterp.read import read_graph
    >>> read_attributes({"a": "Deep nets", "b": ["trees"]}, read_graph([("a", "b")])).names
    ['deep', 'nets', 'trees']
    """
    if isinstance(table, Attributes):
        if (n_rows := table.values.shape[0]) != graph.n_nodes:
            raise InputError(f"the attributes have {n_rows:,} rows, but the graph has {graph.n_nodes:,}")
        return table
    file, content = node_table.load_node_data(table, "the attributes", graph, encoding)
    if isinstance(content, NpzArchive):
        rows, blocks = _convert_archive(content, graph)
    elif isinstance(content := _to_table_or_tokens(file, content, graph), Table):
        rows, blocks = _convert_table(content, graph)
    else:
        rows = node_table.match_nodes(file, graph, content.nodes)
        blocks = [_convert_tokens(content, rows, graph)]
    if not (names := [name for block_names, _ in blocks for name in block_names]):
        raise file.build_error("; ".join(["has no attribute of any node of the graph", *file.notes]))
    is_known = np.bincount(rows[rows >= 0], minlength=graph.n_nodes) > 0
    node_table.add_absence_note(file, graph, is_known, "attributes")
    values = sparse.hstack([matrix for _, matrix in blocks], format="csr", dtype=np.float64)
    return Attributes(names, values, tuple(file.notes), is_known)


def _to_table_or_tokens(file: InputFile, content: Any, graph: Graph) -> Table | NodeTokens:
    if isinstance(content, Table | NodeTokens):
        return content
    if isinstance(content, Rows):
        has_header = node_table.has_node_header(content, graph)
        if has_header and not _has_word_list_header(content):
            return Table.from_rows_with_header(content)
        if not has_header and _is_numeric_table(content):
            return replace(Table.from_rows(content), is_keyed=True)
        rows = content[int(has_header) :]
        data = NodeTokens(rows.get_column(0), *rows.flatten(1))
        return _split_words(data) if _is_free_text(data.tokens) else data
    if not hasattr(content, "items"):
        raise file.build_error("must be a file, data frame or mapping; rows are never matched by position")
    if hasattr(content, "to_frame"):
        frame = content.to_frame("value" if content.name is None else content.name)
        return replace(Table.from_frame(frame, include_index=True), file=file, is_keyed=True)
    data = NodeTokens.from_mapping(content)
    return _split_words(data) if str in map(type, content.values()) else data


def _has_word_list_header(rows: Rows) -> bool:
    """Return whether the header has two names, of which the second covers any number of words."""
    if not rows.widths[0] == 2 < rows.max_width or has_unnamed_index(rows.head):
        return False
    return rows.dialect.separator == WHITESPACE or get_stem(rows.head[0][1]) in (*TEXTS, "tag", "keyword")


def _is_numeric_table(rows: Rows) -> bool:
    """Return whether the rows have one width and a numeric column. A single integer column holds classes."""
    columns = list(zip(*(row[1:20] for row in rows.head), strict=False))
    if rows.max_width == 2 and all(cell.isdecimal() for column in columns for cell in column):
        return False
    return not np.ptp(rows.padded_widths) and any(all(map(is_number, column)) for column in columns)


def _convert_archive(archive: NpzArchive, graph: Graph) -> tuple[NDArray[np.intp], list[_Block]]:
    file = archive.file
    if (matrix := archive.get_matrix("attr_", "attr_matrix.")) is None:
        matrix = archive.get_array("x", "attr_matrix")
    if matrix is None or matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise file.build_error("has no attribute matrix, in `attr_data` and its index arrays or in `x`")
    entries = sparse.coo_array(matrix.astype(np.float64))
    if not np.isfinite(entries.data).all():
        raise file.build_error("some attributes are not finite")
    limits.check_declared_counts(file.name, max(entries.shape), entries.nnz)
    rows = node_table.match_nodes(file, graph, from_strings(archive.get_names(entries.shape[0])))
    names = archive.get_names(entries.shape[1], ("attr_names",))
    return rows, [_sum_entries(graph, names, rows[entries.row], entries.col, entries.data)]


def _convert_tokens(data: NodeTokens, rows: NDArray[np.intp], graph: Graph) -> _Block:
    names, codes = encode_cells(data.tokens)
    return build_indicators(graph.n_nodes, rows[data.node_indices], codes, names)


def _convert_table(table: Table, graph: Graph) -> tuple[NDArray[np.intp], list[_Block]]:
    file, node_column = table.file, node_table.find_node_column(table, graph)
    nodes = node_table.get_node_ids(table, node_column, graph)
    rows = node_table.match_nodes(file, graph, nodes)
    columns = [column for column in table.data_columns if column != node_column]
    numeric_columns = [column for column in columns if _is_quantity(table, column)]
    if len(columns) == 2 and numeric_columns == columns[1:] and np.bincount(rows[rows >= 0]).max() > 1:
        names, codes = encode_cells(table.get_texts(columns[0]))  # long format: node, attribute, value
        values = np.nan_to_num(_get_finite_numbers(table, columns[1]))
        return rows, [_sum_entries(graph, names, rows, codes, values)]

    blocks, texts = [_convert_quantities(table, graph, rows, numeric_columns)] if numeric_columns else [], []
    for column in sorted(set(columns) - set(numeric_columns)):
        name, data = table.names[column], NodeTokens(nodes, np.arange(len(table)), table.get_texts(column))
        if get_stem(name) in TEXTS or _is_free_text(data.tokens):
            texts.append(data.tokens)
            continue
        data = split_list_cells(data)
        categories, codes = encode_cells(data.tokens)
        if len(categories) == len(data.tokens) > _MAX_UNIQUE_CATEGORIES:
            file.add_note(f"{quote_value(name)} left out, as no value repeats")
            continue
        categories = clear_missing_labels(file, categories)
        categories, matrix = build_indicators(graph.n_nodes, rows[data.node_indices], codes, categories)
        file.add_similarity_note(categories, f"values of {quote_value(name)}")
        blocks.append(([f"{name}={category}" for category in categories], matrix))
    if texts:
        data = NodeTokens(nodes, np.tile(np.arange(len(table)), len(texts)), pa.concat_arrays(texts))
        blocks.append(_convert_tokens(_split_words(data), rows, graph))
    return rows, blocks


def _is_quantity(table: Table, column: int) -> bool:
    """Return whether `column` is quantitative, not categorical. If so, a non-numeric cell is an error."""
    values = set(table.sample_column(column))
    numbers = set(filter(is_number, values))
    non_numbers = {value for value in values - numbers if not is_missing(value)}
    if non_numbers and (len(non_numbers) > _MAX_NON_NUMERIC_VALUES or not table.is_numeric(column)):
        return False
    are_integers = not numbers <= {"0", "1"} and all(map(str.isdecimal, numbers))
    return bool(numbers) and not (are_integers and get_stem(table.names[column]) in LABELS)


def _get_finite_numbers(table: Table, column: int) -> NDArray[np.float64]:
    if (is_infinite := np.isinf(values := table.get_numbers(column))).any():
        raise table.build_error(np.argmax(is_infinite), f"{quote_value(table.names[column])} is infinite")
    return values


def _convert_quantities(table: Table, graph: Graph, rows: NDArray[np.intp], columns: list[int]) -> _Block:
    matched = np.flatnonzero(rows >= 0)
    nodes, first_indices, inverse = np.unique(rows[matched], return_index=True, return_inverse=True)
    indices, entries, imputed_names = [], [], []
    for column in columns:
        name, all_values = table.names[column], _get_finite_numbers(table, column)[matched]
        values = all_values[first_indices]
        is_equal = np.isclose(values[inverse], all_values, atol=0, equal_nan=True)
        if not is_equal.all():
            row = matched[np.argmin(is_equal)]
            node_id = quote_value(graph.ids[rows[row]])
            raise table.build_error(row, f"{node_id} has a second, different {quote_value(name)}")
        if (is_nan := np.isnan(values)).any():
            imputed_names.append(name)
            values[is_nan] = 0 if is_nan.all() else values[~is_nan].mean()
        indices.append(nodes[values != 0])
        entries.append(values[values != 0])
    if imputed_names:
        table.file.add_note(f"missing numbers in {format_names(imputed_names)} set to the column's mean")
    indptr, shape = compute_offsets(np.array(list(map(len, indices)))), (graph.n_nodes, len(columns))
    matrix = sparse.csc_array((np.concatenate(entries), np.concatenate(indices), indptr), shape=shape)
    return [table.names[column] for column in columns], matrix.tocsr()


def _sum_entries(graph: Graph, names: list[str], rows: NDArray, columns: NDArray, values: NDArray) -> _Block:
    is_kept = (rows >= 0) & (values != 0)
    entries = (values[is_kept], (rows[is_kept], columns[is_kept]))
    return names, sparse.csr_array(entries, shape=(graph.n_nodes, len(names)))


def _is_free_text(cells: pa.Array) -> bool:
    """Return whether most `cells` are distinct and have more than two words."""
    sample = list(filter(None, cells[:500].to_pylist()))
    n_long = sum(sum(word[0].isalpha() for word in text.split()) > 2 for text in sample)
    return 2 * min(len(set(sample)), n_long) > len(sample)


def _split_words(data: NodeTokens) -> NodeTokens:
    words = pc.split_pattern_regex(pc.utf8_lower(data.tokens), r"[^\pL\pN\pM_]+")
    return NodeTokens(data.nodes, data.node_indices.repeat(np.diff(to_numpy(words.offsets))), words.flatten())
