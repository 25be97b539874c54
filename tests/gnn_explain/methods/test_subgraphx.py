from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx

from gnn_explain import Engine, explain
from gnn_explain.benchmarks.training import seed_torch
from gnn_explain.methods._common.connected_coalitions import CoalitionGame

SMALL_GRAPH = nx.Graph([(0, 1), (0, 2), (1, 2), (1, 3), (2, 4), (4, 5)])


@pytest.fixture(scope="module")
def small_case():
    with seed_torch(3):
        return pyg.GCN(4, 8, 3, 2).eval(), Data(
            x=8 * torch.randn(6, 4), edge_index=from_networkx(SMALL_GRAPH).edge_index
        )


def compute_exact_shapley(model, data, members, label, absent):
    """Return the mean marginal contribution over all permutations, by the definition."""
    payoff_cache = {}

    def get_payoff(present):
        if (key := frozenset(present)) not in payoff_cache:
            is_present = torch.tensor([node in key for node in range(6)])
            edges = data.edge_index[:, is_present[data.edge_index].all(0)]
            inputs = (data.x * is_present[:, None], data.edge_index) if absent == "zero" else (data.x, edges)
            payoff_cache[key] = model(*inputs)[0].softmax(0)[label].item()
        return payoff_cache[key]

    orders = permutations([None, *(set(range(6)) - set(members))])
    return np.mean(
        [
            get_payoff([*(before := order[: order.index(None)]), *members]) - get_payoff(before)
            for order in orders
        ]
    )


@pytest.mark.parametrize("absent", ["zero", "cut"])
def test_it_returns_the_connected_subgraph_of_highest_exact_shapley_value(small_case, absent):
    (result,) = explain(
        *small_case, "subgraphx", nodes=[0], max_nodes=3, absent=absent, rollouts=100, samples=400
    )
    subsets = [(0, *rest) for size in range(3) for rest in combinations(range(1, 6), size)]
    connected = [members for members in subsets if nx.is_connected(SMALL_GRAPH.subgraph(members))]
    exact = {
        members: compute_exact_shapley(*small_case, members, result.prediction.label, absent)
        for members in connected
    }
    selected = tuple(result.node_mask.nonzero().ravel().tolist())
    assert selected == max(exact, key=exact.get)
    assert result.details["shapley"] == pytest.approx(exact[selected], abs=1e-6)
    assert result.edge_mask.tolist() == result.node_mask[small_case[1].edge_index].prod(0).tolist()


def test_sampled_values_are_unbiased(small_case):
    engine = Engine(*small_case)
    (instance,) = engine.create_instances([0])
    members = (np.arange(6) < 1)[None]
    games = (CoalitionGame(engine, instance, "zero", np.random.default_rng(seed)) for seed in range(60))
    values = [game.compute_shapley_values(members, 20)[0] for game in games]
    exact = compute_exact_shapley(*small_case, [0], instance.label, "zero")
    assert np.std(values) > 0 and abs(np.mean(values) - exact) < 3 * np.std(values) / 60**0.5


class PairCounter(torch.nn.Module):
    """Its value is the number of edges between marked nodes."""

    def __init__(self):
        super().__init__()
        self.sum = pyg.SimpleConv()

    def forward(self, x, edge_index, batch):
        return pyg.global_add_pool(self.sum(x, edge_index) * x, batch)


@pytest.mark.parametrize(("attached", "budget"), [(True, None), (False, None), (True, 100)])
def test_it_finds_a_planted_motif_in_a_large_graph(attached, budget):
    graph = nx.disjoint_union(nx.barabasi_albert_graph(60, 2, seed=0), nx.cycle_graph(5))
    graph.add_edges_from([(7, 60)] * attached)
    data = Data(x=(torch.arange(65) >= 60).float()[:, None], edge_index=from_networkx(graph).edge_index)
    (result,) = explain(PairCounter(), [data], "subgraphx", budget=budget)
    assert result.partial == bool(budget)
    assert result.node_mask.nonzero().ravel().tolist() == [60, 61, 62, 63, 64]
    assert result.details["shapley"] == pytest.approx(10)
