"""Detection of the two sides of a bipartite graph."""

import numpy as np
from numpy.typing import NDArray

from embinterp.core.graph import Graph

_MIN_CYCLE_COUNT = 10  # all of 10 independent cycles are even in one random graph of a thousand


def find_sides(graph: Graph) -> NDArray[np.bool_] | None:
    """Return which nodes are on the first side of `graph`, or None if it is not bipartite.

    A graph is bipartite if its ids name two sides, or if it has at least 10 independent cycles and no odd
    one. In the second case, the first node of each component is on the first side.
    """
    if graph.sides:
        return graph.get_side_mask(graph.sides[0])
    frontier = np.unique(graph.components, return_index=True)[1]
    if graph.n_edges - graph.n_nodes + len(frontier) < _MIN_CYCLE_COUNT:
        return None
    depths, depth = np.full(graph.n_nodes, -1, dtype=np.int32), 0
    while len(frontier):
        depths[frontier] = depth
        neighbors = graph.adjacency[frontier].indices
        if (depths[neighbors] == depth).any():
            return None
        frontier, depth = np.unique(neighbors[depths[neighbors] < 0]), depth + 1
    return depths % 2 == 0


def orient_edges(edges: NDArray[np.integer], sides: NDArray[np.bool_]) -> NDArray[np.integer]:
    """Return `edges` with the endpoint on the first side in the first column."""
    return np.where(sides[edges[:, :1]], edges, edges[:, ::-1])
