"""Validation of a PyG `Data` or `HeteroData` object, and its conversion to a `Graph`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, HeteroData
from torch_geometric.utils import is_sparse, to_edge_index

from gnn_explain.data.graph import (
    DENSE_DIAGONAL,
    DENSE_VALUES,
    EDGES,
    NODES,
    SPARSE_VALUES,
    DenseAdjacency,
    FeatureLayout,
    Graph,
)
from gnn_explain.errors import InputError

type Store = dict[str, Any]

_EDGE_KEYS = ("edge_index", "adj_t", "adj")
_STRUCTURE_KEYS = (*_EDGE_KEYS, "num_nodes", "ptr", "edge_label_index")


def read_graph(
    data: Any,
    inputs: Mapping[str, Any],
    device: torch.device,
    dtype: torch.dtype,
    template: Graph | None = None,
) -> Graph:
    """Validate `data` with `inputs` added to it, and move its tensors to `device` and `dtype`.

    `template` is another graph of the same data set. It decides whether an attribute belongs to the nodes,
    the edges or the graph, which the sizes of a small graph can leave ambiguous.
    """
    if not isinstance(data, Data | HeteroData):
        raise InputError(f"data must be a PyG Data or HeteroData object, got {type(data).__name__}")

    def move_tensor(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        return value.detach().to(device, dtype if value.is_floating_point() else value.dtype)

    graph = Graph()
    if isinstance(data, HeteroData):
        node_stores, edge_stores, global_store = _split_hetero_stores(data, inputs)
    else:
        node_stores, edge_stores, global_store = _split_stores(graph, {**data.to_dict(), **inputs})

    node_axes = {}
    for node_type, store in node_stores.items():
        if isinstance(x := store.get("x"), Tensor):
            node_axes[node_type] = _find_node_axis(x, store)
            store["x"] = x.movedim(node_axes[node_type], 0) if node_axes[node_type] else x
            size = len(store["x"])
        else:
            size = store.get("num_nodes") or (data[node_type] if node_type else data).num_nodes
        if not size:
            raise InputError(f"the graph has no nodes{_format_type(node_type)}")
        graph.node_types[node_type] = range(graph.n_nodes, graph.n_nodes + size)
    for edge_type, store in edge_stores.items():
        _add_edges(graph, edge_type, store)

    for key, store in (node_stores | edge_stores).items():
        graph.attributes[key] = {
            name: _validate_attribute(name, move_tensor(value), key)
            for name, value in store.items()
            if name not in _STRUCTURE_KEYS and _has_row_per_item(graph, key, name, value, template)
        }
    used_names = {name for store in graph.attributes.values() for name in store if not graph.hetero}
    graph.constants = {
        name: move_tensor(value)
        for name, value in global_store.items()
        if name not in used_names and (name not in _STRUCTURE_KEYS or _is_dense_adjacency(name, value))
    }
    _concatenate_features(graph, node_axes)
    return graph


def _split_hetero_stores(
    data: HeteroData, inputs: Mapping[str, Any]
) -> tuple[dict[Any, Store], dict[Any, Store], Store]:
    node_stores = {node_type: dict(store) for node_type, store in data.node_items()}
    edge_stores = {key: dict(store) for key, store in data.edge_items() if _get_edges(store) is not None}
    global_store = dict(data.stores[0])
    for name, value in inputs.items():
        if name.endswith("_dict") and isinstance(value, Mapping):
            for key, item in value.items():
                (node_stores | edge_stores)[key][name.removesuffix("_dict")] = item
        else:
            global_store[name] = value
    return node_stores, edge_stores, global_store


def _split_stores(graph: Graph, store: Store) -> tuple[dict[Any, Store], dict[Any, Store], Store]:
    """Return the node, edge and global attributes of a `Data` object, and record its edge format."""
    for name in _EDGE_KEYS:
        if graph.dense_adjacency is None and _is_dense_adjacency(name, store.get(name)):
            graph.dense_adjacency = _convert_dense_adjacency(store, name)
    if _get_edges(store) is not None:
        return {NODES: store}, {EDGES: store}, store

    edge_names = [name for name in store if "edge_index" in name]
    if not edge_names:
        graph.has_edge_input = False
        store["edge_index"] = torch.empty(2, 0, dtype=torch.long)
        return {NODES: store}, {EDGES: store}, store
    suffixes = [name.removeprefix("edge_index") for name in edge_names]
    if not all(f"x{suffix}" in store for suffix in suffixes):
        raise InputError(
            f"data has {', '.join(edge_names)} but no edge_index: store the edges to explain as edge_index, "
            "and pass forward=lambda model, data: ... if the model takes them under another name"
        )
    graph.suffixes = {suffix.lstrip("_"): suffix for suffix in sorted(suffixes)}
    node_stores: dict[Any, Store] = {}
    edge_stores: dict[Any, Store] = {}
    for node_type, suffix in graph.suffixes.items():
        items = {name.removesuffix(suffix): store.pop(name) for name in list(store) if name.endswith(suffix)}
        node_stores[node_type] = {name: item for name, item in items.items() if not name.startswith("edge")}
        edge_stores[node_type, "to", node_type] = {
            n: item for n, item in items.items() if n.startswith("edge")
        }
    return node_stores, edge_stores, store


def _is_dense_adjacency(name: str, value: Any) -> bool:
    if not name.startswith("adj") or not isinstance(value, Tensor) or value.layout != torch.strided:
        return False
    if value.dim() == 2:  # An integer tensor with two rows is an edge list.
        return len(value) == value.shape[1] and (value.is_floating_point() or len(value) != 2)
    return value.dim() == 3 and (len(value) == value.shape[1] or value.shape[:2] == (1, value.shape[2]))


def _convert_dense_adjacency(store: Store, name: str) -> DenseAdjacency | None:
    """Replace `store[name]` with an edge list and its values.

    If `store` has an `edge_index` that lacks an off-diagonal entry of the matrix, the matrix is left as a
    constant and the result is None.
    """
    has_batch_axis = store[name].dim() == 3 and len(store[name]) != store[name].shape[1]
    matrix = store[name][0] if has_batch_axis else store[name]
    is_nonzero = (matrix != 0).reshape(len(matrix), len(matrix), -1).any(2)
    if store.get("edge_index") is None:
        store["edge_index"] = is_nonzero.nonzero().T
    edge_index = store["edge_index"].to(matrix.device)
    if is_sparse(edge_index) or (edge_index.numel() and edge_index.max() >= len(matrix)):
        return None
    for is_transposed in (False, True):
        indices = tuple(edge_index.flip(0) if is_transposed else edge_index)
        counts = torch.zeros_like(is_nonzero, dtype=torch.int32)
        counts.index_put_(indices, counts.new_ones(()), accumulate=True)
        if (is_nonzero & (counts == 0)).fill_diagonal_(False).any():
            continue
        shape = (-1, *[1] * (matrix.dim() - 2))
        store[DENSE_VALUES] = (matrix[indices] / counts[indices].view(shape)).to(matrix.dtype)
        store[DENSE_DIAGONAL] = matrix.diagonal().movedim(-1, 0) * (counts.diagonal() == 0).view(shape)
        store["num_nodes"] = len(matrix)
        del store[name]
        return DenseAdjacency(name, has_batch_axis, is_transposed)
    return None


def _find_node_axis(x: Tensor, store: Store) -> int:
    """Return the first axis of `x` whose size is the node count, as in [batch, nodes, features, steps]."""
    if x.dim() < 3 or not x.is_floating_point():
        return 0
    n_nodes, edge_index = store.get("num_nodes"), store.get("edge_index")
    if (
        n_nodes is None
        and isinstance(edge_index, Tensor)
        and edge_index.numel()
        and not is_sparse(edge_index)
    ):
        n_nodes = int(edge_index.max()) + 1
    return x.shape.index(n_nodes) if n_nodes in x.shape else 0


def _get_edges(store: Mapping[str, Any]) -> Any:
    return next((store[name] for name in _EDGE_KEYS if store.get(name) is not None), None)


def _add_edges(graph: Graph, edge_type: tuple[str, str, str], store: Store) -> None:
    edges, subject = _get_edges(store), f"edge_index{_format_type(edge_type)}"
    if is_sparse(edges):
        graph.adjacency = edges
        edges, values = to_edge_index(edges)
        edges = edges.flip(0)  # PyG layers treat a sparse matrix as transposed.
        if values is not None and not (values == 1).all():
            store[SPARSE_VALUES] = values
    if not isinstance(edges, Tensor) or edges.dim() != 2 or len(edges) != 2 or edges.is_floating_point():
        actual = f"{edges.dtype} of shape {list(edges.shape)}" if isinstance(edges, Tensor) else type(edges)
        raise InputError(f"{subject} must hold integers in shape [2, edges], got {actual}")
    edge_index = edges.as_subclass(Tensor).detach().cpu().long().numpy()
    for row, ids in zip(edge_index, graph.get_id_ranges(edge_type), strict=True):
        if row.size and not 0 <= row.min() <= row.max() < len(ids):
            invalid_id = row.min() if row.min() < 0 else row.max()
            raise InputError(f"{subject} names node {invalid_id}, but there are {len(ids):,} nodes")
    graph.edge_types[edge_type] = range(graph.n_edges, graph.n_edges + edge_index.shape[1])
    graph.edge_index = np.hstack([graph.edge_index, edge_index + graph.get_id_offsets(edge_type)[:, None]])


def _has_row_per_item(graph: Graph, key: Any, name: str, value: Any, template: Graph | None) -> bool:
    """Return whether `value` has one row per node or edge of type `key`; for equal counts, `name` decides."""
    if not isinstance(value, Tensor) or not value.dim():
        return False
    is_edge_type = key in graph.edge_types
    size = len(graph.edge_types[key] if is_edge_type else graph.node_types[key])
    if is_edge_type and name in ("edge_weight", "edge_attr", "edge_type") and len(value) != size:
        raise InputError(f"{name}{_format_type(key)} has {len(value):,} rows, but there are {size:,} edges")
    if template and not template.hetero:
        stores = (template.constants, *template.attributes.values())
        if any(name in store for store in stores):
            return len(value) == size and name in template.attributes.get(key, ())
    if graph.n_nodes == graph.n_edges and not graph.hetero:
        is_edge_name = name.startswith(("edge", "adj")) and name != DENSE_DIAGONAL
        return len(value) == size and is_edge_type == is_edge_name
    return len(value) == size


def _validate_attribute(name: str, value: Tensor, key: Any) -> Tensor:
    value = value if value.layout == torch.strided else value.to_dense()
    must_be_finite = name in ("x", "edge_weight", "edge_attr", SPARSE_VALUES) and value.is_floating_point()
    if must_be_finite and not value.sum().isfinite() and len(indices := (~value.isfinite()).nonzero()):
        raise InputError(
            f"{name}{_format_type(key)} holds NaN or infinity, first in row {int(indices[0, 0])}"
        )
    return value


def _concatenate_features(graph: Graph, node_axes: dict[str, int]) -> None:
    """Move the floating-point `x` of each node type from `graph.attributes` to its block of `graph.x`."""
    blocks, n_columns = {}, 0
    for node_type in graph.node_types:
        x = graph.attributes[node_type].get("x")
        if x is not None and x.is_floating_point():
            blocks[node_type] = graph.attributes[node_type].pop("x").reshape(len(x), x.shape[1:].numel())
            columns = slice(n_columns, n_columns := n_columns + blocks[node_type].shape[1])
            graph.feature_layouts[node_type] = FeatureLayout(
                columns, tuple(x.shape[1:]), node_axes[node_type]
            )
    if not graph.hetero or not blocks:
        graph.x = blocks.get(NODES)
        return
    graph.x = next(iter(blocks.values())).new_zeros(graph.n_nodes, n_columns)
    for node_type, block in blocks.items():
        ids = graph.node_types[node_type]
        graph.x[ids.start : ids.stop, graph.feature_layouts[node_type].columns] = block


def _format_type(key: Any) -> str:
    return "" if key in (NODES, EDGES) else f" of type {key!r}"
