"""The nodes and edges that the figures and the report draw: the whole graph, or a sample of a large one."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.analysis.run_analysis import SIDES, RunAnalysis, Side
from embinterp.analysis.top_k import find_top_indices, rank_in_group
from embinterp.metrics.edge_importance import (
    EdgeMasks,
    compute_edge_importance,
    compute_edge_masks,
    compute_edge_products,
)
from embinterp.metrics.sparsity import compress_if_sparse
from embinterp.present.layout import compute_disc_layout, compute_node_layout, pack_discs_in_rings
from embinterp.utils.batching import IN_CACHE, iterate_batch_slices
from embinterp.utils.stress_layout import Points

MAX_NODES = 20_000
SAMPLED_NODES = 8_000
MAX_EDGES = 50_000
MAX_STRESS_DISCS = 300  # the layout by links takes quadratic time
_MAX_DENSE_ENTRIES = 8_000_000  # drawn edges times dense dimensions, which the report stores at two bits each
_MAX_DISC_LINKS = 500

type Matrix = NDArray[np.floating] | sparse.csr_array

_CACHE: WeakKeyDictionary[RunAnalysis, PlotData] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class PlotData:
    """Nodes and edges positioned in the square from -1 - i to 1 + i, on one disc per dimension.

    Attributes
    ----------
    nodes, points, groups
        The graph's row of each drawn node, its position and its disc.
    edges
        Pairs of indices into `nodes`.
    centers, radii, columns
        Each disc, with the column in which its nodes are strongest, or -1 for a single disc of all nodes.
    disc_links, disc_link_counts
        The pairs of discs with the most edges between them in the whole graph, and these edge counts.
    vectors
        The vectors of the drawn nodes on each side, in CSR form if they are mostly zero.
    """

    nodes: NDArray[np.intp]
    points: Points
    groups: NDArray[np.intp]
    edges: NDArray[np.integer]
    centers: Points
    radii: NDArray[np.floating]
    columns: NDArray[np.intp]
    disc_links: NDArray[np.intp]
    disc_link_counts: NDArray[np.integer]
    vectors: dict[Side, Matrix]

    def compute_importance(self, side: Side) -> Matrix:
        """Return each drawn edge's importance in each dimension, with 0 where it is not positive.

        The result is sparse if the vectors of `side` are.
        """
        vectors: Any = self.vectors[side]
        n_dims = vectors.shape[1]
        if sparse.issparse(vectors) and len(self.edges):
            products, masks = (
                compute_edge_products(vectors, self.edges),
                EdgeMasks(vectors, self.edges).matrix,
            )
            importance = sparse.csr_array(products).multiply(masks).tocsr()
            importance.data -= np.repeat(products.sum(axis=1) / n_dims, np.diff(importance.indptr))
            return importance / (n_dims - 1)
        importance = np.empty((len(self.edges), n_dims), np.float32)
        for batch in iterate_batch_slices(len(importance), n_dims, IN_CACHE):
            edges = self.edges[batch]
            importance[batch] = compute_edge_importance(vectors, edges) * compute_edge_masks(vectors, edges)
        return importance


def get_plot_data(analysis: RunAnalysis) -> PlotData:
    """Return the drawing of a run. It is computed once per `analysis`."""
    if analysis not in _CACHE:
        _CACHE[analysis] = _build_plot_data(analysis)
    return _CACHE[analysis]


def describe_sample(analysis: RunAnalysis) -> str | None:
    """Return a sentence on what the drawing omits, or None if it shows the whole graph."""
    plot_data, graph = get_plot_data(analysis), analysis.graph
    edges = f"{len(plot_data.edges):,} of {graph.n_edges:,} edges"
    if len(plot_data.nodes) < graph.n_nodes:
        return f"The drawing is a sample of {len(plot_data.nodes):,} of {graph.n_nodes:,} nodes and {edges}."
    return f"Every node is drawn, with a sample of {edges}." if len(plot_data.edges) < graph.n_edges else None


def _build_plot_data(analysis: RunAnalysis) -> PlotData:
    graph = analysis.graph
    groups, columns = _assign_discs(analysis)
    n_groups = len(columns)
    sizes, endpoints = np.bincount(groups), groups.astype(np.int32)[graph.edges]
    endpoints = endpoints[endpoints[:, 0] != endpoints[:, 1]]
    counts = sparse.csr_array((np.ones(len(endpoints)), tuple(endpoints.T)), shape=(n_groups, n_groups))
    counts = counts + counts.T
    if n_groups <= MAX_STRESS_DISCS:
        centers, radii = compute_disc_layout(sizes, counts.toarray())
    else:
        centers, radii = pack_discs_in_rings(sizes)

    is_complete = graph.n_nodes <= MAX_NODES
    nodes = np.arange(graph.n_nodes) if is_complete else _sample_nodes(analysis, groups)
    rows = slice(None) if is_complete else nodes
    vectors = {
        side: compress_if_sparse(np.asarray(analysis.get_embedding(side).vectors[rows])) for side in SIDES
    }
    edges = np.column_stack(sparse.triu(graph.adjacency[nodes][:, nodes]).coords)
    n_dense_dims = sum(matrix.shape[1] for matrix in vectors.values() if not sparse.issparse(matrix))
    max_edges = min(MAX_EDGES, _MAX_DENSE_ENTRIES // max(n_dense_dims, 1))
    if len(edges) > max_edges:
        edges = edges[np.sort(np.random.default_rng(0).choice(len(edges), max_edges, replace=False))]

    links = sparse.triu(counts).tocoo()
    top_links = find_top_indices(links.data, _MAX_DISC_LINKS)
    return PlotData(
        nodes=nodes,
        points=compute_node_layout(groups[nodes], edges, centers, radii),
        groups=groups[nodes],
        edges=edges,
        centers=centers,
        radii=radii,
        columns=columns,
        disc_links=np.column_stack(links.coords)[top_links],
        disc_link_counts=links.data[top_links].astype(int),
        vectors=vectors,
    )


def _assign_discs(analysis: RunAnalysis) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return each node's disc and each disc's column.

    A graph without significant communities gets one disc, since separate discs would suggest communities.
    """
    if analysis.is_structureless:
        return np.zeros(analysis.graph.n_nodes, np.intp), np.array([-1])
    is_used = np.bincount(analysis.assignments) > 0
    return (np.cumsum(is_used) - 1)[analysis.assignments], np.flatnonzero(is_used)


