"""Extraction of a target's computation subgraph, in time proportional to its size."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from gnn_explain.data.graph import Graph, Ids
from gnn_explain.engine.instance import Instance

SUBGRAPH_MODES = ("tight", "degrees", "wide", "all_nodes", "whole")
"""Subgraph modes, from the cheapest to the most general.

`tight` keeps the edges whose messages reach the target. `degrees` adds the edges into the boundary nodes, so
that their in-degrees are exact. `wide` extends one more hop and follows edges in both directions.
`all_nodes` has the edges of `wide` and every node, for a model that depends on the node numbering.
"""

_SEED_EDGES_PER_TYPE, _SAMPLE_HOPS, _SAMPLE_FANOUT = 8, 2, 4


def extract_subgraph(
    graph: Graph,
    target: tuple[int, ...],
    layer_depths: Sequence[int],
    mode: str,
    keep: Callable[[Ids], Ids] | None = None,
) -> Instance:
    """Return the subgraph around a node or a link.

    `layer_depths` has, for each round of message passing, the number of hops that its output has covered.
    `keep` filters edge ids, to use only part of `graph`.
    """
    centers, hops = np.array(target), max(layer_depths, default=0)
    if mode == "whole":
        if keep is None:
            return wrap_full_graph(graph, target, centers)
        edges = np.sort(keep(graph.all_ids[1]))
        return Instance(graph, target, graph.all_ids[0], edges, graph.edge_index[:, edges], centers)

    is_wide = mode in ("wide", "all_nodes")
    # In a homogeneous graph, edges into the boundary are redirected to start at the target, which avoids
    # adding their sources. Across node types that is impossible.
    redirects = mode == "degrees" and not graph.hetero
    nodes = _sort_unique(centers)
    frontiers, edges_by_hop = [nodes], [np.empty(0, np.int64)]
    for hop in range(hops + (mode != "tight")):
        edges = _get_row_indices(graph.incoming, frontiers[-1])
        if is_wide:
            edges = np.concatenate([edges, _get_row_indices(graph.outgoing, frontiers[-1])])
        edges_by_hop.append(edges if keep is None else keep(edges))
        if hop < hops or not redirects:
            reached = _sort_unique(graph.edge_index[: 1 + is_wide, edges_by_hop[-1]].ravel())
            frontiers.append(reached[nodes.take(nodes.searchsorted(reached), mode="clip") != reached])
            nodes = np.sort(np.concatenate([nodes, frontiers[-1]]))

    edges = _sort_unique(np.concatenate(edges_by_hop))
    nodes = graph.all_ids[0] if mode == "all_nodes" else nodes
    edge_index = nodes.searchsorted(graph.edge_index[:, edges])
    instance = Instance(graph, target, nodes, edges, edge_index, nodes.searchsorted(centers), crop=mode)
    if is_wide:
        instance.receptive_field = np.isin(edges, np.concatenate(edges_by_hop[:-1]))
        return instance
    instance.last_live_layer = np.empty(len(nodes), np.int64)
    for distance, frontier in enumerate(frontiers):
        live_layers = (layer for layer, depth in enumerate(layer_depths) if depth + distance <= hops)
        instance.last_live_layer[nodes.searchsorted(frontier)] = max(live_layers, default=-1)
    if redirects:
        is_loop = graph.edge_index[0, edges] == graph.edge_index[1, edges]
        edge_index[0, ~instance.carries & ~is_loop] = instance.centers[0]
    return instance


def wrap_full_graph(graph: Graph, target: tuple[int, ...], centers: Ids | None = None) -> Instance:
    """Return all of `graph` as an instance."""
    centers = np.empty(0, np.int64) if centers is None else centers
    return Instance(graph, target, *graph.all_ids, graph.edge_index, centers)


def sample_subgraph(graph: Graph) -> Instance:
    """Return a deterministic subgraph of bounded size that has every node type and edge type."""
    edges_by_hop = [np.empty(0, np.int64)]
    edges_by_hop += [
        np.array(ids[:: len(ids) // _SEED_EDGES_PER_TYPE + 1], np.int64) for ids in graph.edge_types.values()
    ]
    for _ in range(_SAMPLE_HOPS):
        nodes = np.unique(graph.edge_index[:, np.concatenate(edges_by_hop)])
        edges_by_hop.append(_get_row_indices(graph.incoming, nodes, _SAMPLE_FANOUT))
    edges = np.unique(np.concatenate(edges_by_hop))
    nodes = np.union1d(graph.edge_index[:, edges], [ids.start for ids in graph.node_types.values()])
    return Instance(graph, (0,), nodes, edges, nodes.searchsorted(graph.edge_index[:, edges]), edges[:0])


def select_probe_links(instance: Instance, edge_type: Any, count: int = 8) -> Ids:
    """Return up to `count` of the instance's edges of `edge_type`, or one node pair if there are none.

    At most a quarter of those edges are selected, because an edge classifier's targets cannot be deleted.
    """
    ids = instance.graph.edge_types.get(edge_type, range(0))
    start, stop = instance.edges.searchsorted([ids.start, ids.stop])
    if start == stop:
        return instance.nodes.searchsorted(instance.graph.get_id_offsets(edge_type))[:, None]
    return instance.edge_index[:, start : stop : max((stop - start) // count, 4)][:, :count].copy()


def _get_row_indices(matrix: sparse.csr_array, rows: Ids, max_per_row: int | None = None) -> Ids:
    """Return the column indices of `rows`, without the overhead of SciPy's indexing."""
    starts = matrix.indptr[rows]
    counts = matrix.indptr[rows + 1] - starts
    counts = counts if max_per_row is None else np.minimum(counts, max_per_row)
    return matrix.indices[np.arange(counts.sum()) + np.repeat(starts + counts - counts.cumsum(), counts)]


def _sort_unique(values: Ids) -> Ids:
    """Return `np.unique(values)`, at a fraction of its cost on short arrays."""
    values = np.sort(values)
    is_first = np.ones(len(values), bool)
    is_first[1:] = values[1:] != values[:-1]
    return values[is_first]
