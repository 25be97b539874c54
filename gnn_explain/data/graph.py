"""A validated graph, with one numbering of nodes, edges and feature columns across all types."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

Ids = NDArray[np.int64]
NODES, EDGES = "", ("", "", "")
"""The only node type and the only edge type of a homogeneous graph."""

SPARSE_VALUES, DENSE_VALUES, DENSE_DIAGONAL = "adj_values", "adj_dense_values", "adj_dense_diagonal"
"""The attributes that hold the entries of a sparse or dense adjacency matrix."""

_MIN_EDGES_FOR_SORTED_LOOKUP = 1_000


@dataclass(frozen=True)
class FeatureLayout:
    """The mapping between one node type's `x` and its columns of `Graph.x`.

    Attributes
    ----------
    columns
        The columns of `Graph.x`.
    shape
        The shape of one node's features, such as (features, steps).
    node_axis
        The axis of the original `x` that indexes nodes.
    """

    columns: slice
    shape: tuple[int, ...]
    node_axis: int = 0

    def restore_shape(self, rows: Tensor) -> Tensor:
        """Return a matrix with one row per node in the layout of the original `x`."""
        if len(self.shape) == 1:
            return rows
        return rows.reshape(len(rows), *self.shape).movedim(0, self.node_axis).contiguous()


@dataclass(frozen=True)
class DenseAdjacency:
    """A dense adjacency matrix in the data: its attribute name, and whether it has a leading axis of size 1.

    The entry of an edge is `[source, destination]`, or the reverse if `is_transposed`.
    """

    name: str
    has_batch_axis: bool
    is_transposed: bool = False


@dataclass(eq=False, repr=False)
class Graph:
    """A graph in the form that subgraph extraction needs.

    Attributes
    ----------
    x
        The floating-point node features, flattened to one row per node, or None. Each node type has its own
        block of columns. Integer features stay in `attributes`.
    edge_index
        Sources and destinations, in input order.
    node_types, edge_types
        The id range of each type.
    feature_layouts
        The layout of each node type that has columns in `x`.
    attributes
        For each type, its tensors with one row per node or per edge.
    constants
        All other attributes of the data.
    adjacency
        The sparse matrix that the edges came from, if any.
    dense_adjacency
        The dense matrix that holds the edges, if any.
    suffixes
        For a `Data` object that holds several graphs (`x_s`, `edge_index_s`, `x_t`, ...), the attribute
        suffix of each. Each graph is represented as one node type with one edge type.
    has_edge_input
        Whether the data has any representation of edges. A point cloud does not.
    """

    x: Tensor | None = None
    edge_index: Ids = field(default_factory=lambda: np.empty((2, 0), np.int64))
    node_types: dict[str, range] = field(default_factory=dict)
    edge_types: dict[tuple[str, str, str], range] = field(default_factory=dict)
    feature_layouts: dict[str, FeatureLayout] = field(default_factory=dict)
    attributes: dict[Any, dict[str, Tensor]] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)
    adjacency: Any = None
    dense_adjacency: DenseAdjacency | None = None
    suffixes: dict[str, str] = field(default_factory=dict)
    has_edge_input: bool = True

    @property
    def n_nodes(self) -> int:
        return sum(map(len, self.node_types.values()))

    @property
    def n_edges(self) -> int:
        return self.edge_index.shape[1]

    @property
    def n_features(self) -> int:
        return 0 if self.x is None else self.x.shape[1]

    @property
    def widths(self) -> dict[str, int]:
        """The number of columns of `x` of each node type."""
        return {
            name: layout.columns.stop - layout.columns.start for name, layout in self.feature_layouts.items()
        }

    @property
    def hetero(self) -> bool:
        return NODES not in self.node_types

    def get_id_ranges(self, target_type: Any) -> list[range]:
        """Return the id range of a node type, or those of the two endpoints of an edge type."""
        node_types = target_type[::2] if isinstance(target_type, tuple) else [target_type]
        return [self.node_types[node_type] for node_type in node_types]

    def get_id_offsets(self, target_type: Any) -> Ids:
        """Return the offsets that convert a target's indices within its node types to ids."""
        return np.array([ids.start for ids in self.get_id_ranges(target_type)])

    @cached_property
    def all_ids(self) -> tuple[Ids, Ids]:
        """The ids of all nodes and of all edges."""
        return np.arange(self.n_nodes), np.arange(self.n_edges)

    @cached_property
    def incoming(self) -> sparse.csr_array:
        """Row `v` lists the ids of the edges into `v`."""
        return self._build_incidence_matrix(self.edge_index[1])

    @cached_property
    def outgoing(self) -> sparse.csr_array:
        """Row `v` lists the ids of the edges out of `v`."""
        return self._build_incidence_matrix(self.edge_index[0])

    @cached_property
    def reverse(self) -> Ids:
        """The id of each edge's reverse, or its own id if it has none."""
        if self.n_edges > _MIN_EDGES_FOR_SORTED_LOOKUP:  # A sorted undirected edge list needs no search.
            reverse_ids = self.incoming.indices
            if np.array_equal(self.edge_index.take(reverse_ids, axis=1), self.edge_index[::-1]):
                return reverse_ids
        reverse_ids = match_edges(self.edge_index[::-1], self.edge_index)
        return np.where(reverse_ids < 0, np.arange(self.n_edges), reverse_ids)

    @cached_property
    def undirected(self) -> bool:
        """Whether every edge has a reverse."""
        return np.array_equal(self.edge_index[0].take(self.reverse), self.edge_index[1])

    @cached_property
    def labels(self) -> Ids | None:
        """Each node's true class, or -1 if it has none. Only plots read it."""
        labels = np.full(self.n_nodes, -1)
        for node_type, ids in self.node_types.items():
            y = self.attributes[node_type].get("y")
            if y is not None and y.numel() == len(ids) and not y.is_floating_point():
                labels[ids.start : ids.stop] = y.flatten().cpu().numpy()
        return labels if (labels >= 0).any() else None

    def _build_incidence_matrix(self, endpoints: Ids) -> sparse.csr_array:
        columns = np.ones(self.n_edges, dtype=bool), endpoints, np.arange(self.n_edges + 1)
        return sparse.csc_array(columns, shape=(self.n_nodes, self.n_edges)).tocsr()


def match_edges(queries: Ids, edge_index: Ids) -> Ids:
    """Return the index in `edge_index` of each edge in `queries`, or -1. Parallel edges match in order.

    >>> match_edges(np.array([[0, 0, 2], [1, 1, 0]]), np.array([[1, 0, 0], [0, 1, 1]]))
    array([ 1,  2, -1])
    """
    matches = np.full(queries.shape[1], -1)
    if not queries.size or not edge_index.size:
        return matches
    base = max(queries.max(), edge_index.max()) + 1
    query_keys, edge_keys = queries[0] * base + queries[1], edge_index[0] * base + edge_index[1]
    query_order, edge_order = query_keys.argsort(kind="stable"), edge_keys.argsort(kind="stable")
    query_keys, edge_keys = query_keys[query_order], edge_keys[edge_order]
    occurrences = np.arange(len(query_keys)) - query_keys.searchsorted(query_keys)
    indices = edge_keys.searchsorted(query_keys) + occurrences
    is_match = (edge_keys.take(indices, mode="clip") == query_keys) & (indices < len(edge_keys))
    matches[query_order[is_match]] = edge_order[indices[is_match]]
    return matches
