"""Selection of the nodes and edges of an explanation that a drawing shows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from gnn_explain.plots.paths import find_strongest_paths
from gnn_explain.plots.protocols import Array, ExplanationLike


@dataclass(frozen=True, eq=False)
class DrawnSubgraph:
    """A simple undirected graph. `centers`, `endpoints` and `paths` hold indices into `nodes`.

    Attributes
    ----------
    nodes, node_scores, node_classes
        Sorted node ids, their scores (0 without node scores) and their true classes (-1 if unknown).
    endpoints, edge_scores, edge_rows
        Each linked pair of nodes, represented by its stored edge of largest absolute score: the source and
        target, the score, and the index into the explanation's stored edges.
    is_directed
        Whether a pair's score holds in one direction only.
    paths
        For a link, the highest-scoring paths between its endpoints.
    candidate_count
        The number of nodes before the limit was applied.
    """

    nodes: Array
    node_scores: Array
    node_classes: Array
    centers: Array
    endpoints: Array
    edge_scores: Array
    edge_rows: Array
    is_directed: Array
    paths: list[list[int]]
    candidate_count: int


def select_subgraph(
    explanation: ExplanationLike, hops: int | None, max_nodes: int, required_nodes: Sequence[int] = ()
) -> DrawnSubgraph:
    """Select the `max_nodes` most important nodes of the computation graph within `hops` of the target.

    Each node is selected together with a shortest path to the target. `required_nodes` are selected first,
    even beyond `max_nodes`.
    """
    ids = explanation.nodes
    endpoints, centers = ids.searchsorted(explanation.edge_index), ids.searchsorted(explanation.centers)
    edge_scores = np.zeros(endpoints.shape[1]) if explanation.edge_scores is None else explanation.edge_scores
    node_scores = np.zeros(len(ids)) if explanation.node_scores is None else explanation.node_scores
    required = ids.searchsorted(np.array(required_nodes, int))

    is_candidate = np.full(len(ids), not len(centers))
    is_candidate[np.concatenate([endpoints[:, explanation.carries].ravel(), centers, required])] = True
    rows, is_directed = _merge_parallel_edges(endpoints, edge_scores, is_candidate[endpoints].all(axis=0))
    endpoints, edge_scores = endpoints[:, rows], edge_scores[rows]

    predecessors = np.full(len(ids), -1)
    if len(centers):
        adjacency = sparse.csr_array((np.ones(len(rows)), tuple(endpoints)), shape=(len(ids),) * 2)
        distances, predecessors, _ = dijkstra(
            adjacency, directed=False, indices=centers, return_predecessors=True, min_only=True
        )
        is_candidate &= distances <= (np.inf if hops is None else hops)
    paths = []
    if explanation.task == "link":
        inside = is_candidate[endpoints].all(axis=0)
        paths = find_strongest_paths(endpoints[:, inside], edge_scores[inside], *centers.tolist())

    selected = set(centers.tolist())
    while paths and len(selected.union(*paths)) > max_nodes:
        paths.pop()
    selected.update(*paths)
    for node in required.tolist():
        selected.update(_trace_path(node, predecessors))
    priorities = np.zeros(len(ids))
    np.maximum.at(priorities, endpoints, np.broadcast_to(np.abs(edge_scores), endpoints.shape))
    order = np.lexsort((-np.abs(node_scores), -priorities))
    for node in order[is_candidate[order]].tolist():
        if len(selected) >= max_nodes:
            break
        if len(extended := selected.union(_trace_path(node, predecessors))) <= max_nodes:
            selected = extended

    nodes = np.array(sorted(selected), int)
    is_drawn = np.isin(endpoints, nodes).all(axis=0)
    classes = explanation.node_classes
    return DrawnSubgraph(
        nodes=ids[nodes],
        node_scores=node_scores[nodes],
        node_classes=np.full(len(nodes), -1) if classes is None else classes[nodes],
        centers=nodes.searchsorted(centers),
        endpoints=nodes.searchsorted(endpoints[:, is_drawn]),
        edge_scores=edge_scores[is_drawn],
        edge_rows=rows[is_drawn],
        is_directed=is_directed[is_drawn] & (not explanation.tied),
        paths=[nodes.searchsorted(path).tolist() for path in paths],
        candidate_count=int(is_candidate.sum()),
    )


def normalize_scores(scores: Array) -> Array:
    """Divide `scores` by their largest absolute value, unless that is 0."""
    return scores / (np.abs(scores).max(initial=0) or 1)


def _merge_parallel_edges(endpoints: Array, scores: Array, is_eligible: Array) -> tuple[Array, Array]:
    """Return each pair's row of largest absolute score, and whether all of its edges have one direction."""
    rows = np.flatnonzero(is_eligible & (endpoints[0] != endpoints[1]))
    rows = rows[np.argsort(-np.abs(scores[rows]), kind="stable")]
    sources, targets = endpoints[:, rows].astype(np.int64)
    keys = np.minimum(sources, targets) << 32 | np.maximum(sources, targets)
    _, first_indices, pairs, counts = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    return rows[first_indices], np.bincount(pairs, sources < targets, len(counts)) % counts == 0


def _trace_path(node: int, predecessors: Array) -> list[int]:
    path = [node]
    while predecessors[path[-1]] >= 0:
        path.append(int(predecessors[path[-1]]))
    return path
