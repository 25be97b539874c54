"""Loss terms with their gradients. The tests compare each gradient with torch's autograd."""

import numpy as np
from numpy.typing import NDArray

from embinterp.autoencoder.config import AutoencoderConfig
from embinterp.core.encoder import Matrix

_SMOOTHING = 0.5  # pseudo-edges, for dimensions without an edge in the batch


def compute_edge_loss(
    true_positives: NDArray, mask_sizes: NDArray, own_edge_counts: NDArray, config: AutoencoderConfig
) -> tuple[NDArray, NDArray, NDArray]:
    """Return the Tversky loss of each dimension's soft mask against its cluster's edges, and two slopes.

    Orthogonality penalizes reconstructing other clusters' edges (false positives), and coverage penalizes
    missing the cluster's own (false negatives). With both weights at 1, the loss is one minus the soft F1.
    The slopes are its derivatives in the mask's value on an own edge, and on any other edge.
    """
    orthogonality, coverage = config.orthogonality_weight / 2, config.coverage_weight / 2
    errors = orthogonality * (mask_sizes - true_positives) + coverage * (own_edge_counts - true_positives)
    hits = true_positives + _SMOOTHING
    totals = hits + errors
    return errors / totals, -(errors + hits * coverage) / totals**2, hits * orthogonality / totals**2


def compute_input_loss(outputs: Matrix, inputs: Matrix, ridge: float) -> tuple[float, Matrix]:
    """Return the penalized mean squared error of the best ridge decoder, and the gradient in `outputs`.

    The decoder is solved for each batch. A learned decoder would lag behind the encoder.
    """
    gram = outputs.T @ outputs
    gram[np.diag_indices_from(gram)] += ridge * len(outputs)
    decoder = np.linalg.solve(gram, outputs.T @ inputs)
    residuals: Matrix = outputs @ decoder
    residuals -= inputs
    loss = np.vdot(residuals, residuals) / len(outputs) + ridge * np.square(decoder).sum()
    return float(loss), residuals @ (2 / len(outputs) * decoder.T).astype(residuals.dtype)
