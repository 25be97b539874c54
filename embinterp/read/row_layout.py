"""The layout of rows without a header: edges, relations between nodes, or adjacency lists."""

import re
from itertools import chain

import numpy as np
import pyarrow as pa

from embinterp.read import column_roles
from embinterp.read.ambiguity import Reading
from embinterp.read.cells import encode_cells, list_distinct, pc
from embinterp.read.column_roles import MAX_EDGE_COLUMNS, describe_endpoints, is_adjacency_matrix
from embinterp.read.delimited.dialect import WHITESPACE
from embinterp.read.delimited.numbers import is_mostly_numeric, is_number
from embinterp.read.delimited.rows import Rows
from embinterp.read.table import Table

QUOTING_HINT = "put quotes around ids that contain spaces"
_ARROWS = {"->", "--", "=>", "-", "<->", "→"}
_SAMPLE_SIZE = 2_000
_ADJACENCY_READING = Reading("a node and its neighbors in each row", {"format": "adjlist"})


def detect_layout(rows: Rows) -> str | None:
    """Return `adjlist` or `sif`, or None for a table. Raise if the rows fit several layouts, or none."""
    if rows.max_width < 3:
        if all(" " in row[0] and is_number(row[-1]) and "." in row[-1] for row in rows.head):
            raise rows.file.build_error("the nodes and the weights seem to have different separators")
        return None
    table = Table.from_rows(rows)
    is_square = len(rows) == rows.widths.min() == rows.max_width and all(map(is_number, chain(*rows.head)))
    if is_square and (len(rows) > 4 or is_adjacency_matrix(table.get_matrix(range(len(rows))))):
        return None
    if len(rows) == 2 and 3 < rows.widths[0] == rows.widths[1]:
        first, second = (set(rows.get_row(index)) for index in range(2))
        if 2 * len(first & second) >= len(first | second) and all(map(is_number, first | second)):
            problem = "these two rows look like an edge_index; save its transpose, with one edge in each row"
            raise table.build_ambiguity_error(problem, [_ADJACENCY_READING, describe_endpoints(table, 0, 1)])
    if _has_relation_column(rows):
        return "sif"
    if is_adjacency_list := _detect_adjacency_list(rows):
        return "adjlist"
    problem, line = _find_table_problem(table, rows)
    problem = problem or ("the layout is ambiguous" if is_adjacency_list is None else "")
    if problem:
        readings = [_ADJACENCY_READING, describe_endpoints(table, 0, 1)]
        if rows.widths.min() == rows.max_width:
            is_numeric = all(map(is_number, rows.head[0][1:]))
            readings += [describe_endpoints(table, i, i + 1) for i in range(1, min(3, rows.max_width - 1))]
            readings += [column_roles.MATRIX_READING] * is_numeric
        raise table.build_ambiguity_error(problem, readings, line)
    return None


def split_neighbor_cells(rows: Rows) -> dict[str, list[str]] | None:
    """Return each node's neighbors, if each node has one row with all of them in a cell, as in `a,"b,c"`."""
    has_lists = any(re.search(r"[\s,;|[]", row[-1]) for row in rows.head)
    if not has_lists or rows.max_width != 2 or not _has_unique_first_cells(rows):
        return None
    cells = dict(zip(rows.get_column(0).to_pylist(), rows.get_column(1).to_pylist(), strict=True))
    pattern = r"[^,;|]+" if any(" " in node for node in cells) else r"[^\s,;|]+"
    neighbors = {k: [x.strip(" '\"") for x in re.findall(pattern, v.strip("[]{}"))] for k, v in cells.items()}
    items = [item for node, items in neighbors.items() if items != [cells[node]] for item in items]
    return neighbors if 2 * sum(item in cells for item in items) > len(items) else None


def _has_relation_column(rows: Rows) -> bool:
    """Return whether the rows are like `a likes b` or `a -> b`, possibly with several targets, as in SIF."""
    sample = rows[:_SAMPLE_SIZE]
    relations = set(list_distinct(sample.get_column(1))) - {""}
    if relations <= _ARROWS and rows.max_width == 3:
        return True
    has_numbers = is_mostly_numeric(rows.get_column(2, slice(100)).to_pylist())
    if has_numbers and (len(set(sample.widths.tolist())) == 1 or any(map(is_number, relations))):
        return False
    sources, targets = set(list_distinct(sample.get_column(0))), set(list_distinct(sample.flatten(2)[1]))
    if relations & (sources | targets):
        return False
    has_few_relations = 2 * len(relations) <= len(targets)
    if rows.max_width > 3:
        is_ragged = len(set(sample.widths.tolist()) - {1}) > 1 and not (sample.widths == 2).any()
        return is_ragged and has_few_relations and 3 * len(sources & targets) >= len(sources)
    return bool(sources & targets) or has_few_relations


