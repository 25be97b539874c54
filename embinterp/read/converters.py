"""Edges from other libraries' objects, which are recognized without importing those libraries."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain, compress
from statistics import mode
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.read import limits
from embinterp.read.cells import from_numpy
from embinterp.read.column_roles import is_adjacency_matrix
from embinterp.read.edge_list import EdgeList, extract_weights, index_nodes, merge_ids
from embinterp.read.edge_table import convert_table
from embinterp.read.input_file import InputFile, quote_value
from embinterp.read.matrices import convert_matrix
from embinterp.read.options import ParseOptions, is_unweighted
from embinterp.read.table import Table, is_frame


def convert_object(graph: Any, options: ParseOptions) -> EdgeList:
    if sparse.issparse(graph):
        return convert_matrix(InputFile("the matrix"), graph, options)
    if is_frame(graph):
        return _convert_frame(graph, options)
    if hasattr(graph, "is_multigraph"):
        return _convert_networkx(graph, options)
    if hasattr(graph, "num_nodes"):
        return _convert_pyg(graph, options)
    if hasattr(graph, "__array__"):
        is_integer_tensor = hasattr(graph, "detach") and not graph.is_floating_point()
        is_edge_index = is_integer_tensor and graph.ndim == 2 == len(graph)
        return _convert_array(to_array(graph).T if is_edge_index else to_array(graph), options)
    if isinstance(graph, dict):
        return convert_neighbors(InputFile("the mapping"), graph, options)
    if isinstance(graph, Iterable) and not isinstance(graph, bytes | io.IOBase):
        return convert_pairs(InputFile("the pairs", location_unit="row"), list(graph), options)
    expected = "a path, a NetworkX graph, a sparse matrix, a PyG Data, a data frame or pairs of nodes"
    raise InputFile("the graph").build_error(f"must be {expected}, got {type(graph).__name__}")


def to_array(values: Any) -> NDArray[Any]:
    return np.asarray(values.detach().cpu().to_dense() if hasattr(values, "detach") else values)


def _convert_frame(frame: Any, options: ParseOptions) -> EdgeList:
    """Convert a table of edges, or a pandas matrix whose index holds node ids."""
    if not hasattr(frame, "iloc") or frame.index.equals(frame.reset_index(drop=True).index):
        return convert_table(Table.from_frame(frame), options)
    if len(frame) == len(frame.columns) and set(frame.index) == set(frame.columns):
        options = options | {"format": "matrix"}
    has_labels = frame.index.inferred_type == "string" and all(x.kind in "biuf" for x in frame.dtypes)
    has_labels = (has_labels and "source" not in options) or options.get("format") == "matrix"
    return convert_table(Table.from_frame(frame, include_index=has_labels), options)


def convert_pairs(file: InputFile, rows: list[Any], options: ParseOptions) -> EdgeList:
    """Convert rows of the form `(u, v)`, `(u, v, weight)` or `(u, v, attributes)`."""
    are_valid = set(map(type, rows)) <= {tuple, list} and set(map(len, rows)) <= {2, 3}
    for index, row in enumerate(() if are_valid else rows):
        if isinstance(row, str | bytes | Mapping) or not hasattr(row, "__len__") or not 2 <= len(row) <= 3:
            raise file.build_error(f"{quote_value(row)} is not a pair of nodes or a weighted pair", index)
    weights = None
    if 3 in map(len, rows):
        rows = list(map(tuple, rows))
        values: Any = (row[2] if len(row) == 3 else {} for row in rows)
        records = [value if isinstance(value, Mapping) else {"weight": value} for value in values]
        rows, weights = [row[:2] for row in rows], extract_weights(file, records, options)
    try:
        nodes, endpoints = index_nodes([], list(chain.from_iterable(rows)))
    except TypeError as error:
        raise file.build_error(f"a node must be text, a number or a tuple ({error})") from None
    if any(node is None or (isinstance(node, float) and node != node) for node in nodes):
        raise file.build_error("a node is missing (None or NaN)")
    ids = [str(node.item() if hasattr(node, "item") else node) for node in nodes]
    return EdgeList(file, *merge_ids(ids, endpoints, ids), weights)


def convert_neighbors(file: InputFile, neighbors: Mapping[Any, Any], options: ParseOptions) -> EdgeList:
    """Convert `{u: [v, ...]}`, `{u: {v: weight}}` or `{u: {v: attributes}}`."""
    rows: list[tuple[Any, ...]] = []
    for node, targets in neighbors.items():
        if isinstance(targets, str) or not isinstance(targets, Iterable):
            raise file.build_error(f"{quote_value(node)} needs a list of neighbors, got {targets!r:.60}")
        rows += [(node, *x) for x in (targets.items() if isinstance(targets, Mapping) else zip(targets))]
    edges = convert_pairs(file, rows, options)
    ids, endpoints = index_nodes(map(str, neighbors), [edges.ids[i] for i in edges.endpoints.flat])
    return replace(edges, ids=ids, endpoints=endpoints)


def _convert_networkx(graph: Any, options: ParseOptions) -> EdgeList:
    file, ids = InputFile("the NetworkX graph"), list(map(str, graph))
    if len(set(ids)) < len(ids):
        raise file.build_error(f"two nodes have the same id as text, {mode(ids)!r:.60}")
    indices, adjacency = dict(zip(graph, range(len(ids)), strict=True)), dict(graph.adjacency())
    sources = np.repeat([indices[node] for node in adjacency], list(map(len, adjacency.values())))
    targets = np.fromiter(map(indices.__getitem__, chain.from_iterable(adjacency.values())), np.int32)
    records = list(chain.from_iterable(neighbors.values() for neighbors in adjacency.values()))
    endpoints = np.column_stack([sources, targets]).astype(np.int32)
    if not graph.is_directed():
        is_upper = sources <= targets
        endpoints, records = endpoints[is_upper], list(compress(records, is_upper.tolist()))
    if graph.is_multigraph():
        endpoints = np.repeat(endpoints, list(map(len, records)), axis=0)
        records = [record for parallel_edges in records for record in parallel_edges.values()]
    nodes = list(graph.nodes.values()) if "id_attribute" in options else []
    weights = extract_weights(file, records, options)
    return EdgeList(file, ids, endpoints, weights, graph.is_directed(), node_attributes=nodes)


def _convert_pyg(data: Any, options: ParseOptions) -> EdgeList:
    file = InputFile("the PyG graph")
    if getattr(data, "edge_index", None) is None:
        raise file.build_error("has no edge_index; for a HeteroData, pass its to_homogeneous()")
    endpoints, n_nodes = to_array(data.edge_index).T, int(data.num_nodes)
    if endpoints.shape[1:] != (2,) or ((endpoints < 0) | (endpoints >= n_nodes)).any():
        raise file.build_error(f"edge_index must have two rows of node indices below {n_nodes:,}")
    limits.check_counts(file.name, n_nodes, len(endpoints))
    name = str(options.get("weight", "weight" if hasattr(data, "weight") else "edge_weight"))
    values, weights = getattr(data, name, None), None
    if not is_unweighted(options) and (values is not None or "weight" in options):
        if values is None or to_array(values).size != len(endpoints):
            raise file.build_error(f"{quote_value(name)} must have one weight for each edge")
        file.add_note(f"weights from {quote_value(name)}")
        weights = to_array(values).astype(np.float64).ravel()
    return EdgeList(file, list(map(str, range(n_nodes))), endpoints.astype(np.int32), weights)


def _convert_array(array: NDArray[Any], options: ParseOptions) -> EdgeList:
    file = InputFile("the array", location_unit="row")
    if not array.size:
        return EdgeList(file, [], np.empty((0, 2), dtype=np.int32))
    if options.get("format") == "matrix" or ("format" not in options and is_adjacency_matrix(array)):
        file.add_note("read as an adjacency matrix")
        return convert_matrix(file, sparse.coo_array(array.astype(np.float64, copy=False)), options)
    if array.shape == (2, 3) and "format" not in options:
        raise file.build_error("the shape (2, 3) fits weighted edges and an edge_index; pass a list of pairs")
    if array.ndim == 2 and len(array) == 2 and array.shape[1] > 3:
        array = array.T
    if array.ndim != 2 or array.shape[1] not in (2, 3):
        raise file.build_error(f"must have the shape (n_edges, 2) or (n_edges, 3), got {array.shape}")
    if array.dtype.kind not in "iuf":
        return convert_pairs(file, array.tolist(), options)
    names = ["source", "target", "weight"][: array.shape[1]]
    return convert_table(Table.from_columns(file, names, list(map(from_numpy, array.T))), options)
