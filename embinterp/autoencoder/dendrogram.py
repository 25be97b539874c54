"""Agglomerative clustering of a weighted graph by observed / expected edge weight (Bonald et al., 2018)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.autoencoder.preprocessing import Labels, renumber_labels
from embinterp.utils.jit import compile_kernel

_GAP_WINDOW = 0.15  # the relative range of cluster counts over which a gap is measured
_MIN_HEIGHT = 0.5  # how far below 1 clusters merge says nothing about their separation


@dataclass(frozen=True)
class Dendrogram:
    """A forest whose merge `i` joins the two nodes `children[i]` into node `n_leaves + i`.

    A merge's height is the observed / expected weight between its children. Heights decrease, and a merge
    above 1 increases modularity. `volumes` holds each node's fraction of the total weight.
    """

    children: NDArray[np.intp]
    heights: NDArray[np.float64]
    volumes: NDArray[np.float64]

    @property
    def n_leaves(self) -> int:
        return len(self.volumes) - len(self.children)

    def cut(self, n_clusters: int) -> Labels:
        """Return each leaf's cluster when `n_clusters` remain."""
        n_merges = self.n_leaves - n_clusters
        roots = np.arange(self.n_leaves + n_merges)
        roots[self.children[:n_merges]] = roots[self.n_leaves :, None]
        while not np.array_equal(ancestors := roots[roots], roots):
            roots = ancestors
        return renumber_labels(roots[: self.n_leaves])

    def count_clusters(self, height: float) -> int:
        """Return the number of clusters after all merges above `height`."""
        return self.n_leaves - int((self.heights > height).sum())

    def get_cut_height(self, n_clusters: int) -> float:
        """Return a height at which `n_clusters` remain: the geometric mean of the two nearest merges."""
        n_merges = self.n_leaves - n_clusters
        nearest = self.heights[max(n_merges - 1, 0) : n_merges + 1]
        return float(np.exp(np.log(nearest).mean())) if len(nearest) else 1.0

    def find_gap_height(self, min_ratio: float) -> float | None:
        """Return a height of 1 or more around which the merge heights jump by `min_ratio`, if there is one.

        Modularity merges the small communities of a large graph, however well separated. Such a community
        forms at a great height and merges at a low one, so the most persistent cut is tested.
        """
        heights = np.append(self.heights.clip(min=_MIN_HEIGHT), _MIN_HEIGHT)
        formed = np.arange(len(self.children))
        merged = np.full(len(self.volumes), len(self.children))
        merged[self.children] = formed[:, None]
        merged = merged[self.n_leaves :]
        persistence = self.volumes[self.n_leaves :] * np.log(heights[formed] / heights[merged])
        totals = np.cumsum(
            np.append(0, persistence) - np.bincount(merged + 1, persistence, len(heights) + 1)[:-1]
        )
        n_merges = int(totals[: self.n_leaves - self.count_clusters(1) + 1].argmax())
        window = int(_GAP_WINDOW * (len(heights) - n_merges))
        finer, coarser = n_merges - 1 - window, min(n_merges + window, len(self.heights))
        if finer < 0 or heights[finer] < min_ratio * max(heights[coarser], _MIN_HEIGHT):
            return None
        return 1.0 if heights[n_merges] <= 1 else float(np.sqrt(heights[n_merges - 1] * heights[n_merges]))


