"""Community detectors, whose partitions are references for scoring."""

import graspologic_native
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.core.communities import Communities
from embinterp.core.graph import Graph
from embinterp.utils.background import submit_daemon_task


def detect_leiden(graph: Graph, seed: int = 0) -> Communities:
    """Return Leiden's partition by weighted modularity, largest community first, without isolated nodes."""
    return _sort_by_size(graph, compute_leiden_labels(graph.adjacency, seed), "leiden")


def detect_louvain(graph: Graph, seed: int = 0) -> Communities:
    """Return python-louvain's partition, the DINE paper's reference, in the form of `detect_leiden`."""
    import networkx as nx
    from community import best_partition

    random_state = np.random.RandomState(np.random.MT19937(seed))  # an integer seed is limited to 32 bits
    partition = best_partition(nx.from_scipy_sparse_array(graph.adjacency), random_state=random_state)
    return _sort_by_size(graph, np.array([partition[row] for row in range(graph.n_nodes)]), "louvain")


def compute_leiden_labels(
    adjacency: sparse.csr_array, seed: int = 0, resolution: float = 1.0, n_iterations: int = 1
) -> NDArray[np.intp]:
    """Return the community label of each row of the symmetric matrix `adjacency`.

    The native call does not check for signals, so it runs in a daemon thread and Ctrl-C interrupts the wait.
    """
    n_nodes = adjacency.shape[0]
    weights = np.asarray(adjacency.data / adjacency.data.max(), dtype=np.float64)
    arrays = adjacency.indptr.astype(np.int64), adjacency.indices.astype(np.int32), weights
    options = {"resolution": resolution, "iterations": n_iterations, "seed": seed}
    _, partition = submit_daemon_task(
        lambda: graspologic_native.leiden_csr(*arrays, n_nodes, **options)
    ).result()
    return np.fromiter(map(partition.__getitem__, range(n_nodes)), np.intp, n_nodes)


def _sort_by_size(graph: Graph, labels: NDArray[np.integer], source: str) -> Communities:
    has_edges = graph.degrees > 0
    _, first_rows, inverse, sizes = np.unique(
        labels[has_edges], return_index=True, return_inverse=True, return_counts=True
    )
    ranks = np.full(graph.n_nodes, -1)
    ranks[has_edges] = np.argsort(np.lexsort([first_rows, -sizes]))[inverse]
    return Communities.from_labels(ranks, source=source)
