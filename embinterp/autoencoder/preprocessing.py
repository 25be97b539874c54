"""The graph and the input vectors in the form that training uses."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.autoencoder.config import AutoencoderConfig
from embinterp.core.encoder import Matrix, center_and_normalize, normalize_rows
from embinterp.core.graph import Graph
from embinterp.errors import InputError

type Labels = NDArray[np.intp]


class TrainingData:
    """The nodes that have edges.

    Attributes
    ----------
    node_indices
        Their rows in the full graph.
    graph
        Their subgraph, with compressed weights.
    volumes
        Each node's fraction of the total edge weight.
    inputs
        `center_and_normalize(vectors, mean, scale)`.
    """

    def __init__(self, graph: Graph, vectors: NDArray[np.floating], config: AutoencoderConfig) -> None:
        self.node_indices = rows = np.flatnonzero(graph.degrees > 0)
        if len(rows) < graph.n_nodes:
            graph = Graph([graph.ids[row] for row in rows], graph.adjacency[rows][:, rows])
            graph.adjacency.sort_indices()
            vectors = vectors[rows]
        minimum, maximum = vectors.min(axis=0), vectors.max(axis=0)
        if (minimum == maximum).all():
            raise InputError("every node has the same input vector, so no dimension can distinguish nodes")
        self.graph = _compress_edge_weights(graph, config.max_linear_weight)
        self.volumes = self.graph.degrees / self.graph.degrees.sum()
        self.scale = max(float(maximum.max()), -float(minimum.min()))
        self.mean = vectors.mean(axis=0, dtype=np.float64)
        self.inputs = center_and_normalize(vectors, self.mean, self.scale)
        self._cumulative_weights = np.cumsum(self.graph.edge_weights) if self.graph.weighted else None

    def sample_edges(self, count: int, rng: np.random.Generator) -> NDArray[np.int32]:
        """Draw `count` edges by weight, one from each of `count` equal strata, or all if there are fewer."""
        edges, cumulative = self.graph.edges, self._cumulative_weights
        if cumulative is None and len(edges) <= count:
            return edges
        points = (np.arange(count) + rng.random(count)) / count
        indices = (
            points * len(edges) if cumulative is None else cumulative.searchsorted(points * cumulative[-1])
        )
        return edges.take(indices.astype(np.intp), axis=0, mode="clip")

    def compute_centroids(self, labels: Labels) -> Matrix:
        """Return the unit direction of each label's mean input, weighted by the square root of the degree."""
        return normalize_rows(
            build_indicator(labels, np.sqrt(self.graph.degrees).astype(np.float32)) @ self.inputs
        )


def impute_missing_vectors(graph: Graph, vectors: NDArray[np.floating]) -> NDArray[np.floating]:
    """Replace each zero row by the weighted mean of its neighbors' rows, in breadth-first order."""
    is_known = vectors.any(axis=1)
    frontier = np.flatnonzero(~is_known & (graph.degrees > 0))
    if len(frontier):
        vectors = np.array(vectors)
    while len(frontier):
        weights = graph.adjacency[frontier]
        weights.data = weights.data * is_known[weights.indices]
        totals = weights.sum(axis=1)
        rows, weights = frontier[totals > 0], weights[totals > 0]
        neighbors = np.unique(weights.indices)
        vectors[rows] = weights[:, neighbors] @ vectors[neighbors] / totals[totals > 0, None]
        is_known[rows] = True
        frontier = neighbors[~is_known[neighbors]]
    return vectors


def build_indicator(labels: Labels, weights: NDArray | None = None) -> sparse.csr_array:
    """Return the (n_labels, n_items) matrix with each item's weight in the row of its label."""
    weights = np.ones(len(labels)) if weights is None else weights
    return sparse.csr_array((weights, (labels.astype(np.int32), np.arange(len(labels), dtype=np.int32))))


def aggregate_adjacency(adjacency: sparse.csr_array, labels: Labels) -> sparse.csr_array:
    """Return the total edge weight between each pair of labels."""
    indicator = build_indicator(labels)
    columns = labels.astype(adjacency.indices.dtype)[adjacency.indices]  # the product sums the duplicates
    return indicator @ sparse.csr_array((adjacency.data, columns, adjacency.indptr), indicator.shape[::-1])


def renumber_labels(labels: NDArray[np.integer]) -> Labels:
    """Return `labels` as consecutive integers from 0, in the same order."""
    return np.unique(labels, return_inverse=True)[1]


def map_labels(source: Labels, target: NDArray[np.integer]) -> Labels:
    """Return the `target` label of each `source` label, where `source` refines `target`."""
    mapping = np.zeros(source.max() + 1, np.intp)
    mapping[source] = target
    return mapping


def replace_weights(adjacency: sparse.csr_array, weights: NDArray) -> sparse.csr_array:
    """Return a matrix with the structure of `adjacency` and the entries `weights`."""
    return sparse.csr_array((weights, adjacency.indices, adjacency.indptr), adjacency.shape)


def _compress_edge_weights(graph: Graph, max_linear_weight: float) -> Graph:
    """Divide weights by their median, and compress the largest, which would otherwise dominate the loss."""
    if not graph.weighted:
        return graph
    logs = np.log(graph.adjacency.data)
    logs -= np.median(logs) + np.log(max_linear_weight)
    weights = max_linear_weight * (np.exp(np.minimum(logs, 0)) + np.maximum(logs, 0))
    return Graph(graph.ids, replace_weights(graph.adjacency, np.maximum(weights, 1e-6)))


def rank_by_size(labels: Labels, n_labels: int = 0) -> Labels:
    """Return each label's rank by decreasing number of items."""
    return np.argsort(np.argsort(-np.bincount(labels, minlength=n_labels), kind="stable"))
