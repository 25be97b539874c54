"""The cross-validated accuracy of a linear classifier of the true labels."""

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from embinterp.core.communities import Communities
from embinterp.metrics.logistic_regression import limit_solver_threads
from embinterp.utils.threads import map_threads

_N_FOLDS = 5
_MAX_NODES = 20_000
_MAX_CLASSES = 200
_MAX_LABEL_CLASS_PAIRS = 1_000_000


def compute_label_accuracy(
    vectors: NDArray[np.floating], communities: Communities, seed: int = 0, threads: int = 1
) -> float | None:
    """Return five-fold accuracy of logistic regression on unit rows, over classes of five or more nodes.

    A node with k labels is assigned its k most probable ones, so the score is micro-F1 if labels overlap.
    It uses the 200 largest classes and a sample of up to 20,000 nodes, or fewer if there are many classes.
    Returns None if fewer than two classes remain.
    """
    sizes = communities.sizes
    classes = np.argsort(-sizes, kind="stable")[: min((sizes >= _N_FOLDS).sum(), _MAX_CLASSES)]
    if len(classes) < 2:
        return None
    membership = communities.membership[:, classes]
    nodes = np.random.default_rng(seed).permutation(np.flatnonzero(np.diff(membership.indptr)))[:_MAX_NODES]
    cumulative_labels = np.cumsum(np.diff(membership.indptr)[nodes])
    nodes = nodes[cumulative_labels * len(classes) <= _MAX_LABEL_CLASS_PAIRS]
    truth, features = membership[nodes].toarray(), normalize(vectors[nodes]).astype(np.float32)
    folds = np.argsort(np.argsort(truth.argmax(axis=1), kind="stable")) % _N_FOLDS  # stratified

    training_sets = [np.nonzero(truth & (folds != fold)[:, None]) for fold in range(_N_FOLDS)]
    if any(labels.min() == labels.max() for _, labels in training_sets):
        return None

    def fit_classifier(training_set: tuple[NDArray[np.intp], ...]) -> LogisticRegression:
        return LogisticRegression(alpha=0.1, max_iter=300).fit(features[training_set[0]], training_set[1])

    probabilities = np.zeros(truth.shape)
    with limit_solver_threads():
        for fold, model in enumerate(map_threads(fit_classifier, training_sets, threads)):
            probabilities[np.ix_(folds == fold, model.classes_)] = model.predict_proba(
                features[folds == fold]
            )
    ranked_truth = np.take_along_axis(truth, np.argsort(-probabilities, axis=1), axis=1)
    return float(ranked_truth[np.arange(len(classes)) < truth.sum(axis=1, keepdims=True)].mean())
