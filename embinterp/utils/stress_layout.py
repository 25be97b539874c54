"""Stress majorization: positions in the plane whose distances approximate given distances."""

import numpy as np
from numpy.typing import NDArray

type Points = NDArray[np.complexfloating]
"""Positions in the plane, as x + iy."""

_POWER_ITERATIONS = 30


def compute_classical_scaling(distances: NDArray[np.floating]) -> Points:
    """Return the two-dimensional classical scaling of the symmetric matrix `distances`.

    A seeded jitter separates points that would coincide.
    """
    squares = distances**2
    gram = squares.mean(axis=0) + squares.mean(axis=1, keepdims=True) - squares.mean() - squares
    rng = np.random.default_rng(0)
    axes = rng.normal(size=(len(gram), 2))
    for _ in range(_POWER_ITERATIONS):  # two eigenvectors cost far less than a full decomposition
        axes = np.linalg.qr(gram @ axes)[0]
    axes *= np.sqrt(np.abs((axes * (gram @ axes)).sum(axis=0)) / 2)
    return ((axes + rng.normal(scale=1e-3, size=axes.shape)) @ [1, 1j]).astype(np.complex64)


def minimize_stress(
    points: Points,
    distances: NDArray[np.floating],
    n_iterations: int,
    is_fixed: NDArray[np.bool_] | bool = False,
) -> Points:
    """Move `points` to reduce `sum((|p_i - p_j| / distances[i, j] - 1) ** 2)`, except where `is_fixed`."""
    squares = distances**2
    weights = np.divide(1, squares, out=np.zeros_like(squares), where=squares > 0)
    weights /= weights.sum(axis=1, keepdims=True)
    for _ in range(n_iterations):
        current_distances = np.maximum(np.abs(points[:, None] - points), 1e-6)
        updated = weights @ points + sum_displacements(points, weights * distances / current_distances)
        points = np.where(is_fixed, points, 0.2 * points + 0.8 * updated)
    return points


def align_principal_axis(points: Points) -> Points:
    """Center `points` and rotate their principal axis to the horizontal.

    If they have no principal axis, the first point is rotated to the top left.
    """
    points = points - points.mean()
    anisotropy = (points**2).sum() / (np.abs(points) ** 2).sum()
    angle = np.angle(anisotropy) / 2 if abs(anisotropy) > 0.05 else np.angle(points[0]) + 0.75 * np.pi
    return points * np.complex64(np.exp(-1j * angle))


def sum_displacements(points: Points, weights: NDArray[np.floating]) -> Points:
    """For each point `i`, return the sum over `j` of `weights[i, j] * (points[i] - points[j])`."""
    return weights.sum(axis=1) * points - (weights @ points.real + 1j * (weights @ points.imag))
