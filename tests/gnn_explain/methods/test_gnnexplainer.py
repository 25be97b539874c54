"""`gnnexplainer` against known results and brute force."""

from gnn_explain import explain
from gnn_explain.methods.gnnexplainer import GNNExplainer


def test_tied_directions_share_a_score(make_case):
    case = make_case("sage")
    pairs = case.data.edge_index.T.tolist()
    reverse_ids = [pairs.index(pair[::-1]) for pair in pairs]
    [tied], [untied] = (
        explain(case.model, case.data, m, nodes=[3], epochs=5)
        for m in (GNNExplainer.authors(), "gnnexplainer")
    )
    assert tied.edge_mask.equal(tied.edge_mask[reverse_ids]) and not untied.edge_mask.equal(
        untied.edge_mask[reverse_ids]
    )
    assert len({frozenset(edge[:2]) for edge in tied.top_edges(4)}) == 4
    assert tied.hard(top_k=4).edge_mask.sum() == 8


def test_gnnexplainer_respects_its_budget_and_can_marginalize(make_case):
    case = make_case("gcn")
    options = {"nodes": [3], "edge_size": 1.0, "edge_entropy": 0.0, "lr": 0.1, "features": None}
    totals = [
        explain(case.model, case.data, "gnnexplainer", budget=b, **options)[0].edge_mask.sum() for b in (0, 4)
    ]
    assert totals[0] < 1 and 3 < totals[1] < 4.5

    case = make_case("gcn-words")
    options = {"nodes": [3], "epochs": 3, "edges": False}
    [zeroed], [noisy] = (
        explain(case.model, case.data, "gnnexplainer", marginalize=m, **options) for m in (False, True)
    )
    assert (
        not zeroed.node_feature_mask[case.data.x == 0].any()
        and noisy.node_feature_mask[case.data.x == 0].any()
    )
    [both] = explain(case.model, case.data, "gnnexplainer", features="both", **options)
    assert both.node_mask.any() and both.feature_mask.any() and both.node_feature_mask is None
