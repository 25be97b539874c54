"""The clusters of the coarse and fine scales. Both minimize the squared error of the input vectors."""

import heapq

import numpy as np
from numpy.typing import NDArray

from embinterp.autoencoder.preprocessing import Labels, TrainingData
from embinterp.errors import SettingsError

_ITERATIONS = 8


def merge_communities(data: TrainingData, labels: Labels, sizes: list[int]) -> list[Labels]:
    """Return a coarsening of `labels` for each of `sizes`, by Ward's method on the communities' centroids."""
    if not sizes:
        return []
    from scipy.cluster.hierarchy import cut_tree, linkage

    merges = linkage(data.compute_centroids(labels), "ward")
    return [cut_tree(merges, size)[labels, 0] for size in sizes]


def bisect_communities(data: TrainingData, labels: Labels, sizes: list[int]) -> list[Labels]:
    """Return a refinement of `labels` for each of the ascending `sizes`, by bisecting k-means.

    Each step splits the cluster with the largest squared error. A part without an internal edge would have
    no edge to reconstruct, so such a split moves to the median, and comes last if that does not help.
    """
    if not sizes:
        return []
    labels, weights = labels.copy(), np.sqrt(data.graph.degrees).astype(np.float32)
    heap: list[tuple[bool, float, int, list[NDArray[np.intp]]]] = []

    def push_cluster(label: int, rows: NDArray[np.intp]) -> None:
        labels[rows] = label
        points = data.inputs[rows] - weights[rows] @ data.inputs[rows] / weights[rows].sum()
        projections = _compute_split_projections(points, weights[rows])
        error, entries = float(weights[rows] @ np.vecdot(points, points)), []
        for side in (projections > 0, projections > np.median(projections)):
            if side.any() and not side.all():
                parts = [rows[side], rows[~side]]
                lacks_edges = any(data.graph.adjacency[part][:, part].nnz == 0 for part in parts)
                entries.append((lacks_edges, -error, label, parts))
                if not lacks_edges:
                    break
        if entries:
            heapq.heappush(heap, min(entries, key=lambda entry: entry[0]))

    members = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    for label, rows in enumerate(members):
        push_cluster(label, rows)
    count, levels = len(members), []
    for size in sizes:
        while count < size:
            if not heap:
                raise build_dimension_count_error(count, size)
            *_, label, (first, second) = heapq.heappop(heap)
            push_cluster(label, first)
            push_cluster(count, second)
            count += 1
        levels.append(labels.copy())
    return levels


def build_dimension_count_error(n_groups: int, n_dims: int) -> SettingsError:
    """Return the error for inputs that cannot be divided into `n_dims` clusters."""
    return SettingsError(
        f"the input vectors form {n_groups} distinct groups, too few to fill {n_dims} dimensions"
    )


def _compute_split_projections(
    points: NDArray[np.float32], weights: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Return each centered point's offset from the boundary of weighted 2-means, initialized by PCA."""
    direction = points[np.argmax(weights * np.vecdot(points, points))]
    for _ in range(_ITERATIONS):
        direction = (weights * (points @ direction)) @ points
        direction /= np.linalg.norm(direction) + 1e-30
    projections = points @ direction
    for _ in range(_ITERATIONS):
        side = projections > 0
        if side.all() or not side.any():
            break
        first, second = (part @ points / part.sum() for part in (weights * side, weights * ~side))
        projections = points @ (first - second) - (first @ first - second @ second) / 2
    return projections
