"""Application of a run's encoder and decoder to arrays and to vectors with ids."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embinterp.core.embedding import Embedding
from embinterp.errors import InputError
from embinterp.storage.run_record import RunRecord


def encode_vectors(record: RunRecord, vectors: object, encoding: str) -> NDArray[np.floating] | Embedding:
    """Implement `Run.encode`."""
    encoder, data = record.get_encoder(), _read_vectors(vectors, encoding)
    if not isinstance(data, Embedding):
        return _apply_to_array(encoder.encode, data)
    rows = record.graph.find(data.ids)
    is_known = rows >= 0
    outputs = np.empty((len(rows), record.embedding.n_dims), dtype=np.float32)
    degrees = np.diff(record.graph.adjacency.indptr)[rows[is_known]]
    outputs[is_known] = encoder.encode(data.vectors[is_known], degrees)
    outputs[~is_known] = encoder.encode(data.vectors[~is_known])
    return Embedding(data.ids, outputs)


def decode_vectors(record: RunRecord, outputs: Any, encoding: str) -> NDArray[np.floating] | Embedding:
    """Implement `Run.decode`."""
    encoder = record.get_encoder()
    names = [dimension.display_name for dimension in record.dimensions]
    if hasattr(outputs, "iloc") and set(outputs.columns) == set(names):
        outputs = outputs[names]
    data = record.embedding if outputs is None else _read_vectors(outputs, encoding)
    if isinstance(data, Embedding):
        return Embedding(data.ids, encoder.decode(data.vectors))
    return _apply_to_array(encoder.decode, data)


def _apply_to_array(function: Callable[[NDArray], NDArray], array: NDArray) -> NDArray[np.floating]:
    """Apply a function of matrices to a matrix or to a single vector."""
    return function(array[None])[0] if array.ndim == 1 else function(array)


def _read_vectors(source: Any, encoding: str) -> NDArray | Embedding:
    """Return an array for an array, a tensor or a nested list, and an `Embedding` for a source with ids."""
    if hasattr(source, "detach"):
        return source.detach().cpu().double().numpy()
    has_records = isinstance(source, list) and bool(source) and isinstance(source[0], dict)
    if isinstance(source, np.ndarray | list | tuple) and not has_records:
        try:
            return np.asarray(source)
        except ValueError as error:
            raise InputError(f"vectors must form a rectangular array: {error}") from None
    from embinterp.read import read_embedding

    return read_embedding(source, encoding=encoding)
