"""Graphs in delimited text: edge lists, adjacency lists, matrices, SIF, LGL and MITAB."""

import re
from dataclasses import replace

import numpy as np

from embinterp.read import header_row, row_layout
from embinterp.read.ambiguity import Reading
from embinterp.read.cells import encode_cells, from_strings, is_nonempty, match_pattern, pc, take_cells
from embinterp.read.column_names import is_header_word
from embinterp.read.converters import convert_neighbors
from embinterp.read.delimited.dialect import COMMENTS, Dialect, detect_dialect
from embinterp.read.delimited.framing import skip_borders, skip_margin, skip_title
from embinterp.read.delimited.numbers import is_number
from embinterp.read.delimited.rows import Rows
from embinterp.read.delimited.tokenizer import Comments, read_rows
from embinterp.read.edge_list import EdgeList
from embinterp.read.edge_table import convert_table
from embinterp.read.input_file import InputFile, quote_value
from embinterp.read.options import ParseOptions, has_explicit_layout, is_unweighted
from embinterp.read.table import Table

_MAX_CHECKED_COMMENTS = 5
_NEIGHBOR_NAMES = ("neighbors", "neighbours", "friends")


def read_delimited(file: InputFile, options: ParseOptions) -> EdgeList:
    comment = options.get("comment")
    prefixes = COMMENTS if comment is None else () if comment == "none" else tuple(comment)
    dialect = Dialect("\t", quote="") if options.get("format") == "mitab" else detect_dialect(file, prefixes)
    if dialect.attribute and options.get("weight", "none") != "none":
        dialect = replace(dialect, attribute=str(options["weight"]))
    comments: Comments = []
    rows = read_rows(file, dialect, comments)
    file.data = b""  # lowers the peak memory
    file.details["separator"] = None if file.is_worksheet else dialect.separator
    if comment is None:
        _check_comments(rows, comments, "format" not in options)
    if not len(rows):
        raise file.build_error("no edges")
    edges = _convert_rows(rows, comments, options)
    declaration = re.match(r"% *(sym|bip)\b", comments[0][1]) if comments else None  # KONECT's first line
    if declaration and declaration[1] == "sym" and not options.get("bipartite"):
        return replace(edges, directed=False)
    return replace(edges, is_bipartite=True) if declaration else edges


def _convert_rows(rows: Rows, comments: Comments, options: ParseOptions) -> EdgeList:
    is_explicit, layout = has_explicit_layout(options), options.get("format")
    if layout == "mitab":
        defaults: ParseOptions = {"source": 1, "target": 2, "missing": "-"}
        options = defaults | options
    if layout in ("adjlist", "sif") or (rows.dialect.has_colon_lists and not is_explicit):
        rows = skip_margin(rows)  # a single dash is a node here, not a border
        return _convert_lists(rows[int(bool(options.get("header", _has_list_header(rows)))) :], layout)

    rows = skip_borders(rows)
    if options.get("header") is not False:
        rows = skip_title(rows, lambda row: header_row.is_non_data_row(rows, row))
        rows = header_row.skip_summary_rows(rows)
    _check_separators(rows)
    has_header = header_row.has_header(rows, options)
    if has_header and len(rows) > 1 and all(map(str.isdecimal, rows.head[0])) and rows.head[0][0] != "0":
        rows.file.add_note(f"line {rows.lines[0]} skipped as a count of nodes or edges")
        rows, has_header = rows[1:], False
    if not is_explicit and (neighbors := row_layout.split_neighbor_cells(rows[int(has_header) :])):
        rows.file.add_note("read as an adjacency list")
        return convert_neighbors(rows.file, neighbors, {})
    if has_header:
        if _has_list_header(rows) and not is_explicit:
            return _convert_lists(rows[1:], "adjlist")
        return convert_table(Table.from_rows_with_header(rows), options)
    if rows.dialect.attribute:
        return _convert_attribute_rows(rows, options)
    if names := header_row.find_comment_header(rows, comments, options):
        return convert_table(replace(Table.from_rows(rows, names), has_comment_header=True), options)
    is_explicit |= options.get("weight", "none") != "none"
    if not is_explicit and (layout := row_layout.detect_layout(rows)):
        if layout == "adjlist" or rows.max_width > 3:
            return _convert_lists(rows, layout)
        options = options | {"source": 1, "target": 3}
    return convert_table(Table.from_rows(rows), options)


def _has_list_header(rows: Rows) -> bool:
    row = rows.head[0]
    return len(row) == 2 and is_header_word(row[0]) and row[1].lower() in _NEIGHBOR_NAMES


