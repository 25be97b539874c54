"""Conversion of a table to edges."""

import re
from dataclasses import replace
from decimal import Decimal
from itertools import filterfalse

import numpy as np
from scipy import sparse

from embinterp.read import column_roles
from embinterp.read.ambiguity import Reading
from embinterp.read.cells import encode_cells, is_nonempty, list_distinct, take_cells
from embinterp.read.column_names import IDS, find_column, find_endpoint_names, is_index_name
from embinterp.read.delimited.framing import TOTAL_LABEL, get_character_pattern
from embinterp.read.edge_list import UNWEIGHTED_HINT, EdgeList, add_weight_notes, merge_ids
from embinterp.read.input_file import quote_value
from embinterp.read.matrices import convert_matrix
from embinterp.read.options import ParseOptions
from embinterp.read.table import Table

_MISSING_MARKERS = {"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "None", "NULL", "null", "\\N", "-", "-1", ""}
_MAX_LISTED_COLUMNS = 40


def convert_table(table: Table, options: ParseOptions) -> EdgeList:
    """Decide the roles of the columns of `table`, and read its edges."""
    file, names = table.file, table.names
    profiles = [column_roles.ColumnProfile(table, index) for index in range(len(names))]
    reading, *alternatives = column_roles.list_readings(table, profiles, options)
    if alternatives:
        raise table.build_ambiguity_error("the endpoint columns are ambiguous", [reading, *alternatives])
    file.details["header"] = table.has_header
    if reading is column_roles.MATRIX_READING:
        return _convert_matrix_table(table, options)

    source, target = (table.resolve_column(value, "the column") for value in reading.options.values())
    others = [profiles[index] for index in table.data_columns if index not in (source, target)]
    weight_columns = column_roles.list_weight_columns(table, others, options)
    weight = next(iter(weight_columns), None)
    if len(weight_columns) > 1:
        readings = [Reading("these weights", {"weight": names[index]}) for index in weight_columns]
        readings.append(Reading("no weights", {"weight": "none"}))
        raise table.build_ambiguity_error("several columns are named as weights", readings)

    has_endpoint_names = find_endpoint_names(names, [source, target]) is not None
    if (source, target) != (0, 1) or (weight is None and others and not has_endpoint_names):
        file.add_note(f"edges from {quote_value(names[source])} to {quote_value(names[target])}")
    unused = [x for x in others[:_MAX_LISTED_COLUMNS] if x.index != weight and x.stem != "id"]
    unused_names = [x.name for x in unused if not {"weight", "pairs_only"} & options.keys() and x.is_numeric]
    add_weight_notes(file, None if weight is None else names[weight].strip(), unused_names)
    file.details |= {"table": table, "roles": {weight: "weight", source: "source", target: "target"}}

    ids, codes = encode_cells(table.interleave_columns([source, target]))
    weights = None if weight is None else table.get_numbers(weight, UNWEIGHTED_HINT)
    endpoint_names = (names[source], names[target]) if table.has_header else ("", "")
    edges = EdgeList(file, ids, codes.reshape(-1, 2), weights, None, table.lines, endpoint_names)
    if markers := _find_missing_markers(edges, table, options):
        edges = _drop_missing_endpoints(edges, table, markers, "pairs_only" in options)
    return _restore_integer_ids(edges)


def _find_missing_markers(edges: EdgeList, table: Table, options: ParseOptions) -> list[str]:
    """Return the ids that mean "no node": the empty cell, and a marker such as `NULL` among integer ids."""
    if "missing" in options or table.rows is None or table.rows.dialect.quotes_all_text:
        return [id_ for id_ in {"", options.get("missing") or ""} - {"none"} if id_ in edges.ids]
    known_ids = getattr(options.get("like"), "ids", ())
    markers = [x for x in sorted(_MISSING_MARKERS.intersection(edges.ids)) if x not in known_ids]
    others = [id_ for id_ in edges.ids[:1000] if id_ not in markers]
    are_integers = len(others) > 2 and all(re.fullmatch(r"\d+(\.0)?", id_) for id_ in others)
    missing = [x for x in markers if x in ("", "\\N") or (are_integers and x not in ("-", "-1"))]
    if len(undecided := set(markers) - set(missing)) == 1:  # a file uses one marker, so several are ids
        marker = undecided.pop()
        rows = np.flatnonzero((edges.endpoints == edges.ids.index(marker)).any(axis=1))
        resembles_ids = get_character_pattern(marker) in map(get_character_pattern, others)
        resembles_ids |= marker == "NA" and any(id_.isupper() and len(id_) <= 3 for id_ in others)
        if len(rows) > 1 and len(others) > 4 and (marker == "NULL" or not resembles_ids):
            readings = [Reading("no node", {"missing": marker}), Reading("a node", {"missing": "none"})]
            problem = f"{marker!r} is in {len(rows):,} rows, and could be a node or a missing value"
            raise edges.file.build_ambiguity_error(problem, readings, table.lines[rows[0]])
    return missing


def _drop_missing_endpoints(edges: EdgeList, table: Table, markers: list[str], pairs_only: bool) -> EdgeList:
    """Drop the rows that lack an endpoint, and keep their nodes, including those in rows without edges."""
    is_marker = np.zeros(len(edges.ids), dtype=bool)
    is_marker[[edges.ids.index(marker) for marker in markers]] = True
    n_missing = is_marker[edges.endpoints].sum(axis=1)
    has_weight = edges.weights is not None and ~np.isnan(edges.weights)
    is_invalid = ((n_missing == 1) & pairs_only) | ((n_missing > 0) & has_weight & (markers == [""]))
    if is_invalid.any():
        raise table.build_error(np.argmax(is_invalid), "a node is missing")
    if any(markers):
        edges.file.add_note(f"{', '.join(map(quote_value, filter(None, markers)))} read as a missing node")
    edges.file.add_count_note(np.count_nonzero(n_missing == 1), "row", "with one node and no edge")
    edges.file.add_count_note(np.count_nonzero(n_missing == 2), "row", "without endpoints")
    ids, is_edge = [id_ for id_ in edges.ids if id_ not in markers], n_missing == 0
    id_column = find_column(table.names, IDS, table.data_columns)
    if id_column is not None and (n_missing == 2).any():
        cells = take_cells(table.get_texts(id_column), np.flatnonzero(n_missing == 2))
        node_ids = list_distinct(take_cells(cells, np.flatnonzero(is_nonempty(cells))))
        ids = list(dict.fromkeys(ids + node_ids)) if set(ids) <= set(node_ids) else ids
    endpoints = (np.cumsum(~is_marker, dtype=np.int32) - 1)[edges.endpoints[is_edge]]
    weights = None if edges.weights is None else edges.weights[is_edge]
    return replace(edges, ids=ids, endpoints=endpoints, weights=weights, lines=table.lines[is_edge])


def _restore_integer_ids(edges: EdgeList) -> EdgeList:
    """Rewrite integer ids that pandas wrote as `7.0` in one column, or R or a spreadsheet as `1e+05`."""
    is_rewritten, ids = False, edges.ids
    if any(id_.endswith(".0") for id_ in ids[:100]):
        columns = [{ids[index] for index in np.unique(column).tolist()} for column in edges.endpoints.T]
        for integers, floats in (columns, columns[::-1]):
            if all(map(str.isdecimal, integers)) and all(re.fullmatch(r"\d+\.0", id_) for id_ in floats):
                is_rewritten |= any(id_[:-2] in integers for id_ in floats)
    elif any(map(str.isdecimal, ids[:100])) and "+" in "".join(ids):
        others = list(filterfalse(str.isdecimal, ids))
        is_rewritten = all(re.fullmatch(r"\d(\.\d+)?[eE]\+\d\d", id_) for id_ in others)
        if is_rewritten and (rounded := [id_ for id_ in others if float(id_) >= 1e11 or float(id_) % 1]):
            raise edges.file.build_error(f"the id {rounded[0]!r} has lost digits; export the ids as text")
    if not is_rewritten:
        return edges
    edges.file.add_note("ids in floating-point notation read as integers")
    ids = [id_ if id_.isdecimal() else str(int(Decimal(id_))) for id_ in ids]
    ids, endpoints = merge_ids(ids, edges.endpoints, ids)
    return replace(edges, ids=ids, endpoints=endpoints)


def _convert_matrix_table(table: Table, options: ParseOptions) -> EdgeList:
    """Read a matrix whose column names, and row labels if it has any, are node ids."""
    names = table.names
    is_labeled = is_index_name(names[0]) or column_roles.has_symmetric_labels(table)
    is_labeled |= not table.is_numeric(0)
    columns = range(is_labeled, len(names) - bool(re.fullmatch(TOTAL_LABEL, names[-1])))
    row_ids = table.get_texts(0).to_pylist() if is_labeled else None
    column_ids = names[columns.start : columns.stop] if table.has_header else None
    if len(table) == len(columns):
        row_ids, column_ids = row_ids or column_ids, column_ids or row_ids
    if not len(table) or any(len(set(ids) - {""}) < len(ids) for ids in (row_ids, column_ids) if ids):
        raise table.file.build_error("a matrix needs a distinct label for each row and each column")
    table.file.details["format"] = "matrix"
    table.file.add_note("read as an adjacency matrix")
    matrix = sparse.coo_array(table.get_matrix(columns))
    return convert_matrix(table.file, matrix, options, row_ids=row_ids, column_ids=column_ids)
