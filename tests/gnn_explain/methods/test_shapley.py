"""`shapley` against brute force on the unmodified model, with edges and nodes really deleted."""

import math
from functools import cache
from itertools import combinations

import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data, HeteroData
from torch_geometric.utils import to_undirected

from gnn_explain import explain
from gnn_explain.benchmarks.training import seed_torch

PAIRS = torch.tensor([[0, 0, 1, 1, 2, 3], [1, 2, 2, 3, 4, 4]])


def compute_brute_force_values(value_function, player_count):
    """Return Shapley values by their definition; `value_function` takes a boolean tensor of players."""

    @cache
    @torch.no_grad()
    def get_value(coalition):
        return float(value_function(torch.tensor([index in coalition for index in range(player_count)])))

    values = np.zeros(player_count)
    for player in range(player_count):
        for size in range(player_count):
            weight = 1 / (player_count * math.comb(player_count - 1, size))
            for others in map(frozenset, combinations(set(range(player_count)) - {player}, size)):
                values[player] += weight * (get_value(others | {player}) - get_value(others))
    return values


def add_reverse_edges(pairs):
    return torch.cat([pairs, pairs.flip(0)], 1)


@pytest.mark.parametrize("model_class", [pyg.GCN, pyg.GAT, pyg.GraphSAGE])
def test_node_task_matches_brute_force(model_class):
    with seed_torch(0):
        model, x = model_class(3, 8, 3, 3).eval(), torch.randn(5, 3)
    edge_index = add_reverse_edges(PAIRS)
    [result] = explain(model, Data(x, edge_index), nodes=[0], output="logits")

    def predict(features, edges):
        return model(features, edges)[0].softmax(0)[result.prediction.label]

    def remove_nodes(keep):
        has_edges = keep | (torch.arange(5) == 0)
        return predict(x * keep[:, None], edge_index[:, has_edges[edge_index].all(0)])

    edges = compute_brute_force_values(lambda keep: predict(x, add_reverse_edges(PAIRS[:, keep])), 6)
    features = compute_brute_force_values(lambda keep: predict(x * keep, edge_index), 3)
    assert result.method == "shapley" and all(result.details["exact"].values())
    np.testing.assert_allclose(result.edge_mask, np.tile(edges, 2), atol=1e-6)
    np.testing.assert_allclose(result.node_mask, compute_brute_force_values(remove_nodes, 5), atol=1e-6)
    np.testing.assert_allclose(result.feature_mask, features, atol=1e-6)


