"""`occlusion` against known results and brute force."""

import pytest
import torch

from gnn_explain import explain


@pytest.mark.parametrize("of", ["nodes", "features"])
def test_occluding_features_equals_zeroing_them(make_case, of):
    case = make_case("gcn-words")
    [result] = explain(case.model, case.data, "occlusion", nodes=[3], of=of)
    scores = result.node_mask if of == "nodes" else result.feature_mask
    for index, score in enumerate(scores.tolist()):
        x = case.data.x.index_fill(int(of == "features"), torch.tensor(index), 0)
        p = case.model(x, case.data.edge_index)[3].softmax(0)[result.prediction.label].item()
        assert score == pytest.approx(result.prediction.score - p, abs=1e-5)
