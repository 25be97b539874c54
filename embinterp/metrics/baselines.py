"""Baselines that need no training: embeddings from Leiden's partition, and classic link predictors."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.community.detection import detect_leiden
from embinterp.core.communities import Communities
from embinterp.core.graph import Graph
from embinterp.metrics.sparsity import Matrix

_MAX_COMMUNITY_COLUMNS = 512
_MAX_SVD_RANK = 64
_MIN_NODES_PER_SVD_COMPONENT = 8


def build_baselines(graph: Graph, seed: int) -> dict[str, NDArray[np.floating]]:
    """Return baseline embeddings by name. Communities after the 511 largest are merged into one column.

    `louvain one-hot` marks each node's community. `louvain shares` holds the fraction of each node's edge
    weight that goes to each community, as SINr does. `degree product` has the degree as its only column.
    The partition is from Leiden, which is Louvain with a refinement step.
    """
    labels = np.minimum(detect_leiden(graph, seed).labels(), _MAX_COMMUNITY_COLUMNS - 1)
    membership = Communities.from_labels(labels).membership.astype(np.float32)
    fractions = (graph.adjacency @ membership) / np.where(graph.degrees > 0, graph.degrees, 1)[:, None]
    return {
        "louvain one-hot": membership.toarray(),
        "louvain shares": fractions.astype(np.float32).toarray(),
        "degree product": graph.degrees[:, None],
    }


def factorize_resource_allocation(graph: Graph) -> tuple[Matrix, Matrix]:
    """Return sparse factors whose row products are the sum of 1 / degree over common neighbors."""
    adjacency = graph.adjacency.sign()
    return sparse.csr_array(adjacency / np.maximum(np.diff(adjacency.indptr), 1)), adjacency


def factorize_truncated_svd(graph: Graph, seed: int, rank: int | None = None) -> tuple[Matrix, Matrix]:
    """Return factors whose row products are the best low-rank approximation of the unweighted adjacency.

    The default `rank` is 64, or an eighth of the node count if that is smaller.
    """
    from sklearn.utils.extmath import randomized_svd

    rank = rank or max(min(_MAX_SVD_RANK, graph.n_nodes // _MIN_NODES_PER_SVD_COMPONENT), 2)
    adjacency = graph.adjacency.sign().astype(np.float32)
    left, singular_values, right = randomized_svd(adjacency, rank, random_state=seed % 2**32)
    return left * singular_values, np.ascontiguousarray(right.T)
