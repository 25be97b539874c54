"""Selection of the communities whose prototypes best match a vector."""

import numpy as np
from numpy.typing import NDArray

from embinterp.utils.jit import compile_kernel


def find_top_prototypes(
    inputs: NDArray[np.float32],
    prototypes: NDArray[np.float32],
    labels: NDArray[np.intp],
    top_k: int,
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Return the index and logit of the best prototype of each row's `top_k` best labels, best first.

    `labels` holds each prototype's label, in ascending order.
    """
    logits = prototypes @ inputs.T
    shape = len(inputs), min(top_k, 1 + int(np.count_nonzero(np.diff(labels))))
    top_indices, top_logits = np.zeros(shape, np.int32), np.full(shape, -np.inf, np.float32)
    _select_top_labels(logits, labels.astype(np.int32), top_indices, top_logits)
    return top_indices, top_logits


@compile_kernel()
def _select_top_labels(logits: NDArray, labels: NDArray, top_indices: NDArray, top_logits: NDArray) -> None:
    """`logits` has one row per prototype, so that the maximum over a label's prototypes is vectorized."""
    n_rows, last = len(top_indices), top_indices.shape[1] - 1
    best_indices, best_logits = np.zeros(n_rows, np.int32), np.full(n_rows, -np.inf, np.float32)
    thresholds = best_logits.copy()
    for index in range(len(labels)):
        for row in range(n_rows):
            logit, best_logit, best_index = logits[index, row], best_logits[row], best_indices[row]
            best_indices[row] = np.int32(index) if logit > best_logit else best_index
            best_logits[row] = logit if logit > best_logit else best_logit
        if index + 1 < len(labels) and labels[index + 1] == labels[index]:
            continue
        for row in range(n_rows):
            logit, best_logits[row] = best_logits[row], -np.inf
            if logit > thresholds[row]:
                slot = last
                while slot > 0 and top_logits[row, slot - 1] < logit:
                    top_indices[row, slot] = top_indices[row, slot - 1]
                    top_logits[row, slot] = top_logits[row, slot - 1]
                    slot -= 1
                top_indices[row, slot], top_logits[row, slot] = best_indices[row], logit
                thresholds[row] = top_logits[row, last]
