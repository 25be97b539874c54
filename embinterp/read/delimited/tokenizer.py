"""Splitting text into rows, with Arrow's string kernels, or with `csv` where quotes enclose separators.

Arrow's CSV reader is not used because it requires a constant row length and a one-character separator.
"""

import csv
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from embinterp.read import limits
from embinterp.read.cells import from_offsets, from_strings, is_nonempty, map_in_threads, pc, to_numpy
from embinterp.read.delimited import dialect as syntax
from embinterp.read.delimited.dialect import WHITESPACE, Dialect
from embinterp.read.delimited.rows import Rows
from embinterp.read.input_file import InputFile, quote_value

Comments = list[tuple[int, str]]
"""The line number and the text of each comment line."""

_MAX_STORED_COMMENTS = 10_000


def read_rows(file: InputFile, dialect: Dialect, comments: Comments | None = None) -> Rows:
    return Rows.concatenate(tokenize_blocks(file, dialect, comments))


def tokenize_blocks(file: InputFile, dialect: Dialect, comments: Comments | None = None) -> Iterator[Rows]:
    """Yield the rows of each block of `file`, and append the comment lines to `comments`."""

    def generate_blocks() -> Iterator[tuple[int, str]]:
        line = 1
        for block in file.read_blocks(dialect.quote) if file.data else ["\n"]:
            yield line, _remove_comments(block, line, dialect, [] if comments is None else comments)
            # Five times as fast as `block.count`, and it releases the GIL.
            line += int(np.count_nonzero(np.frombuffer(block.encode(errors="replace"), np.uint8) == 10))

    n_rows = 0
    for rows in map_in_threads(lambda item: _tokenize_block(file, dialect, *item), generate_blocks()):
        limits.check_counts(file.name, 0, n_rows := n_rows + len(rows))
        yield rows


def _remove_comments(block: str, line: int, dialect: Dialect, comments: Comments) -> str:
    prefixes = [prefix for prefix in (*dialect.comment_prefixes, syntax.CODE_FENCE) if prefix[0] in block]
    if not prefixes:
        return block
    pattern = rf"\n *((?:{'|'.join(map(re.escape, prefixes))}).*)"
    if (quote := dialect.quote) and quote in block and dialect.separator != WHITESPACE:  # skip quoted fields
        pattern += rf"|(?<=[\n{re.escape(dialect.separator)}]) *{quote}(?:[^{quote}]++|{quote * 2})*+{quote}"
    text, offset = "\n" + block, 0

    def replace_comment(match: re.Match[str]) -> str:
        nonlocal line, offset
        if match[1] is not None and len(comments) < _MAX_STORED_COMMENTS:
            line, offset = line + text.count("\n", offset, match.start()), match.start()
            comments.append((line, match[1]))
        return match[0] if match[1] is None else "\n"

    block = re.sub(pattern, replace_comment, text)[1:]
    if "#" in dialect.comment_prefixes and dialect.separator == WHITESPACE and " # " in block:
        block = re.sub(r"""(?m)^( *[^\s"']+[ \t]+[^\s"'][^\n"'#]*)(?<=\s)# .*""", r"\1", block)
    return block


