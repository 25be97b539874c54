"""The order of candidate nodes whose scores are tied."""

import numpy as np
from numpy.typing import NDArray

from embinterp.core.graph import Graph


def compute_affinity(graph: Graph, row: int, others: NDArray[np.intp]) -> NDArray[np.float64]:
    """Return keys that order `others` by common neighbor count with `row`, and then by neighbor count."""
    indptr = graph.adjacency.indptr
    common_counts = np.bincount(graph.adjacency[graph.neighbors(row)].indices, minlength=graph.n_nodes)
    return common_counts[others] + (indptr[others + 1] - indptr[others]) / graph.n_nodes
