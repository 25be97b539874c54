"""The default objective: from an initial partition to a trained `CommunityEncoder`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.autoencoder.calibration import estimate_kappa, estimate_overdispersion, fit_degree_shrinkage
from embinterp.autoencoder.community_layer import CommunityLayer, train_community_layer
from embinterp.autoencoder.config import AutoencoderConfig
from embinterp.autoencoder.hierarchy import bisect_communities, build_dimension_count_error, merge_communities
from embinterp.autoencoder.initialization import Partition
from embinterp.autoencoder.levels import plan_level_sizes
from embinterp.autoencoder.preprocessing import (
    Labels,
    TrainingData,
    map_labels,
    rank_by_size,
)
from embinterp.autoencoder.relu_layer import ReluObjective, train_relu_layer
from embinterp.core.encoder import CommunityEncoder, Matrix
from embinterp.core.settings import MAX_DIMS
from embinterp.utils.threads import map_threads

_MIN_AMPLITUDE_DIMS = 8


def train_community_model(
    data: TrainingData,
    partition: Partition,
    n_dims: int | None,
    config: AutoencoderConfig,
    rng: np.random.Generator,
    threads: int,
    report_progress: Callable[[float], None],
) -> CommunityEncoder:
    """Train an encoder with `n_dims` columns, or by default one per community and the background."""
    # On inputs that do not predict the partition, prototypes and training would only memorize it.
    reliability = float(np.clip(estimate_kappa(data, partition.labels, rng) / config.reliable_kappa, 1e-3, 1))
    config = replace(
        config,
        community_step_budget=reliability * config.community_step_budget,
        nodes_per_prototype=round(config.nodes_per_prototype / reliability),
    )
    fit_layer = partial(_fit_communities, data, rng=rng, threads=threads, report_progress=report_progress)
    layer = None
    if n_dims is None or n_dims >= partition.n_communities:
        layer, labels = fit_layer(partition, config)
        partition = replace(partition, labels=labels)
    has_background, sizes = n_dims not in (2, partition.n_communities), [partition.n_communities]
    overdispersion = estimate_overdispersion(data.graph.adjacency, partition.labels)
    if n_dims is not None:
        sizes = plan_level_sizes(partition.n_communities, n_dims - has_background, overdispersion > 0.5)
    if layer is None or sizes[0] != partition.n_communities:
        layer, labels = _fit_exact_count(fit_layer, partition, sizes[0], config)
        overdispersion = estimate_overdispersion(data.graph.adjacency, labels)

    overdispersion *= reliability
    is_external = labels[data.graph.edges[:, 0]] != labels[data.graph.edges[:, 1]]
    softness = overdispersion * max(0.0, 1 - 2 * float(is_external.mean()))
    encoder = _calibrate_encoder(
        data,
        layer,
        labels,
        has_background,
        len(sizes) > 1,
        partition.has_gap,
        overdispersion,
        softness,
        config,
    )
    if len(sizes) == 1:
        return encoder

    coarse_sizes, fine_sizes = [s for s in sizes if s < sizes[0]], [s for s in sizes if s > sizes[0]]
    level_labels = merge_communities(data, labels, coarse_sizes)
    level_labels = [
        rank_by_size(cut)[cut] for cut in level_labels + bisect_communities(data, labels, fine_sizes)
    ]
    # A dimension reconstructs an edge only if it exceeds the mean, which is higher in a narrow output.
    min_amplitude = min(np.sqrt(_MIN_AMPLITUDE_DIMS / sum(sizes)), 1)
    coarse_amplitude = max(config.coarse_amplitude, min_amplitude)
    fine_amplitude = max(np.interp(softness, (0, 1), config.fine_amplitudes), min_amplitude)
    amplitudes = np.concatenate(
        [
            (coarse_amplitude if size < sizes[0] else fine_amplitude)
            * _compute_amplitudes(data, cut, max(size, sizes[0]), config)
            for size, cut in zip(sizes[1:], level_labels, strict=True)
        ],
        dtype=np.float32,
    )
    degree_factors = encoder.compute_degree_factors(np.diff(data.graph.adjacency.indptr))
    outputs = _encode_sparse(encoder, data, threads)
    units = np.column_stack(level_labels) + np.cumsum([0, *sizes[1:-1]])
    is_fine = np.repeat(np.greater(sizes[1:], sizes[0]), sizes[1:])
    objective = ReluObjective(data, units, is_fine, amplitudes, outputs, degree_factors, config)
    weights, bias = train_relu_layer(objective, rng, threads, report_progress)
    levels, parents = _build_hierarchy([labels, *level_labels], has_background)
    return replace(
        encoder,
        decoder=np.zeros((len(levels), encoder.n_input_dims)),
        relu_input_columns=np.flatnonzero(levels == 0),
        relu_weights=weights,
        relu_bias=bias,
        amplitudes=np.insert(encoder.amplitudes, sizes[0], amplitudes),
        levels=levels,
        parents=parents,
        background_column=sum(sizes) if has_background else -1,
    )


def _fit_communities(
    data: TrainingData,
    partition: Partition,
    config: AutoencoderConfig,
    rng: np.random.Generator,
    threads: int,
    report_progress: Callable[[float], None],
) -> tuple[CommunityLayer, Labels]:
    """Train the community layer, drop empty communities, and number the rest by decreasing size."""
    n_prototypes = data.graph.n_nodes // config.nodes_per_prototype
    n_prototypes = min(n_prototypes, int(partition.clusters.max()) + 1, MAX_DIMS)
    clusters = partition.cut(max(n_prototypes, partition.n_communities))[0]
    prototypes = config.logit_scale * data.compute_centroids(clusters)
    initial = CommunityLayer(prototypes, np.arange(len(prototypes))).relabel(
        map_labels(clusters, partition.labels)
    )
    if not partition.has_gap:  # long training would empty many small communities that are poorly separated
        fraction = min(data.graph.n_nodes / len(prototypes) / config.nodes_per_cluster, 1)
        config = replace(config, community_step_budget=fraction * config.community_step_budget)
    resolutions = np.bincount(partition.labels, partition.resolutions) / np.bincount(partition.labels)
    layer, labels = train_community_layer(data, initial, resolutions, config, rng, threads, report_progress)
    ranks = rank_by_size(labels, partition.n_communities)
    ranks[ranks > ranks[labels].max()] = -1
    return layer.relabel(ranks), ranks[labels]


def _fit_exact_count(
    fit_layer: Callable[[Partition, AutoencoderConfig], tuple[CommunityLayer, Labels]],
    partition: Partition,
    count: int,
    config: AutoencoderConfig,
) -> tuple[CommunityLayer, Labels]:
    """Fit exactly `count` communities. If training empties one, repeat it with smaller steps, then none."""
    labels, height = partition.cut(count)
    partition = replace(partition, labels=labels, resolutions=np.full(len(labels), height))
    for factor in (1, 0.25, 0):
        layer, labels = fit_layer(
            partition, replace(config, community_step_budget=factor * config.community_step_budget)
        )
        if labels.max() + 1 == count:
            return layer, labels
    raise build_dimension_count_error(int(labels.max()) + 1, count)


def _calibrate_encoder(
    data: TrainingData,
    layer: CommunityLayer,
    labels: Labels,
    has_background: bool,
    is_multiscale: bool,
    has_gap: bool,
    overdispersion: float,
    softness: float,
    config: AutoencoderConfig,
) -> CommunityEncoder:
    """Return the encoder of the community and background columns.

    Second choices predict links as far as `overdispersion` is high. With a single scale, they also cost
    precision as far as edges run between communities.
    """
    if is_multiscale or (has_gap and not softness):  # second choices would only cost precision
        temperature = config.low_temperature
    else:
        temperature = float(
            1 / np.interp(softness * has_background, (0, 1), np.reciprocal(config.temperatures))
        )
    background = config.multiscale_background if is_multiscale else config.background
    n_communities, n_features = int(layer.labels.max()) + 1, data.inputs.shape[1]
    n_dims = n_communities + has_background
    amplitudes = _compute_amplitudes(data, labels, n_communities, config)
    intercept, slope = fit_degree_shrinkage(np.diff(data.graph.adjacency.indptr))
    return CommunityEncoder(
        decoder=np.zeros((n_dims, n_features)),
        decoder_bias=data.mean,
        mean=data.mean,
        scale=data.scale,
        prototypes=layer.weights,
        prototype_columns=layer.labels,
        top_k=config.top_k,
        temperature=temperature,
        cutoff=config.membership_cutoff * (1 - overdispersion),
        relu_input_columns=np.zeros(0, np.intp),
        relu_weights=np.zeros((n_features, 0), np.float32),
        relu_bias=np.zeros(0, np.float32),
        relu_top_k=config.max_active_units,
        relu_cutoff=config.relu_cutoff,
        amplitudes=np.append(amplitudes, [background] * has_background).astype(np.float32),
        levels=np.zeros(n_dims, np.intp),
        parents=np.full(n_dims, -1),
        background_column=n_communities if has_background else -1,
        min_activation=1.01 * background,
        degree_intercept=intercept,
        degree_slope=slope,
        degree_exponent=config.degree_exponent,
    )


def _compute_amplitudes(
    data: TrainingData, labels: Labels, level_size: int, config: AutoencoderConfig
) -> Matrix:
    """Return each dimension's value for a full member. It is higher in small, and thus dense, clusters."""
    relative_volumes = np.maximum(level_size * np.bincount(labels, data.volumes), 0.01)
    return (relative_volumes**-config.volume_exponent).astype(np.float32)


def _encode_sparse(encoder: CommunityEncoder, data: TrainingData, threads: int) -> sparse.csr_array:
    unit_encoder, size = replace(encoder, mean=np.zeros_like(encoder.mean), scale=1.0), encoder.block_size

    def encode_block(start: int) -> sparse.csr_array:
        return sparse.csr_array(unit_encoder.encode(data.inputs[start : start + size]))

    return sparse.vstack(list(map_threads(encode_block, range(0, len(data.inputs), size), threads)), "csr")


def _build_hierarchy(
    level_labels: list[Labels], has_background: bool
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return each column's level and parent, from nested node labels with the communities first."""
    sizes = np.array([labels.max() + 1 for labels in level_labels])
    starts, order = np.cumsum(sizes) - sizes, np.argsort(sizes)
    parents = np.full(sizes.sum() + has_background, -1)
    for coarser, finer in pairwise(order):
        parents[starts[finer] + level_labels[finer]] = starts[coarser] + level_labels[coarser]
    ranks = np.argsort(order)
    return np.append(np.repeat(ranks - ranks[0], sizes), np.zeros(int(has_background), np.intp)), parents
