"""DiSeNE's explanation of a dimension: the edges on which its product is above its mean over all edges."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from embinterp.metrics.edge_groups import EdgeGroups
from embinterp.metrics.edge_importance import Rows, compute_edge_products
from embinterp.utils.batching import IN_CACHE, iterate_batch_slices, map_batches

EPSILON = 1e-9


@dataclass(frozen=True, eq=False)
class Attribution:
    r"""The soft masks :math:`m_d(u, v) = \max(0, s_d (h_{ud} h_{vd} - c_d))` of `edges`, on demand.

    `center` is :math:`c` and `scale`, if given, :math:`s`. Values up to `EPSILON` count as 0.
    """

    vectors: NDArray[np.floating]
    edges: NDArray[np.integer]
    center: NDArray[np.float64]
    scale: NDArray[np.float64] | None = None

    def __call__(self, rows: Rows) -> NDArray[np.float64]:
        edges = self.edges[rows]
        masks = np.empty((len(edges), len(self.center)))
        for batch in iterate_batch_slices(*masks.shape, IN_CACHE):
            values = compute_edge_products(self.vectors, edges[batch])
            values -= self.center
            if self.scale is not None:
                values *= self.scale
            np.multiply(values, values > EPSILON, out=masks[batch])
        return masks

    def iterate_f_scores(
        self, groups: EdgeGroups, totals: NDArray[np.float64], threads: int = 1
    ) -> Iterator[tuple[NDArray[np.intp], NDArray[np.float64]]]:
        """Yield batches of group indices, with their F-scores against every dimension.

        Precision is the group's fraction of `totals`, each mask's sum over the labeled edges. Recall is the
        fraction of the group's edges on which the mask is positive.
        """

        def stack_masks_and_indicators(rows: Rows) -> NDArray[np.float64]:
            masks = self(rows)
            return np.hstack([masks, masks > 0])

        sizes = groups.sizes
        for indices, sums in groups.iterate_sums(stack_masks_and_indicators, 2 * len(totals), threads):
            weights, counts = np.hsplit(sums, 2)
            precision, recall = weights / np.maximum(totals, EPSILON), counts / sizes[indices, None]
            yield indices, 2 * precision * recall / np.where(counts > 0, precision + recall, 1)


def compute_mean_products(
    vectors: NDArray[np.floating], edges: NDArray[np.integer], threads: int = 1
) -> NDArray[np.float64]:
    """Return each dimension's mean product over the edges."""

    def sum_products(batch: slice) -> NDArray[np.float64]:
        first, second = edges[batch].T
        return np.einsum("ij,ij->j", vectors[first], vectors[second], dtype=np.float64)

    return np.asarray(sum(map_batches(sum_products, len(edges), vectors.shape[1], threads))) / len(edges)
