"""Linear probes: how well vectors predict a node property, and how much of their variance it explains."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler

from embinterp.metrics.ridge import compute_r2, make_folds

_MIN_NODES = 10
_PENALTIES = np.logspace(-1, 6, 8)
_MAX_BINS = 10
_MIN_NODES_PER_BIN = 8


@dataclass(frozen=True, eq=False)
class NodeProperty:
    """The `values` of the nodes `rows`: real numbers, or class indices if `is_categorical`."""

    name: str
    rows: NDArray[np.intp]
    values: NDArray
    is_categorical: bool = False


def probe_properties(
    vectors: NDArray[np.floating], properties: list[NodeProperty], seed: int = 0
) -> list[dict[str, float | None]]:
    """Return `predictability` and `variance_explained` for each property, and both for its shuffled values.

    Predictability is the five-fold cross-validated R², or Cohen's kappa for a categorical property, of ridge
    regression on the vectors and their log norm. The scores are None for a constant property, and for one
    that fewer than 10 nodes have.
    """
    keys = ("predictability", "predictability_shuffled", "variance_explained", "variance_explained_shuffled")
    results: list[dict[str, float | None]] = [dict.fromkeys(keys) for _ in properties]
    indices_by_rows = defaultdict(list)  # properties of the same nodes share one regression
    for index, node_property in enumerate(properties):
        if len(node_property.rows) >= _MIN_NODES and np.ptp(node_property.values) > 0:
            indices_by_rows[node_property.rows.tobytes()].append(index)

    for indices in indices_by_rows.values():
        sample = np.asarray(vectors[properties[indices[0]].rows], dtype=np.float64)
        permutation = np.random.default_rng(seed).permutation(len(sample))
        variants = [
            (properties[index].values[order], properties[index].is_categorical)
            for index in indices
            for order in (slice(None), permutation)
        ]
        predictability = _compute_predictability(sample, variants, seed)
        centered = sample - sample.mean(axis=0)
        squared_norms = np.vecdot(centered, centered)
        variance = [_compute_variance_explained(centered, squared_norms, *variant) for variant in variants]
        for position, index in enumerate(indices):
            pair = slice(2 * position, 2 * position + 2)
            scores = predictability[pair] + variance[pair]
            results[index] = dict(zip(keys, scores, strict=True))
    return results


def _compute_predictability(
    vectors: NDArray[np.float64], variants: list[tuple[NDArray, bool]], seed: int
) -> list[float | None]:
    norms = np.linalg.norm(vectors, axis=1)
    log_norms = np.log(norms + 1e-3 * (norms.mean() or 1))
    features = StandardScaler().fit_transform(np.column_stack([vectors, log_norms]))
    targets = [
        values[:, None] == np.unique(values) if is_categorical else values[:, None]
        for values, is_categorical in variants
    ]
    all_rows = np.arange(len(features))
    folds = [(np.setdiff1d(all_rows, rows), rows) for rows in make_folds(len(features), seed)]
    model = RidgeCV(_PENALTIES, alpha_per_target=True)
    predictions = cross_val_predict(model, features, np.hstack(targets).astype(np.float64), cv=folds)
    blocks = np.hsplit(predictions, np.cumsum([target.shape[1] for target in targets])[:-1])
    return [
        _compute_kappa(target, block.argmax(axis=1)) if is_categorical else compute_r2(target, block)
        for target, block, (_, is_categorical) in zip(targets, blocks, variants, strict=True)
    ]


def _compute_kappa(one_hot: NDArray[np.bool_], predictions: NDArray[np.intp]) -> float:
    accuracy, chance = (
        one_hot[np.arange(len(one_hot)), predictions].mean(),
        one_hot.mean(axis=0)[predictions].mean(),
    )
    return float((accuracy - chance) / (1 - chance))


def _compute_variance_explained(
    centered: NDArray[np.float64], squared_norms: NDArray[np.float64], values: NDArray, is_categorical: bool
) -> float | None:
    """Return the leave-one-out R² of the vectors, predicted by the mean of their class or quantile bin."""
    if not squared_norms.any():
        return None
    distinct, groups = np.unique(values, return_inverse=True)
    n_bins = np.clip(len(values) // _MIN_NODES_PER_BIN, 2, _MAX_BINS)
    if not is_categorical and len(distinct) > n_bins:
        bins = np.searchsorted(np.quantile(values, np.arange(1, n_bins) / n_bins), values)
        groups = np.unique(bins, return_inverse=True)[1]
    sizes, squares = np.bincount(groups), np.bincount(groups, squared_norms)
    sums = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups))))) @ centered
    # A leave-one-out residual is the residual times n / (n - 1). Singletons get the overall mean.
    residuals = (squares - np.vecdot(sums, sums) / sizes) * (sizes / np.maximum(sizes - 1, 1)) ** 2
    return float(1 - np.where(sizes > 1, residuals, squares).sum() / squared_norms.sum())
