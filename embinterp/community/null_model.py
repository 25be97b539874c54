"""Random graphs with the degrees, weights, sides and connectivity of a given graph."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.core.graph import Graph
from embinterp.model_selection.bipartite import orient_edges
from embinterp.model_selection.edge_split import find_non_forest_edges
from embinterp.model_selection.negative_sampling import encode_pairs, isin_sorted

_SWAP_ROUNDS = 20

type Sides = NDArray[np.bool_] | None


def sample_null_graph(graph: Graph, sides: Sides, max_edges: int, rng: np.random.Generator) -> Graph:
    """Return `graph` rewired, or above `max_edges` a configuration model of about that many edges."""
    if graph.n_edges > max_edges:
        null_graph, sides = _sample_configuration_model(graph, sides, max_edges, rng)
    else:
        null_graph = rewire_graph(graph, rng, sides)
    return _merge_excess_components(null_graph, graph, sides, rng)


def rewire_graph(graph: Graph, rng: np.random.Generator, sides: Sides = None) -> Graph:
    """Return a random simple graph with the same neighbor counts and `sides`, and with shuffled weights."""
    edges, n_swaps = graph.edges if sides is None else orient_edges(graph.edges, sides), graph.n_edges // 2
    for _ in range(_SWAP_ROUNDS):
        edges = edges[rng.permutation(len(edges))]
        if sides is None:
            edges = np.where(rng.random((len(edges), 1)) < 0.5, edges, edges[:, ::-1])
        swapped = np.column_stack([edges[: 2 * n_swaps, 0], np.roll(edges[: 2 * n_swaps, 1], n_swaps)])
        keys = encode_pairs(swapped, graph.n_nodes)
        all_keys = np.sort(np.concatenate([encode_pairs(edges, graph.n_nodes), keys]))
        is_invalid = isin_sorted(keys, all_keys[1:][np.diff(all_keys) == 0]) | (
            swapped[:, 0] == swapped[:, 1]
        )
        accepted = np.flatnonzero(~(is_invalid | np.roll(is_invalid, n_swaps)))
        edges[accepted] = swapped[accepted]
    return Graph.from_edges(graph.ids, edges, graph.edge_weights)


def _sample_configuration_model(
    graph: Graph, sides: Sides, n_edges: int, rng: np.random.Generator
) -> tuple[Graph, Sides]:
    """Return a graph of about `n_edges` edges with the same degree and weight distributions, and its sides.

    The modularity of a random graph depends on those distributions, and little on its size.
    """
    degrees = np.diff(graph.adjacency.indptr)

    def sample_stubs(degrees: NDArray[np.integer]) -> NDArray[np.intp]:
        degrees = np.sort(degrees[degrees > 0])
        n_nodes = min(max(len(degrees) * n_edges // graph.n_edges, 2), len(degrees))
        quantiles = degrees[((np.arange(n_nodes) + 0.5) * len(degrees) / n_nodes).astype(np.intp)]
        return rng.permutation(np.repeat(np.arange(n_nodes), quantiles))

    if sides is None:
        stubs = sample_stubs(degrees)
        pairs, n_nodes = np.sort(stubs[: len(stubs) // 2 * 2].reshape(-1, 2), axis=1), stubs.max() + 1
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    else:
        left, right = sample_stubs(degrees[sides]), sample_stubs(degrees[~sides])
        n_pairs, n_left = min(len(left), len(right)), left.max() + 1
        pairs, n_nodes = np.column_stack([left[:n_pairs], n_left + right[:n_pairs]]), n_left + right.max() + 1
        sides = np.arange(n_nodes) < n_left
    merged = sparse.coo_array((rng.choice(graph.edge_weights, len(pairs)), tuple(pairs.T)))
    merged.sum_duplicates()
    return Graph.from_edges(graph.ids[:n_nodes], np.column_stack(merged.coords), merged.data), sides


def _merge_excess_components(
    null_graph: Graph, graph: Graph, sides: Sides, rng: np.random.Generator
) -> Graph:
    """Swap edges until `null_graph` has no more components per edge than `graph`.

    Rewiring a tree splits off components and leaves cycles in the rest. That lowers modularity, and would
    make every tree significant.
    """
    edge_components = null_graph.components[null_graph.edges[:, 0]]
    components, first_edges, sizes = np.unique(edge_components, return_index=True, return_counts=True)
    max_components = len(np.unique(graph.components[graph.degrees > 0])) * null_graph.n_edges / graph.n_edges
    cycle_edges = find_non_forest_edges(null_graph, rng)
    cycle_edges = rng.permutation(cycle_edges[edge_components[cycle_edges] == components[sizes.argmax()]])
    cycle_edges = cycle_edges[: max(len(components) - math.ceil(max_components), 0)]
    detached_edges = rng.permutation(np.delete(first_edges, sizes.argmax()))[: len(cycle_edges)]
    edges = null_graph.edges.copy() if sides is None else orient_edges(null_graph.edges, sides)
    edges[cycle_edges, 1], edges[detached_edges, 1] = edges[detached_edges, 1], edges[cycle_edges, 1]
    return Graph.from_edges(null_graph.ids, edges, null_graph.edge_weights)
