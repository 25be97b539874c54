"""The autoencoder stage: train an encoder for the chosen objective, and compute the output vectors."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from threadpoolctl import threadpool_limits

from embinterp.autoencoder.community_model import train_community_model
from embinterp.autoencoder.config import AutoencoderConfig
from embinterp.autoencoder.dimension_metadata import describe_dimensions
from embinterp.autoencoder.initialization import find_initial_partition
from embinterp.autoencoder.preprocessing import TrainingData, impute_missing_vectors
from embinterp.autoencoder.rotation import train_rotation
from embinterp.autoencoder.warm_start import WarmStart, adapt_encoder
from embinterp.core.dimension import Dimension
from embinterp.core.embedding import Embedding
from embinterp.core.encoder import CommunityEncoder, Encoder, Matrix
from embinterp.core.graph import Graph
from embinterp.core.settings import Settings, get_max_auto_dims
from embinterp.errors import SettingsError
from embinterp.utils.progress import ProgressCallback, ignore_progress
from embinterp.utils.threads import map_threads

_DECODER_SAMPLE_SIZE = 32_768
_DECODER_RIDGE = 0.1


class AutoencoderResult(NamedTuple):
    """The output vectors, the metadata of their columns, and the encoder that produced them."""

    embedding: Embedding
    dimensions: list[Dimension]
    encoder: Encoder


def train_autoencoder(
    graph: Graph,
    base: Embedding,
    settings: Settings,
    progress: ProgressCallback = ignore_progress,
    *,
    config: AutoencoderConfig | None = None,
    warm_start: WarmStart | None = None,
) -> AutoencoderResult:
    """Map `base` to vectors whose dimensions are communities of `graph`. No labels are involved."""
    progress("Finding communities", 0.0)
    vectors = base.reindex(graph.ids).vectors
    rng = np.random.default_rng([settings.seed, 1])
    degrees = np.diff(graph.adjacency.indptr)
    if settings.objective == "edge":
        vectors = impute_missing_vectors(graph, vectors)
        degrees = degrees * vectors.any(axis=1)
    # Blocks of rows run on threads of their own, so that the result does not depend on the thread count.
    with threadpool_limits(1, user_api="blas"):
        encoder = _train_encoder(
            graph, vectors, settings, config or AutoencoderConfig(), warm_start, rng, progress
        )
        outputs = _encode_all(encoder, vectors, degrees, settings.n_threads)
        if isinstance(encoder, CommunityEncoder):
            encoder = _fit_decoder(encoder, vectors, outputs, rng.permutation(np.flatnonzero(degrees)))
    dimensions = describe_dimensions(encoder, warm_start.dimensions if warm_start else None)
    return AutoencoderResult(Embedding(graph.ids, outputs), dimensions, encoder)


def _train_encoder(
    graph: Graph,
    vectors: NDArray[np.floating],
    settings: Settings,
    config: AutoencoderConfig,
    warm_start: WarmStart | None,
    rng: np.random.Generator,
    progress: ProgressCallback,
) -> Encoder:
    data, threads = TrainingData(graph, vectors, config), settings.n_threads
    report_progress = partial(progress, "Training the autoencoder")
    if warm_start:
        return adapt_encoder(
            data, vectors, warm_start, settings.resolution, config, rng, threads, report_progress
        )

    n_dims = None if settings.dims == "auto" else settings.dims
    max_communities = get_max_auto_dims(graph.n_nodes) - 1
    find_partition = partial(
        find_initial_partition, data, settings.resolution, max_communities, config, settings.seed
    )
    if settings.objective == "published":
        from embinterp.autoencoder.dine_baseline import train_dine_baseline

        n_dims = n_dims or max(2, find_partition().n_communities)
        return train_dine_baseline(vectors, n_dims, settings.device, threads, rng, report_progress)
    if settings.objective == "edge":
        return train_community_model(data, find_partition(), n_dims, config, rng, threads, report_progress)

    if n_dims not in (None, vectors.shape[1]):
        raise SettingsError(
            f"dims must be 'auto' or {vectors.shape[1]} for the objective rotation, which keeps the input's "
            f"dimension count, got {n_dims}; resolution controls the number of named dimensions"
        )
    partition = find_partition()
    labels, _ = partition.cut(min(partition.n_communities, vectors.shape[1]))
    return train_rotation(data, vectors, labels, config, rng, report_progress)


def _encode_all(encoder: Encoder, vectors: NDArray[np.floating], degrees: NDArray, threads: int) -> Matrix:
    outputs = np.empty((len(vectors), encoder.n_dims), np.float32)

    def encode_block(start: int) -> None:
        rows = slice(start, start + encoder.block_size)
        outputs[rows] = encoder.encode(vectors[rows], degrees[rows])

    list(map_threads(encode_block, range(0, len(vectors), encoder.block_size), threads))
    return outputs


def _fit_decoder(
    encoder: CommunityEncoder, vectors: NDArray[np.floating], outputs: Matrix, shuffled_rows: NDArray[np.intp]
) -> CommunityEncoder:
    """Regress the centered input on the output, over a sample of the rows."""
    rows = np.sort(shuffled_rows[:_DECODER_SAMPLE_SIZE])
    sample = sparse.csr_array(outputs[rows]).astype(np.float64)
    gram = (sample.T @ sample).toarray() + _DECODER_RIDGE * np.eye(encoder.n_dims)
    return replace(encoder, decoder=np.linalg.solve(gram, sample.T @ (vectors[rows] - encoder.mean)))
