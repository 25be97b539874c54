"""Features sampled from the data, which replace the features that an explanation leaves out."""

from weakref import WeakKeyDictionary

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from gnn_explain.data.sparse_features import SparseFeatures
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance

_MIN_DENSE_COLUMN_DENSITY = 0.2
_MAX_GRAPHS = 2_000
_feature_pools: WeakKeyDictionary[Engine, dict[str, sparse.csc_array]] = WeakKeyDictionary()


def draw_noise(engine: Engine, instance: Instance, draws: int, rng: np.random.Generator) -> SparseFeatures:
    """Return `draws` random matrices in the shape of the instance's features, stacked vertically.

    Each entry is that feature of an independently sampled node of the same type, from at most `_MAX_GRAPHS`
    evenly spaced graphs of the data set. The cost is proportional to the number of nonzero entries.
    """
    n_nodes, n_features = instance.x.shape
    index_parts, value_parts = [], []
    for node_type, pool in _get_feature_pools(engine).items():
        ids = instance.graph.node_types[node_type]
        nodes = np.flatnonzero((instance.nodes >= ids.start) & (instance.nodes < ids.stop))
        rows = (np.arange(draws)[:, None] * n_nodes + nodes).ravel()
        indices = _sample_nonzero_indices(len(rows), np.diff(pool.indptr) / pool.shape[0], rng)
        columns = indices % n_features
        counts = pool.indptr[columns + 1] - pool.indptr[columns]
        value_parts.append(
            pool.data[pool.indptr[columns] + (rng.random(len(columns)) * counts).astype(np.int64)]
        )
        index_parts.append(rows[indices // n_features] * n_features + columns)
    indices, values = np.concatenate(index_parts), np.concatenate(value_parts)
    if len(index_parts) > 1:
        order = indices.argsort()
        indices, values = indices[order], values[order]
    flat_indices = torch.from_numpy(indices).to(engine.device)
    noise = torch.from_numpy(values).to(engine.device, engine.dtype)
    return SparseFeatures(
        flat_indices // n_features, flat_indices % n_features, noise, (draws * n_nodes, n_features)
    )


def blend_features(features: SparseFeatures, noise: SparseFeatures, mask: Tensor) -> SparseFeatures | Tensor:
    """Return `features * mask + noise * (1 - mask)`, where `mask` covers one copy of the instance."""
    feature_mask, noise_mask = (mask[matrix.rows % len(mask), matrix.cols] for matrix in (features, noise))
    return features.scale_entries(feature_mask).add_matrix(noise.scale_entries(1 - noise_mask))


def _sample_nonzero_indices(n_rows: int, density: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return sorted flat indices into a matrix, each included with the `density` of its column."""
    n_columns = len(density)
    dense_columns = np.flatnonzero(density >= _MIN_DENSE_COLUMN_DENSITY)
    rows, columns = (rng.random((n_rows, len(dense_columns)), np.float32) < density[dense_columns]).nonzero()
    # A Poisson process of rate -log(1 - p) hits an entry at least once with probability p.
    rates = -np.log1p(-np.where(density < _MIN_DENSE_COLUMN_DENSITY, density, 0))
    hit_columns = np.repeat(np.arange(n_columns), rng.poisson(rates * n_rows))
    hits = rng.integers(max(n_rows, 1), size=len(hit_columns)) * n_columns + hit_columns
    indices = np.sort(np.concatenate([rows * n_columns + dense_columns[columns], hits]))
    return indices[np.diff(indices, prepend=-1) > 0]


def _get_feature_pools(engine: Engine) -> dict[str, sparse.csc_array]:
    """Return the feature rows to sample from for each node type, cached per engine."""
    if engine not in _feature_pools:
        count = len(engine.dataset)
        indices = range(0, count, -(-count // _MAX_GRAPHS))
        graphs = (
            [engine.read_graph(engine.dataset[i]) for i in indices]
            if engine.task == "graph"
            else [engine.graph]
        )
        _feature_pools[engine] = {}
        for node_type in engine.graph.feature_layouts:
            spans = [graph.node_types[node_type] for graph in graphs]
            blocks = [graph.x[span.start : span.stop] for graph, span in zip(graphs, spans, strict=True)]  # type: ignore[index]
            matrix = SparseFeatures.from_dense(blocks[0] if len(blocks) == 1 else torch.cat(blocks))
            coordinates = matrix.rows.cpu().numpy(), matrix.cols.cpu().numpy()
            pool = sparse.csc_array((matrix.values.cpu().numpy(), coordinates), matrix.shape)
            _feature_pools[engine][node_type] = pool
    return _feature_pools[engine]
