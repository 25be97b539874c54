"""Precision, recall and F1 between the edge sets of dimensions and of communities."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.core.communities import Communities
from embinterp.core.embedding import Embedding
from embinterp.core.graph import Graph
from embinterp.metrics.edge_groups import EdgeGroups, build_edge_groups
from embinterp.metrics.edge_importance import EdgeMasks
from embinterp.metrics.overlap import compute_overlap, count_cooccurrences
from embinterp.metrics.sparsity import to_dense
from embinterp.utils.batching import iterate_batch_slices

_EFFECTIVE_COVERAGE = 0.9


@dataclass(frozen=True, eq=False)
class Matches:
    """Edge counts of every community against every dimension. Ratios of 0/0 are 0.

    Attributes
    ----------
    shared
        The number of each community's internal edges in each dimension's mask; shape (n_communities, n_dims).
    edges
        The number of internal edges of each community.
    dimension_edges
        The number of edges in each dimension's mask. A dimension with none is dead.
    labelled_edges
        The number of those whose endpoints are both in some community: the denominator of precision.
    """

    shared: NDArray[np.int32]
    edges: NDArray[np.integer]
    dimension_edges: NDArray[np.integer]
    labelled_edges: NDArray[np.integer]

    @cached_property
    def precision(self) -> NDArray[np.float64]:
        return self.shared / np.maximum(self.labelled_edges, 1)

    @cached_property
    def recall(self) -> NDArray[np.float64]:
        return self.shared / np.maximum(self.edges, 1)[:, None]

    @cached_property
    def f1(self) -> NDArray[np.float64]:
        return _compute_f1(self.shared, self.edges, self.labelled_edges)


def match_communities(
    graph: Graph, embedding: Embedding, communities: Communities, *, threads: int = 1
) -> Matches:
    """Compare the edge mask of each dimension with the internal edges of each community."""
    masks = EdgeMasks(embedding.reindex(graph.ids).vectors, graph.edges, threads)
    return compute_alignment(masks, build_edge_groups(graph, communities, between=False))[1]


def compute_alignment(masks: EdgeMasks, groups: EdgeGroups) -> tuple[dict[str, Any], Matches]:
    """Return the interpretability scores, with None for undefined ones, and the underlying edge counts."""
    n_dims = masks.n_dims
    cooccurrences, unlabeled_counts = np.zeros((n_dims, n_dims)), np.zeros(n_dims, dtype=np.int64)
    for batch_cooccurrences, batch_unlabeled_counts in masks.map_native(
        lambda block, batch: (count_cooccurrences(block), block[~groups.is_labeled[batch]].sum(axis=0))
    ):
        cooccurrences += batch_cooccurrences
        unlabeled_counts += batch_unlabeled_counts
    mask_sizes = cooccurrences.diagonal().astype(np.int64)
    labeled_sizes, group_sizes = mask_sizes - unlabeled_counts, groups.sizes

    shared = np.zeros((groups.n_communities, n_dims), dtype=np.int32)
    dimension_f1, max_counts = np.zeros((2, n_dims))
    for indices, counts in groups.iterate_mask_counts(masks):
        f1 = _compute_f1(counts, group_sizes[indices], labeled_sizes)
        dimension_f1 = np.maximum(dimension_f1, f1.max(axis=0))
        max_counts = np.maximum(max_counts, counts.max(axis=0))
        community_indices = indices[indices < groups.n_communities]
        shared[community_indices] = counts[: len(community_indices)]

    matches = Matches(shared, group_sizes[: groups.n_communities], mask_sizes, labeled_sizes)
    live_sizes, has_groups = mask_sizes[mask_sizes > 0], group_sizes.any()
    has_sparsity = len(live_sizes) and masks.n_edges > 1
    scores = {
        "dims": n_dims,
        "dead": n_dims - len(live_sizes),
        "community_f1": compute_community_f1(matches),
        "dimension_f1": float(dimension_f1.mean()) if has_groups else None,
        "effective_f1": _compute_effective_f1(masks, groups.is_labeled, dimension_f1) if has_groups else None,
        "purity": float((max_counts / np.maximum(labeled_sizes, 1)).mean()) if has_groups else None,
        "sparsity": float(np.log(live_sizes).mean() / np.log(masks.n_edges)) if has_sparsity else None,
        "overlap": compute_overlap(cooccurrences),
    }
    return scores, matches


def compute_community_f1(matches: Matches, columns: NDArray[np.bool_] | slice = slice(None)) -> float | None:
    """Return the mean of each community's best F1 over `columns`, weighted by internal edge count."""
    if not matches.edges.any():
        return None
    best_f1 = [
        _compute_f1(matches.shared[rows], matches.edges[rows], matches.labelled_edges)[:, columns].max(
            1, initial=0
        )
        for rows in iterate_batch_slices(*matches.shared.shape)
    ]
    return float(np.average(np.concatenate(best_f1), weights=matches.edges))


def _compute_effective_f1(masks: EdgeMasks, is_labeled: NDArray[np.bool_], dimension_f1: NDArray) -> float:
    """Return the mean F1 of the best dimensions that together cover 90% of the labeled edges."""
    order = np.argsort(-dimension_f1, kind="stable")
    priorities = np.empty(masks.n_dims, dtype=np.min_scalar_type(masks.n_dims))
    priorities[order] = np.arange(masks.n_dims, 0, -1)  # 0 is reserved for edges in no mask

    def count_edges_by_priority(
        block: NDArray[np.bool_] | sparse.csr_array, batch: slice
    ) -> NDArray[np.intp]:
        highest = to_dense((block * priorities).max(axis=1))
        return np.bincount(highest[is_labeled[batch]], minlength=masks.n_dims + 1)

    coverage = np.cumsum(np.asarray(sum(masks.map_native(count_edges_by_priority)))[:0:-1]) / is_labeled.sum()
    return float(dimension_f1[order[: np.searchsorted(coverage, _EFFECTIVE_COVERAGE) + 1]].mean())


def _compute_f1(shared: NDArray, group_sizes: NDArray, mask_sizes: NDArray) -> NDArray[np.float64]:
    return 2 * shared / np.maximum(group_sizes[:, None] + mask_sizes, 1)
