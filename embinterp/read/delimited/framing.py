"""The rows and columns around a table's data: margins, borders, titles and header shapes."""

import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from embinterp.read.cells import is_nonempty
from embinterp.read.column_names import is_header_word, is_known_name
from embinterp.read.delimited.dialect import WHITESPACE
from embinterp.read.delimited.numbers import is_missing, is_mostly_numeric, is_number
from embinterp.read.delimited.rows import Rows
from embinterp.read.input_file import quote_value

_MAX_TITLE_ROWS = 10
_MAX_TITLE_CELLS = 30
_MAX_SAMPLED_COLUMNS = 20
_BORDER = re.compile(r"[-–—]|[-=+:]*(--|==)[-=+:]*")
TOTAL_LABEL = r"(?i)(grand )?totals?:?|sum"

Head = list[list[str]]


@lru_cache(maxsize=1024)
def get_character_pattern(cell: str) -> str:
    """Return the sequence of character classes in `cell`: `Aa9` for both `Node12` and `Hub7`."""
    classes = ("9" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in cell[:100])
    return re.sub(r"(.)\1+", r"\1", "".join(classes))


def has_text_above_numbers(head: Head) -> bool:
    body = head[max(1, len(head) // 2) :][:12]
    cells = head[0][:_MAX_SAMPLED_COLUMNS]
    columns = (index for index, cell in enumerate(cells) if not is_number(cell) and not is_missing(cell))
    return any(is_mostly_numeric([row[column] for row in body if len(row) > column]) for column in columns)


def is_sequential(cells: list[str]) -> bool:
    """Return whether `cells` are consecutive integers from 0 or from 1."""
    return any(cells == list(map(str, range(start, start + len(cells)))) for start in (0, 1))


def has_unnamed_index(head: Head) -> bool:
    """Return whether the first row names all columns except a first column of row labels, as in R."""
    names, body = head[0], head[1:]
    if len(names) < 2 or {len(row) for row in body} != {len(names) + 1} or any(map(is_number, names)):
        return False
    labels = [row[0] for row in body]
    is_numbered = all(name[-1:].isdigit() for name in names) or is_sequential(labels)
    is_filtered = all(map(str.isdecimal, labels)) and all(map(is_known_name, names))
    is_matrix = len(names) > 2 and all(is_number(row[1]) and not is_number(row[0]) for row in body)
    return len(set(labels)) == len(labels) and (is_numbered or is_filtered or is_matrix)


def skip_margin(rows: Rows) -> Rows:
    """Drop the empty columns at the left of a spreadsheet's table."""
    margin = min(next(column for column, cell in enumerate(row) if cell) for row in rows.head)
    if not margin or any(is_nonempty(rows.get_column(column)).any() for column in range(margin)):
        return rows
    return rows.drop_columns(margin)


def skip_borders(rows: Rows) -> Rows:
    """Drop the margin, the borders of Markdown and SQL tables, and a row of units such as `-,-,km`."""

    def get_border_cells(index: int) -> list[str]:
        cells = list(filter(None, rows.get_row(index)))[:2]
        return cells if all(map(_BORDER.fullmatch, cells)) else []

    last = len(rows) - 1
    borders = list(filter(get_border_cells, range(min(last, 4))))
    if borders and (get_border_cells(last) or re.fullmatch(r"\(\d+ rows?\)", " ".join(rows.get_row(last)))):
        borders.append(last)
    counts = Counter(cell for index in borders for cell in rows.get_row(index))
    node_ids = {cell for cell in counts if len(cell) <= 2 and rows.count_cell(cell) > counts[cell]}
    borders = [index for index in borders if node_ids.isdisjoint(get_border_cells(index))]
    if 0 < len(borders) < len(rows):
        rows.file.add_count_note(len(borders), "line", "skipped as the table's frame")
        rows = rows[np.delete(np.arange(len(rows)), borders)]
    return skip_margin(rows)


def skip_title(rows: Rows, is_non_data: Callable[[list[str]], bool]) -> Rows:
    """Drop the rows above the header or the data. Only rows that satisfy `is_non_data` can be dropped."""
    head = rows.head
    candidates = range(min(_MAX_TITLE_ROWS, len(head) - 1))
    counts = Counter(len(row) for row in head[max(1, len(head) // 3) :])
    width = next((key for key, count in counts.items() if key > 1 and count >= 0.8 * counts.total()), None)
    full_rows = (index for index in candidates if width in (None, len(head[index])))
    start = next((i for i in full_rows if sum(map(is_header_word, head[i][:_MAX_SAMPLED_COLUMNS])) > 1), None)
    if start is None or not all(map(is_non_data, head[:start])):
        table_rows = (i for i in candidates if not _is_title(rows, i, width, is_non_data))
        start = next(table_rows, len(candidates))
    if not start:
        return rows
    rows.file.add_count_note(start, "title line", f"skipped ({quote_value(' '.join(head[0]).strip())})")
    return rows[start:]


def _is_title(rows: Rows, index: int, width: int | None, is_non_data: Callable[[list[str]], bool]) -> bool:
    head = rows.head[index:]
    row, next_row = head[:2]
    if sum(map(bool, row)) > _MAX_TITLE_CELLS or not is_non_data(row):
        return False
    is_next_text = not any(map(is_number, next_row))
    precedes_header = is_next_text and has_text_above_numbers(head[1:]) and is_non_data(next_row)
    if len(row) == 1:  # a title, or an isolated node
        resembles_id = get_character_pattern(row[0]) in {get_character_pattern(x[0]) for x in head[1:]}
        return rows.lines[index + 1] > rows.lines[index] + 1 or precedes_header or not resembles_id
    if width in (None, len(row)):
        return precedes_header and (len(row) < len(next_row) or not all(x[:1].isalpha() for x in row[1:]))
    if has_unnamed_index(head) or len(head) < 3:
        return False
    # A header may name trailing columns that are empty.
    spans_table = rows.dialect.separator != WHITESPACE and len(row) >= max(map(len, head))
    spans_table &= not precedes_header
    return not (spans_table and (rows.padded_widths[index + 1] >= len(row) or any(map(is_known_name, row))))
