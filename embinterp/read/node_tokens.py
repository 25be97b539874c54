"""Tokens that belong to nodes: labels, categories and words."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from embinterp.core.node_ids import normalize_id
from embinterp.read.cells import compute_offsets, encode_cells, from_strings, take_cells
from embinterp.read.delimited.numbers import is_missing
from embinterp.read.input_file import InputFile
from embinterp.utils.formatting import format_names


class NodeTokens(NamedTuple):
    """Tokens by node: `tokens[i]` belongs to the node with the id `nodes[node_indices[i]]`."""

    nodes: pa.Array
    node_indices: NDArray[np.integer]
    tokens: pa.Array

    @classmethod
    def from_mapping(cls, mapping: Any) -> NodeTokens:
        """Build from a mapping of each node to a value or a collection of values."""
        items = [(format_value(node), to_list(value)) for node, value in mapping.items()]
        node_indices = np.repeat(np.arange(len(items)), [len(values) for _, values in items])
        tokens = [format_value(value) for _, values in items for value in values]
        return cls(from_strings([node for node, _ in items]), node_indices, from_strings(tokens))

    def transpose(self) -> NodeTokens:
        """Swap nodes and tokens, for input that lists the members of each group."""
        return NodeTokens(self.tokens, np.arange(len(self.tokens)), take_cells(self.nodes, self.node_indices))


def to_list(value: Any) -> list[Any]:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping) and "id" in value:  # a reference to a node
        return [value["id"]]
    return list(value) if is_collection(value) else [value]


def is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def format_value(value: Any) -> str:
    """Convert a value to cell text. Missing values are empty, and integral floats lose their `.0`."""
    if isinstance(value, float | np.floating):
        return "" if value != value else str(int(value)) if value.is_integer() else str(value)
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    return str(value.item() if hasattr(value, "item") else value).encode(errors="replace").decode()


def split_list_cells(data: NodeTokens) -> NodeTokens:
    """Split tokens such as `a;b`, `a|b` and `['a', 'b']`, and `a, b` if one of its items is also a token."""
    cells, codes = encode_cells(data.tokens)
    if all(re.fullmatch(r"(\[.*\]|\{.*\})?", cell) for cell in cells):
        lists = [[item.strip(" '\"") for item in cell[1:-1].split(",")] for cell in cells]
    else:
        for separator in filter("".join(cells).__contains__, ";|, "):
            lists = [[item.strip() for item in cell.split(separator)] for cell in cells]
            items = {item for items in lists if len(items) > 1 for item in items}
            are_items_tokens = separator == "," and items & set(cells)
            if separator in ";|" or all(map(str.isdecimal, items)) or are_items_tokens:
                break
        else:
            return data
    sizes = np.array(list(map(len, lists)), dtype=np.int64)
    cell_indices = np.repeat(np.arange(len(codes)), sizes[codes])
    shifts = compute_offsets(sizes)[codes] - compute_offsets(sizes[codes])[:-1]
    tokens = from_strings([item for items in lists for item in items])
    tokens = take_cells(tokens, np.arange(len(cell_indices)) + shifts[cell_indices])
    return NodeTokens(data.nodes, data.node_indices[cell_indices], tokens)


def clear_missing_labels(file: InputFile, names: list[str]) -> list[str]:
    """Replace missing-value markers with "". `NA` among short codes, and -1 beside only 1, are labels."""
    if all(re.fullmatch(r"-?\d+\.0", name) or is_missing(name) for name in names):
        names = [name.removesuffix(".0") for name in names]  # as pandas writes a column with missing values
    markers = {name for name in names if name and is_missing(name)} - {"None", "none"}
    if "-" in names and "+" not in names:
        markers.add("-")
    labels = set(names) - markers - {"", "-1"}
    if all(map(str.isupper, labels)) and 1 < max(map(len, labels), default=0) <= 4:
        markers.discard("NA")
    if "-1" in names and labels != {"1"} and all(map(str.isdecimal, labels)):
        markers.add("-1")
    if markers:
        file.add_note(f"{format_names(sorted(markers))} read as no label")
    return ["" if name in markers else name for name in names]


def build_indicators(n_nodes: int, rows: NDArray, codes: NDArray, names: list[str]) -> tuple[list[str], Any]:
    """Return the sorted non-empty `names` in use, and their sparse indicator matrix. Row -1 is skipped."""
    keys = list(map(normalize_id, names))
    used_keys = {keys[code] for code in np.unique(codes[rows >= 0]).tolist()} - {""}
    names = sorted(used_keys, key=lambda name: (0, len(name), name) if name.isdecimal() else (1, 0, name))
    indices = {name: column for column, name in enumerate(names)}
    columns = np.array([indices.get(key, -1) for key in keys], dtype=np.intp)[codes]
    is_kept = (rows >= 0) & (columns >= 0)
    entries = (np.ones(np.count_nonzero(is_kept), dtype=bool), (rows[is_kept], columns[is_kept]))
    return names, sparse.csr_array(entries, shape=(n_nodes, len(names)))
