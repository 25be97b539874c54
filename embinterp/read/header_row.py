"""Whether the first row of an edge list is a header, a line of counts or an edge."""

import re

import numpy as np

from embinterp.read import column_names
from embinterp.read.ambiguity import Reading
from embinterp.read.cells import encode_cells, list_distinct, pc
from embinterp.read.column_names import get_stem, is_header_word, is_known_name, is_weight_name
from embinterp.read.delimited.dialect import WHITESPACE
from embinterp.read.delimited.framing import TOTAL_LABEL, get_character_pattern, has_text_above_numbers
from embinterp.read.delimited.numbers import is_number
from embinterp.read.delimited.rows import Rows
from embinterp.read.delimited.tokenizer import Comments
from embinterp.read.options import ParseOptions
from embinterp.read.table import Table

_LETTER_PAIRS = (["u", "v"], ["i", "j"])
_MAX_ISOLATED_EDGE_FRACTION = 0.05
_MIN_SAMPLE_IDS = 8
_SAMPLE_SIZE = 5_000


def is_non_data_row(rows: Rows, row: list[str]) -> bool:
    """Return whether `row` starts with text, and most of its text occurs nowhere else in the file."""
    cells = [cell for cell in row if cell][:12]
    words = [cell for cell in cells if not is_number(cell)]
    return not is_number(cells[0]) and 2 * sum(map(rows.is_repeated, words)) < len(words)


def has_header(rows: Rows, options: ParseOptions) -> bool:
    """Return whether the first row is not an edge, and raise if the evidence is inconclusive."""
    if (is_header := options.get("header")) is None and (is_header := _detect_header(rows, options)) is None:
        readings = [Reading("a header", {"header": True}), Reading("an edge", {"header": False})]
        problem = "the first row could be a header, or an edge between nodes that occur nowhere else"
        raise Table.from_rows(rows).build_ambiguity_error(problem, readings, rows.lines[0])
    return is_header


def _detect_header(rows: Rows, options: ParseOptions) -> bool | None:
    """Weigh the evidence from strongest to weakest: column names, repetition, and resemblance to the ids."""
    row, ids = rows.head[0], [cell for other in rows.head[1:] for cell in other[:2] if cell]
    cells = row[:2]
    if rows.dialect.attribute or len(row) < 2:
        return False
    if _has_column_names(rows, options):
        return True
    if all(map(str.isdecimal, row)):
        return "pairs_only" not in options and _detect_count_row(rows)
    if any(map(is_number, row[:3])):
        return False
    are_known_names = _are_endpoint_names(cells, ids) or (len(row) > 2 and all(map(is_header_word, row[1:3])))
    if any(map(rows.is_repeated, cells)):  # concatenated files repeat their header
        return are_known_names and rows.count_cell(cells[0]) == rows.count_cell(cells[1])
    if are_known_names:
        return True

    lowercase_ids = list_distinct(pc.utf8_lower(rows[1:_SAMPLE_SIZE].interleave_columns([0, 1])))
    is_edge = any(len(x) > 1 and not is_header_word(x) and x.lower() in lowercase_ids for x in cells)
    n_similar = sum(_resembles_ids(cell, ids) for cell in cells)
    is_unlike_ids = (not n_similar and len(ids) >= _MIN_SAMPLE_IDS) or _are_numbered_names(cells, ids)
    if not is_edge and (is_unlike_ids or has_text_above_numbers(rows.head)):
        rows.file.add_note(f"line {rows.lines[0]} read as a header")
        return True
    are_codes = n_similar == 2 and any(len(cell) < 2 or re.search(r"\d", cell) for cell in cells)
    if not is_edge and (are_codes or len(rows) < 3 or "pairs_only" in options):
        return False
    is_contiguous = rows.lines[1] == rows.lines[0] + 1
    is_short_list = rows.dialect.separator == WHITESPACE and len(rows) <= _MIN_SAMPLE_IDS and is_contiguous
    codes = encode_cells(rows[1:].interleave_columns([0, 1]))[1]
    isolated_edge_fraction = (np.bincount(codes)[codes] == 1).reshape(-1, 2).all(axis=1).mean()
    if is_edge or is_short_list or isolated_edge_fraction > _MAX_ISOLATED_EDGE_FRACTION:
        rows.file.add_note(f"line {rows.lines[0]} read as an edge")
        return False
    return None


def _get_requested_names(options: ParseOptions) -> set[str]:
    values = (str(options.get(name, "none")).casefold() for name in ("source", "target", "weight"))
    return {value for value in values if value != "none" and not value.isdecimal()}


