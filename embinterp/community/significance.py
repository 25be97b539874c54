"""A significance test of community structure. Detectors find communities even in random graphs."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embinterp.community.components import select_major_nodes
from embinterp.community.detection import detect_leiden
from embinterp.community.null_model import sample_null_graph
from embinterp.core.communities import Communities
from embinterp.core.graph import Graph
from embinterp.model_selection.bipartite import find_sides
from embinterp.model_selection.edge_split import extract_subgraph

_MAX_NULL_EDGES = 50_000
_MIN_TOTAL_NULL_EDGES = 1_000
_MAX_NULL_GRAPHS = 5
_MIN_EXCESS = 0.03
_AUTOENCODER_MARGIN = 0.15  # on a random graph, the autoencoder reaches up to 12% more modularity than Leiden
_NOISE_MARGIN = (
    0.7  # 3.5 standard deviations of a random graph's modularity, which is up to 0.2 / sqrt(edges)
)


def compute_modularity(graph: Graph, labels: NDArray[np.integer]) -> float:
    """Return Newman's weighted modularity of a partition. Each node labeled -1 is a singleton."""
    labels = np.where(labels < 0, labels.max() + 1 + np.arange(len(labels)), labels)
    is_internal = np.equal(*labels.astype(np.int32)[graph.edges.T])
    volumes = np.bincount(labels, graph.degrees) / graph.degrees.sum()
    return float(graph.edge_weights.sum(where=is_internal) / graph.edge_weights.sum() - volumes @ volumes)


def assess_community_structure(
    graph: Graph, reference: Communities, seed: int = 0, vectors: NDArray[np.floating] | None = None
) -> dict[str, Any]:
    """Compare Leiden's modularity on `graph` with that on random graphs of the same degrees and sides.

    Tiny components are excluded, because thousands of them would determine both values. `reference` replaces
    the Leiden run if it is Leiden's partition, or if the graph is large and it is already significant. Leiden
    misses weak communities, so if its partition is not significant, the partition by each row's largest entry
    of `vectors` is tested against a higher threshold.

    Returns
    -------
    dict
        `modularity`, `null_modularity` and `significant`.
    """
    is_major = select_major_nodes(graph)
    rows = np.flatnonzero(is_major) if is_major.any() else np.arange(graph.n_nodes)
    if len(rows) < graph.n_nodes:
        graph = extract_subgraph(graph, rows)
    rng, sides = np.random.default_rng(seed), find_sides(graph)
    n_null_graphs = min(math.ceil(_MIN_TOTAL_NULL_EDGES / graph.n_edges), _MAX_NULL_GRAPHS)
    null_graphs = [sample_null_graph(graph, sides, _MAX_NULL_EDGES, rng) for _ in range(n_null_graphs)]
    null_modularity = float(np.mean([_compute_leiden_modularity(null, seed) for null in null_graphs]))

    # The norm is 1 / sqrt(effective edge count): a few heavy edges are as noisy as a small graph.
    noise = float(np.linalg.norm(graph.edge_weights / graph.edge_weights.sum()))
    threshold = null_modularity + max(_MIN_EXCESS, _NOISE_MARGIN * noise)
    modularity = compute_modularity(graph, reference.labels()[rows])
    if reference.source != "leiden" and not (graph.n_edges > _MAX_NULL_EDGES and modularity > threshold):
        modularity = _compute_leiden_modularity(graph, seed)
    if modularity <= threshold and vectors is not None:
        argmax_modularity = compute_modularity(graph, vectors.argmax(axis=1)[rows])
        if argmax_modularity > threshold + _AUTOENCODER_MARGIN * null_modularity:
            modularity = argmax_modularity
    return {
        "modularity": modularity,
        "null_modularity": null_modularity,
        "significant": modularity > threshold,
    }


def _compute_leiden_modularity(graph: Graph, seed: int) -> float:
    return compute_modularity(graph, detect_leiden(graph, seed).labels())
