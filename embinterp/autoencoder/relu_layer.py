"""Training of the coarse and fine dimensions: a sparse non-negative code beside the community layer."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.autoencoder.adam import Adam
from embinterp.autoencoder.config import AutoencoderConfig
from embinterp.autoencoder.losses import compute_edge_loss, compute_input_loss
from embinterp.autoencoder.preprocessing import TrainingData, build_indicator
from embinterp.core.encoder import Matrix, select_top_k_positive

_MAX_SAMPLE_SIZE = 32_768
_INITIAL_RIDGE = 0.002
_INITIAL_THRESHOLD = 0.4


@dataclass(frozen=True, eq=False)
class ReluObjective:
    """The loss of one ReLU unit per cluster of each level. Gradients are evaluated at active units only.

    Attributes
    ----------
    units
        Each node's unit at each level; shape (n_nodes, n_levels).
    is_fine, amplitudes
        For each unit, whether its level is a fine one, and the factor on its activation.
    community_outputs
        The other output columns, which stay fixed, without `degree_factors`. A unit reads a node's input
        and its row of this matrix.
    """

    data: TrainingData
    units: NDArray[np.intp]
    is_fine: NDArray[np.bool_]
    amplitudes: Matrix
    community_outputs: sparse.csr_array
    degree_factors: Matrix
    config: AutoencoderConfig

    def build_features(self, nodes: NDArray[np.integer]) -> Matrix:
        """Return the inputs of `nodes`, their community outputs, and a constant for the bias."""
        ones = np.ones((len(nodes), 1), np.float32)
        return np.hstack([self.data.inputs[nodes], self.community_outputs[nodes].toarray(), ones])

    def compute_edge_gradient(self, parameters: Matrix, edges: NDArray[np.integer]) -> Matrix:
        """Return the gradient of the orthogonality and coverage losses on a batch of `edges`."""
        config, n_units = self.config, len(self.amplitudes)
        nodes, inverse = np.unique(edges.T.ravel(), return_inverse=True)
        first, second = np.split(inverse, 2)
        features = self.build_features(nodes)
        values = features @ (parameters * self.amplitudes)
        is_active = select_top_k_positive(values, config.max_active_units)
        rows, columns = np.divmod(np.flatnonzero(is_active[first] & is_active[second]), n_units)
        endpoints = np.array([first[rows], second[rows]])
        activations = values[endpoints, columns]
        products, fixed = activations[0] * activations[1], self._get_community_columns(features)
        scores = np.bincount(rows, products, len(edges)) + np.vecdot(fixed[first], fixed[second])

        # A dimension reconstructs an edge if its product exceeds the mean. The mask is a soft form of that.
        squared_means = np.square(scores / (n_units + fixed.shape[1]))
        inverse_sums = 1 / (np.square(products) + squared_means[rows] + 1e-12)
        masks = np.square(products) * inverse_sums
        first_units, second_units = self.units[edges.T]
        own_edges, own_levels = np.nonzero(first_units == second_units)
        own_units = first_units[own_edges, own_levels]
        is_own_edge = np.zeros((len(edges), n_units), dtype=bool)
        is_own_edge[own_edges, own_units] = True
        is_own = is_own_edge[rows, columns]
        _, own_slopes, other_slopes = compute_edge_loss(
            np.bincount(columns, masks * is_own, n_units),
            np.bincount(columns, masks, n_units),
            np.bincount(own_units, minlength=n_units),
            config,
        )
        unit_weights = 2 / n_units * np.where(self.is_fine, 1, config.coarse_edge_weight) * self.amplitudes
        slopes = np.where(is_own, own_slopes[columns], other_slopes[columns]) * unit_weights[columns]
        slopes *= products * inverse_sums * (1 - masks)
        return _backpropagate(features, endpoints, np.tile(columns, 2), activations[::-1] * slopes, n_units)

    def compute_node_gradient(self, parameters: Matrix, nodes: NDArray[np.integer]) -> Matrix:
        """Return the gradient of the input and sparsity losses, and of coverage's hinge, on `nodes`."""
        config, n_units = self.config, len(self.amplitudes)
        features, degree_factors = self.build_features(nodes), self.degree_factors[nodes]
        values = features @ (parameters * self.amplitudes)
        is_active = select_top_k_positive(values, config.max_active_units)
        rows, columns = np.divmod(np.flatnonzero(is_active), n_units)
        outputs = np.hstack([values * is_active, self._get_community_columns(features)])
        means = outputs[:, :n_units].mean(axis=0)
        outputs *= outputs >= config.relu_cutoff * outputs.max(axis=1, keepdims=True)
        outputs *= degree_factors[:, None]
        ridge = config.decoder_ridge * float(np.median(self.amplitudes)) ** 2
        slopes = compute_input_loss(outputs, self.data.inputs[nodes], ridge)[1][rows, columns]
        slopes *= config.input_weight * degree_factors[rows]
        slopes += config.sparsity_weight * 2 / len(nodes) * means[columns]
        gradient = _backpropagate(features, rows, columns, slopes * self.amplitudes[columns], n_units)

        # A unit that is inactive on its own cluster gets no other gradient, so coverage includes this hinge.
        rows, columns = np.arange(len(nodes)).repeat(self.units.shape[1]), self.units[nodes].ravel()
        shortfalls = (config.min_member_logit - values[rows, columns] / self.amplitudes[columns]).clip(min=0)
        shortfalls *= config.coverage_weight * config.hinge_weight / n_units / np.bincount(columns)[columns]
        return gradient - _backpropagate(features, rows, columns, shortfalls, n_units)

    def _get_community_columns(self, features: Matrix) -> Matrix:
        return features[:, self.data.inputs.shape[1] : -1]


