"""Tests for attributes that are enriched among the members of each dimension."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import gammaln

from embinterp.analysis.top_k import find_top_per_group
from embinterp.core.attributes import Attributes

MAX_FDR = 0.05
_MIN_RELATIVE_VARIANCE = 1e-12


def find_enriched_attributes(
    memberships: sparse.csc_array, attributes: Attributes, top: int
) -> list[list[dict[str, Any]]]:
    """Return, for each dimension, up to `top` attributes whose mean is significantly higher in its members.

    Nodes that `attributes` does not cover are excluded. An attribute is listed if its `fdr` is at most 0.05.

    Returns
    -------
    list of list of dict
        Ordered by `correlation`, Pearson's correlation between the attribute and being a member.
        `effect_size` is the difference between the mean of the members and the overall mean, in standard
        deviations. `fold_enrichment` is the ratio of those means, or None if the attribute can be negative.
        `p_value` is that of the one-sided hypergeometric test for a binary attribute, and otherwise
        Bennett's upper bound, which holds for any distribution. `fdr` is the Benjamini-Hochberg adjusted
        p-value over all pairs of a dimension and a non-constant attribute.
    """
    rows = np.arange(memberships.shape[0]) if attributes.known is None else np.flatnonzero(attributes.known)
    values, n_nodes = attributes.values[rows].astype(np.float64), len(rows)
    is_member = (memberships[rows] != 0).astype(np.float64)
    member_counts = is_member.sum(axis=0)

    totals = values.sum(axis=0)
    means, variances = totals / n_nodes, _compute_variances(values)
    minima, maxima = values.min(axis=0).toarray().ravel(), values.max(axis=0).toarray().ravel()
    non_binary_columns = values.indices[(values.data != 0) & (values.data != 1)]
    is_binary = np.bincount(non_binary_columns, minlength=len(means)) == 0
    is_varying = variances > _MIN_RELATIVE_VARIANCE * means**2
    is_testable = (member_counts > 0) & (member_counts < n_nodes)

    sums = (is_member.T @ values).tocoo()
    is_elevated = sums.data > member_counts[sums.row] * means[sums.col]
    is_elevated &= is_varying[sums.col] & is_testable[sums.row]
    dims, columns, member_sums = sums.row[is_elevated], sums.col[is_elevated], sums.data[is_elevated]
    sizes = member_counts[dims]
    differences = member_sums / sizes - means[columns]

    p_values = _compute_bennett_bound(sizes, differences, variances[columns], (maxima - means)[columns])
    is_exact = is_binary[columns]
    p_values[is_exact] = compute_hypergeometric_tail(
        member_sums[is_exact], n_nodes, totals[columns[is_exact]], sizes[is_exact]
    )
    fdr = _adjust_p_values(p_values, int(is_testable.sum() * is_varying.sum()))
    effect_sizes = differences / np.sqrt(variances[columns])
    correlations = effect_sizes * np.sqrt(sizes / (n_nodes - sizes))

    def build_row(pair: int) -> dict[str, Any]:
        column, mean_inside = columns[pair], float(member_sums[pair] / sizes[pair])
        return {
            "attribute": attributes.names[column],
            "mean_inside": mean_inside,
            "mean_overall": float(means[column]),
            "correlation": float(correlations[pair]),
            "effect_size": float(effect_sizes[pair]),
            "fold_enrichment": float(mean_inside / means[column]) if minima[column] >= 0 else None,
            "p_value": float(p_values[pair]),
            "fdr": float(fdr[pair]),
        }

    pairs = np.flatnonzero(fdr <= MAX_FDR)
    top_entries = find_top_per_group(dims[pairs], correlations[pairs], len(member_counts), top)
    return [[build_row(pair) for pair in pairs[entries]] for entries in top_entries]


def compute_hypergeometric_tail(
    successes: NDArray, population: int, marked: NDArray, draws: NDArray
) -> NDArray[np.float64]:
    """Return the probability of at least `successes` marked items in `draws`, for counts above the mean.

    `scipy.stats.hypergeom.sf` takes up to 0.2 ms per value, and one call tests up to millions of pairs.
    """

    def compute_log_binomial(n: NDArray | int, k: NDArray) -> NDArray[np.float64]:
        return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)

    terms = np.exp(
        compute_log_binomial(marked, successes)
        + compute_log_binomial(population - marked, draws - successes)
        - compute_log_binomial(population, draws)
    )
    tails, active, counts = terms.copy(), np.arange(len(terms)), successes
    while len(active):
        remaining_marked, remaining_draws = marked[active] - counts, draws[active] - counts
        counts = counts + 1
        terms *= (
            remaining_marked
            * remaining_draws
            / (counts * (population - marked[active] - remaining_draws + 1))
        )
        tails[active] += terms
        is_active = terms > np.finfo(np.float64).eps * tails[active]
        active, terms, counts = active[is_active], terms[is_active], counts[is_active]
    return tails


def _compute_variances(values: sparse.csr_array) -> NDArray[np.float64]:
    """Return each column's variance from centered values, which is accurate for large offsets."""
    n_rows, n_columns = values.shape
    means = values.sum(axis=0) / n_rows
    squares = np.bincount(values.indices, (values.data - means[values.indices]) ** 2, n_columns)
    return (squares + (n_rows - np.bincount(values.indices, minlength=n_columns)) * means**2) / n_rows


def _compute_bennett_bound(
    sizes: NDArray, differences: NDArray, variances: NDArray, max_deviations: NDArray
) -> NDArray[np.float64]:
    """Bound the probability that the mean of `sizes` random nodes exceeds the overall mean by `differences`.

    `max_deviations` is the largest value minus the mean. Unlike a normal approximation, the bound holds for
    rare words and small dimensions.
    """
    ratios = max_deviations * differences / variances
    return np.exp(-sizes * variances / max_deviations**2 * ((1 + ratios) * np.log1p(ratios) - ratios))


def _adjust_p_values(p_values: NDArray[np.float64], n_tests: int) -> NDArray[np.float64]:
    """Return Benjamini-Hochberg adjusted p-values, where the tests absent from `p_values` have p = 1."""
    order = np.argsort(-p_values)
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.minimum.accumulate(p_values[order] * n_tests / np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
