"""The edge groups that communities induce."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.core.communities import Communities
from embinterp.core.graph import Graph
from embinterp.metrics.edge_importance import EdgeMasks
from embinterp.utils.batching import IN_CACHE, iterate_batch_slices, map_batches

type GroupSums = Iterator[tuple[NDArray[np.intp], NDArray[np.float64]]]


@dataclass(frozen=True, eq=False)
class EdgeGroups:
    """Edge sets: one inside each community, then, for a partition, one between each adjacent pair.

    Attributes
    ----------
    edge_indices
        Row indices into `graph.edges`, concatenated by group.
    offsets
        The offset of each group in `edge_indices`, followed by `len(edge_indices)`.
    n_communities
        The number of groups that are communities.
    is_labeled
        Whether both endpoints of each edge are in some community. Other edges are excluded from all scores.
    """

    edge_indices: NDArray[np.integer]
    offsets: NDArray[np.integer]
    n_communities: int
    is_labeled: NDArray[np.bool_]

    @property
    def sizes(self) -> NDArray[np.integer]:
        return np.diff(self.offsets)

    def iterate_sums(
        self, get_values: Callable[[NDArray[np.integer]], NDArray], n_columns: int, threads: int = 1
    ) -> GroupSums:
        """Sum `get_values(edge_indices)`, of shape (len(edge_indices), n_columns), over each non-empty group.

        Yields batches of group indices with their complete sums.
        """

        def sum_batch(batch: slice) -> tuple[NDArray[np.intp], NDArray[np.float64], bool]:
            first, last = np.searchsorted(self.offsets, [batch.start, batch.stop - 1], side="right") - 1
            bounds = np.clip(self.offsets[first : last + 2], batch.start, batch.stop) - batch.start
            nonempty = np.flatnonzero(np.diff(bounds))
            values = get_values(self.edge_indices[batch])
            ones = np.ones(len(values), dtype=np.result_type(values, np.float32))
            indicator = sparse.csr_array((ones, np.arange(len(ones)), np.append(bounds[nonempty], len(ones))))
            return (
                first + nonempty,
                (indicator @ values).astype(np.float64),
                self.offsets[last + 1] > batch.stop,
            )

        partial_sum: NDArray[np.float64] | float = 0.0
        for indices, sums, is_last_partial in map_batches(
            sum_batch, len(self.edge_indices), n_columns, threads
        ):
            sums[0] += partial_sum
            partial_sum = sums[-1] if is_last_partial else 0.0
            if n_complete := len(indices) - is_last_partial:
                yield indices[:n_complete], sums[:n_complete]

    def iterate_mask_counts(self, masks: EdgeMasks) -> GroupSums:
        """Yield batches of group indices, with the number of each group's edges in each dimension's mask."""
        if masks.matrix is None:
            yield from self.iterate_sums(masks, masks.n_dims, masks.threads)
            return
        counts = sparse.csr_array((len(self.sizes), masks.n_dims), dtype=np.int32)
        for batch in iterate_batch_slices(len(self.edge_indices), 1):
            offsets = (self.offsets.clip(batch.start, batch.stop) - batch.start).astype(np.int32)
            columns = np.arange(offsets[-1], dtype=np.int32)
            indicator = sparse.csr_array((np.ones_like(columns), columns, offsets))
            counts += indicator @ masks.matrix[self.edge_indices[batch]]
        for batch in iterate_batch_slices(*counts.shape):
            yield np.arange(batch.start, batch.stop), counts[batch].toarray()


def build_edge_groups(graph: Graph, communities: Communities, *, between: bool = True) -> EdgeGroups:
    """Group the edges of `graph`. If `between` is set, edges between disjoint communities form groups too."""
    edges, n_communities, labels = graph.edges, len(communities.names), communities.labels()
    is_labeled = (labels >= 0)[edges[:, 0]] & (labels >= 0)[edges[:, 1]]
    if communities.overlapping:
        membership = communities.membership
        batches = iterate_batch_slices(len(edges), int(np.diff(membership.indptr).max()))
        blocks = [membership[edges[batch, 0]].multiply(membership[edges[batch, 1]]) for batch in batches]
        internal = sparse.vstack(blocks, format="csr").tocsc()
        return EdgeGroups(internal.indices, internal.indptr, n_communities, is_labeled)

    # A key is a community, a pair of them, or `excluded`. NumPy sorts keys of up to 16 bits in linear time.
    excluded = n_communities * (n_communities + 1 if between else 1)
    keys = np.empty(len(edges), np.min_scalar_type(excluded))
    for batch in iterate_batch_slices(len(edges), 1, IN_CACHE):
        first, second = labels[edges[batch]].T.astype(np.int64)
        low, high = np.minimum(first, second), np.maximum(first, second)
        pair_keys = (low + 1) * n_communities + high if between else excluded
        keys[batch] = np.where(low < 0, excluded, np.where(low == high, low, pair_keys))
    order = np.argsort(keys, kind="stable")[: np.count_nonzero(keys < excluded)]
    order = order.astype(graph.adjacency.indptr.dtype)
    keys = keys[order]
    community_offsets = np.searchsorted(keys, np.arange(n_communities + 1, dtype=keys.dtype))
    pair_keys = keys[community_offsets[-1] :]
    pair_stops = community_offsets[-1] + np.searchsorted(pair_keys, np.unique(pair_keys), side="right")
    return EdgeGroups(order, np.append(community_offsets, pair_stops), n_communities, is_labeled)
