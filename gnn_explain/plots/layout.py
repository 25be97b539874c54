"""Positions of the nodes of a drawn subgraph, as x + iy."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse.csgraph import shortest_path

from embinterp.utils.stress_layout import (
    Points,
    align_principal_axis,
    compute_classical_scaling,
    minimize_stress,
)
from gnn_explain.errors import SettingsError
from gnn_explain.plots.labels import split_node_id
from gnn_explain.plots.options import Positions
from gnn_explain.plots.protocols import Array
from gnn_explain.plots.subgraph import DrawnSubgraph

_ITERATIONS = 120
_LINK_LENGTH = 3.6
_PATH_MARGIN = 0.3
_PATH_OFFSETS = (0.7, -0.7, 1.4)


def compute_layout(subgraph: DrawnSubgraph) -> Points:
    """Lay out `subgraph` by stress majorization, with edges of length about 1.

    The endpoints of a link are fixed at the left and the right, with its paths in rows between them.
    """
    node_count = len(subgraph.nodes)
    if node_count == 1:
        return np.zeros(1, complex)
    degrees = np.bincount(subgraph.endpoints.ravel(), minlength=node_count)
    lengths = np.zeros((node_count, node_count))
    lengths[*subgraph.endpoints] = 0.7 + 0.1 * np.sqrt(degrees[subgraph.endpoints].sum(axis=0))
    is_link = len(set(subgraph.centers.tolist())) == 2
    if is_link:
        lengths[*subgraph.centers] = lengths[*subgraph.centers[::-1]] = _LINK_LENGTH
    distances = shortest_path(lengths, directed=False)
    is_disconnected = np.isinf(distances)
    distances[is_disconnected] = 0.6 * distances[~is_disconnected].max() + 1
    points = compute_classical_scaling(distances)
    if not is_link:
        return align_principal_axis(minimize_stress(points, distances, _ITERATIONS))

    source, target = subgraph.centers.tolist()
    fixed_points = {source: complex(-_LINK_LENGTH / 2), target: complex(_LINK_LENGTH / 2)}
    for path, offset in zip(subgraph.paths, _PATH_OFFSETS, strict=False):
        for index, node in enumerate(path):
            fixed_points.setdefault(node, complex(_LINK_LENGTH * (index / (len(path) - 1) - 0.5), offset))
    points = points - (points[source] + points[target]) / 2
    points = points * np.exp(-1j * np.angle(points[target]))
    points[list(fixed_points)] = list(fixed_points.values())
    is_fixed = np.isin(np.arange(node_count), list(fixed_points))
    points = minimize_stress(points, distances, _ITERATIONS, is_fixed)
    # Move the other nodes out of the band that the link and its paths occupy.
    low, high = points.imag[is_fixed].min() - _PATH_MARGIN, points.imag[is_fixed].max() + _PATH_MARGIN
    is_between = ~is_fixed & (np.abs(points.real) < _LINK_LENGTH / 2 + _PATH_MARGIN / 2)
    shifted = points.real + 1j * (np.where(points.imag > 0, high, low) + 0.6 * points.imag)
    return np.where(is_between, shifted, points)


def read_positions(pos: Positions, nodes: Array, node_types: Mapping[str, int]) -> Points:
    """Return the first two coordinates that `pos` has for each of `nodes`."""
    table: Any = pos
    points = []
    for node in nodes.tolist():
        node_type, index = split_node_id(node_types, node)
        key = (node_type, index) if node_type else index
        try:
            if not isinstance(pos, Mapping):
                coordinates = table[node]
            else:
                coordinates = table[node_type][index] if node_type in table else table[key]
            points.append(complex(float(coordinates[0]), float(coordinates[1])))
        except (LookupError, TypeError, ValueError) as error:
            raise SettingsError(f"pos must have two coordinates for node {key!r}") from error
        if not np.isfinite(points[-1]):
            raise SettingsError(f"pos has NaN or infinity for node {key!r}")
    return np.array(points)
