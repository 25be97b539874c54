"""Selection of a small set of dimensions whose edges cover each community."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.core.communities import Communities
from embinterp.core.graph import Graph
from embinterp.metrics.alignment import Matches
from embinterp.metrics.edge_groups import build_edge_groups
from embinterp.metrics.edge_importance import EdgeMasks
from embinterp.utils.batching import iterate_batch_slices

EXPLAINED_F1 = 0.5
PARTLY_F1 = 0.25
MIN_F1_GAIN = 0.02
_MIN_ADJUSTED_PRECISION = 0.25


@dataclass(frozen=True, eq=False)
class DimensionSets:
    """One set of dimensions per community. The edges of a set are the union of its dimensions' edges.

    Attributes
    ----------
    columns
        The columns of all sets, concatenated. Each set starts with the community's best single dimension.
    offsets
        The index in `columns` at which each set starts, followed by the total length.
    edge_counts
        Shape (n_communities, 3): the number of the set's edges that are inside the community, that have two
        labeled endpoints, and in total.
    """

    columns: NDArray[np.intp]
    offsets: NDArray[np.intp]
    edge_counts: NDArray[np.int64]

    @property
    def best_columns(self) -> NDArray[np.intp]:
        """The best single dimension of each community."""
        return self.columns[self.offsets[:-1]]

    def get_columns(self, community: int) -> list[int]:
        """Return the columns in the set of `community`, in the order of selection."""
        return self.columns[self.offsets[community] : self.offsets[community + 1]].tolist()


def select_best_dimensions(matches: Matches, is_eligible: NDArray[np.bool_]) -> DimensionSets:
    """Return, as sets of size 1, the eligible dimension with the highest F1 for each community.

    The strict F1, which counts edges with an unlabeled endpoint as false positives, decides if it reaches
    `PARTLY_F1` for some dimension. Otherwise those edges are excluded, as in `Matches.f1`.
    """
    n_communities, n_dims = matches.shared.shape
    best_columns = np.zeros(n_communities, dtype=np.intp)
    for rows in iterate_batch_slices(n_communities, n_dims):
        shared, sizes = matches.shared[rows] * is_eligible, matches.edges[rows, None]
        strict_f1 = compute_f1(shared, sizes, matches.dimension_edges)
        labeled_f1 = compute_f1(shared, sizes, matches.labelled_edges)
        f1 = np.where(strict_f1.max(axis=1, keepdims=True) >= PARTLY_F1, strict_f1, labeled_f1)
        best_columns[rows] = np.where(is_eligible, f1, -1).argmax(axis=1)
    edge_counts = np.column_stack(
        [
            matches.shared[np.arange(n_communities), best_columns],
            matches.labelled_edges[best_columns],
            matches.dimension_edges[best_columns],
        ]
    )
    edge_counts = edge_counts.astype(np.int64) * is_eligible[best_columns, None]
    return DimensionSets(best_columns, np.arange(n_communities + 1), edge_counts)


def select_dimension_sets(
    graph: Graph,
    vectors: NDArray[np.floating],
    communities: Communities,
    matches: Matches,
    is_eligible: NDArray[np.bool_],
    threads: int = 1,
) -> DimensionSets:
    """Extend each community's best dimension greedily, while F1 rises by at least `MIN_F1_GAIN`.

    A dimension is a candidate only if its precision, adjusted for the community's fraction of all edges, is
    at least 0.25. Without that condition, a random label on most nodes would be covered by all dimensions.
    """
    singles = select_best_dimensions(matches, is_eligible)
    if not len(singles.columns):
        return singles
    groups = build_edge_groups(graph, communities, between=False)
    is_strict = compute_f1(singles.edge_counts[:, 0], matches.edges, singles.edge_counts[:, 2]) >= PARTLY_F1
    base_rates = matches.edges / max(int(groups.is_labeled.sum()), 1)
    min_precisions = base_rates + _MIN_ADJUSTED_PRECISION * (1 - base_rates)

    candidates = {}
    for community, best_column in enumerate(singles.columns):
        shared = matches.shared[community]
        columns = np.flatnonzero(shared > MIN_F1_GAIN / 2 * matches.edges[community])
        is_precise = shared[columns] >= min_precisions[community] * matches.labelled_edges[columns]
        columns = columns[is_precise & is_eligible[columns] & (columns != best_column)]
        if len(columns) and shared[best_column] < matches.edges[community]:
            candidates[community] = [best_column, *columns]
    if not candidates:
        return singles

    dimension_edges = _find_dimension_edges(
        vectors, graph.edges, np.unique(np.concatenate(list(candidates.values()))), threads
    )
    sets, edge_counts = [[column] for column in singles.columns], singles.edge_counts.copy()
    for community, candidate_columns in candidates.items():
        inside_edges = groups.edge_indices[groups.offsets[community] : groups.offsets[community + 1]]
        selected, edge_counts[community] = _select_greedily(
            [dimension_edges[column] for column in candidate_columns],
            inside_edges,
            groups.is_labeled,
            is_strict[community],
        )
        sets[community] = [candidate_columns[index] for index in selected]
    return DimensionSets(np.concatenate(sets), np.cumsum([0, *map(len, sets)]), edge_counts)


def compute_f1(shared: NDArray, community_edges: NDArray | int, dimension_edges: NDArray) -> NDArray:
    """Return the F1 of two edge sets from their sizes and the size of their intersection; 0/0 is 0."""
    return 2 * shared / np.maximum(community_edges + dimension_edges, 1)


def _find_dimension_edges(
    vectors: NDArray[np.floating], edges: NDArray[np.integer], columns: NDArray[np.intp], threads: int
) -> dict[int, NDArray[np.integer]]:
    """Return the indices of the edges with positive importance in each of `columns`."""
    batches = EdgeMasks(vectors, edges, threads).map_native(
        lambda masks, _: sparse.csr_array(masks[:, columns])
    )
    masks = sparse.vstack(list(batches), format="csr").tocsc()
    return dict(zip(columns.tolist(), np.split(masks.indices, masks.indptr[1:-1]), strict=True))


def _select_greedily(
    candidate_edges: list[NDArray[np.integer]],
    inside_edges: NDArray[np.integer],
    is_labeled: NDArray[np.bool_],
    is_strict: bool,
) -> tuple[list[int], NDArray[np.int64]]:
    """Return the indices of the selected candidates, starting with 0, and the edge counts of their union."""
    is_inside, is_covered = np.zeros((2, len(is_labeled)), dtype=bool)
    is_inside[inside_edges] = True
    denominator_index = 2 if is_strict else 1

    def count_new_edges(edges: NDArray[np.integer]) -> tuple[int, int, int]:
        edges = edges[~is_covered[edges]]
        return int(is_inside[edges].sum()), int(is_labeled[edges].sum()), len(edges)

    selected, counts = [0], np.array(count_new_edges(candidate_edges[0]))
    while True:
        is_covered[candidate_edges[selected[-1]]] = True
        extended_counts = counts + np.array([count_new_edges(edges) for edges in candidate_edges])
        f1 = compute_f1(extended_counts[:, 0], len(inside_edges), extended_counts[:, denominator_index])
        best = int(f1.argmax())
        if f1[best] - f1[0] < MIN_F1_GAIN:  # candidate 0 adds no edges, so f1[0] is the current F1
            return selected, counts
        selected.append(best)
        counts = extended_counts[best]