def _detect_adjacency_list(rows: Rows) -> bool | None:
    """Return whether each node starts at most one row and all later cells are nodes; None if uncertain."""
    if not _has_unique_first_cells(rows) or _holds_fractions(rows):
        return False
    # First cells are encoded first, so a neighbor has its own row if its code is below the row count.
    row_indices, cells = rows.flatten(1)
    ids, codes = encode_cells(pa.concat_arrays([rows.get_column(0), cells]))
    neighbors, is_second_cell = codes[len(rows) :].astype(np.int64), np.diff(row_indices, prepend=-1) > 0
    later_neighbors, widths = neighbors[~is_second_cell], np.unique(rows.widths)
    if len(widths) == 1 and is_mostly_numeric([ids[code] for code in later_neighbors[:100]]):
        arcs, reversed_arcs = np.sort(row_indices << 32 | neighbors), np.sort(neighbors << 32 | row_indices)
        is_symmetric = np.array_equal(arcs, reversed_arcs)
        if is_symmetric or widths[0] == 3 or (neighbors >= len(rows)).any():
            return is_symmetric and len(rows) > 3  # otherwise the third column holds weights
        are_lists = np.diff(arcs).all() and len(np.unique(neighbors)) > 0.7 * len(rows)
        return bool(are_lists) or None  # otherwise the first column could be a row key
    if (neighbors < len(rows)).all() or (len(widths) > 3 and len(rows) > 20):
        return True
    has_words = rows.dialect.separator == WHITESPACE and any(len(x) > 2 and x.isalpha() for x in ids[:100])
    if len(widths) == 1 or has_words:  # words could be parts of longer names
        return False
    occurs_elsewhere = (later_neighbors < len(rows)) | np.isin(later_neighbors, neighbors[is_second_cell])
    return bool(occurs_elsewhere.all() or (widths[-1] > 4 and all(map(str.isdecimal, ids))))


def _find_table_problem(table: Table, rows: Rows) -> tuple[str, int | None]:
    """Return the reason, if any, why the rows may not be one edge each, and its line."""
    first, second, third = (column_roles.ColumnProfile(table, index) for index in range(3))
    is_spaced, counts = rows.dialect.separator == WHITESPACE, np.bincount(rows.widths)
    usual_width, hint = counts[2:].argmax() + 2, f"; {QUOTING_HINT}" * is_spaced
    if is_spaced:
        is_numeric = usual_width > 2 and all(is_number(cell) for row in rows.head for cell in row)
        is_irregular = (rows.widths > 1) & (rows.widths < 3 if is_numeric else rows.widths != usual_width)
    else:
        is_irregular = rows.padded_widths != np.bincount(rows.padded_widths).argmax()
        is_irregular |= usual_width == 2 and not third.may_be_weight and rows.max_width > 3
        is_irregular &= rows.widths > usual_width
    if rows.max_width > MAX_EDGE_COLUMNS and _holds_fractions(rows):
        return "these rows look like vectors, not like a graph", None
    if is_irregular.any():
        row, hint = np.argmax(is_irregular), hint or "; put quotes around a field that contains the separator"
        return f"{rows.widths[row]} fields where other rows have {usual_width}{hint}", rows.lines[row]
    if rows.max_width > MAX_EDGE_COLUMNS or (is_spaced and rows.max_width > 3 and not third.may_be_weight):
        return f"{rows.max_width:,} columns and no header{hint}", None
    is_connected = not third.may_be_weight and first.values & (second.values | third.values)
    if is_connected and 2 * len(third.values & (first.values | second.values)) > len(third.values):
        return f"the third column contains nodes too{hint}", None
    endings = (",".join(row[2:]) for row in rows.head if rows.dialect.separator == ",")
    if any(re.fullmatch(r"0,[1-9]\d{0,5}|\d+,0\d+", ending) for ending in endings):
        return "the weights seem to have unquoted decimal commas", None
    return "", None


def _has_unique_first_cells(rows: Rows) -> bool:
    return all(len(pc.unique(part.get_column(0))) == len(part) for part in (rows[:_SAMPLE_SIZE], rows))


def _holds_fractions(rows: Rows) -> bool:
    """Return whether the later cells are fractional numbers, alone or as in `node:0.5`, and so not ids."""
    cells = [cell for row in rows.head for cell in row[2:20]]
    n_fractions = sum(bool(re.fullmatch(r"(.+:)?-?\d*[.,]\d+([eE][-+]?\d+)?", cell)) for cell in cells)
    return 3 * n_fractions > len(cells) and not any(is_number(row[0]) and "." in row[0] for row in rows.head)
