"""Tables with a column of node ids, and their join to a graph. Shared by labels and attributes."""

import re
from collections.abc import Mapping, Set
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from embinterp.core.graph import Graph
from embinterp.read import column_names
from embinterp.read.cells import (
    encode_cells,
    from_numpy,
    from_strings,
    list_distinct,
    pc,
    take_cells,
    to_numpy,
)
from embinterp.read.column_names import IDS, find_column, get_node_type, get_stem, is_header_word
from embinterp.read.delimited import framing
from embinterp.read.delimited.dialect import COMMENTS, SPACED_COMMENTS, Dialect, detect_dialect
from embinterp.read.delimited.numbers import is_number
from embinterp.read.delimited.rows import Rows
from embinterp.read.delimited.tokenizer import read_rows
from embinterp.read.format_detection import is_json, match_signature
from embinterp.read.graph_formats.gml import read_gml
from embinterp.read.graph_formats.xml_graphs import read_xml_graph
from embinterp.read.input_file import InputFile, format_count, is_path, open_input
from embinterp.read.matrices import NpzArchive
from embinterp.read.node_tokens import NodeTokens
from embinterp.read.table import Table, is_frame, is_record_list
from embinterp.read.workbook import convert_workbook
from embinterp.utils.formatting import format_names

_SAMPLE = slice(500)
_MAX_CANDIDATES = 12
_NON_ID_STEMS = column_names.LABELS + column_names.MEASURES


def load_node_data(source: Any, name: str, graph: Graph, encoding: str) -> tuple[InputFile, Any]:
    """Parse `source` into a `Table`, `Rows` of text, an `NpzArchive`, `NodeTokens` or a Python object."""
    if is_frame(source):
        table = Table.from_frame(source, include_index=True)
        return table.file, table
    if not is_path(source):
        return (file := InputFile(name, location_unit="row")), _convert_records(file, source)
    file = convert_workbook(open_input(source, encoding), "node|vert|label|attr")
    match None if file.is_worksheet else match_signature(file):
        case "parquet":
            return file, Table.from_parquet(file)
        case "npz":
            return file, NpzArchive(file)
        case "gml" | "graphml" | "gexf" as format_name:
            return file, _read_graph_nodes(file, format_name)
    if file.suffix == "gmt":  # gene sets: a name, a description and the members in each row
        rows = read_rows(file, Dialect("\t", quote=""))
        return file, NodeTokens(rows.get_column(0), *rows.flatten(2)).transpose()
    return file, _convert_records(file, file.read_json()) if is_json(file) else _read_node_rows(file, graph)


def _convert_records(file: InputFile, value: Any) -> Any:
    """Return a table for a list or a mapping of records or a NetworkX graph, and otherwise `value`."""
    if is_record_list(value):
        return Table.from_records(file, value)
    nodes = value.nodes if hasattr(value, "adj") and hasattr(value, "nodes") else value
    items: Any = nodes.items() if isinstance(nodes, Mapping) else nodes if isinstance(nodes, Set) else ()
    if items and all(isinstance(x, tuple) and len(x) == 2 and isinstance(x[1], Mapping) for x in items):
        return Table.from_records(file, [record for _, record in items], [node for node, _ in items])
    return value


def _read_graph_nodes(file: InputFile, format_name: str) -> Table:
    """Return the node attributes of a GML, GraphML or GEXF file, without ids and display names."""
    edges = (read_gml if format_name == "gml" else read_xml_graph)(file, {"weight": "none"})
    file.notes.clear()
    nodes = edges.node_attributes
    excluded = ["id"] + [k for k in ("label", "name") if 2 * len({x.get(k) for x in nodes}) > len(nodes)]
    records = [{key: value for key, value in node.items() if key not in excluded} for node in nodes]
    if not any(records):
        raise file.build_error("this graph file has no data on its nodes")
    return Table.from_records(file, records, edges.ids[: len(records)])


def _read_node_rows(file: InputFile, graph: Graph) -> Rows:
    has_comment_character = b"#" in file.data or b"%" in file.data
    has_hashtags = has_comment_character and any(id_.startswith(COMMENTS) for id_ in graph.ids)
    rows = read_rows(file, detect_dialect(file, SPACED_COMMENTS if has_hashtags else COMMENTS))
    if not len(rows):
        raise file.build_error("has no rows")
    rows = framing.skip_borders(rows)
    return framing.skip_title(rows, lambda row: not is_number(row[0]) and graph.find(row[:1])[0] < 0)