def train_relu_layer(
    objective: ReluObjective, rng: np.random.Generator, threads: int, report_progress: Callable[[float], None]
) -> tuple[Matrix, Matrix]:
    """Return the weights and bias of the units, without their amplitudes."""
    config, n_nodes = objective.config, len(objective.units)
    parameters = _initialize_parameters(objective, rng)
    optimizer = Adam(parameters, config.relu_learning_rate, config.relu_steps)
    with ThreadPoolExecutor(min(threads, 2)) as executor:
        for step in range(config.relu_steps):
            edges = objective.data.sample_edges(config.batch_size, rng)
            nodes = rng.choice(n_nodes, min(n_nodes, config.batch_size), replace=False)
            edge_gradient = executor.submit(objective.compute_edge_gradient, parameters, edges)
            node_gradient = executor.submit(objective.compute_node_gradient, parameters, nodes)
            optimizer.step(edge_gradient.result() + node_gradient.result())
            report_progress((step + 1) / config.relu_steps)
    return parameters[:-1].copy(), parameters[-1].copy()


def _backpropagate(
    features: Matrix, rows: NDArray, columns: NDArray, slopes: NDArray, n_units: int
) -> Matrix:
    """Return the gradient in the parameters, from the `slopes` in the logits at `rows` and `columns`."""
    entries = slopes.ravel().astype(np.float32), (columns, rows.ravel())
    return (sparse.coo_array(entries, (n_units, len(features))) @ features).T


def _initialize_parameters(objective: ReluObjective, rng: np.random.Generator) -> Matrix:
    """Fine units start from the inputs alone. With the memberships, they would copy a community."""
    inputs, is_fine = objective.data.inputs, objective.is_fine
    n_nodes, n_inputs = inputs.shape
    indicator = sparse.vstack(
        [build_indicator(units - units.min(), np.ones(n_nodes, np.float32)) for units in objective.units.T]
    )
    means = np.hstack([indicator @ inputs, (indicator @ objective.community_outputs).toarray()])
    means /= indicator.sum(axis=1)[:, None]
    sample = objective.build_features(rng.permutation(n_nodes)[:_MAX_SAMPLE_SIZE])[:, :-1]
    parameters = np.zeros((sample.shape[1] + 1, len(is_fine)), np.float32)
    parameters[:, ~is_fine] = _regress_indicators(sample, means[~is_fine])
    parameters[np.ix_([*range(n_inputs), -1], is_fine)] = _regress_indicators(
        sample[:, :n_inputs], means[is_fine, :n_inputs]
    )
    return parameters


def _regress_indicators(features: Matrix, cluster_means: Matrix) -> Matrix:
    """Regress each cluster's indicator on `features`, and rescale so that its members average 1."""
    mean = features.mean(axis=0, dtype=np.float64)
    covariance = (
        features.T @ features / len(features) - np.outer(mean, mean) + _INITIAL_RIDGE * np.eye(len(mean))
    )
    offsets = (cluster_means - mean).T
    weights = np.linalg.solve(covariance, offsets)
    weights *= (1 + _INITIAL_THRESHOLD) / np.maximum((weights * offsets).sum(axis=0), 1e-9)
    return np.vstack([weights, -_INITIAL_THRESHOLD - mean @ weights]).astype(np.float32)