def _tokenize_block(file: InputFile, dialect: Dialect, first_line: int, block: str) -> Rows:
    block, quote = _normalize_syntax(block, dialect), dialect.quote
    data = block.encode(errors="replace")
    line_stops = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1
    lines = from_offsets(data, np.concatenate([[0], line_stops, [len(data)]]))  # the last is the sentinel
    if dialect.separator == WHITESPACE:
        fields = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    else:
        fields = pc.split_pattern(pc.ascii_rtrim(lines, "\n"), dialect.separator)
    cells, offsets = fields.values, to_numpy(fields.offsets)[:-1].astype(np.int64)
    line_numbers = np.arange(first_line, first_line + len(offsets) - 1)
    if has_quotes := bool(quote) and quote in block:
        is_enclosed = to_numpy(pc.and_(pc.starts_with(cells, quote), pc.ends_with(cells, quote)))
        if 2 * np.count_nonzero(is_enclosed & (to_numpy(pc.binary_length(cells)) > 1)) == block.count(quote):
            cells = pc.ascii_trim(cells, quote)
        else:
            cells, offsets, line_numbers = _parse_quoted_block(file, dialect, first_line, block)
    padding = "" if dialect.separator == WHITESPACE else " \t".replace(dialect.separator, "")
    if has_quotes or not block.isascii() or any(character in block for character in padding):
        cells = pc.utf8_trim_whitespace(cells)

    widths = padded_widths = np.diff(offsets).astype(np.int32)
    if not (has_text := is_nonempty(cells))[:-1].all():
        text_stops = np.maximum.accumulate(np.where(has_text, np.arange(1, len(cells) + 1), 0))
        widths = np.where(padded_widths > 0, text_stops[offsets[1:] - 1] - offsets[:-1], 0).astype(np.int32)
        if dialect.quotes_all_text and dialect.separator == WHITESPACE:  # only NA leaves an empty cell
            widths = np.where(widths > 0, padded_widths, 0)
    rows = Rows(file, dialect, cells, offsets[:-1], widths, padded_widths, line_numbers)
    return rows if (widths > 0).all() else rows[widths > 0]


def _normalize_syntax(block: str, dialect: Dialect) -> str:
    """Rewrite Python and R notation as plain fields."""
    quote = dialect.quote
    if dialect.quotes_all_text and ("NA" in block or "NULL" in block):
        pattern = rf"({quote}[^{quote}]*+{quote})|\bN(?:A|ULL)\b"
        block = re.sub(pattern, lambda match: match[1] or quote * 2, block)
    if dialect.has_bracketed_lines:
        block = re.sub(syntax.BRACKETED_LINE, r"\1\2", block)
    if dialect.attribute:
        value = rf"""['"]{re.escape(dialect.attribute)}['"]: *(?:np\.\w+\()?['"]?([^,)}}'"\n]*)"""
        block = re.sub(rf"{syntax.ATTRIBUTE_DICT}(?:.*?{value})?.*", r"\1", block)
    if dialect.has_colon_lists:
        block = re.sub(rf"(?m)^ *({syntax.NUMBERED_GROUP})(?= ?:)", rf"{quote}\1{quote}", block)
        if block.startswith("{"):  # a printed dictionary
            block = re.sub(r", (?=('[^'\n]*'|\w+): )", "\n", block)
        block = re.sub(r"""(?<![^\s\[{])'([^'"\n]*)'(?=[,:\]}\n])""", rf"{quote}\1{quote}", block)
        block = re.sub(r":(?=\s)|[,\[\]{}]", " ", block)
    if dialect.has_tuple_ids:
        block = re.sub(syntax.TUPLE, lambda match: '"' + match[0].replace('"', '""') + '"', block)
    return block


def _parse_quoted_block(file: InputFile, dialect: Dialect, first_line: int, block: str) -> tuple[Any, ...]:
    """Return the cells, the row offsets and the line numbers of a block."""
    if dialect.separator == WHITESPACE:
        block = re.sub(r" +\n", "\n", block.replace("\t", " "))
    lines = [line + "\n" for line in block.split("\n")]  # an unclosed quote extends into the empty last line
    settings: Any = {"delimiter": dialect.separator, "quotechar": dialect.quote, "skipinitialspace": True}
    reader, rows, starts = csv.reader(lines, **settings), [], [0]
    try:
        for row in reader:
            if reader.line_num - starts[-1] > 1:  # strict parsing keeps stray quotes from merging rows
                if dialect.separator == WHITESPACE:
                    raise csv.Error
                list(csv.reader(lines[starts[-1] : reader.line_num], strict=True, **settings))
            rows.append(row)
            starts.append(reader.line_num)
    except csv.Error:
        problem = f"a quote is not closed, or encloses more than {csv.field_size_limit():,} characters"
        line = quote_value(lines[starts[-1]].strip())
        raise file.build_error(f"{problem}: {line}", first_line + starts[-1]) from None
    offsets = np.cumsum([0, *map(len, rows)])
    return from_strings([*chain.from_iterable(rows), ""]), offsets, first_line + np.array(starts[:-1])
