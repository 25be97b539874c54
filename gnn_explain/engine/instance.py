"""One target with the subgraph that determines its prediction."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gnn_explain.data.graph import Graph, Ids
from gnn_explain.data.sparse_features import SparseFeatures
from gnn_explain.errors import UnsupportedError


@dataclass(eq=False, repr=False)
class Instance:
    """A target and its subgraph. Methods refer to nodes and edges by their index in `nodes` and `edges`.

    Attributes
    ----------
    target
        `(node,)`, `(source, destination)` or `(graph,)`.
    nodes, edges
        Sorted ids in `graph`.
    edge_index
        The endpoints of `edges`, as indices into `nodes`. In `degrees` mode, an edge outside `carries` may
        have a substitute source, because it only contributes to the degree of its destination.
    centers
        The indices of the target node or of the link's endpoints; empty for a graph.
    last_live_layer
        For each node, the last layer in which a message to it can reach the target; negative on the
        boundary. None if that is unknown.
    crop
        The subgraph mode, one of `SUBGRAPH_MODES`.
    output, label, score
        The model's output, the explained class, and its probability (in regression, the value).
    receptive_field
        If `last_live_layer` is None, which edges can carry a message to the target; None for all.
    """

    graph: Graph
    target: tuple[int, ...]
    nodes: Ids
    edges: Ids
    edge_index: Ids
    centers: Ids
    last_live_layer: Ids | None = None
    crop: str = "whole"
    output: Tensor = field(default_factory=lambda: torch.empty(0))
    label: int = 0
    score: float = 0.0
    receptive_field: NDArray[np.bool_] | None = None

    @property
    def n_nodes(self) -> int:
        return len(self.nodes)

    @property
    def n_edges(self) -> int:
        return len(self.edges)

    @property
    def has_all_nodes(self) -> bool:
        """Whether the nodes are those of `graph`, in the same order."""
        all_nodes = self.graph.all_ids[0] if self.n_nodes == self.graph.n_nodes else None
        return all_nodes is not None and (self.nodes is all_nodes or np.array_equal(self.nodes, all_nodes))

    @property
    def x(self) -> Tensor:
        """The node features as a dense matrix."""
        x = self.graph.x
        if x is None:
            raise UnsupportedError("the graph has no floating-point node features; explain its edges instead")
        return x if self.has_all_nodes else x.index_select(0, torch.from_numpy(self.nodes).to(x.device))

    @cached_property
    def entries(self) -> SparseFeatures:
        """The nonzero features."""
        return SparseFeatures.from_dense(self.x)

    @cached_property
    def carries(self) -> NDArray[np.bool_]:
        """Which edges are in the computation graph. The others matter only through a degree."""
        return self.get_live_edge_mask(0)

    def get_live_edge_mask(self, layer: int) -> NDArray[np.bool_]:
        """Return which edges' messages in `layer` can reach the target."""
        if self.last_live_layer is not None:
            return self.last_live_layer[self.edge_index[1]] >= layer
        return np.ones(self.n_edges, bool) if self.receptive_field is None else self.receptive_field

    def get_edge_groups(self, tied: bool | None = None) -> Ids:
        """Return a group index per edge, shared by an edge and its reverse if `is_tied(tied)`."""
        if not self.is_tied(tied):
            return np.arange(self.n_edges)
        return np.unique(np.minimum(self.edges, self.graph.reverse[self.edges]), return_inverse=True)[1]

    def is_tied(self, tied: bool | None) -> bool:
        """Return `tied`, or if it is None, whether the full graph is undirected."""
        return self.graph.undirected if tied is None else tied

    def create_rng(self, seed: int, stream: int = 0) -> np.random.Generator:
        """Return a generator that depends only on `seed`, `stream` and the target, not on the batch."""
        return np.random.default_rng([seed, stream, *self.target])

    def __repr__(self) -> str:
        return f"<Instance {self.target}: {self.n_nodes} nodes, {self.n_edges} edges, mode {self.crop}>"
