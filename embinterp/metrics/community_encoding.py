"""A test of whether a node's own vector predicts its community."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import fdtrc

from embinterp.core.communities import Communities
from embinterp.metrics.fidelity import center_and_normalize

_MAX_COMMUNITIES = 64
_MAX_NODES = 2_048
_MIN_KAPPA = 0.05
_MAX_P_VALUE = 1e-4
_MAX_INCONCLUSIVE_P_VALUE = 0.05
_EPSILON = 1e-12


def assess_community_encoding(
    vectors: NDArray[np.floating], communities: Communities, seed: int = 0
) -> dict[str, Any]:
    """Test whether `vectors` predict `communities`, on a sample of up to 64 communities and 2,048 nodes.

    Returns
    -------
    dict
        `input_community_test` holds the `accuracy` of a leave-one-out nearest-centroid classifier, its
        `chance` level, and the `p_value` of Dempster's test for equal community means.
        `input_encodes_communities` is True if the accuracy closes 5% of the gap from chance to 1, and the
        p-value is below 0.0001. It is None if there are too few nodes to decide: fewer than two communities
        have two nodes with a vector, or every prediction is correct and the p-value is only below 0.05.
    """
    rng = np.random.default_rng(seed)
    rows, membership = _sample_memberships(communities, rng)
    has_vector = np.asarray(vectors[rows]).any(axis=1)  # nodes that the input lacks have zero rows
    rows, membership = rows[has_vector], membership[has_vector]
    labels = (membership * (1 + rng.random(membership.shape))).argmax(axis=1) if len(rows) else rows
    is_testable = np.bincount(labels)[labels] > 1
    classes, labels = np.unique(labels[is_testable], return_inverse=True)
    if len(classes) < 2:
        return {"input_encodes_communities": None, "input_community_test": None}

    features, membership = _whiten_rows(vectors[rows[is_testable]]), membership[is_testable][:, classes]
    predictions = _predict_leave_one_out(features, labels)
    accuracy = float(membership[np.arange(len(labels)), predictions].mean())
    chance = float(membership.mean(axis=0)[predictions].mean())
    p_value = _test_equal_means(features, labels)
    is_encoded = accuracy - chance > _MIN_KAPPA * (1 - chance) and p_value < _MAX_P_VALUE
    is_inconclusive = accuracy == 1 and _MAX_P_VALUE <= p_value < _MAX_INCONCLUSIVE_P_VALUE
    return {
        "input_encodes_communities": None if is_inconclusive else is_encoded,
        "input_community_test": {"accuracy": accuracy, "chance": chance, "p_value": p_value},
    }


def _sample_memberships(
    communities: Communities, rng: np.random.Generator
) -> tuple[NDArray, NDArray[np.bool_]]:
    """Draw communities in proportion to size, then nodes uniformly. Return their rows and memberships."""
    sizes = communities.sizes
    columns = np.flatnonzero(sizes > 1)
    columns = columns[np.argsort(rng.exponential(size=len(columns)) / sizes[columns])[:_MAX_COMMUNITIES]]
    membership = communities.membership[:, columns]
    if len(columns) == 1:  # a single community is contrasted with all other nodes
        membership = sparse.csr_array(np.hstack([membership.toarray(), ~membership.toarray()]))
    rows = np.sort(rng.permutation(np.flatnonzero(np.diff(membership.indptr)))[:_MAX_NODES])
    return rows, membership[rows].toarray()


def _whiten_rows(vectors: NDArray[np.floating]) -> NDArray[np.float64]:
    """Return unit-length rows, decorrelated as far as the ratio of rows to columns supports."""
    features = center_and_normalize(vectors)
    n_rows, n_dims = features.shape
    if n_rows <= n_dims:
        return features
    covariance = features.T @ features / n_rows + (n_dims / n_rows) ** 2 * np.eye(n_dims)
    return center_and_normalize(features @ np.linalg.inv(np.linalg.cholesky(covariance)).T)


def _sum_by_class(features: NDArray[np.float64], labels: NDArray[np.intp]) -> NDArray[np.float64]:
    return (labels == np.arange(labels.max() + 1)[:, None]) @ features


def _predict_leave_one_out(features: NDArray[np.float64], labels: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the class of the nearest centroid by cosine. A row is excluded from its own centroid."""
    sums = _sum_by_class(features, labels)
    cosines = features @ sums.T / (np.linalg.norm(sums, axis=1) + _EPSILON)
    own_sums = sums[labels] - features
    cosines[np.arange(len(labels)), labels] = np.vecdot(features, own_sums) / (
        np.linalg.norm(own_sums, axis=1) + _EPSILON
    )
    return cosines.argmax(axis=1)


def _test_equal_means(features: NDArray[np.float64], labels: NDArray[np.intp]) -> float:
    """Return the p-value of Dempster's trace test: an F-test scaled by the residuals' effective dimension."""
    sizes = np.bincount(labels)
    means = _sum_by_class(features, labels) / sizes[:, None]
    residuals = features - means[labels]
    between, within = sizes @ np.square(means - features.mean(axis=0)).sum(axis=1), np.square(residuals).sum()
    if within < _EPSILON:
        return float(between < _EPSILON)
    gram = residuals.T @ residuals if len(residuals) > residuals.shape[1] else residuals @ residuals.T
    effective_dims = within**2 / np.square(gram).sum()
    between_dof, within_dof = len(sizes) - 1, len(labels) - len(sizes)
    f_statistic = (between / between_dof) / (within / within_dof)
    return float(fdtrc(effective_dims * between_dof, effective_dims * within_dof, f_statistic))
