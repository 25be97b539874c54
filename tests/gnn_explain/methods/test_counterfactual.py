from itertools import combinations

import pytest
import torch
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from gnn_explain import UnsupportedError, explain


def build_keep_mask(data, pairs, tied=True):
    """Return the mask of the edges that remain after deleting `pairs`."""
    deleted_pairs = {tuple(pair) for pair in pairs} | {tuple(pair[::-1]) for pair in pairs if tied}
    return torch.tensor([tuple(edge) not in deleted_pairs for edge in data.edge_index.T.tolist()])


def find_low_margin_nodes(case):
    """Return the three nodes with the smallest logit margin."""
    top = case.output().topk(2).values
    return (top[:, 0] - top[:, 1]).argsort()[:3].tolist()


def test_every_counterfactual_changes_the_class_and_is_minimal(case):
    for result in explain(
        case.model, case.data, "counterfactual", nodes=find_low_margin_nodes(case), budget=2_000
    ):
        ids, node = result.details["edge_ids"], result.target
        keep = result.edge_mask == 0
        assert case.output(keep)[node].argmax() == result.details["new_label"]
        assert (result.details["new_label"] != result.prediction.label) == result.details["found"]
        for edge, pair in zip(ids, result.details["edges"].tolist(), strict=True):
            restored_edges = (
                ~build_keep_mask(case.data, [pair]) if result.tied else torch.arange(len(keep)) == edge
            )
            top = case.output(keep | restored_edges)[node].log_softmax(0)
            assert top[result.prediction.label] > top.max() - 2e-4


@pytest.mark.parametrize("name", ["gcn", "gin", "gat"])
def test_the_size_is_that_of_brute_force(make_case, make_graph, name):
    case = make_case(name)
    case.data = make_graph(8, 8, seed=2)
    case.data.x *= 5
    pairs = [pair for pair in case.data.edge_index.T.tolist() if pair[0] < pair[1]]
    before, smallest = case.output().argmax(1), torch.zeros(8, dtype=torch.long)
    for size in range(len(pairs), 0, -1):
        for edge_set in combinations(pairs, size):
            smallest[case.output(build_keep_mask(case.data, edge_set)).argmax(1) != before] = size
    results = explain(case.model, case.data, "counterfactual", nodes=range(8))
    assert [result.details["size"] for result in results] == smallest.tolist()
    assert all(result.details["exact"] for result in results)


def build_voting_case(threshold):
    """Build a star whose center is class 1 if over `threshold` of its 20 marked leaves (of 80) are linked."""
    model = pyg.GraphConv(1, 2).requires_grad_(False)
    for weight in model.parameters():
        weight.zero_()
    model.lin_rel.weight[1], model.lin_rel.bias[0] = 4, 4 * threshold
    edges = to_undirected(torch.stack([torch.zeros(80, dtype=torch.long), torch.arange(1, 81)]))
    return model, Data(x=(torch.arange(81) > 60).float()[:, None], edge_index=edges)


def test_beam_search_finds_a_set_too_large_to_enumerate():
    (result,) = explain(*build_voting_case(8.5), "counterfactual", nodes=[0], budget=10_000)
    assert result.details["size"] == 12 and result.details["edges"].max(1).min() > 60
    assert not result.details["exact"] and not result.partial


def test_a_partial_result_is_pruned():
    (result,) = explain(*build_voting_case(8.5), "counterfactual", nodes=[0], budget=150)
    assert result.partial and result.details["size"] == 12


def test_no_counterfactual_within_max_edges_is_an_exact_result():
    (result,) = explain(*build_voting_case(8.5), "counterfactual", nodes=[0], max_edges=2)
    assert not result.details["found"] and result.details["exact"] and not result.edge_mask.any()


def test_the_relaxed_search_is_pruned_to_a_minimal_set():
    (result,) = explain(
        *build_voting_case(15.5), "counterfactual", nodes=[0], search="relaxed", steps=60, lr=1.0
    )
    assert result.details["size"] == 5 and result.details["new_label"] == 0


def test_deletion_produces_the_requested_label(cora_gcn):
    model, data = cora_gcn
    with torch.no_grad():
        top = model(data.x, data.edge_index).topk(3)
        node = int(
            (top.values[:, 0] - top.values[:, 2]).masked_fill(data.edge_index[0].bincount() < 4, 9).argmin()
        )
        third = int(top.indices[node, 2])
        (result,) = explain(model, data, "counterfactual", nodes=[node], label=third)
        assert model(data.x, data.edge_index[:, result.edge_mask == 0])[node].argmax() == third


def test_regression_is_rejected(make_case):
    case = make_case("gcn")
    with pytest.raises(UnsupportedError, match="regression"):
        explain(case.model, case.data, "counterfactual", nodes=[0], output="regression")
