"""Train/test splits of a graph's edges, for link prediction."""

import warnings
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from embinterp.core.graph import Graph
from embinterp.errors import InputError, SettingsError
from embinterp.model_selection.negative_sampling import NON_EDGES_PER_EDGE, sample_non_edges
from embinterp.utils.batching import iterate_batch_slices

_SPANNING_TREE_BATCH_SIZE = 2_000_000  # Ctrl-C is handled only between calls to SciPy


@dataclass(frozen=True, eq=False)
class Split:
    """A training graph with all nodes, and the test pairs as row indices."""

    train: Graph
    held_out: NDArray[np.integer]
    non_edges: NDArray[np.integer]

    def __post_init__(self) -> None:
        if not len(self.non_edges):
            raise InputError(
                "every possible pair of nodes is linked, so there are no non-edges to test against"
            )

    @property
    def pairs(self) -> NDArray[np.integer]:
        """The held-out edges, followed by the non-edges."""
        return np.vstack([self.held_out, self.non_edges])


def check_fraction(fraction: float) -> float:
    """Return `fraction` as a float, or raise `SettingsError` if it is not strictly between 0 and 1."""
    if not isinstance(fraction, Real) or not 0 < fraction < 1:
        raise SettingsError(f"fraction must be between 0 and 1, got {fraction!r}")
    return float(fraction)


def hold_out_edges(graph: Graph, fraction: float, seed: int) -> Split:
    """Hold out `fraction` of the edges, keeping components connected, and draw five non-edges for each."""
    rng = np.random.default_rng(seed)
    removable, n_requested = find_non_forest_edges(graph, rng), max(round(fraction * graph.n_edges), 1)
    if not len(removable):
        raise InputError("the graph has no cycle, so no edge can be held out without disconnecting it")
    if len(removable) < n_requested:
        warnings.warn(
            f"only {len(removable):,} edges, not {n_requested:,}, can be held out "
            "without disconnecting the graph",
            stacklevel=2,
        )
    held_out = graph.edges[np.sort(rng.choice(removable, min(n_requested, len(removable)), replace=False))]
    non_edges = sample_non_edges(graph, NON_EDGES_PER_EDGE * len(held_out), rng)
    return Split(remove_edges(graph, held_out), held_out, non_edges)


def find_non_forest_edges(graph: Graph, rng: np.random.Generator) -> NDArray[np.intp]:
    """Return the indices of the edges outside a random spanning forest. Their removal splits no component."""
    order = rng.permutation(graph.n_edges)
    weights, forest = order + 1.0, sparse.csr_array(graph.adjacency.shape)
    for batch in iterate_batch_slices(graph.n_edges, 1, _SPANNING_TREE_BATCH_SIZE):
        added = sparse.csr_array((weights[batch], tuple(graph.edges[batch].T)), shape=forest.shape)
        forest = minimum_spanning_tree(forest + added, overwrite=True)
    in_forest = np.zeros(graph.n_edges, dtype=bool)
    in_forest[forest.data.astype(np.intp) - 1] = True
    return np.flatnonzero(~in_forest[order])


def remove_edges(graph: Graph, pairs: NDArray[np.integer]) -> Graph:
    """Return `graph` without any edge, or arc in either direction, between the distinct `pairs`."""
    removed = Graph.from_edges(graph.ids, pairs).adjacency

    def drop_pairs(matrix: sparse.csr_array) -> sparse.csr_array:
        return matrix - matrix.multiply(removed)

    return Graph(
        graph.ids, drop_pairs(graph.adjacency), None if graph.arcs is None else drop_pairs(graph.arcs)
    )


def extract_subgraph(graph: Graph, rows: NDArray[np.integer]) -> Graph:
    """Return the subgraph induced by the ascending `rows`."""
    return Graph([graph.ids[row] for row in rows], graph.adjacency[rows][:, rows])