def build_dendrogram(
    adjacency: sparse.csr_array, groups: Labels | None = None, height_factors: NDArray | None = None
) -> Dendrogram:
    """Cluster the nodes of the symmetric matrix `adjacency` into one tree per label of `groups`.

    The connected components of a group are chained by volume with edges of unit weight, so small ones merge
    early. `height_factors` multiplies the heights of each group.
    """
    from scipy.sparse.csgraph import connected_components

    n_leaves = adjacency.shape[0]
    groups = np.zeros(n_leaves, np.intp) if groups is None else groups
    degrees = adjacency.sum(axis=1)
    edges = adjacency.tocoo()
    keep = (groups[edges.row] == groups[edges.col]) & (edges.row != edges.col)
    links = sparse.csr_array((edges.data[keep], (edges.row[keep], edges.col[keep])), adjacency.shape)

    components = connected_components(links, directed=False)[1]
    chain = np.unique(components, return_index=True)[1]
    chain = chain[np.lexsort([np.bincount(components, degrees), groups[chain]])]
    pairs = np.array([chain[:-1], chain[1:]])[:, groups[chain[:-1]] == groups[chain[1:]]]
    bridges = sparse.csr_array((np.ones(pairs.shape[1]), tuple(pairs)), adjacency.shape)
    links = (links + bridges + bridges.T).tocsr()

    n_merges = n_leaves - len(np.unique(groups))
    children, heights = np.zeros((n_merges, 2), np.intp), np.zeros(n_merges)
    volumes = np.append(degrees / degrees.sum(), np.zeros(n_merges))
    factors = np.ones(n_leaves) if height_factors is None else height_factors[groups]
    weights = links.data / degrees.sum() * np.repeat(factors, np.diff(links.indptr))
    indptr, indices = links.indptr.astype(np.intp), links.indices.astype(np.intp)
    _merge_nearest_neighbors(indptr, indices, weights, volumes, children, heights)

    heights *= 1 - 1e-9 * np.arange(n_merges) / max(
        n_merges, 1
    )  # sorts children before parents of equal height
    order = np.argsort(-heights, kind="stable")
    new_ids = np.append(np.arange(n_leaves), n_leaves + np.argsort(order))
    return Dendrogram(new_ids[children[order]], heights[order], volumes[np.argsort(new_ids)])


@compile_kernel()
def _merge_nearest_neighbors(
    indptr: NDArray, targets: NDArray, weights: NDArray, volumes: NDArray, children: NDArray, heights: NDArray
) -> None:
    """Run the nearest-neighbor chain algorithm. Each cluster's edges form a linked list, compacted on use."""
    n_leaves, n_nodes = len(indptr) - 1, len(volumes)
    next_edge = np.arange(1, len(targets) + 1)
    first_edge, last_edge = np.full(n_nodes, -1), np.full(n_nodes, -1)
    edge_to, parents, chain = np.full(n_nodes, -1), np.arange(n_nodes), np.full(n_nodes, -1)
    for leaf in range(n_leaves):
        if indptr[leaf] < indptr[leaf + 1]:
            first_edge[leaf], last_edge[leaf] = indptr[leaf], indptr[leaf + 1] - 1
            next_edge[last_edge[leaf]] = -1

    n_merges, depth, start = 0, 0, 0
    while n_merges < len(heights):
        if depth == 0:
            while parents[start] != start or first_edge[start] < 0:
                start += 1
            chain[0], depth = start, 1
        node, previous = chain[depth - 1], chain[depth - 2] if depth > 1 else -1

        edge, tail = first_edge[node], -1
        first_edge[node] = -1
        while edge >= 0:
            following, target = next_edge[edge], targets[edge]
            while parents[target] != target:
                parents[target] = parents[parents[target]]
                target = parents[target]
            if edge_to[target] >= 0:
                weights[edge_to[target]] += weights[edge]
            elif target != node:
                targets[edge], edge_to[target], next_edge[edge] = target, edge, -1
                if tail < 0:
                    first_edge[node] = edge
                else:
                    next_edge[tail] = edge
                tail = edge
            edge = following
        last_edge[node] = tail

        edge, nearest, best_ratio, previous_ratio = first_edge[node], -1, -1.0, -1.0
        while edge >= 0:
            target = targets[edge]
            ratio = weights[edge] / (volumes[node] * volumes[target])
            if ratio > best_ratio:
                nearest, best_ratio = target, ratio
            if target == previous:
                previous_ratio = ratio
            edge_to[target], edge = -1, next_edge[edge]

        if nearest < 0:
            depth -= 1
        elif previous_ratio < best_ratio * (1 - 1e-12):
            chain[depth], depth = nearest, depth + 1
        else:
            parent = n_leaves + n_merges
            children[n_merges, 0], children[n_merges, 1], heights[n_merges] = node, previous, previous_ratio
            for child in (node, previous):
                if child >= n_leaves:  # rounding must not put a parent above its child
                    heights[n_merges] = min(heights[n_merges], heights[child - n_leaves])
            parents[node] = parents[previous] = parent
            volumes[parent] = volumes[node] + volumes[previous]
            next_edge[last_edge[node]] = first_edge[previous]
            first_edge[parent], last_edge[parent] = first_edge[node], last_edge[previous]
            n_merges, depth = n_merges + 1, depth - 2