def has_node_header(rows: Rows, graph: Graph) -> bool:
    """Return whether the first row is a header, as opposed to the row of a node that `graph` may lack."""
    row = rows.head[0]
    if len(rows) < 2 or len(row) < 2 or rows.dialect.has_colon_lists:
        return False
    if is_number(row[0]):  # pandas' default header `0,1`, or the row of the node 0
        if len(rows) < 4 or row != list(map(str, range(rows.max_width))):
            return False
        nodes = list_distinct(rows[1:].get_column(0))
        is_node_repeated = rows.dialect.separator == "," and len(nodes) == len(rows) - 1 and "0" in nodes
        return is_node_repeated or not any(is_number(other[-1]) for other in rows.head[1:])
    if not row[0] or (all(map(is_header_word, row[:2])) and not rows.is_repeated(row[1])):
        return True
    is_first_node, is_second_node = graph.find(row[:2]) >= 0
    if is_first_node or (is_second_node and not is_number(row[1])):
        return False
    is_numbered = len(row) > 3 and framing.is_sequential(row[1:])
    if is_header_word(row[0]) or is_numbered or framing.has_text_above_numbers([x[1:] for x in rows.head]):
        return True
    spans_table = len(row) + framing.has_unnamed_index(rows.head) >= rows.max_width
    is_unique = not any(is_number(cell) or rows.is_repeated(cell) for cell in row[:4])
    return is_unique and (spans_table or any(map(is_header_word, row)))


def find_node_column(table: Table, graph: Graph) -> int:
    """Return the column of node ids. Small integers match by coincidence, so names and order also count."""
    names, last = table.names, len(table.names) - 1
    if last < 0:
        raise table.file.build_error("has no columns")
    if table.is_keyed:
        return 0
    if side_columns := [i for i, name in enumerate(names) if get_node_type(name) in (graph.sides or ())]:
        return side_columns[0]
    columns = [i for i in range(last + 1) if i < _MAX_CANDIDATES or i == last or get_stem(names[i]) in IDS]
    values = {index: list_distinct(table.get_texts(index, _SAMPLE)) for index in columns}
    counts = {index: np.count_nonzero(graph.find(ids) >= 0) for index, ids in values.items()}
    max_count = max(counts.values())
    named = find_column(names, column_names.NODES, (i for i in counts if counts[i] > 0.1 * max_count))
    if named is not None:
        return named
    candidates = [index for index in counts if counts[index] > 0.5 * max_count]
    has_index = column_names.is_index_name(names[0]) and framing.is_sequential(values[0])
    may_be_id = has_index and last > 1 and 1 in candidates and get_stem(names[1]) not in _NON_ID_STEMS
    is_unique = may_be_id and (len(values[1]) == len(values[0]) or 0 not in candidates)
    if is_unique and counts[1] > 0.9 * len(values[1]):
        return 1
    return 0 if 0 in candidates or not max_count else max(candidates, key=counts.__getitem__)


def get_node_ids(table: Table, column: int, graph: Graph) -> pa.Array:
    """Return a column of ids. Under `movieId`, the cell `1` is the node `movie:1` of a bipartite graph."""
    cells, side = table.get_ids(column), get_node_type(table.names[column])
    if side not in (graph.sides or ()):
        return cells
    return pc.replace_substring_regex(cells, f"^(?:{re.escape(side)}:)?(.+)$", rf"{side}:\1")


def match_nodes(file: InputFile, graph: Graph, nodes: pa.Array) -> NDArray[np.intp]:
    """Return the row in `graph` of each of `nodes`, or -1. Note unknown ids, and raise if all are unknown."""
    if not len(nodes):
        raise file.build_error("has no rows")
    indices = pc.index_in(nodes, from_strings(graph.ids, "surrogatepass"))
    rows = to_numpy(pc.fill_null(indices, from_numpy(np.full(1, -1, np.int32))[0])).astype(np.intp)
    ids, codes = encode_cells(take_cells(nodes, unmatched := np.flatnonzero(rows < 0)))
    fallback_rows = graph.find(ids)  # by Unicode normalization or by alias
    rows[unmatched] = fallback_rows[codes]
    if (rows < 0).all():
        problem = f"none of its ids ({format_names(ids, 3)}) is in the graph ({format_names(graph.ids, 3)})"
        raise file.build_error(problem)
    if unknown_ids := [ids[index] for index in np.flatnonzero(fallback_rows < 0).tolist() if ids[index]]:
        file.add_count_note(len(unknown_ids), "id", f"not in the graph ({format_names(unknown_ids)})")
    return rows


def add_absence_note(file: InputFile, graph: Graph, is_present: NDArray[np.bool_], noun: str) -> None:
    if ids := [graph.ids[row] for row in np.flatnonzero(~is_present).tolist()]:
        file.add_note(f"{format_count(len(ids), 'node')} without {noun} ({format_names(ids)})")