def _convert_attribute_rows(rows: Rows, options: ParseOptions) -> EdgeList:
    """Read NetworkX's edge list, in which the tokenizer has replaced each `{...}` with its weight."""
    if rows.max_width > 3:
        raise rows.build_error(np.argmax(rows.widths > 3), f"more than two nodes; {row_layout.QUOTING_HINT}")
    names, columns = ["source", "target"], [rows.get_column(0), rows.get_column(1)]
    if rows.max_width == 3 and not is_unweighted(options):
        names.append(rows.dialect.attribute)
        columns.append(pc.replace_substring_regex(rows.get_column(2), "^$", "1"))
    return convert_table(replace(Table.from_columns(rows.file, names, columns), lines=rows.lines), options)


def _convert_lists(rows: Rows, layout: str | None) -> EdgeList:
    """Read a node and its neighbors from each row. In SIF, a relation type precedes the neighbors."""
    rows.file.details.setdefault("format", layout or "adjlist")
    rows.file.add_note("read as an adjacency list" + " with relation types" * (layout == "sif"))
    if not (has_node := is_nonempty(rows.get_column(0))).all():
        raise rows.build_error(np.argmin(has_node), "the row's first node is missing")
    row_indices, cells = rows.flatten()
    is_node = is_nonempty(cells)
    if layout == "sif":
        if (rows.widths == 2).any():
            raise rows.build_error(np.argmax(rows.widths == 2), "a SIF row needs a relation and a target")
        is_node &= np.arange(len(cells)) != np.searchsorted(row_indices, row_indices) + 1
    row_indices = row_indices[is_node]
    ids, codes = encode_cells(take_cells(cells, np.flatnonzero(is_node)))
    is_first = np.diff(row_indices, prepend=-1) > 0
    sources = codes[is_first][row_indices[~is_first]]
    return EdgeList(rows.file, ids, np.column_stack([sources, codes[~is_first]]))


def _check_separators(rows: Rows) -> None:
    """Raise if a row has a single cell that contains another separator."""
    single_cell_rows = rows[np.flatnonzero(rows.padded_widths == 1)]
    ids_have_spaces = any(" " in cell for row in rows.head if len(row) > 1 for cell in row[:2])
    separators = r"\t,;|" if ids_have_spaces else r"\s\pZ,;|"
    if (has_separator := match_pattern(single_cell_rows.get_column(0), f"(?s).*[{separators}].*")).any():
        cell = single_cell_rows.get_row(row := int(np.argmax(has_separator)))[0]
        raise single_cell_rows.build_error(row, f"{quote_value(cell)} is not separated like the other rows")


def _check_comments(rows: Rows, comments: Comments, may_be_lgl: bool) -> None:
    """Raise if the comments could be data: LGL's `# node` lines, or edges from a node such as `#ai`."""
    names = [text[2:].strip() for _, text in comments if re.fullmatch(r"# \S+\s*", text)]
    if may_be_lgl and len(names) == len(comments) > 1 and rows.max_width in (1, 2):
        has_lgl_rows = comments[-1][0] > rows.lines[0] and all(is_number(x[1]) for x in rows.head if x[1:])
        if has_lgl_rows and pc.is_in(rows.cells, from_strings(names)).true_count:
            readings = [Reading("LGL", {"format": "lgl"}), Reading("an edge list", {"format": "edgelist"})]
            raise rows.file.build_ambiguity_error("the `# name` lines could be nodes or comments", readings)
    for prefix in COMMENTS:
        split_comments = ((line, text, re.findall(r'[^\s,;|"]+', text)) for line, text in comments)
        tagged = [item for item in split_comments if re.match(rf"{prefix}\w", item[1]) and len(item[2]) > 1]
        is_id_prefix = tagged and (not len(rows) or pc.starts_with(rows.cells, prefix).true_count)
        for index, (line, text, (tag, other, *rest)) in enumerate(tagged):
            # A commented-out edge starts with a node or a number, and a header has no node in second place.
            fits_table = index < _MAX_CHECKED_COMMENTS and len(rows) and len(rest) + 2 == rows.widths[0]
            is_edge = fits_table and tag[1].isalpha() and rows.count_cell(other)
            if is_id_prefix or (is_edge and not rows.count_cell(tag[1:])) or re.match(rf"{prefix}\w", other):
                readings = [Reading("data", {"comment": "none"}), Reading("a comment", {"comment": prefix})]
                problem = f"{quote_value(text)} could be a comment or an edge"
                raise rows.file.build_ambiguity_error(problem, readings, line)
