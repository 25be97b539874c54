"""The objective `rotation`: an orthogonal map whose leading columns align with communities."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from embinterp.autoencoder.adam import Adam
from embinterp.autoencoder.config import AutoencoderConfig
from embinterp.autoencoder.losses import compute_edge_loss
from embinterp.autoencoder.preprocessing import Labels, TrainingData, build_indicator, rank_by_size
from embinterp.core.encoder import RotationEncoder

_MAX_SAMPLE_SIZE = 65_536
_RIDGE = 0.1  # times the mean eigenvalue


def train_rotation(
    data: TrainingData,
    vectors: NDArray[np.floating],
    labels: Labels,
    config: AutoencoderConfig,
    rng: np.random.Generator,
    report_progress: Callable[[float], None],
) -> RotationEncoder:
    """Rotate `vectors`, which has the rows of the full graph, so that column `k` reconstructs community `k`.

    The loss is the edge loss minus the fraction of the edges' inner products that lies in their own
    community's column. Without that term, columns shrink until they barely pass the mask's threshold.
    """
    labels = rank_by_size(labels)[labels]
    n_named, n_dims = int(labels.max()) + 1, vectors.shape[1]

    def get_vectors(nodes: NDArray[np.integer]) -> NDArray[np.float32]:
        return (vectors.take(data.node_indices[nodes], axis=0) / data.scale).astype(np.float32, copy=False)

    nodes = rng.permutation(len(labels))[:_MAX_SAMPLE_SIZE]
    sample = get_vectors(nodes).astype(np.float64)
    gram = sample.T @ sample
    indicator = build_indicator(labels[nodes])
    indicator.resize((n_named, len(nodes)))
    sums = (indicator @ sample).T
    basis = compute_polar_factor(
        np.linalg.solve(gram + _RIDGE * gram.trace() / n_dims * np.eye(n_dims), sums)
    )
    basis = basis.astype(np.float32)

    volumes = np.bincount(labels, data.volumes).astype(np.float32)
    optimizer = Adam(basis, config.rotation_learning_rate, config.rotation_steps)
    for step in range(config.rotation_steps):
        edges = data.sample_edges(config.batch_size, rng)
        first, second = get_vectors(edges[:, 0]), get_vectors(edges[:, 1])
        is_own_edge = np.where(labels[edges[:, 0]] == labels[edges[:, 1]], labels[edges[:, 0]], -1)[
            :, None
        ] == np.arange(n_named)
        scores, first_outputs, second_outputs = np.vecdot(first, second), first @ basis, second @ basis
        mean_score = np.abs(scores).mean() + np.float32(1e-30)
        inverse_temperature = n_dims / mean_score / config.rotation_mask_temperature
        masks = (
            1 + np.tanh(inverse_temperature / 2 * (first_outputs * second_outputs - scores[:, None] / n_dims))
        ) / 2
        true_positives = (masks * is_own_edge).sum(axis=0)
        own_counts = is_own_edge.sum(axis=0, dtype=np.float32)
        _, own_slopes, other_slopes = compute_edge_loss(true_positives, masks.sum(axis=0), own_counts, config)
        slopes = np.where(is_own_edge, own_slopes, other_slopes)
        slopes *= inverse_temperature * volumes * masks * (1 - masks)
        slopes -= is_own_edge * np.float32(config.named_score_weight / mean_score / len(edges))
        gradient = first.T @ (slopes * second_outputs) + second.T @ (slopes * first_outputs)
        overlap = basis.T @ gradient
        optimizer.step(gradient - basis @ (overlap + overlap.T) / 2)  # tangent to the orthonormal matrices
        basis[:] = compute_polar_factor(basis)
        report_progress((step + 1) / config.rotation_steps)

    named = compute_polar_factor(basis.astype(np.float64))
    named *= np.where((named * sums).sum(axis=0) < 0, -1, 1)
    complement = np.linalg.qr(named, mode="complete").Q[:, n_named:]
    residual = complement @ np.linalg.eigh(complement.T @ gram @ complement).eigenvectors[:, ::-1]
    rotation = np.hstack([named, residual])
    outputs = data.scale * sample @ rotation
    return RotationEncoder(
        decoder=rotation.T,
        decoder_bias=np.zeros(n_dims),
        n_named=n_named,
        output_mean=outputs.mean(axis=0),
        output_std=outputs.std(axis=0).clip(min=1e-9 * data.scale),
    )


def compute_polar_factor(matrix: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return the semi-orthogonal matrix that is nearest to `matrix`."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right
