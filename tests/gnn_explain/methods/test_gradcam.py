"""`gradcam` against known results and brute force."""

import networkx as nx
import torch

from gnn_explain import explain


def test_gradcam_follows_its_formula(make_case):
    case = make_case("gcn-words")
    first, second = case.model.layers
    hidden = first(case.data.x, case.data.edge_index)
    [result] = explain(case.model, case.data, "gradcam", nodes=[3])
    [slopes] = torch.autograd.grad(
        second(hidden.relu(), case.data.edge_index)[3, result.prediction.label], hidden
    )
    near = list(nx.ego_graph(nx.Graph(case.data.edge_index.T.tolist()), 3, 2))
    expected = torch.zeros(len(hidden))
    expected[near] = (hidden[near] @ slopes[near].mean(0)).relu()
    assert expected.any()
    torch.testing.assert_close(result.node_mask, expected)
