"""Edges in input order, and their conversion to a simple graph."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.core.graph import Graph
from embinterp.core.node_ids import normalize_id
from embinterp.read import limits
from embinterp.read.column_names import is_weight_name
from embinterp.read.delimited.numbers import is_number
from embinterp.read.input_file import InputFile, format_count, quote_value
from embinterp.read.options import ParseOptions, get_default_weight_names, is_unweighted
from embinterp.utils.formatting import format_names

UNDIRECTED_NOTE = "the input is undirected, so walks go both ways"
UNWEIGHTED_HINT = "; --weight none ignores the weights"

_STRUCTURAL_KEYS = ("source", "target", "from", "to", "src", "dst", "id", "key", "index")

Record = Mapping[Any, Any]
Endpoints = NDArray[np.integer]


@dataclass(frozen=True, eq=False)
class EdgeList:
    """Pairs of indices into `ids`, with the input's duplicates, self-loops and zero weights."""

    file: InputFile
    ids: list[str]
    endpoints: Endpoints
    weights: NDArray[np.float64] | None = None
    directed: bool | NDArray[np.bool_] | None = None  # as declared, for all edges or for each
    lines: Sequence[int] | NDArray[np.integer] | None = None
    endpoint_names: tuple[str, str] | None = None  # of a table's columns; empty strings without a header
    is_bipartite: bool = False  # as declared
    node_attributes: Sequence[Record] = ()  # of the first nodes of `ids`


def index_nodes(nodes: Iterable[Hashable], endpoints: Sequence[Hashable]) -> tuple[list[Any], Endpoints]:
    """Index `nodes`, then any others in `endpoints`, which alternates between sources and targets."""
    declared = dict(zip(dict.fromkeys(nodes), count()))
    indices = defaultdict(count(len(declared)).__next__, declared)
    pairs = np.fromiter(map(indices.__getitem__, endpoints), np.int32, len(endpoints)).reshape(-1, 2)
    return list(indices), pairs


def merge_ids(ids: list[str], endpoints: Endpoints, keys: Sequence[Hashable]) -> tuple[list[str], Endpoints]:
    """Merge the nodes that have equal `keys`, and keep the first of their `ids`."""
    if len(set(keys)) == len(keys):
        return ids, endpoints
    first_ids = dict(zip(reversed(keys), reversed(ids), strict=True))
    indices = dict(zip(dict.fromkeys(keys), count()))
    return [first_ids[key] for key in indices], np.fromiter(map(indices.get, keys), np.int32)[endpoints]


def choose_ids(file: InputFile, labels: list[str], numbers: list[str]) -> list[str]:
    """Return the nodes' `labels` if all are distinct and non-empty, or else their `numbers`."""
    if all(labels) and len(set(labels)) == len(labels):
        return labels
    if any(labels):
        file.add_note("ids are the nodes' numbers, as their labels are not distinct")
    return numbers


def add_weight_notes(file: InputFile, weight_name: object, unused_names: list[str]) -> None:
    """Note the column or attribute that gives the weights, and the numeric ones that are not used."""
    unused = format_names(unused_names, 30)
    if weight_name is not None:
        file.details["weight"] = str(weight_name)
        file.add_note(f"weights from {quote_value(weight_name)}" + f" (not {unused})" * bool(unused_names))
    elif unused_names:
        file.add_note(f"unweighted (--weight can select {unused})")


def extract_weights(
    file: InputFile, records: Sequence[Record], options: ParseOptions, fallback: str = "", lines: Any = None
) -> NDArray[np.float64] | None:
    """Return the weight among each edge's attributes, with 1 where it is absent. Names ignore case."""
    if is_unweighted(options):
        return None
    names = sorted(set().union(*records), key=str)
    weight_names = [name for name in names if is_weight_name(str(name))]
    candidates = [*get_default_weight_names(options), fallback, *weight_names * (len(weight_names) == 1)]
    keys: list[Any] = []
    for candidate in [options["weight"]] if "weight" in options else filter(None, candidates):
        keys = keys or [name for name in names if str(name).casefold() == str(candidate).casefold()]
        keys.sort(key=lambda name: name != candidate)
    if "weight" in options and not keys:
        problem = f"--weight {quote_value(options['weight'])} is not an attribute of the edges"
        raise file.build_error(f"{problem}; they have {format_names(list(map(str, names)), 10) or 'none'}")
    examples = {name: value for record in records[:100] for name, value in record.items()}
    excluded_names = {*keys, *_STRUCTURAL_KEYS}
    unused_names = [str(k) for k, v in examples.items() if k not in excluded_names and is_number(str(v))]
    add_weight_notes(file, keys[0] if keys else None, unused_names)
    if not keys:
        return None
    values = [record.get(keys[-1], 1) for record in records]
    for key in reversed(keys[:-1]):
        values = [record.get(key, value) for record, value in zip(records, values, strict=True)]
    return parse_weights(file, values, lines)