class LinkPredictor(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = pyg.GraphSAGE(3, 8, 2)

    def forward(self, x, edge_index, edge_label_index):
        return self.encoder(x, edge_index)[edge_label_index].prod(0).sum(1)


def test_link_task_matches_brute_force():
    with seed_torch(0):
        model, x = LinkPredictor().eval(), torch.randn(5, 3)
    [result] = explain(model, Data(x, PAIRS), links=[(3, 4)], label=1, output="binary_logits")
    link = torch.tensor([[3], [4]])
    expected = compute_brute_force_values(lambda keep: model(x, PAIRS[:, keep], link).sigmoid(), 6)
    np.testing.assert_allclose(result.edge_mask, expected, atol=1e-6)


class MoleculeRegressor(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.conv = nn.Embedding(4, 8), pyg.GCNConv(11, 1)

    def forward(self, z, pos, edge_index, batch):
        return pyg.global_mean_pool(
            self.conv(torch.cat([self.embedding(z), pos], 1), edge_index).tanh(), batch
        )


def test_graph_task_with_integer_features_and_positions_matches_brute_force():
    with seed_torch(0):
        model = MoleculeRegressor().eval()
        data = Data(
            z=torch.tensor([0, 3, 1, 1, 2]), pos=torch.randn(5, 3), edge_index=add_reverse_edges(PAIRS)
        )
    [result] = explain(model, [data], output="regression")

    def predict(graph):
        batch = torch.zeros(len(graph.z), dtype=torch.long)
        return model(graph.z, graph.pos, graph.edge_index, batch) if len(batch) else 0

    nodes = compute_brute_force_values(lambda keep: predict(data.subgraph(keep)), 5)
    edges = compute_brute_force_values(lambda keep: predict(data.edge_subgraph(keep.repeat(2))), 6)
    np.testing.assert_allclose(result.node_mask, nodes, atol=1e-6)
    np.testing.assert_allclose(result.edge_mask[:6], edges, atol=1e-6)


class MovieClassifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = pyg.HeteroConv({
            ("user", "rates", "movie"): pyg.SAGEConv((2, 3), 2),
            ("movie", "follows", "movie"): pyg.SAGEConv(3, 2),
        })  # fmt: skip

    def forward(self, x_dict, edge_index_dict):
        return self.conv(x_dict, edge_index_dict)["movie"]


def test_heterogeneous_graph_matches_brute_force():
    data = HeteroData()
    with seed_torch(0):
        model, data["user"].x, data["movie"].x = (
            MovieClassifier().eval(),
            torch.randn(3, 2),
            torch.randn(3, 3),
        )
    data["user", "rates", "movie"].edge_index = torch.tensor([[0, 1, 2], [0, 0, 0]])
    data["movie", "follows", "movie"].edge_index = torch.tensor([[1, 2], [0, 0]])
    [result] = explain(model, data, nodes=("movie", [0]), label=0, output="logits")

    def remove_edges(keep):
        parts = zip(data.edge_index_dict.items(), keep.split([3, 2]), strict=True)
        return model(data.x_dict, {name: edges[:, part] for (name, edges), part in parts})[0].softmax(0)[0]

    def remove_features(keep):
        x_dict = {"user": data["user"].x * keep[:2], "movie": data["movie"].x * keep[2:]}
        return model(x_dict, data.edge_index_dict)[0].softmax(0)[0]

    np.testing.assert_allclose(result.edge_mask, compute_brute_force_values(remove_edges, 5), atol=1e-6)
    np.testing.assert_allclose(result.feature_mask, compute_brute_force_values(remove_features, 5), atol=1e-6)


def test_sampled_values_are_within_their_standard_errors_of_the_exact_ones():
    with seed_torch(0):
        model, x = pyg.GIN(3, 8, 2, 2).eval(), 3 * torch.randn(7, 3)
    data = Data(x, to_undirected(torch.combinations(torch.arange(7))[:14].T))
    [exact] = explain(model, data, nodes=[0], output="logits", budget=2**14, stability=1)
    [sampled] = explain(model, data, nodes=[0], output="logits", budget=1_000)
    assert exact.details["exact"]["edges"] and not sampled.details["exact"]["edges"]
    z_scores = (sampled.edge_scores - exact.edge_scores) / sampled.edge_errors
    assert np.abs(z_scores).max() < 4 and z_scores.std() > 0.3


@pytest.mark.parametrize("method", ["shapley", "occlusion"])
def test_a_hub_stays_within_its_budget_and_reports_progress(method):
    leaf_count, stages = 6_000, set()
    with seed_torch(0):
        model, x = pyg.GraphConv(2, 2, bias=False).eval(), torch.randn(leaf_count + 1, 2) / 100
    nn.init.eye_(model.lin_rel.weight)
    x[4_321] = torch.tensor([3.0, 0.0])
    data = Data(x, torch.stack([torch.arange(1, leaf_count + 1), torch.zeros(leaf_count, dtype=torch.long)]))
    options = {"label": 0, "output": "logits", "budget": 64, "progress": lambda stage, _: stages.add(stage)}
    [result] = explain(model, data, method, nodes=[0], **options)
    assert result.top_edges(1)[0][:2] == (4_321, 0)
    assert any(stage.endswith("edges") for stage in stages)
    assert result.partial


def test_a_model_that_divides_by_a_zero_degree_gets_finite_scores_and_a_warning():
    class NeighborMean(nn.Module):
        def forward(self, x, edge_index):
            sums = torch.zeros_like(x).index_add(0, edge_index[1], x[edge_index[0]])
            return sums / edge_index[1].bincount(minlength=len(x))[:, None]

    data = Data(torch.tensor([[0.0], [4.0], [2.0]]), torch.tensor([[1, 2, 0, 0], [0, 0, 1, 2]]))
    with pytest.warns(UserWarning, match="NaN or infinite after some removals"):
        [result] = explain(NeighborMean(), data, nodes=[0], output="regression", tied=False)
    assert result.edge_mask.tolist() == pytest.approx([2.5, 0.5, 0, 0])
