"""Our masks against PyG's and Captum's, on the whole graph."""

import copy

import numpy as np
import pytest
import torch
from scipy.stats import spearmanr
from torch_geometric import explain as pyg

from gnn_explain import PyGAlgorithm, UnsupportedError, explain

NODE_MODEL = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
NODE_MASK_TYPES = {"entries": "attributes", "nodes": "object", "features": "common_attributes", None: None}


def create_explainer(case, algorithm, node_mask_type=None):
    return pyg.Explainer(copy.deepcopy(case.model), algorithm, "model", NODE_MODEL, node_mask_type, "object")


@pytest.mark.parametrize(
    ("name", "features"),
    [
        ("gcn-words", "entries"),
        ("gcn", None),
        ("sage", "nodes"),
        ("gatv2-loops", "features"),
        ("gin", "entries"),
    ],
)
def test_gnnexplainer_equals_pygs_from_equal_initial_values(make_case, name, features):
    case, initial = make_case(name), {}

    class Recording(pyg.GNNExplainer):
        def _initialize_masks(self, *args):
            super()._initialize_masks(*args)
            initial["edge_logits"] = self.edge_mask.detach().clone()
            initial["feature_logits"] = None if features is None else self.node_mask.detach().clone()

    with torch.random.fork_rng():
        torch.manual_seed(0)
        expected = create_explainer(case, Recording(), NODE_MASK_TYPES[features])(
            case.data.x, case.data.edge_index, index=3
        )
    actual = explain(case.model, case.data, "gnnexplainer", nodes=[0, 3], features=features, **initial)[
        1
    ].to_pyg()
    torch.testing.assert_close(actual.edge_mask, expected.edge_mask, atol=1e-5, rtol=0)
    if features:
        torch.testing.assert_close(actual.node_mask, expected.node_mask, atol=1e-5, rtol=0)


@pytest.mark.parametrize("name", ["gcn-words", "gat"])
@pytest.mark.parametrize(
    ("captum_method", "method", "settings"),
    [
        ("IntegratedGradients", "integrated_gradients", {"steps": 50, "joint": True}),
        ("Saliency", "saliency", {"absolute": True}),
        ("InputXGradient", "saliency", {"times_input": True}),
    ],
)
def test_gradients_equal_captums(make_case, name, captum_method, method, settings):
    case = make_case(name)
    expected = create_explainer(case, pyg.CaptumExplainer(captum_method), "attributes")(
        case.data.x, case.data.edge_index, index=3
    )
    same = {"semantics": "message", "score": "output", "tied": False}
    [actual] = explain(case.model, case.data, method, nodes=[3], **same, **settings)
    torch.testing.assert_close(actual.edge_mask, expected.edge_mask.float(), atol=1e-5, rtol=0)
    torch.testing.assert_close(actual.node_feature_mask, expected.node_mask.float(), atol=1e-5, rtol=0)


def test_attention_matches_the_layers_weights_despite_self_loops(make_case):
    case = make_case("gatv2-loops")
    x, edge_index = case.data.x, case.data.edge_index
    hidden = case.model.convs[0](x, edge_index).relu()
    _, (endpoints, weights) = case.model.convs[1](hidden, edge_index, return_attention_weights=True)
    weights_by_edge = dict(zip(map(tuple, endpoints.T.tolist()), weights.mean(1).tolist(), strict=True))
    expected = [weights_by_edge[u, v] if v == 3 else 0 for u, v in edge_index.T.tolist()]
    [actual] = explain(case.model, case.data, "attention", nodes=[3])
    assert (3, 3) in map(tuple, edge_index.T.tolist())
    torch.testing.assert_close(actual.layer_masks[1], torch.tensor(expected))
    assert actual.details["heads"][0].shape == (len(actual.details["edges"]), 2)


def test_integrated_gradients_add_up_and_predict_deletion_on_cora(cora_gcn):
    model, data = cora_gcn
    with torch.no_grad():
        variants = (data.x, data.edge_index), (0 * data.x, data.edge_index), (data.x, data.edge_index[:, :0])
        full, no_features, no_edges = (model(*inputs).softmax(1) for inputs in variants)
    for result in explain(model, data, "integrated_gradients", nodes=range(0, 2708, 300), steps=200):
        at = result.target, result.prediction.label
        assert float(result.node_mask.sum()) == pytest.approx(float((full - no_features)[at]), rel=0.01)
        assert float(result.edge_mask.sum()) == pytest.approx(
            float((full - no_edges)[at]), rel=0.01, abs=1e-6
        )

    nodes = range(0, 2708, 50)
    gradients = explain(model, data, "integrated_gradients", nodes=nodes, features=False)
    correlations = []
    for actual, deleted in zip(gradients, explain(model, data, "occlusion", nodes=nodes), strict=True):
        if len(edges := actual.edges[actual.carries]) >= 5:
            correlations.append(spearmanr(actual.edge_mask[edges], deleted.edge_mask[edges]).statistic)
    assert np.median(correlations) >= 0.8


@pytest.mark.parametrize("features", NODE_MASK_TYPES)
def test_our_methods_are_algorithms_of_pygs_explainer(make_case, features):
    case = make_case("gcn")
    explainer = create_explainer(case, PyGAlgorithm("gnnexplainer", epochs=5), NODE_MASK_TYPES[features])
    result = explainer(case.data.x, case.data.edge_index, index=3)
    [direct] = explain(case.model, case.data, "gnnexplainer", nodes=[3], epochs=5, features=features)
    assert result.validate()
    torch.testing.assert_close(result.edge_mask, direct.edge_mask)
    torch.testing.assert_close(result.get("node_mask"), direct.to_pyg().get("node_mask"))
    assert len(pyg.fidelity(explainer, result)) == 2


def test_pygs_explainer_is_told_which_mask_a_method_lacks(make_case):
    case = make_case("gcn")
    with pytest.raises(UnsupportedError, match="gradcam gives no edge_mask"):
        create_explainer(case, PyGAlgorithm("gradcam"))(case.data.x, case.data.edge_index, index=3)
