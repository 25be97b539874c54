"""A deterministic graph layout with one disc per group of nodes, and linked discs near each other.

Forces act between discs only, so the cost is nearly linear in nodes and edges. NetworkX's spring layout takes
13 s on Cora.
"""

import cmath
import math

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from embinterp.analysis.top_k import rank_in_group
from embinterp.utils.stress_layout import (
    Points,
    align_principal_axis,
    compute_classical_scaling,
    minimize_stress,
    sum_displacements,
)

_STRESS_ITERATIONS = 40
_SEPARATION_ITERATIONS = 120
_SMOOTHING_ITERATIONS = 6
_DISC_SPACING = 1.18  # the minimum distance between two centers, divided by the sum of the radii
_MAX_POLYGON_SIZE = 12  # a group of up to this many nodes is drawn on a single ring


def compute_disc_layout(
    sizes: NDArray[np.integer], edge_counts: NDArray[np.floating]
) -> tuple[Points, NDArray[np.floating]]:
    """Return the centers and radii of disjoint discs inside the square from -1 - i to 1 + i.

    Areas follow `sizes`. `edge_counts` is the symmetric matrix of edge counts between the groups.
    """
    radii = np.sqrt(sizes / sizes.sum() + 0.02 / len(sizes)).astype(np.float32)
    if len(sizes) == 1:
        return np.zeros(1, dtype=complex), np.ones(1)
    radius_sums = radii[:, None] + radii
    distances = _compute_target_distances(edge_counts, radius_sums * _DISC_SPACING)
    centers = minimize_stress(compute_classical_scaling(distances), distances, _STRESS_ITERATIONS)
    centers = _separate_discs(align_principal_axis(centers), radius_sums * _DISC_SPACING, radii)

    spacing = np.abs(centers[:, None] - centers) / radius_sums
    np.fill_diagonal(spacing, np.inf)
    radii = radii * np.minimum(spacing.min(axis=1) / 1.04, 1)  # shrink discs that still overlap
    bounds = np.array([[(axis - radii).min(), (axis + radii).max()] for axis in (centers.real, centers.imag)])
    half_extent = np.ptp(bounds, axis=1).max() / 2
    return (centers - complex(*bounds.mean(axis=1))) / half_extent, radii / half_extent


def pack_discs_in_rings(sizes: NDArray[np.integer]) -> tuple[Points, NDArray[np.floating]]:
    """Return disjoint discs in the unit circle, on concentric rings by descending size, in linear time."""
    radii = np.sqrt(sizes / sizes.sum() + 0.02 / len(sizes))
    largest, *others = np.argsort(-sizes, kind="stable").tolist()
    centers, padded_radii = np.zeros(len(sizes), complex), (_DISC_SPACING * radii).tolist()
    outer_radius, ring_radius, angle = padded_radii[largest], 1.0, np.inf
    for disc in others:
        radius = padded_radii[disc]
        if angle + 2 * math.asin(min(radius / ring_radius, 1)) > 2 * math.pi:
            ring_radius, outer_radius, angle = outer_radius + radius, outer_radius + 2 * radius, 0
        half_angle = math.asin(radius / ring_radius)
        centers[disc] = cmath.rect(ring_radius, angle + half_angle)
        angle += 2 * half_angle
    return centers / outer_radius, radii / outer_radius


def compute_node_layout(
    groups: NDArray[np.intp], edges: NDArray[np.integer], centers: Points, radii: NDArray[np.floating]
) -> Points:
    """Distribute each group's nodes over its disc, near their neighbors and toward linked discs."""
    n_nodes = len(groups)
    u, v = np.concatenate([edges, edges[:, ::-1]]).T
    is_internal = groups[u] == groups[v]
    degrees = np.bincount(u[is_internal], minlength=n_nodes) + 1
    adjacency = sparse.csr_array(
        (np.ones(is_internal.sum()), (u[is_internal], v[is_internal])), shape=(n_nodes, n_nodes)
    )
    directions = np.sign(centers[groups[v]] - centers[groups[u]])
    attraction = 0.3 * _sum_by_group(u, directions, n_nodes) / (np.bincount(u, minlength=n_nodes) + 1)

    def smooth_points(points: Points, n_steps: int) -> Points:
        for _ in range(n_steps):
            points = (points + adjacency @ points) / degrees
        return points

    rng = np.random.default_rng(0)
    points = rng.normal(size=n_nodes) + 1j * rng.normal(size=n_nodes)
    for iteration in range(_SMOOTHING_ITERATIONS):
        points = smooth_points(points, 3 * (_SMOOTHING_ITERATIONS - iteration))
        points = 0.5 * _whiten_groups(points, groups) + attraction
        for angle in np.pi * np.array([0, 0.5, 0.25, 0.75]):
            points = _match_disc_marginal(points, groups, np.exp(1j * (angle + iteration)))
    points = _snap_to_rings(points, groups)
    # A partial smoothing step makes clusters within a disc visible.
    is_large = np.bincount(groups)[groups] > _MAX_POLYGON_SIZE
    points = np.where(is_large, 0.8 * points + 0.2 * smooth_points(points, 1), points)
    return centers[groups] + radii[groups] * points


