import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.linear_model import Lasso
from torch_geometric import nn as pyg

from gnn_explain import explain
from gnn_explain.methods.graphlime import fit_hsic_lasso


@pytest.mark.parametrize("columns", [1, 2])
def test_planted_features_are_found_at_any_scale(make_graph, columns):
    data = make_graph(200, 900, width=40)
    data.y = None
    scales = torch.logspace(-3, 3, 40)
    data.x *= scales
    model = pyg.GraphConv(40, columns).requires_grad_(False)
    for weight in model.parameters():
        weight.zero_()
    model.lin_root.weight[0, [4, 31]] = 1 / scales[[4, 31]]
    for result in explain(model, data, "graphlime", nodes=range(5)):
        assert {feature for feature, _ in result.top_features(2)} == {4, 31}
        assert result.details["neighbours"] <= 100


def test_weights_equal_scikit_learns_lasso_on_full_kernels():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(25, 12))
    y = np.tanh(x[:, :3] @ rng.normal(size=(3, 2)))
    centering = np.eye(25) - 1 / 25

    def compute_kernel(values, width):
        centered = centering @ np.exp(-cdist(values, values, "sqeuclidean") / (0.2 * width)) @ centering
        return centered.ravel() / np.linalg.norm(centered)

    design = np.column_stack([compute_kernel(column[:, None] / column.std(), 12) for column in x.T])
    lasso = Lasso(0.1 / 25**2, fit_intercept=False, positive=True, tol=1e-12).fit(
        design, compute_kernel(y, 2)
    )
    assert 1 < np.count_nonzero(lasso.coef_) < 12
    np.testing.assert_allclose(fit_hsic_lasso(x, y, 0.1), lasso.coef_, atol=1e-6)


def test_equal_features_share_a_weight_and_constant_ones_get_none():
    column = np.random.default_rng(0).integers(2, size=(20, 1)) * 1.0
    weights = fit_hsic_lasso(np.hstack([column, 3 * column, np.ones((20, 1))]), column, 0.1)
    np.testing.assert_allclose(weights, [0.45, 0.45, 0], atol=1e-6)


def test_an_isolated_node_has_no_weights(make_case):
    case = make_case("gcn")
    (result,) = explain(case.model, case.data, "graphlime", nodes=[39])
    assert result.details["neighbours"] == 1 and not result.feature_mask.any()
