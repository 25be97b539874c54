"""Numbers with a decimal point or comma, thousands separators, or parentheses for the minus sign."""

import re
from collections.abc import Callable, Sequence
from itertools import filterfalse

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from embinterp.errors import InputError
from embinterp.read.cells import match_pattern, pc, take_cells, to_numpy
from embinterp.read.input_file import quote_value

_GROUP_SEPARATORS = " '\u00a0\u202f’"


def _build_pattern(decimal: str, thousands: str) -> str:
    integer = f"[1-9][0-9]{{0,2}}(?:[{thousands}{_GROUP_SEPARATORS}][0-9]{{3}})+|[0-9]+"
    unsigned = f"(?:(?:{integer})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    return rf"[-+−]?{unsigned}|\({unsigned}\)"


_DECIMAL_POINT = _build_pattern(".", ",") + "|[-+]?(?i:inf|infinity)"
_DECIMAL_COMMA = _build_pattern(",", ".")
_MISSING = re.compile(r"|(?i:n/?a|nan|null|none|#n/a|<na>|\?)|\\N")
_NUMBER = re.compile(f"{_DECIMAL_POINT}|{_DECIMAL_COMMA}")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


def is_mostly_numeric(cells: Sequence[str]) -> bool:
    """Return whether more than half of the non-missing `cells` are numbers."""
    non_numbers = list(filterfalse(_NUMBER.fullmatch, cells))
    return len(cells) - len(non_numbers) > len(list(filterfalse(_MISSING.fullmatch, non_numbers)))


def parse_numbers(
    cells: pa.Array, build_error: Callable[[int, str], InputError], separator: str = ""
) -> NDArray[np.float64]:
    """Parse `cells` that all follow one decimal convention, with NaN for missing values.

    `1,234` fits both conventions, and has a decimal comma if `separator` is a semicolon. Otherwise it raises
    `build_error(index, message)`, as does a cell that fits neither.
    """
    try:
        return to_numpy(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        indices = np.flatnonzero(~match_pattern(cells, _MISSING.pattern))
    texts = take_cells(cells, indices)
    fits_point, fits_comma = match_pattern(texts, _DECIMAL_POINT), match_pattern(texts, _DECIMAL_COMMA)
    has_comma = to_numpy(pc.match_substring(texts, ","))

    def reject_cell(index: np.integer, problem: str) -> InputError:
        return build_error(indices[index], f"{quote_value(texts[int(index)])} {problem}")

    if not (is_valid := fits_point | fits_comma).all():
        raise reject_cell(np.argmin(is_valid), "is not a number")
    if not fits_point.all() and not fits_comma.all():
        index = np.maximum(np.argmin(fits_point), np.argmin(fits_comma))
        raise reject_cell(index, "has another decimal mark than the numbers above it")
    if fits_point.all() and fits_comma.all() and has_comma.any() and separator != ";":
        problem = "could have a decimal comma or a thousands comma; write it with a decimal point or no mark"
        raise reject_cell(np.argmax(has_comma), problem)
    thousands = "." if fits_comma.all() and (has_comma.any() or not fits_point.all()) else ","
    texts = pc.replace_substring_regex(texts, f"[+){thousands}{_GROUP_SEPARATORS}]", "")
    texts = pc.replace_substring_regex(pc.replace_substring(texts, ",", "."), "^[−(]", "-")
    values = np.full(len(cells), np.nan)
    values[indices] = to_numpy(texts.cast(pa.float64()))
    return values
