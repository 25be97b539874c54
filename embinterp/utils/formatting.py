"""Formatting of names and numbers as escaped text. Imports only the standard library."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

from embinterp.utils.escaping import escape_control_characters


def truncate_text(name: str, limit: int) -> str:
    """Escape `name` and shorten it to `limit` characters. The middle is cut, as paths differ at the end.

    >>> truncate_text("Learning/Neural_Networks", 16)
    'Learn…l_Networks'
    """
    text, head = escape_control_characters(name), limit // 3
    return text if len(text) <= limit else text[:head] + "…" + text[head + 1 - limit :]


def format_community_name(name: str, limit: int) -> str:
    """Like `truncate_text`, but prefix a numeric name with `community`."""
    return truncate_text(f"community {name}" if name.isdigit() else name, limit)


def format_cell(value: Any) -> str:
    """Format a JSON-serializable value as a table cell."""
    if isinstance(value, str):
        return escape_control_characters(value)
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        return f"{value:.3f}"
    return (
        ", ".join(map(format_cell, value))
        if isinstance(value, list | tuple)
        else escape_control_characters(str(value))
    )


def format_names(names: Sequence[str], limit: int = 5) -> str:
    """Quote the first `limit` names for a message.

    >>> format_names(["a", "b", "c"], limit=2)
    "'a', 'b' and 1 more"
    """
    quoted = ", ".join(map(quote_name, names[:limit]))
    return quoted if len(names) <= limit else f"{quoted} and {len(names) - limit:,} more"


def quote_name(name: object) -> str:
    """Quote `name` for a message. Unlike `repr`, this keeps joiners and non-ASCII spaces unescaped."""
    if not isinstance(name, str):
        return repr(name)
    quote = '"' if "'" in name and '"' not in name else "'"
    return quote + escape_control_characters(name) + quote
