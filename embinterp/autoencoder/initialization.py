"""The initial partition: clusters of linked nodes with similar inputs, merged into communities."""

import logging
import math
import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.autoencoder.community_count import merge_insignificant_communities
from embinterp.autoencoder.config import AutoencoderConfig
from embinterp.autoencoder.dendrogram import build_dendrogram
from embinterp.autoencoder.local_moving import find_clusters, move_nodes
from embinterp.autoencoder.preprocessing import (
    Labels,
    TrainingData,
    aggregate_adjacency,
    map_labels,
    renumber_labels,
    replace_weights,
)
from embinterp.community.significance import compute_modularity
from embinterp.utils.jit import compile_kernel

_MIN_CLUSTER_RESOLUTION = 16
_MAX_NODE_CLUSTER_PRODUCT = 2e7  # bounds the number of clusters, and so the time, on large graphs
_MIN_MODULARITY = 0.005
_MAX_NODE_LEVEL_EDGES = 500_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Partition:
    """Communities, and the clusters from which finer and coarser partitions are derived.

    Attributes
    ----------
    adjacency
        The graph, weighted by the similarity of the inputs.
    clusters, labels
        Each node's cluster and community.
    resolutions
        For each node, the resolution at which its community maximizes modularity.
    has_gap
        Whether the communities were cut at a gap of the dendrogram.
    """

    adjacency: sparse.csr_array
    clusters: Labels
    labels: Labels
    resolutions: NDArray[np.float64]
    has_gap: bool

    @property
    def n_communities(self) -> int:
        return int(self.labels.max()) + 1

    def cut(self, size: int) -> tuple[Labels, float]:
        """Merge or split the communities into `size` labels, and return these with their resolution."""
        if size == self.n_communities:
            return self.labels, float(np.median(self.resolutions))
        leaves, groups = self.labels, None
        if size > self.n_communities:
            leaves = renumber_labels(self.clusters * self.n_communities + self.labels)
            if leaves.max() + 1 < size:
                leaves = np.arange(len(leaves))
            groups = map_labels(leaves, self.labels)
        tree = build_dendrogram(aggregate_adjacency(self.adjacency, leaves), groups)
        return tree.cut(size)[leaves], tree.get_cut_height(size)


def find_initial_partition(
    data: TrainingData, resolution: float, max_communities: int, config: AutoencoderConfig, seed: int
) -> Partition:
    """Cluster `data.graph`, and cut the clusters' dendrogram at a gap, or else at maximum modularity."""
    graph = data.graph
    adjacency = weight_by_similarity(data, config)
    cluster_resolution = min(
        graph.n_nodes / config.nodes_per_cluster, _MAX_NODE_CLUSTER_PRODUCT / graph.n_nodes
    )
    cluster_resolution = max(cluster_resolution, _MIN_CLUSTER_RESOLUTION, 2 * resolution)
    rng = np.random.default_rng(seed)
    clusters = find_clusters(adjacency, cluster_resolution, rng)
    cluster_adjacency = aggregate_adjacency(adjacency, clusters)

    # With the global null model alone, many small components would hide the communities of a larger one.
    components = graph.components.astype(np.intp)
    height_factors = np.sqrt(np.bincount(components, data.volumes))
    tree = build_dendrogram(cluster_adjacency, map_labels(clusters, components), height_factors)
    gap_height = tree.find_gap_height(config.min_gap_ratio)
    if gap_height is None and graph.n_edges <= _MAX_NODE_LEVEL_EDGES:
        node_tree = build_dendrogram(adjacency, components, height_factors)  # for communities within clusters
        if gap_height := node_tree.find_gap_height(config.min_gap_ratio):
            tree, clusters = node_tree, np.arange(graph.n_nodes)

    height = resolution * (gap_height or 1)
    labels = tree.cut(tree.count_clusters(height * (1 - 1e-6)))
    if gap_height is None:
        resolutions = height / height_factors[map_labels(clusters, components)]
        labels = move_nodes(cluster_adjacency, labels, resolutions, rng)
    labels = labels[clusters]
    if resolution <= 1 and compute_modularity(graph, labels) < _MIN_MODULARITY:
        labels = components  # as in a complete graph, whose only structure is the noise of the inputs
    labels = _pool_small_communities(data, labels, max_communities, config.min_component_size)
    if gap_height is None and resolution <= 1:
        merged = merge_insignificant_communities(graph.adjacency, labels, config.null_excess_factor)
        # At the original resolution, training would move nodes out of the merged community again.
        height *= np.bincount(labels, data.volumes).max() / np.bincount(merged, data.volumes).max()
        labels = merged
    return Partition(
        adjacency,
        clusters,
        labels,
        height / height_factors[components],
        gap_height is not None and resolution == 1,
    )


def weight_by_similarity(data: TrainingData, config: AutoencoderConfig) -> sparse.csr_array:
    """Return the adjacency matrix, with each weight scaled by the cosine of the edge's input vectors."""
    adjacency = data.graph.adjacency
    weights = np.empty(adjacency.nnz)
    _compute_edge_cosines(adjacency.indptr, adjacency.indices, data.inputs, weights)
    np.maximum(weights, 0, out=weights)
    weights += config.dissimilar_edge_weight
    weights *= adjacency.data
    return replace_weights(adjacency, weights)


def _pool_small_communities(data: TrainingData, labels: Labels, max_count: int, min_size: int) -> Labels:
    """Group tiny components, and the smallest communities beyond `max_count`, by the similarity of inputs."""
    sizes, volumes = np.bincount(labels), np.bincount(labels, data.volumes)
    is_component = sizes == np.bincount(data.graph.components)[map_labels(labels, data.graph.components)]
    is_pooled = is_component & (sizes < min_size)
    if volumes[is_pooled].sum() > 0.5:  # tiny components are this graph's typical communities
        is_pooled[:] = False
    n_pools = math.ceil(math.sqrt(is_pooled.sum()))
    if n_pools + (~is_pooled).sum() > max_count:
        n_pools = max(max_count // 8, 1)
        is_pooled[np.argsort(-volumes, kind="stable")[max_count - n_pools :]] = True
        warnings.warn(
            f"found {len(sizes):,} communities, but this graph's limit is {max_count:,} dimensions, so the "
            f"{is_pooled.sum():,} smallest share {n_pools:,}; a lower resolution gives fewer communities",
            stacklevel=2,
        )
    elif is_pooled.sum() > n_pools:
        logger.info(
            "%d components of fewer than %d nodes share %d dimensions", is_pooled.sum(), min_size, n_pools
        )
    else:
        return labels

    pooled = np.flatnonzero(is_pooled)
    centroids = data.compute_centroids(labels)[pooled]
    centers = np.linspace(0, len(pooled) - 1, n_pools).astype(np.intp)
    merged = np.arange(len(sizes))
    merged[pooled] = pooled[centers[(centroids @ centroids[centers].T).argmax(axis=1)]]
    return renumber_labels(merged)[labels]


@compile_kernel(fastmath=True)
def _compute_edge_cosines(indptr: NDArray, indices: NDArray, inputs: NDArray, cosines: NDArray) -> None:
    for row in range(len(inputs)):
        for entry in range(indptr[row], indptr[row + 1]):
            first, second, total = inputs[row], inputs[indices[entry]], np.float32(0)
            for column in range(len(first)):
                total += first[column] * second[column]
            cosines[entry] = total
