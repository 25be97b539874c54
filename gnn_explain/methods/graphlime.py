"""GraphLIME: the features that covary with the prediction in a node's neighborhood."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.engine.subgraph import extract_subgraph
from gnn_explain.methods._base import Method, declare_setting
from gnn_explain.results.scores import Scores

_BLOCK_SIZE = 1 << 18
_VARIANCE = 0.1
"""The variance of the Gaussian kernel, per column of its input matrix."""


@dataclass(kw_only=True)
class GraphLIME(Method):
    r"""Regress the kernel of the predictions near a node on the kernels of single features (HSIC Lasso).

    .. math:: \min_{β ≥ 0} ½ ‖K_y - Σ_j β_j K_j‖² + ρ ‖β‖_1

    Each kernel is centered and has unit norm. Features are standardized, and features that are equal
    throughout the neighborhood split one weight. `β` measures correlation with the output, not causation.
    `details["neighbours"]` is the number of nodes in the fit.

    Attributes
    ----------
    radius
        The neighborhood radius, in hops.
    rho
        The L1 penalty. A higher value selects fewer features.
    samples
        The maximum number of nodes in the fit, including the target. The cost is quadratic in it.

    References
    ----------
    Huang et al., GraphLIME: local interpretable model explanations for graph neural networks, TKDE, 2023.
    """

    name = "graphlime"
    tasks = ("node",)
    needs = ("features", "homogeneous")
    radius: int = declare_setting(2, low=1)
    rho: float = declare_setting(0.1, low=0)
    samples: int = declare_setting(100, low=2, high=1_000)

    def attribute(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        assert engine.graph.x is not None
        for instance in instances:
            nodes = self._sample_neighborhood(instance, instance.create_rng(seed))
            x = engine.graph.x[nodes].double().cpu().numpy()
            y = (
                engine.output_interpreter.compute_scores(engine.runner.reference[nodes].double())
                .cpu()
                .numpy()
            )
            weights = fit_hsic_lasso(
                x, _standardize_columns(y) if engine.output_interpreter.regression else y, self.rho
            )
            yield Scores(features=weights, details={"neighbours": len(nodes)})

    def _sample_neighborhood(self, instance: Instance, rng: np.random.Generator) -> np.ndarray:
        subgraph = extract_subgraph(instance.graph, instance.target, range(1, self.radius + 1), "tight")
        neighbors = np.setdiff1d(subgraph.nodes, np.array(instance.target))
        if len(neighbors) >= self.samples:
            neighbors = rng.choice(neighbors, self.samples - 1, replace=False)
        return np.append(neighbors, instance.target)


def fit_hsic_lasso(x: np.ndarray, y: np.ndarray, rho: float) -> np.ndarray:
    """Return `β` for features `x` and outputs `y`, both with one row per node."""
    weights = np.zeros(x.shape[1])
    varying_columns = np.flatnonzero(np.ptp(x, axis=0))
    output_kernel = _compute_kernels(np.square(y[:, None] - y).sum(2)[None], y.shape[1])[0]
    if not len(varying_columns) or not output_kernel.any():
        return weights
    columns = np.ascontiguousarray(_standardize_columns(x[:, varying_columns]).T.round(9) + 0.0)
    keys = columns.view(f"V{columns[0].nbytes}")[:, 0]
    _, first_columns, unique_ids, counts = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )

    # Inner products of kernels are nonnegative, so a kernel whose product with `K_y` is below `rho` gets 0.
    is_candidate, kernels = [], []
    for block in np.array_split(
        first_columns, min(len(first_columns) * len(x) ** 2 // _BLOCK_SIZE + 1, len(first_columns))
    ):
        block_kernels = _compute_kernels(
            np.square(columns[block, :, None] - columns[block, None]), x.shape[1]
        )
        is_candidate.append(block_kernels @ output_kernel > rho)
        kernels.append(block_kernels[is_candidate[-1]])
    design, beta = np.vstack(kernels).T, np.zeros(len(first_columns))
    if design.size:
        # The extra row adds (εΣβ + ρ/ε)² to the loss, which for small ε is the L1 penalty plus a constant.
        epsilon = 1e-4
        design = np.vstack([design, np.full(design.shape[1], epsilon)])
        beta[np.concatenate(is_candidate)] = nnls(design, np.append(output_kernel, -rho / epsilon))[0]
    weights[varying_columns] = (beta / counts)[unique_ids]
    return weights


def _compute_kernels(squared_distances: np.ndarray, n_columns: int) -> np.ndarray:
    """Return centered, unit-norm Gaussian kernels as upper triangles, scaled to preserve inner products."""
    kernels = np.expm1(squared_distances / (-2 * _VARIANCE * n_columns))
    means = kernels.mean(2)
    rows, cols = np.triu_indices(kernels.shape[1])
    flat = kernels[:, rows, cols] - means[:, rows] - means[:, cols] + means.mean(1, keepdims=True)
    flat *= np.where(rows == cols, 1, 2**0.5)
    norms = np.linalg.norm(flat, axis=1, keepdims=True)
    return flat / np.where(norms > 1e-12, norms, np.inf)


def _standardize_columns(matrix: np.ndarray) -> np.ndarray:
    std = matrix.std(0)
    return (matrix - matrix.mean(0)) / np.where(std > 0, std, 1)
