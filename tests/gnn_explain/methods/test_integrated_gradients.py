"""`integrated_gradients` against known results and brute force."""

import numpy as np
import pytest
import torch

from gnn_explain import explain


@pytest.mark.parametrize("name", ["gcn", "sage", "gcn-directed", "gcn-weighted", "global"])
def test_absent_edges_score_what_really_adding_them_does(make_case, name):
    case = make_case(name)
    data, settings = case.data, {"absent": True, "chunk": 1, "steps": 100, "rescore": 3, "features": False}
    if name in ("sage", "global"):  # a mean at a first neighbor, and a model that cannot be batched
        settings |= {"absent": [(7, 3), (9, 3), (3, 3), (10, 4)]}
    [result] = explain(case.model, data, "integrated_gradients", nodes=[3], **settings)
    gains = []
    for pair in result.details["absent_edges"].tolist():
        assert pair not in data.edge_index.T.tolist() and pair[0] != pair[1]
        added = torch.tensor([pair, pair[::-1]] if result.tied else [pair]).T
        extra = {key: torch.cat([data[key], torch.ones(2)]) for key in case.extra}
        output = case.model(data.x, torch.cat([data.edge_index, added], 1), **extra)
        gains.append(output[3].softmax(0)[result.prediction.label].item() - result.prediction.score)
    assert any(gains)
    np.testing.assert_allclose(result.details["absent_scores"], gains, atol=5e-4)
    np.testing.assert_allclose(result.details["absent_gains"], gains[:3], atol=1e-5)


@pytest.mark.parametrize("name", ["sage", "gat", "transformer", "rgcn", "tag", "cheb"])
def test_edge_attributions_add_up_however_a_layer_normalizes(make_case, name):
    case = make_case(name)
    [result] = explain(case.model, case.data, "integrated_gradients", nodes=[3], steps=200, features=False)
    change = result.prediction.score - case.output(slice(0))[3].softmax(0)[result.prediction.label].item()
    assert result.edge_mask.sum().item() == pytest.approx(change, rel=0.02, abs=2e-4)
