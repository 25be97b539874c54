"""Detection of the separator and the quoting style from the first lines of a file."""

import re
from dataclasses import dataclass
from itertools import islice

from embinterp.read.delimited.numbers import is_missing, is_number
from embinterp.read.input_file import InputFile

WHITESPACE = " "
COMMENTS = ("#", "%")
SPACED_COMMENTS = ("# ", "% ")  # for files whose ids may start with a comment character
CODE_FENCE = "```"
ATTRIBUTE_DICT = r"""\{(?<=[\s,;|]\{)(?=\}|['"][^'"\n]*['"]:)"""
BRACKETED_LINE = r"(?m)^ *(?:[(\[]([^][()\n]*+)[)\]]|\{([^{}:\n]*+)\}),? *$"
NUMBERED_GROUP = r"(?i:community|cluster|group|module|class|topic|partition) #?\d+"
TUPLE = r"\([^()\n]*\)"

_SEPARATORS = re.compile(r"[\t;,|]")
_SAMPLE_LINE_COUNT = 100
_SAMPLE_LINE_LENGTH = 300


@dataclass(frozen=True)
class Dialect:
    """The syntax of a text table."""

    separator: str = WHITESPACE  # WHITESPACE means any run of spaces and tabs
    quote: str = '"'
    comment_prefixes: tuple[str, ...] = COMMENTS
    attribute: str = ""  # the key of NetworkX's trailing `{...}` whose value becomes the last cell
    has_tuple_ids: bool = False  # unquoted ids such as `(0, 1)`
    quotes_all_text: bool = False  # as R does, so that an unquoted NA is a missing value
    has_colon_lists: bool = False  # lines such as `node: a, b, c`
    has_bracketed_lines: bool = False  # each line is a Python tuple, list or set


def sample_lines(file: InputFile, comment_prefixes: tuple[str, ...]) -> list[str]:
    lines = (match[0].strip(" ") for block in file.read_blocks() for match in re.finditer(r".+", block))
    data_lines = (x for x in lines if x.strip() and not x.startswith((*comment_prefixes, CODE_FENCE)))
    return list(islice(data_lines, _SAMPLE_LINE_COUNT))


def detect_dialect(file: InputFile, comment_prefixes: tuple[str, ...]) -> Dialect:
    if file.is_worksheet:
        return Dialect(",", comment_prefixes=comment_prefixes)
    lines = sample_lines(file, comment_prefixes)
    if lines and (declaration := re.fullmatch(r'"?sep=([\t ,;|:~^])"?[,;\t]*', lines[0])):
        return Dialect(declaration[1], comment_prefixes=(*comment_prefixes, lines[0].rstrip(",;\t")))

    def is_typical(pattern: str) -> bool:
        return 2 * sum(map(bool, map(re.compile(pattern).search, lines))) > len(lines)

    attribute = "weight" if is_typical(ATTRIBUTE_DICT) else ""
    if is_typical(r"\A[(\[{]") and is_typical(BRACKETED_LINE) and any("," in x.rstrip(", ") for x in lines):
        quote = "'" if is_typical("'") else '"'
        return Dialect(",", quote, comment_prefixes, attribute, has_bracketed_lines=True)
    if all(re.match(r"[^\s,;|:]+::[^\s,;|:]+(::|$)", line) for line in lines):
        return Dialect("::", "", comment_prefixes)
    has_tuple_ids = is_typical(r"\A\([^(),]*,[^()]*\)(\s|[,;]\(|$)")
    quote = "'" if is_typical(r"^'[^']*'([\s,;|]|$)") else '"'
    text = "\n".join(lines)
    has_optional_quotes = quote in text and re.search(rf"(?m)(^|[\s,;|]){quote}\w+{quote}", text)
    for is_present, pattern in (  # enclosed text is no evidence of the separator
        (attribute, f".{ATTRIBUTE_DICT}.*"),
        (has_tuple_ids, TUPLE),
        (quote in text, rf"(?<![^\s,;|]){quote}(?:[^{quote}]++|{quote}{quote})*+{quote}"),
    ):
        text = re.sub(pattern, "\0", text) if is_present else text
    lines = [line[:_SAMPLE_LINE_LENGTH] for line in text.split("\n")]
    if all(re.match(rf"({NUMBERED_GROUP}|[^\s,;:]+) ?:(\s|$)", line) for line in lines):
        if re.search(r"(?s).\{[^{}\n]*:|[\[{]\(", text):
            raise file.build_error("nested Python dictionaries and tuples are not read; save them as a table")
        return Dialect(WHITESPACE, quote, comment_prefixes, has_colon_lists=True)
    unquoted_fields = (field for line in lines[1:] for field in re.findall(r"[^\s,;|\0]+", line)[:20])
    quotes_all_text = bool(has_optional_quotes) and all(
        is_missing(field) or re.fullmatch(r"[-+.:\de]+|TRUE|FALSE", field) for field in unquoted_fields
    )
    separator = _choose_separator(lines, file.suffix)
    return Dialect(separator, quote, comment_prefixes, attribute, has_tuple_ids, quotes_all_text)


def _choose_separator(lines: list[str], suffix: str) -> str:
    if not all(map(_SEPARATORS.search, lines)):  # exclude lines that hold a single node
        cells = {cell for line in lines if len(fields := _SEPARATORS.split(line)) > 1 for cell in fields[:50]}
        lines = [line for line in lines if line not in cells and re.search(r"[\s,;|]", line)]
    lines_with = {separator: [line for line in lines if separator in line] for separator in "\t;,|"}
    candidates = [key for key, matches in lines_with.items() if matches and 2 * len(matches) >= len(lines)]
    if "\t" in candidates and not _are_tabs_padding(lines):
        return "\t"
    candidates = [x for x in candidates if x != "\t" and (suffix == "csv" or not _is_in_fields(x, lines))]

    def score_separator(separator: str) -> tuple[int, bool, int]:
        matches = lines_with[separator]
        is_punctuation = all(line.count(separator) == line.count(separator + " ") for line in matches)
        return len(matches), not is_punctuation, min(x.count(separator) for x in matches[len(matches) // 2 :])

    return max(candidates, key=score_separator, default=WHITESPACE)


def _are_tabs_padding(lines: list[str]) -> bool:
    """Return whether tabs are repeated, or mixed with spaces, only to align the columns."""
    lines = [line.strip() for line in lines]
    text = "\n".join(lines)
    if " " in text and all(line.count("\t") <= 1 and all(map(is_number, line.split())) for line in lines):
        return True
    if len({len(line.split()) for line in lines}) > 1:
        return False
    is_padded = re.search(r"\S(\t\t+|  +)\S", text) and not re.search(r"\S \S", text)
    return bool(is_padded) or not all("\t" in line for line in lines)


def _is_in_fields(separator: str, lines: list[str]) -> bool:
    """Return whether `separator` occurs only inside whitespace-separated fields, as in `a b 1,5`."""
    rows = [line.split() for line in lines if separator in line]
    if any(len(row) < 2 or any(field.strip(separator) != field for field in row) for row in rows):
        return False
    if len(rows) < len(lines) and len({len(line.split()) for line in lines}) == 1:
        return True
    has_numbers = (is_number(row[0]) or (len(row) > 2 and all(map(is_number, row[2:]))) for row in rows)
    return all(has_numbers) and not any(separator in row[0] for row in rows)
