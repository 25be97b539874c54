"""Selection of nodes by the size of their connected component."""

import numpy as np
from numpy.typing import NDArray

from embinterp.core.graph import Graph

_MIN_EDGE_FRACTION = 0.01


def select_major_nodes(graph: Graph) -> NDArray[np.bool_]:
    """Return which nodes are neither isolated nor in a tiny component.

    A component is tiny if it has under 1% of the edges, and at most the square root of the largest one's
    nodes.
    """
    node_counts = np.bincount(graph.components)
    edge_counts = np.bincount(graph.components, np.diff(graph.adjacency.indptr)) / 2
    return ((node_counts**2 > node_counts.max()) | (edge_counts >= _MIN_EDGE_FRACTION * graph.n_edges))[
        graph.components
    ]
