"""Cross-validated ridge regression. It is written in NumPy because importing scikit-learn takes a second."""

import numpy as np
from numpy.typing import NDArray

from embinterp.metrics.sparsity import Matrix, to_dense

N_FOLDS = 5
_MIN_RELATIVE_PENALTY = 1e-13


def make_folds(n_rows: int, seed: int = 0) -> list[NDArray[np.intp]]:
    """Return the row indices of each shuffled fold, as scikit-learn's `KFold` draws them."""
    return np.array_split(np.random.RandomState(seed % 2**32).permutation(n_rows), min(N_FOLDS, n_rows))


def predict_out_of_fold(
    features: Matrix, targets: NDArray[np.float64], folds: list[NDArray[np.intp]], penalty: float
) -> NDArray[np.float64]:
    """Predict the `targets` of each fold by ridge regression, with an intercept, on the other folds."""
    n_rows = len(targets)
    gram, cross_products = to_dense(features.T @ features), features.T @ targets
    feature_sums, target_sums = features.sum(axis=0), targets.sum(axis=0)
    penalty = max(penalty, _MIN_RELATIVE_PENALTY * gram.trace())  # keeps collinear features solvable
    predictions = np.empty_like(targets)
    for rows in folds:
        test_features, test_targets, n_train = features[rows], targets[rows], n_rows - len(rows)
        feature_means = (feature_sums - test_features.sum(axis=0)) / n_train
        target_means = (target_sums - test_targets.sum(axis=0)) / n_train
        train_gram = gram - to_dense(test_features.T @ test_features)
        train_gram -= np.outer(n_train * feature_means, feature_means)
        train_gram[np.diag_indices_from(train_gram)] += penalty
        train_cross_products = cross_products - test_features.T @ test_targets
        train_cross_products -= np.outer(n_train * feature_means, target_means)
        coefficients = np.linalg.solve(train_gram, train_cross_products)
        predictions[rows] = test_features @ coefficients + (target_means - feature_means @ coefficients)
    return predictions


def compute_r2(targets: NDArray[np.float64], predictions: NDArray[np.float64]) -> float | None:
    """Return the coefficient of determination, pooled over columns, or None if `targets` are constant."""
    total = np.square(targets - targets.mean(axis=0)).sum()
    return (
        float(1 - np.square(predictions - targets).sum() / total) if np.ptp(targets, axis=0).any() else None
    )