def _sample_nodes(analysis: RunAnalysis, groups: NDArray[np.intp]) -> NDArray[np.intp]:
    """Sample each disc's top nodes, each followed by some of its neighbors, so that the sample has edges."""
    adjacency, sizes = analysis.graph.adjacency, np.bincount(groups)
    quotas = np.ceil(SAMPLED_NODES * sizes**0.75 / (sizes**0.75).sum())[groups]
    ranks = rank_in_group(groups, -analysis.embedding.vectors[np.arange(len(groups)), analysis.assignments])
    top_nodes = np.flatnonzero(ranks < quotas)
    indices, neighbors = adjacency[top_nodes].tocoo().coords
    sources = top_nodes[indices]
    is_internal = groups[sources] == groups[neighbors]
    sources, neighbors = sources[is_internal], neighbors[is_internal]
    # The limit on neighbors keeps one hub from filling its disc.
    is_selected = rank_in_group(sources, ranks[neighbors]) < np.sqrt(quotas[sources])
    priorities = ranks.astype(float)
    np.minimum.at(priorities, neighbors[is_selected], ranks[sources[is_selected]] + 0.5)
    candidates = np.flatnonzero(priorities < quotas)
    return candidates[rank_in_group(groups[candidates], priorities[candidates]) < quotas[candidates]]
