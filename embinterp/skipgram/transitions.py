"""The transition probabilities of walks, shared by the Numba and torch samplers."""

from typing import NamedTuple

from scipy import sparse

from embinterp.core.graph import Graph

END = -1
"""Pads a walk after it reaches a node without outgoing arcs."""

_MAX_BIAS = 1e100  # a larger bias changes no probability, and its products would overflow


class Bias(NamedTuple):
    """Node2Vec's factors for returning to the previous node (`1/p`) and leaving its neighbors (`1/q`)."""

    backward: float
    outward: float


def compute_bias(p: float, q: float) -> Bias | None:
    """Return the bias of a second-order walk, or None if the walk is first-order."""
    if p == q == 1:
        return None
    return Bias(*(1 / min(max(float(value), 1 / _MAX_BIAS), _MAX_BIAS) for value in (p, q)))


def get_transition_matrix(graph: Graph) -> sparse.csr_array:
    """Return the weights of the arcs that walks may follow."""
    return graph.adjacency if graph.arcs is None else graph.arcs