def _has_column_names(rows: Rows, options: ParseOptions) -> bool:
    """Return whether the first row is a header even if its cells also occur as ids."""
    row = rows.head[0]
    stems = {get_stem(cell) for cell in row[:50] if is_header_word(cell)}
    has_quantity_name = stems & set(column_names.MEASURES) and has_text_above_numbers(rows.head)
    has_default_names = len(rows) > 2 and row == list(map(str, range(len(row))))  # as pandas writes them
    if has_default_names and not any(is_number(cell) for other in rows.head[1:] for cell in other[:2]):
        return True
    if len(row) > 2 and (not row[0] or get_stem(row[2]) == "weight" or has_quantity_name):
        return True
    is_requested = not _get_requested_names(options).isdisjoint(map(str.casefold, row))
    return is_requested or {"source", "target"} <= stems or {"src", "dst"} <= stems


def _are_endpoint_names(cells: list[str], ids: list[str]) -> bool:
    if min(map(len, cells)) > 1 and column_names.find_endpoint_names(cells, [0, 1]):
        return True
    if cells in _LETTER_PAIRS:
        return bool(ids) and (min(map(len, ids)) > 1 or all(map(is_number, ids)))
    if cells in (["V1", "V2"], ["X1", "X2"]):  # R's default names
        return bool(ids) and not any(re.fullmatch(rf"{cells[0][0]}\d+", id_) for id_ in ids)
    return all(map(is_header_word, cells)) or (is_known_name(cells[0]) and _are_numbered_names(cells, ids))


def _are_numbered_names(cells: list[str], ids: list[str]) -> bool:
    """Return whether `cells` differ as `gene1` and `gene2` or `cityA` and `cityB` do, unlike the `ids`."""
    if not (match := re.fullmatch(r"(\D+)1\n\1[2]|(\D{2,})a\n\2b|(.+)_x\n\3_y", "\n".join(cells).lower())):
        return False
    prefix = match[match.lastindex or 0]
    return not any(id_.lower().startswith(prefix) for id_ in ids) if ids else is_known_name(prefix)


def _resembles_ids(cell: str, ids: list[str]) -> bool:
    pattern = get_character_pattern(cell)
    return any(get_character_pattern(id_) == pattern and (len(cell) > 1 or len(id_) < 3) for id_ in ids)


def _detect_count_row(rows: Rows) -> bool | None:
    """Return whether the first row is `n_nodes n_edges`, or None if it could also be an edge."""
    *node_counts, edge_count = rows.head[0]
    if len(rows) < 4 or edge_count != str(len(rows) - 1) or len(set(node_counts)) != 1:
        return False
    ids = list_distinct(rows[1:].interleave_columns([0, 1]))
    if not all(id_.isdecimal() and float(id_) <= float(node_counts[0]) for id_ in ids):
        return False
    return True if edge_count not in ids else None if node_counts[0] == str(len(ids)) else False


def skip_summary_rows(rows: Rows) -> Rows:
    """Drop a first row of counts with another width than the edges, and a last row like `Total,,42`."""
    row, body = rows.head[0], rows[1:]
    if len(body) >= 3 and len(row) <= 3 and all(map(str.isdecimal, row)) and body.widths[0] != len(row):
        counts = {str(len(body)), str(len(list_distinct(body.interleave_columns([0, 1]))))}
        if body.widths.min() == body.max_width and row[-1] in counts:
            rows.file.add_note(f"line {rows.lines[0]} skipped as a count of nodes or edges")
            rows = body
    label, *values = [cell for cell in rows.get_row(len(rows) - 1) if cell]
    if len(rows) < 3 or not re.fullmatch(TOTAL_LABEL, label) or not all(map(is_number, values)):
        return rows
    target = values[0] if 0 < len(values) == rows.widths[-1] - 1 < 3 else None
    is_edge = target and rows.count_cell(target) > values.count(target)
    if is_edge or rows.count_cell(label) > 1 + (rows.head[0][-1] == label):
        return rows
    rows.file.add_note(f"line {rows.lines[-1]} skipped as a row of totals")
    return rows[:-1]


def find_comment_header(rows: Rows, comments: Comments, options: ParseOptions) -> list[str] | None:
    """Return the column names in a leading comment such as `# source target year`."""
    separator = None if rows.dialect.separator == WHITESPACE else rows.dialect.separator
    for line, text in reversed(comments[:100] if options.get("header") is not False else []):
        names = [name.strip() for name in text.lstrip("#% ").split(separator)]
        fits_table = line < rows.lines[0] and len(names) in (rows.max_width, rows.padded_widths[0])
        if not fits_table or len(names) < max(2, rows.max_width) or any(map(is_number, names)):
            continue
        has_letter_pair = names[:2] in _LETTER_PAIRS or names[1:3] in _LETTER_PAIRS
        has_known_names = sum(map(is_known_name, names)) >= max(2, len(names) / 2) or has_letter_pair
        is_requested = _get_requested_names(options) & set(map(str.casefold, names))
        if has_known_names or is_requested or any(map(is_weight_name, names[2:])):
            return names
        if separator == "\t" and not rows.count_cell(names[1]):  # not a commented-out edge
            return names
    return None
