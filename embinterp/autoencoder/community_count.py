"""Merging the parts of a large community that modularity has split by chance.

If one community holds much of a graph, splitting it increases modularity even if it is uniform: every random
graph has cuts that keep an excess fraction of their edges. For degrees `k`, that excess is a multiple of
`<sqrt(k)> / <k>`, the relative noise of a degree.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.autoencoder.dendrogram import build_dendrogram
from embinterp.autoencoder.preprocessing import Labels, aggregate_adjacency, renumber_labels

_MIN_VOLUME = 0.2  # modularity gains little from splitting a smaller community by chance
_MIN_NODES = 100  # a smaller random graph has cuts as good as real ones
_N_EIGENVECTORS = 6
_BULK_EDGE = 1.01  # of the spectrum of noise, with a margin for finite size
_MIN_PARTICIPATION = 0.1


def merge_insignificant_communities(
    adjacency: sparse.csr_array, labels: Labels, null_excess_factor: float
) -> Labels:
    """Merge each large branch of the dendrogram of `labels` whose splits the null model explains.

    If that holds for the whole graph, no community is significant, and `labels` is unchanged.
    """
    block_weights = aggregate_adjacency(adjacency, labels)
    tree = build_dendrogram(block_weights)
    n_leaves, sizes = tree.n_leaves, np.bincount(labels)
    branches = np.eye(2 * n_leaves - 1, n_leaves, dtype=bool)
    for index, (left, right) in enumerate(tree.children, n_leaves):
        branches[index] = branches[left] | branches[right]
    indicator = sparse.csr_array(branches).astype(np.float64)
    internal_weights = (indicator @ block_weights * indicator).sum(axis=1)
    squared_weights = adjacency.power(2) if (adjacency.data != 1).any() else adjacency

    def is_uniform(index: int) -> bool:
        branch = branches[index]
        parts = np.flatnonzero((indicator @ ~branch)[:index] == 0)
        volumes, total = (indicator @ (block_weights @ branch))[parts], internal_weights[index]
        if not 0 < volumes.min() <= volumes.max() < total:
            return False
        excess = ((internal_weights[parts] / volumes - volumes / total) / (1 - volumes / total)).max()
        nodes = branch[labels]
        null_excess = np.sqrt((squared_weights @ nodes)[nodes]).sum() / total
        return excess < null_excess_factor * null_excess and not _has_weak_communities(
            adjacency[nodes][:, nodes]
        )

    merged, is_free = np.arange(n_leaves), np.ones(n_leaves, dtype=bool)
    for index in reversed(range(n_leaves, len(branches))):
        branch = branches[index]
        is_large = tree.volumes[index] >= _MIN_VOLUME and sizes @ branch >= _MIN_NODES
        if is_large and is_free[branch].all() and is_uniform(index):
            if branch.all():
                break
            merged[branch], is_free[branch] = branch.argmax(), False
    return renumber_labels(merged)[labels]


def _has_weak_communities(adjacency: sparse.csr_array) -> bool:
    """Test the spectrum, in which communities show that are no more separate than chance splits.

    The Bethe Hessian `(r^2 - 1) I - r A + D`, with `r^2` the mean excess degree, has one negative eigenvalue
    per detectable community. Eigenvectors that are localized on a few nodes do not count.
    """
    from scipy.sparse.linalg import eigsh

    links = (adjacency > 0).astype(np.float64)
    degrees: NDArray[np.float64] = links.sum(axis=1)
    r = np.sqrt(max(float(degrees @ degrees / degrees.sum()) - 1, 1))
    shifted = r * links + sparse.diags_array(1 - degrees)  # r^2 I minus the Hessian, so that tol is relative
    initial_vector = np.random.default_rng(0).normal(size=len(degrees))
    values, vectors = eigsh(shifted, _N_EIGENVECTORS, which="LA", v0=initial_vector, tol=1e-3)
    changes_sign = np.abs(vectors.sum(axis=0)) < 0.5 * np.abs(vectors).sum(axis=0)
    is_delocalized = 1 / (vectors**4).sum(axis=0) > _MIN_PARTICIPATION * len(degrees)
    return bool(((values > _BULK_EDGE * r**2) & changes_sign & is_delocalized).any())
