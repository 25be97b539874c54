"""Compact encodings of the report's data, which `data.js` decodes."""

import base64
import json
import zlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from embinterp.present.plot_data import Matrix

_MIDDLE_IMPORTANCE, _HIGH_IMPORTANCE = 0.5, 1.2  # relative to a dimension's mean positive importance


def encode_array(values: ArrayLike, dtype: str, *, compress: bool = True) -> dict[str, str]:
    """Return `values` as little-endian `dtype`, in zlib format and then base64."""
    content = np.asarray(values).astype(f"<{dtype}", copy=False).tobytes()
    return {"dtype": dtype, "base64": base64.b64encode(zlib.compress(content, level=int(compress))).decode()}


def encode_json(value: Any) -> dict[str, str]:
    text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    return encode_array(np.frombuffer(text.encode(), np.uint8), "u1") | {"dtype": "json"}


def encode_points(points: NDArray[np.complexfloating]) -> dict[str, str]:
    return encode_array(np.column_stack([points.real, points.imag]), "f4", compress=False)


def encode_importance_levels(importance: Matrix) -> dict[str, Any]:
    """Quantize the importance of each dimension for each edge to a level from 0 (none) to 3.

    A sparse matrix becomes a list of edges and levels per dimension, and a dense one two bit planes.
    """
    means = importance.sum(axis=0) / np.maximum((importance > 0).sum(axis=0), 1).astype(np.float32)
    if isinstance(importance, np.ndarray):
        is_middle, is_high = importance > _MIDDLE_IMPORTANCE * means, importance > _HIGH_IMPORTANCE * means
        planes = (importance > 0) & ~is_middle | is_high, is_middle
        return {"bitPlanes": [encode_array(np.packbits(plane), "u1", compress=False) for plane in planes]}
    matrix = sparse.csc_array(importance)
    ratios = matrix.data / np.repeat(means, np.diff(matrix.indptr))
    return {
        "offsets": encode_array(matrix.indptr, "u4"),
        "edges": encode_array(matrix.indices, "u2"),
        "levels": encode_array(
            1 + np.digitize(ratios, (_MIDDLE_IMPORTANCE, _HIGH_IMPORTANCE), right=True), "u1"
        ),
    }