def parse_weights(file: InputFile, values: Sequence[Any], lines: Sequence[int] | None) -> NDArray[np.float64]:
    iterator = iter(values)
    try:
        return np.fromiter(map(float, iterator), np.float64, len(values))
    except TypeError, ValueError, OverflowError:
        index = len(values) - sum(1 for _ in iterator) - 1
        message = f"the weight {quote_value(values[index])} is not a number{UNWEIGHTED_HINT}"
        raise file.build_error(message, lines[index] if lines else None) from None


def build_graph(edges: EdgeList, options: ParseOptions) -> Graph:
    """Drop self-loops and zero weights, sum duplicate arcs, and average the two directions of an edge."""
    file, ids, endpoints = edges.file, edges.ids, edges.endpoints
    limits.check_counts(file.name, len(ids), len(endpoints))
    if file.is_file:
        if normalize_id(text := "\n".join(ids)) != text:
            ids, endpoints = merge_ids(ids, endpoints, list(map(normalize_id, ids)))
            file.add_count_note(len(edges.ids) - len(ids), "id", "merged with one that looks the same")
        file.add_similarity_note(ids, "ids")
    is_kept = _select_edges(edges, endpoints, options.get("min_weight"))
    if not is_kept.any():
        raise file.build_error("; ".join(["no edges", *file.notes]))
    weights = None if edges.weights is None else edges.weights[is_kept]
    arcs = _sum_arcs(endpoints := endpoints.compress(is_kept, axis=0), weights, len(ids))
    adjacency = arcs + arcs.T
    adjacency.data = adjacency.data / (1.0 if weights is None else (arcs.sign() + arcs.sign().T).data)
    if np.isinf(adjacency.data.max()):
        raise file.build_error("the sum of the weights of a repeated edge overflows float64")
    n_arcs, n_edges = arcs.nnz, adjacency.nnz // 2
    phrase = "merged" if weights is None else "added up"
    file.add_count_note(len(endpoints) - n_arcs, "repeated edge", phrase)
    file.add_count_note(n_arcs - n_edges, "reversed edge", "merged")

    is_declared, arc_matrix = edges.directed is not None, None
    if options.get("directed") and is_declared and not np.any(edges.directed):
        file.add_note(UNDIRECTED_NOTE)
    elif options.get("directed"):
        if isinstance(edges.directed, np.ndarray):  # undirected edges among arcs go both ways
            mask = ~edges.directed[is_kept]
            weights = None if weights is None else np.concatenate([weights, weights[mask]])
            arcs = _sum_arcs(np.vstack([endpoints, endpoints[mask, ::-1]]), weights, len(ids))
        arc_matrix = arcs.astype(np.float64)
        file.add_note(f"walks follow {format_count(arc_matrix.nnz, 'arc')}")
    elif np.any(edges.directed) if is_declared else n_edges < n_arcs < 2 * n_edges:
        file.add_note("directed input treated as undirected")
    return Graph(ids, adjacency, arc_matrix, tuple(file.notes))


def _select_edges(edges: EdgeList, endpoints: Endpoints, min_weight: float | None) -> NDArray[np.bool_]:
    file, weights, is_kept = edges.file, edges.weights, endpoints[:, 0] != endpoints[:, 1]
    file.add_count_note(len(is_kept) - np.count_nonzero(is_kept), "self-loop", "dropped")
    if weights is None:
        if min_weight is not None:
            raise file.build_error("; ".join(["--min-weight requires edge weights", *file.notes]))
        return is_kept
    if min_weight is not None:
        is_below = is_kept & (weights < min_weight)
        file.add_count_note(np.count_nonzero(is_below), "edge", f"of weight below {min_weight:g} dropped")
        is_kept &= ~is_below
    if (is_invalid := is_kept & ~(np.isfinite(weights) & (weights >= 0))).any():
        weight = weights[index := int(np.argmax(is_invalid))]
        if weight < 0:
            problem = f"the negative weight {weight:g}; --min-weight 0 drops the edges of negative weight"
        else:
            problem = ("no weight" if np.isnan(weight) else "an infinite weight") + UNWEIGHTED_HINT
        source, target = (quote_value(edges.ids[node]) for node in edges.endpoints[index])
        line = None if edges.lines is None else edges.lines[index]
        raise file.build_error(f"the edge from {source} to {target} has {problem}", line)
    file.add_count_note(np.count_nonzero(is_kept & (weights == 0)), "edge", "of weight zero dropped")
    return is_kept & (weights > 0)


def _sum_arcs(endpoints: Endpoints, weights: NDArray[np.float64] | None, n_nodes: int) -> sparse.csr_array:
    """Return the directed adjacency matrix. Without `weights` it is Boolean, so duplicates count once."""
    values = np.ones(len(endpoints), dtype=bool) if weights is None else weights
    coordinates = tuple(np.ascontiguousarray(endpoints.T, dtype=np.int32))
    return sparse.csr_array((values, coordinates), shape=(n_nodes, n_nodes))
