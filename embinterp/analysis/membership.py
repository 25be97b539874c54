"""Overlapping membership of nodes in dimensions."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.core.dimension import Dimension

MIN_MEMBERSHIP = 0.4
_DECIMALS = 12  # makes the sum of edge weights independent of their order


def compute_memberships(
    adjacency: sparse.csr_array,
    dimensions: Sequence[Dimension],
    assignments_by_scale: Iterable[NDArray[np.intp]],
    min_membership: float = MIN_MEMBERSHIP,
) -> sparse.csc_array:
    """Return the memberships of the members of each dimension, with shape (n_nodes, n_dims).

    The membership of node `u` in dimension `d` is the fraction of the edge weight of `u` that leads to nodes
    whose strongest dimension, at the scale of `d`, is `d`. A node with a positive membership is a member if
    the value is at least `min_membership`, or is its largest at that scale, or if it is a member of a child.
    The criterion is symmetric: a node linked equally to two dimensions is a member of both or neither.

    Parameters
    ----------
    adjacency
        The weighted adjacency matrix, or the rows of it whose memberships are requested.
    dimensions
        One entry per column. Background and residual dimensions have no members.
    assignments_by_scale
        For each scale, the column in which each node is strongest, or -1.
    min_membership
        The membership from which a node is always a member.
    """
    n_nodes, n_dims = adjacency.shape[0], len(dimensions)
    is_named = np.array([dimension.is_named for dimension in dimensions])
    degrees = adjacency.sum(axis=1)
    fractions = sparse.csr_array((n_nodes, n_dims))
    is_member = sparse.csr_array((n_nodes, n_dims), dtype=bool)
    for assignments in assignments_by_scale:
        weights = adjacency @ _build_indicator(assignments, n_dims)
        weights.sort_indices()
        rows = np.repeat(np.arange(n_nodes), np.diff(weights.indptr))
        weights.data = np.round(weights.data / degrees[rows], _DECIMALS) * is_named[weights.indices]
        thresholds = np.minimum(weights.max(axis=1).toarray().ravel(), min_membership)
        is_selected = (weights.data >= thresholds[rows]) & (weights.data > 0)
        is_member += sparse.csr_array((is_selected, weights.indices, weights.indptr), shape=weights.shape)
        fractions += weights

    parents = np.array([-1 if dimension.parent is None else dimension.parent for dimension in dimensions])
    parent_indicator, ancestors = _build_indicator(parents, n_dims).astype(bool), is_member
    for _ in {dimension.scale for dimension in dimensions}:
        ancestors = ancestors @ parent_indicator
        is_member = is_member + ancestors
    return fractions.multiply(is_member).tocsc()


def list_members(memberships: sparse.csc_array) -> tuple[NDArray, NDArray, NDArray[np.float64]]:
    """Return the column, row and value of each membership, ordered by column and then by descending value."""
    columns = np.repeat(np.arange(memberships.shape[1]), np.diff(memberships.indptr))
    order = np.lexsort((memberships.indices, -memberships.data, columns))
    return columns, memberships.indices[order], memberships.data[order]


def _build_indicator(columns: NDArray[np.intp], n_columns: int) -> sparse.csr_array:
    """Return the one-hot encoding of `columns`, in which a negative entry gives an empty row."""
    rows = np.flatnonzero(columns >= 0)
    coordinates = np.array([rows, columns[rows]], np.int32)  # int64 would make products copy the adjacency
    return sparse.csr_array((np.ones(len(rows)), coordinates), shape=(len(columns), n_columns))
