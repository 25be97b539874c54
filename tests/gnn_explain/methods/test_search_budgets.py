"""The contract of all searches: the common interface, a budget, progress reports and the partial flag."""

import numpy as np
import pytest
import torch
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

from gnn_explain import explain, load, save
from gnn_explain.benchmarks.training import seed_torch
from gnn_explain.methods.graphmask import GraphMask

SEARCHES = ["zorro", "counterfactual", "subgraphx", "gnn_lrp"]


@pytest.fixture(scope="module")
def hub_case():
    """Node 0 has 400 neighbors, so that it has more subsets and walks than any search can enumerate."""
    with seed_torch(0):
        spokes = torch.stack([torch.zeros(400, dtype=torch.long), torch.arange(1, 401)])
        edges = to_undirected(torch.cat([spokes, torch.randint(1, 401, (2, 300))], 1))
        x = torch.randn(3_000, 6)
        x[:401] += 3
        model = pyg.GCN(6, 8, 2, 3).eval()
    return model, Data(x=x, edge_index=edges)


@pytest.mark.parametrize("method", SEARCHES)
def test_a_search_respects_its_budget_and_flags_a_partial_result(hub_case, method):
    progress_calls = []
    (result,) = explain(
        *hub_case, method, nodes=[0], budget=300, progress=lambda *call: progress_calls.append(call)
    )
    fractions = [fraction for stage, fraction in progress_calls if stage == "searching"]
    assert result.partial and "partial" in repr(result)
    assert 0 < result.details["runs"] <= 300
    assert fractions and fractions == sorted(fractions) and fractions[-1] <= 1


@pytest.mark.parametrize("method", SEARCHES)
def test_the_smallest_budget_still_gives_a_result(hub_case, method):
    (result,) = explain(*hub_case, method, nodes=[0], budget=1)
    assert result.partial and result.details["runs"] <= 1


@pytest.mark.parametrize("amortized", [True, False])
def test_graphmask_reports_progress_at_every_step(hub_case, amortized):
    method, stages = GraphMask(steps=20, amortized=amortized), []
    method.fit(*hub_case, nodes=[0], progress=lambda stage, _: stages.append(stage))
    explain(*hub_case, method, nodes=[0], progress=lambda stage, _: stages.append(stage))
    assert stages.count("fitting graphmask" if amortized else "optimizing gates") == 2 * 20


def test_the_relaxed_search_does_not_prune_an_edge_set_larger_than_its_budget():
    model = pyg.GraphConv(1, 2).requires_grad_(False)
    for weight in model.parameters():
        weight.zero_()
    model.lin_rel.weight[1], model.lin_rel.bias[0] = 0.001, 0.5
    edge_index = torch.stack([torch.arange(1, 1001), torch.zeros(1000, dtype=torch.long)])
    data, settings = Data(torch.ones(1001, 1), edge_index), {"search": "relaxed", "lr": 1e5, "size_weight": 0}
    (result,) = explain(model, data, "counterfactual", nodes=[0], budget=50, **settings)
    assert result.partial and not result.details["found"] and result.details["runs"] < 10


@pytest.mark.parametrize("method", [*SEARCHES, "graphlime"])
def test_a_small_target_is_complete_repeatable_and_saved(make_case, method, tmp_path):
    case = make_case("gcn")
    together = explain(case.model, case.data, method, nodes=[39, 3], seed=1)
    save(explain(case.model, case.data, method, nodes=[3], seed=1), tmp_path / "one.npz")
    (separate,) = load(tmp_path / "one.npz")
    assert not any(result.partial for result in together)
    for mask in ("edge_mask", "node_mask", "feature_mask"):
        torch.testing.assert_close(getattr(separate, mask), getattr(together[1], mask))


class Pooled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.body = pyg.GCN(6, 8, 2, 3)

    def forward(self, x, edge_index, batch):
        return pyg.global_mean_pool(self.body(x, edge_index), batch)


@pytest.mark.parametrize("method", ["counterfactual", "subgraphx", "zorro"])
@pytest.mark.parametrize("task", ["nodes", "links", "graphs"])
def test_searches_explain_every_task(make_graph, method, task):
    graph = make_graph(10, 10)
    with seed_torch(0):
        model = Pooled() if task == "graphs" else pyg.GCN(6, 8, 2, 3)
    targets = {"nodes": [0], "links": [(0, 5)], "graphs": [0]}[task]
    (result,) = explain(model, [graph] if task == "graphs" else graph, method, **{task: targets})
    mask = result.node_mask if method == "zorro" else result.edge_mask
    assert len(mask) == (graph.num_nodes if method == "zorro" else graph.num_edges)
    assert np.isin(mask, [0, 1]).all() and result.method == method
