"""Detection of a file's format from its first bytes."""

import re

from embinterp.read.input_file import InputFile
from embinterp.read.matrices import is_npz
from embinterp.read.table import is_parquet

_PREFIX_LENGTH = 1 << 16
_COMMENTS = r"(?:\s*+[#%].*)*+\s*+"
_XML = rb"[\s\x80-\xff]*<(\?xml|!--|(!DOCTYPE\s+|\w+:)?(graphml|gexf)\b)"
_SIGNATURES = {
    "mtx": r"\s*%+\s*MatrixMarket\b",
    "pajek": _COMMENTS + r"\*(vertices|network|partition|vector)\b",
    "gml": _COMMENTS + r'(?:\w++[ \t]++(?:"[^"]*+"|[\d.]++)\s++){0,5}graph\s*+\[',
    "mitab": _COMMENTS + r'(?:[\w /-]++:[^\t\n]++\t){2}.*\bpsi-mi:"?MI:',
}
_UNSUPPORTED_SIGNATURES = {
    "Graphviz DOT": _COMMENTS + r"(strict\s+)?(di)?graph\b[^\n{,;]*\s*\{(?![\'}])",
    "DIMACS": r"(c\b.*\n)*+p \w+ +\d+ +\d+",
    "UCINET DL": r"dl\W+n\s*=",
    "NetworkX's multi-line adjacency list": _COMMENTS + r"(\S+ 0\n)*+\S+ \d+\n\S+ \{['}]",
    "a printed Python list of tuples": r"\s*[\[{]\([^()]*,[^()]*\), *[(\n]",
    "a printed NumPy array": r"\s*\[\[? *[\d.]+ +[\d.]+[ \]]",
    "GDF": r"nodedef>",
}
_FORMAT_SUFFIXES = ("gml", "graphml", "gexf", "adjlist", "sif", "lgl")


def is_json(file: InputFile) -> bool:
    has_signature = re.match(r'\s*(\{\s*"[^"]*"\s*:|\[\s*[\[{])', file.read_text(500))
    return file.suffix in ("json", "jsonl", "ndjson") or bool(has_signature)


def match_signature(file: InputFile) -> str | None:
    """Return the format whose signature `file` starts with, if any."""
    if is_parquet(file):
        return "parquet"
    if is_npz(file):
        return "npz"
    if re.match(_XML, file.data[:200].replace(b"\0", b"")):  # XML declares its own encoding
        return "gexf" if b"<gexf" in file.data[:1000] else "graphml"
    prefix = file.read_text(_PREFIX_LENGTH)
    return next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, prefix, re.I)), None)


def detect_format(file: InputFile) -> str | None:
    """Return the format of a graph file, or None for delimited text whose layout depends on its rows."""
    if file.is_worksheet:
        return None
    if format_name := match_signature(file):
        return format_name
    prefix = file.read_text(_PREFIX_LENGTH)
    for name, pattern in _UNSUPPORTED_SIGNATURES.items():
        if re.match(pattern, prefix, re.IGNORECASE):
            raise file.build_error(f"{name} is not read; save the graph as an edge list or GraphML")
    if file.suffix in ("tgf", "metis"):
        raise file.build_error(f".{file.suffix} is not read; save the graph as an edge list or GraphML")
    if is_json(file):
        return "json"
    suffix = "adjlist" if file.suffix == "adj" else file.suffix
    return suffix if suffix in _FORMAT_SUFFIXES and prefix.strip() else None
