"""A ranking of new links by the dimensions together with local evidence, calibrated on each graph.

The log score of a pair is linear in features of its inner product, its short paths and its degrees. The
weights maximize the likelihood of edges that are removed from the graph for this purpose, under a softmax
over each endpoint's candidate links.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from embinterp.analysis import link_paths
from embinterp.core.graph import Graph
from embinterp.metrics.link_prediction import compute_pair_scores
from embinterp.metrics.sparsity import Matrix, to_dense
from embinterp.model_selection.bipartite import find_sides
from embinterp.model_selection.edge_split import remove_edges

_VALIDATION_FRACTION = 0.1
_MAX_VALIDATION_EDGES = 2_000
_MAX_QUERIES = 1_000
_SAMPLES_PER_PROPOSAL = 24
_LOW_RANGE = 10  # a second feature per path sum resolves values a tenth of the typical one

# The order is: inner product, six path features and their interaction, two degree features.
_PRIOR_WEIGHTS = np.array([1, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0, 0, 0])
_PATH_WEIGHTS, _DEGREE_WEIGHTS = slice(1, 8), slice(8, 10)
# The vectors were fitted on the validation edges, so their unconstrained exponent would be overestimated.
_WEIGHT_BOUNDS = [(0, 1)] + [(None, None)] * 9


@dataclass(frozen=True, eq=False)
class LinkRanker:
    """The calibrated ranking of one graph. Both factors of a score are 1 for a typical edge.

    Attributes
    ----------
    product_scale, path_scales
        The median positive inner product and path sums of the validation edges.
    weights
        The coefficient of each feature.
    offsets
        The mean log dimension factor and log local factor of the validation edges, before normalization.
    """

    graph: Graph
    vectors: Matrix
    sides: NDArray[np.bool_] | None
    product_scale: float
    path_scales: NDArray[np.float64]
    weights: NDArray[np.float64]
    offsets: tuple[float, float] = (0.0, 0.0)

    @classmethod
    def fit(cls, graph: Graph, vectors: Matrix, seed: int = 0) -> Self:
        """Calibrate the ranking on up to 10% of the edges of `graph`. With few, it stays near a prior."""
        rng, sides = np.random.default_rng(seed), find_sides(graph)
        n_removed = min(int(_VALIDATION_FRACTION * graph.n_edges), _MAX_VALIDATION_EDGES)
        removed = rng.choice(graph.edges, n_removed, replace=False)
        reduced = remove_edges(graph, removed)
        removed = removed[(reduced.degrees[removed] > 0).all(axis=1)]
        if not len(removed):
            return cls(graph, vectors, sides, 1.0, np.ones(5), _PRIOR_WEIGHTS)

        queries = rng.permutation(np.unique(removed))[:_MAX_QUERIES]
        positives = np.vstack([removed, removed[:, ::-1]])
        positives = positives[np.isin(positives[:, 0], queries)]
        pairs = np.vstack([positives, _sample_negatives(graph, reduced, sides, queries, rng)])
        order = np.argsort(pairs[:, 0], kind="stable")
        pairs, is_positive = pairs[order], order < len(positives)

        products = compute_pair_scores(vectors, pairs)
        paths = link_paths.compute_path_features(reduced, *pairs.T)
        scales = [_compute_positive_median(column[is_positive]) for column in (products, *paths.T)]
        ranker = cls(graph, vectors, sides, scales[0], np.array(scales[1:]), _PRIOR_WEIGHTS)
        degrees = np.diff(reduced.adjacency.indptr)[pairs].T
        features = np.vstack(
            [ranker._expand_products(products), ranker._expand_paths(paths), _expand_degrees(*degrees)]
        )
        # The expected number of draws of a negative pair. A walk's probability is its path sum / degree.
        allocations = paths[:, [link_paths.RESOURCE_ALLOCATION, link_paths.THREE_STEP_ALLOCATION]].sum(axis=1)
        expected_draws = _SAMPLES_PER_PROPOSAL * (allocations / degrees[0] + 1 / graph.n_nodes)
        weights = _fit_conditional_logit(
            features, pairs[:, 0], is_positive, np.where(is_positive, 0, -np.log(expected_draws))
        )
        terms = weights * features[:, is_positive].mean(axis=1)
        return replace(ranker, weights=weights, offsets=(terms[0], terms[1:].sum()))

    def compute_log_factors(
        self, sources: NDArray[np.integer], targets: NDArray[np.integer], products: NDArray[np.floating]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the log dimension factor and log local factor of unlinked pairs with inner `products`."""
        paths = link_paths.compute_path_features(self.graph, sources, targets)
        degrees = np.diff(self.graph.adjacency.indptr)
        local = self.weights[_DEGREE_WEIGHTS] @ _expand_degrees(degrees[sources], degrees[targets])
        has_path = np.flatnonzero(
            paths[:, link_paths.COMMON_NEIGHBORS] + paths[:, link_paths.THREE_STEP_PATHS]
        )
        local[has_path] += self.weights[_PATH_WEIGHTS] @ self._expand_paths(paths[has_path])
        return self.weights[0] * self._expand_products(products) - self.offsets[0], local - self.offsets[1]

    def score_pairs(self, pairs: NDArray[np.integer]) -> NDArray[np.float64]:
        """Return the log score of each unlinked pair."""
        return np.add(
            *self.compute_log_factors(pairs[:, 0], pairs[:, 1], compute_pair_scores(self.vectors, pairs))
        )

    def score_rows(self, sources: NDArray[np.intp]) -> NDArray[np.float64]:
        """Return the log score of each source with every node; shape (n_sources, n_nodes)."""
        targets = np.arange(self.graph.n_nodes)
        scores = (self.vectors @ to_dense(self.vectors[sources]).T).T.astype(np.float64, order="C")
        for source, row in zip(sources, scores, strict=True):
            np.add(*self.compute_log_factors(np.full_like(targets, source), targets, row), out=row)
        return scores

    def _expand_products(self, products: NDArray[np.floating]) -> NDArray[np.float64]:
        return np.log1p(np.maximum(products, 0, dtype=np.float64) * (_LOW_RANGE / self.product_scale))

    def _expand_paths(self, paths: NDArray[np.float64]) -> NDArray[np.float64]:
        common, two_step, _, normalized, three_step = (paths / self.path_scales).T
        low_range = np.log1p(_LOW_RANGE * np.array([two_step, three_step, normalized]))
        interaction = low_range[0] * low_range[1] / 4
        return np.vstack([low_range, np.log1p([two_step, three_step, common]), interaction])


