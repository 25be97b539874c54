"""Escaping of user-supplied text for terminals and spreadsheets."""

import re

_CONTROL_CHARACTER = re.compile(
    "["
    r"\x00-\x1f\x7f-\x9f"  # C0, DEL and C1
    r"\u2028\u2029"  # line and paragraph separators
    r"\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"  # Unicode's Bidi_Control property
    r"\ud800-\udfff\ufffe\uffff"  # not encodable in UTF-8 or XML
    "]"
)
# Leading apostrophes are part of the pattern, so that `'=1` and `=1` have different escaped forms.
_FORMULA = re.compile(r"'*(?![+-](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?\Z)(?:[\t\r]|\s*[=+\-@])")


def escape_control_characters(text: str) -> str:
    r"""Replace each character that can control a terminal or reorder text with its Python escape sequence.

    Other characters are unchanged, including joiners, non-ASCII spaces and unassigned code points.

    >>> print(escape_control_characters("red\x1b[31m"))
    red\x1b[31m
    """
    return _CONTROL_CHARACTER.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def escape_formula(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `text` as a formula. Signed numbers are unchanged.

    >>> [escape_formula(text) for text in ["@handle", "-5", "'=1", "'tis"]]
    ["'@handle", '-5', "''=1", "'tis"]
    """
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(text: str) -> str:
    """Invert `escape_formula`. Only text that starts with an apostrophe can change.

    >>> [unescape_formula(text) for text in ["'@handle", "''=1", "'tis"]]
    ['@handle', "'=1", "'tis"]
    """
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def quote_csv_field(text: str) -> str:
    """Return `text` as a quoted CSV field (RFC 4180)."""
    return '"' + text.replace('"', '""') + '"'