def _compute_target_distances(
    edge_counts: NDArray[np.floating], min_distances: NDArray[np.floating]
) -> NDArray[np.float32]:
    """Return shortest-path distances over each disc's four strongest links, which are shorter if stronger."""
    between = edge_counts - np.diag(edge_counts.diagonal())
    volumes = np.maximum(between.sum(axis=1), 1)
    strength = between / np.sqrt(volumes[:, None] * volumes)
    is_strongest = strength >= np.sort(strength, axis=1)[:, -min(4, len(edge_counts)), None]
    lengths = np.where(is_strongest & (strength > 0), min_distances * (1.5 - strength), 0)
    distances = shortest_path(sparse.csr_array(lengths), directed=False)
    is_disconnected = np.isinf(distances)
    distances[is_disconnected] = (min_distances + np.median(distances[~is_disconnected]))[is_disconnected]
    return distances.astype(np.float32)


def _separate_discs(
    points: Points, min_distances: NDArray[np.floating], radii: NDArray[np.floating]
) -> Points:
    """Move overlapping discs apart. The smaller disc of a pair moves further."""
    mobility = radii**2 / (radii[:, None] ** 2 + radii**2)
    np.fill_diagonal(mobility, 0)
    # Contract outliers, which would otherwise set the scale of the whole drawing.
    norms = np.abs(points)
    limit = 1.1 * np.quantile(norms, 0.95, weights=radii**2, method="inverted_cdf")
    points = points * np.minimum(np.maximum(norms - limit, 0) * 0.1 + limit, norms) / np.maximum(norms, 1e-9)
    # Disjoint discs of total area pi need at least this spread, so starting from it saves iterations.
    points = points * max(0.9 / np.sqrt(np.average(np.abs(points) ** 2, weights=radii**2)), 1)
    for _ in range(_SEPARATION_ITERATIONS):
        distances = np.maximum(np.abs(points[:, None] - points), 1e-6)
        overlaps = np.maximum(min_distances / distances - 1, 0) * mobility
        if overlaps.max() < 0.005:
            break
        points = points + sum_displacements(points, overlaps)
    return points


def _sum_by_group(groups: NDArray[np.integer], points: Points, n_groups: int = 0) -> Points:
    return np.bincount(groups, points.real, n_groups) + 1j * np.bincount(groups, points.imag, n_groups)


def _whiten_groups(points: Points, groups: NDArray[np.intp]) -> Points:
    """Give each group zero mean and identity covariance, so that smoothing cannot collapse it to a line."""
    sizes = np.maximum(np.bincount(groups), 1)

    def compute_group_means(values: NDArray) -> NDArray:
        return (np.bincount(groups, values) / sizes)[groups]

    x, y = (axis - compute_group_means(axis) for axis in (points.real, points.imag))
    x = x / np.sqrt(compute_group_means(x * x) + 1e-12)
    y = y - x * compute_group_means(x * y)
    return x + 1j * y / np.sqrt(compute_group_means(y * y) + 1e-12)


def _match_disc_marginal(points: Points, groups: NDArray[np.intp], direction: complex) -> Points:
    """Move points along `direction` until each group's projection is that of a uniform unit disc."""
    projections = (points / direction).real
    quantiles = (rank_in_group(groups, projections) + 0.5) / np.bincount(groups)[groups]
    angles = np.linspace(-np.pi / 2, np.pi / 2, 65)
    targets = np.interp(quantiles, 0.5 + (angles + np.sin(2 * angles) / 2) / np.pi, np.sin(angles))
    return points + direction * (targets - projections)


def _snap_to_rings(points: Points, groups: NDArray[np.intp]) -> Points:
    """Move each group's points to concentric rings in the unit disc, preserving radial and angular order."""
    sizes = np.bincount(groups)[groups]
    n_rings = np.where(sizes <= _MAX_POLYGON_SIZE, 1, np.maximum(np.sqrt(sizes / np.pi).round(), 2)).astype(
        int
    )
    ring_indices = (np.sqrt((rank_in_group(groups, np.abs(points)) + 0.5) / sizes) * n_rings).astype(int)
    rings = groups * n_rings.max() + ring_indices
    phases = np.exp(2j * np.pi * rank_in_group(rings, np.angle(points)) / np.bincount(rings)[rings])
    phases *= np.exp(1j * np.angle(_sum_by_group(rings, points * phases.conj())))[rings]
    return phases * np.where(
        sizes <= _MAX_POLYGON_SIZE, 0.82 * (sizes > 1), 0.98 * (ring_indices + 0.6) / n_rings
    )