def _expand_degrees(
    source_degrees: NDArray[np.integer], target_degrees: NDArray[np.integer]
) -> NDArray[np.float64]:
    """Return the degree features. No validation edge has an isolated endpoint, so degree 0 counts as 1."""
    first, second = np.log1p(np.maximum(source_degrees, 1)), np.log1p(np.maximum(target_degrees, 1))
    return np.array([first + second, first * second])


def _compute_positive_median(values: NDArray[np.float64]) -> float:
    return float(np.median(values[values > 0])) if (values > 0).any() else 1.0


def _sample_negatives(
    graph: Graph,
    reduced: Graph,
    sides: NDArray[np.bool_] | None,
    queries: NDArray[np.integer],
    rng: np.random.Generator,
) -> NDArray[np.integer]:
    """Draw non-edges of `graph` from each query: by two- and three-step walks on `reduced`, and uniformly."""
    indptr, indices = reduced.adjacency.indptr, reduced.adjacency.indices
    sources = np.repeat(queries, _SAMPLES_PER_PROPOSAL)
    walk = [sources]
    for _ in range(3):
        walk.append(indices[rng.integers(indptr[walk[-1]], indptr[walk[-1] + 1])])
    sources, targets = (
        np.tile(sources, 3),
        np.concatenate([*walk[2:], rng.integers(graph.n_nodes, size=len(sources))]),
    )
    is_candidate = (sources != targets if sides is None else sides[sources] != sides[targets]) & (
        graph.adjacency[sources, targets] == 0
    )
    return np.column_stack([sources, targets])[is_candidate]


def _fit_conditional_logit(
    features: NDArray[np.float64],
    queries: NDArray[np.integer],
    is_positive: NDArray[np.bool_],
    log_weights: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Return the MAP weights of a softmax over each query's pairs, under a unit Gaussian around the prior.

    `features` has one column per pair, sorted by `queries`. `log_weights` are importance sampling weights.
    """
    _, starts, groups = np.unique(queries, return_index=True, return_inverse=True)
    targets = is_positive / np.bincount(groups, is_positive)[groups]

    def compute_loss_and_gradient(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logits = weights @ features + log_weights
        logits -= np.maximum.reduceat(logits, starts)[groups]
        logits -= np.log(np.add.reduceat(np.exp(logits), starts))[groups]
        deviation = weights - _PRIOR_WEIGHTS
        return deviation @ deviation / 2 - targets @ logits, deviation + features @ (np.exp(logits) - targets)

    options = {"jac": True, "method": "L-BFGS-B", "bounds": _WEIGHT_BOUNDS, "tol": 1e-6}
    with threadpool_limits(1, "blas"):  # the thread pools of NumPy and SciPy would contend for the cores
        return minimize(compute_loss_and_gradient, _PRIOR_WEIGHTS, **options).x
