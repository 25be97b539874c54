"""Adapting a fitted encoder to a changed graph, so that its dimensions keep their columns."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.autoencoder.community_layer import CommunityLayer, train_community_layer
from embinterp.autoencoder.config import AutoencoderConfig
from embinterp.autoencoder.preprocessing import Labels, TrainingData, aggregate_adjacency, rank_by_size
from embinterp.autoencoder.rotation import compute_polar_factor
from embinterp.community.detection import compute_leiden_labels
from embinterp.core.dimension import Dimension
from embinterp.core.embedding import Embedding
from embinterp.core.encoder import (
    CommunityEncoder,
    Encoder,
    Matrix,
    RotationEncoder,
    center_and_normalize,
    normalize_rows,
)
from embinterp.core.graph import Graph
from embinterp.core.settings import MAX_DIMS
from embinterp.errors import SettingsError

_MAX_SAMPLE_SIZE = 32_768
_MIN_CHANGED_VOLUME = 0.05  # smaller changes move the input vectors, and the prototypes need no training
_STEP_FRACTION = 0.2


class WarmStart(NamedTuple):
    """The parts of an earlier run from which a fit continues."""

    graph: Graph
    base: Embedding
    encoder: Encoder
    dimensions: list[Dimension]


def adapt_encoder(
    data: TrainingData,
    vectors: NDArray[np.floating],
    previous: WarmStart,
    resolution: float,
    config: AutoencoderConfig,
    rng: np.random.Generator,
    threads: int,
    report_progress: Callable[[float], None],
) -> Encoder:
    """Return `previous.encoder` in the coordinates of `vectors`, with a column for each new community."""
    encoder, previous_rows = previous.encoder, previous.graph.find(data.graph.ids)
    nodes = rng.permutation(np.flatnonzero(previous_rows >= 0))[:_MAX_SAMPLE_SIZE]
    previous_vectors = np.asarray(previous.base.vectors[previous_rows[nodes]])
    if isinstance(encoder, RotationEncoder):
        if vectors.shape[1] != encoder.n_input_dims:
            raise SettingsError(
                f"warm_start rotates {encoder.n_input_dims} dimensions, got vectors of {vectors.shape[1]}"
            )
        alignment = _align_coordinates(vectors[data.node_indices[nodes]] / data.scale, previous_vectors)
        return replace(encoder, decoder=encoder.decoder @ alignment.T)
    assert isinstance(encoder, CommunityEncoder)

    previous_inputs = center_and_normalize(previous_vectors, encoder.mean, encoder.scale)
    alignment = _align_coordinates(data.inputs[nodes], previous_inputs).astype(np.float32)
    layer = CommunityLayer(encoder.prototypes @ alignment.T, encoder.prototype_columns)
    is_changed = _find_changed_nodes(data.graph, previous.graph, previous_rows)
    labels = _find_new_communities(data.graph, is_changed, resolution, config.min_component_size)
    labels[labels > MAX_DIMS - encoder.n_dims] = 0
    n_new = int(labels.max())
    if n_new:
        prototypes = _create_prototypes(data, layer, labels, nodes[labels[nodes] == 0], config, threads)
        layer = CommunityLayer(
            np.vstack([layer.weights, prototypes]), np.append(layer.labels, encoder.n_dims + np.arange(n_new))
        )
    if n_new or data.volumes @ is_changed > _MIN_CHANGED_VOLUME:
        config = replace(config, community_step_budget=_STEP_FRACTION * config.community_step_budget)
        resolutions = np.full(encoder.n_dims + n_new, resolution)
        layer, _ = train_community_layer(data, layer, resolutions, config, rng, threads, report_progress)

    relative_volumes = len(np.unique(layer.labels)) * np.bincount(labels, data.volumes)[1:]
    input_weights, community_weights = np.split(encoder.relu_weights, [encoder.n_input_dims])
    return replace(
        encoder,
        decoder=np.zeros((encoder.n_dims + n_new, vectors.shape[1])),
        decoder_bias=data.mean,
        mean=data.mean,
        scale=data.scale,
        prototypes=layer.weights,
        prototype_columns=layer.labels,
        relu_weights=np.vstack([alignment @ input_weights, community_weights]),
        amplitudes=np.append(encoder.amplitudes, relative_volumes**-config.volume_exponent).astype(
            np.float32
        ),
        levels=np.append(encoder.levels, np.zeros(n_new, np.intp)),
        parents=np.append(encoder.parents, np.full(n_new, -1)),
    )


def _align_coordinates(current: NDArray[np.floating], previous: NDArray[np.floating]) -> NDArray[np.floating]:
    """Solve the orthogonal Procrustes problem. Directions that the rows do not span stay unchanged."""
    covariance = current.astype(np.float64).T @ previous
    return compute_polar_factor(covariance + 1e-4 * np.abs(covariance).max() * np.eye(*covariance.shape))


def _create_prototypes(
    data: TrainingData,
    layer: CommunityLayer,
    labels: Labels,
    other_nodes: NDArray[np.intp],
    config: AutoencoderConfig,
    threads: int,
) -> Matrix:
    """Return a prototype for each new label that competes with the best existing one.

    The boundary between the two bisects the new centroid and the existing prototype's `other_nodes`.
    """
    centroids = data.compute_centroids(labels)[1:]
    competitors = layer.find_candidates(centroids, 1, threads)[0][:, 0]
    sums = np.zeros_like(layer.weights)
    if len(other_nodes):
        inputs = data.inputs[other_nodes]
        np.add.at(sums, layer.find_candidates(inputs, 1, threads)[0][:, 0], inputs)
    directions = normalize_rows(centroids - normalize_rows(sums[competitors]))
    return layer.weights[competitors] + np.float32(config.logit_scale) * directions


def _find_changed_nodes(graph: Graph, previous: Graph, previous_rows: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Return a mask of the nodes most of whose edges are absent from `previous`."""
    endpoints = previous_rows[graph.edges]
    is_old = (endpoints >= 0).all(axis=1)
    is_old[is_old] = (
        previous.adjacency[endpoints[is_old, 0], endpoints[is_old, 1]] > 0 if is_old.any() else False
    )
    return 2 * np.bincount(graph.edges[~is_old].ravel(), minlength=graph.n_nodes) > np.diff(
        graph.adjacency.indptr
    )


def _find_new_communities(
    graph: Graph, is_changed: NDArray[np.bool_], resolution: float, min_size: int
) -> Labels:
    """Label new communities from 1 by decreasing size, and all other nodes 0.

    A new community is a cluster of changed nodes that has a cycle and holds most of its members' edge weight.
    """
    labels, rows = np.zeros(graph.n_nodes, np.intp), np.flatnonzero(is_changed)
    adjacency: sparse.csr_array = graph.adjacency[rows][:, rows]
    if not adjacency.nnz:
        return labels
    clusters = compute_leiden_labels(adjacency, 0, resolution * adjacency.sum() / graph.degrees.sum())
    clusters = rank_by_size(clusters)[clusters]
    sizes = np.bincount(clusters)
    internal_weights = aggregate_adjacency(adjacency, clusters).diagonal()
    edge_counts = aggregate_adjacency((adjacency > 0).astype(np.float64), clusters).diagonal() / 2
    is_new = (
        (sizes >= min_size)
        & (edge_counts >= sizes)
        & (2 * internal_weights > np.bincount(clusters, graph.degrees[rows]))
    )
    labels[rows] = (np.cumsum(is_new) * is_new)[clusters]
    return labels
