"""The graph type."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from embinterp.core.node_ids import NodeIndexMixin


@dataclass(frozen=True, eq=False, repr=False)
class Graph(NodeIndexMixin):
    """A simple undirected graph. `embinterp.read_graph` builds one from a file or another library's object.

    Attributes
    ----------
    ids
        The id of each row.
    adjacency
        Symmetric, with sorted indices, an empty diagonal and positive float64 weights (1 if unweighted).
    arcs
        The directed adjacency matrix in the same form, or None. Only random walks use it.
    notes
        What the reader chose, merged or dropped, as short phrases.
    weight_option
        The `weight` option that the graph was read with, which also applies to edges that extend it.
    aliases
        Ids by alternative name, such as a GraphML node's `name`. `find` accepts these names too.

    Examples
    --------
    >>> graph = Graph.from_edges(["a", "b", "c"], [(0, 1), (1, 2)])
    >>> graph.neighbors(graph.row("b")).tolist()
    [0, 2]
    """

    ids: list[str]
    adjacency: sparse.csr_array
    arcs: sparse.csr_array | None = None
    notes: tuple[str, ...] = ()
    weight_option: str | None = None
    aliases: dict[str, str] = field(default_factory=dict)

    @classmethod
    def from_edges(cls, ids: list[str], edges: ArrayLike, weights: ArrayLike | None = None) -> Graph:
        """Build a graph from distinct pairs without self-loops, each in one direction.

        Parameters
        ----------
        ids
            The id of each row.
        edges
            Row indices, of shape (n_edges, 2).
        weights
            Positive edge weights, by default 1.

        Returns
        -------
        Graph
        """
        pairs = np.asarray(edges, dtype=np.int32).reshape(-1, 2)
        values = np.ones(len(pairs)) if weights is None else np.asarray(weights, dtype=np.float64)
        triangle = sparse.csr_array((values, (pairs[:, 0], pairs[:, 1])), shape=(len(ids), len(ids)))
        adjacency = (triangle + triangle.T).tocsr()
        adjacency.sort_indices()
        return cls(ids, adjacency)

    @property
    def n_nodes(self) -> int:
        return len(self.ids)

    @property
    def n_edges(self) -> int:
        return self.adjacency.nnz // 2

    @cached_property
    def weighted(self) -> bool:
        return bool((self.adjacency.data != 1).any())

    @cached_property
    def degrees(self) -> NDArray[np.float64]:
        """Each node's total edge weight."""
        return self.adjacency.sum(axis=1)

    @cached_property
    def edges(self) -> NDArray[np.int32]:
        """Each edge once, as row indices `u < v` in sorted order; shape (n_edges, 2)."""
        is_upper = self._get_upper_mask()
        return np.column_stack(
            [self._get_entry_rows()[is_upper], self.adjacency.indices[is_upper].astype(np.int32)]
        )

    @cached_property
    def edge_weights(self) -> NDArray[np.float64]:
        """The weight of each row of `edges`."""
        if not self.weighted:
            return np.broadcast_to(1.0, self.n_edges)  # takes no memory
        return self.adjacency.data[self._get_upper_mask()]

    @cached_property
    def components(self) -> NDArray[np.int32]:
        """The index of each node's connected component."""
        from scipy.sparse.csgraph import connected_components

        # In a symmetric matrix the strong components are the components, and need no transposed copy.
        return connected_components(self.adjacency, connection="strong")[1]

    @cached_property
    def sides(self) -> tuple[str, str] | None:
        """The two node types, if every edge joins ids such as `user:1` and `movie:1`."""
        if not self.n_edges:
            return None
        row = int(np.searchsorted(self.adjacency.indptr, 1)) - 1
        (left, left_colon, _), (right, right_colon, _) = (
            self.ids[node].partition(":") for node in (row, self.neighbors(row)[0])
        )
        if not (left_colon and right_colon and left != right):
            return None
        first, second = (self.get_side_mask(name)[self.edges] for name in (left, right))
        return (left, right) if (first.any(axis=1) & second.any(axis=1)).all() else None

    def get_side_mask(self, name: str) -> NDArray[np.bool_]:
        """Select one side of a bipartite graph.

        Parameters
        ----------
        name
            One of `sides`.

        Returns
        -------
        ndarray of bool
            Whether each id starts with `name` and a colon.
        """
        return np.fromiter(map(str.startswith, self.ids, repeat(f"{name}:")), bool, self.n_nodes)

    def find(self, ids: Iterable[object]) -> NDArray[np.intp]:
        """Look up ids or aliases.

        Parameters
        ----------
        ids
            Node ids. Other types are converted with `str`.

        Returns
        -------
        ndarray of int
            The row index of each, or -1.
        """
        return super().find([self.aliases.get(str(id_), id_) for id_ in ids] if self.aliases else ids)

    def neighbors(self, row: int) -> NDArray[np.int32]:
        """List the neighbors of a node.

        Parameters
        ----------
        row
            The node's row index.

        Returns
        -------
        ndarray of int
            Row indices in ascending order.
        """
        return self.adjacency.indices[self.adjacency.indptr[row] : self.adjacency.indptr[row + 1]]

    def describe(self) -> str:
        """Return a one-line summary of the counts and the reader's notes."""
        n_components = int(self.components.max(initial=-1)) + 1
        counts = {"node": self.n_nodes, "edge": self.n_edges, "component": n_components}
        sizes = ", ".join(f"{count:,} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
        return "; ".join([sizes, *self.notes])

    def __repr__(self) -> str:
        return f"<Graph: {self.describe()}>"

    def _get_entry_rows(self) -> NDArray[np.int32]:
        return np.repeat(np.arange(self.n_nodes, dtype=np.int32), np.diff(self.adjacency.indptr))

    def _get_upper_mask(self) -> NDArray[np.bool_]:
        return self._get_entry_rows() < self.adjacency.indices
