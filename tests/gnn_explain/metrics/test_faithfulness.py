"""Faithfulness metrics against their definitions."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric.data import Data
from torch_geometric.nn import global_add_pool

from gnn_explain import Engine, evaluate, explain
from gnn_explain.engine.feature_sampling import draw_noise


def test_sufficiency_and_comprehensiveness_equal_real_deletions(make_case):
    case = make_case("gcn-directed")
    [result] = explain(case.model, case.data, "random", nodes=[3])
    ranked = result.edges[np.argsort(-result.edge_scores)]

    def compute_decrease(removed):
        keep = ~torch.isin(torch.arange(case.data.num_edges), torch.tensor(removed))
        return result.prediction.score - case.output(keep)[3].softmax(0)[result.prediction.label].item()

    sizes = [math.ceil(len(ranked) * percent / 100) for percent in (1, 5, 10, 20, 50)]
    actual = evaluate(case.model, case.data, [result, result.hard(top_k=2)])
    assert actual["sufficiency"] == pytest.approx(
        [np.mean([compute_decrease(ranked[k:]) for k in sizes]), compute_decrease(ranked[2:])], abs=1e-5
    )
    assert actual["comprehensiveness"] == pytest.approx(
        [np.mean([compute_decrease(ranked[:k]) for k in sizes]), compute_decrease(ranked[:2])], abs=1e-5
    )
    fractions = result.edge_scores / result.edge_scores.sum()
    assert actual["sparsity"] == pytest.approx([-(fractions * np.log(fractions)).sum(), 2 / len(ranked)])
    assert math.isnan(evaluate(case.model, case.data, result.hard(top_k=0))["sparsity"][0])


@pytest.mark.parametrize("name", ["gcn", "gcn-words"])
def test_rdt_fidelity_equals_resampling_the_full_graph(make_case, name):
    case = make_case(name)
    [result] = explain(case.model, case.data, "random", nodes=[3])
    x, generator = case.data.x, torch.Generator().manual_seed(0)
    mask = torch.outer(result.node_mask, result.feature_mask)
    noise = x.expand(2_000, -1, -1).gather(1, torch.randint(len(x), (2_000, *x.shape), generator=generator))
    with torch.no_grad():
        classes = case.model(x * mask + noise * (1 - mask), case.data.edge_index)[:, 3].argmax(1)
    expected = (classes == result.prediction.label).float().mean().item()
    everything = replace(result, node_scores=np.ones_like(result.node_scores), feature_scores=None)
    actual = evaluate(case.model, case.data, [result, everything], metrics="rdt_fidelity", draws=2_000)
    assert expected < 0.95
    assert actual["rdt_fidelity"] == pytest.approx([expected, 1], abs=0.05)


def test_noise_follows_each_features_own_distribution(make_case):
    case = make_case("gcn-words")
    case.data.x[:, 0], case.data.x[:20, 1] = 1, 7
    engine = Engine(case.model, case.data)
    noise = draw_noise(engine, engine.create_instances([3])[0], 1_000, np.random.default_rng(0)).to_dense()
    torch.testing.assert_close(noise.mean(0), case.data.x.mean(0), atol=0.01, rtol=0.03)


def test_node_explanations_are_measured_by_deleting_nodes():
    class SumOfFeatures(nn.Module):
        def forward(self, x, edge_index, batch):
            return global_add_pool(x, batch)

    graphs = [Data(torch.arange(1.0, 11)[:, None], torch.tensor([[0], [1]]))]
    results = explain(SumOfFeatures(), graphs, "occlusion", of="nodes", output="regression")
    values = evaluate(SumOfFeatures(), graphs, results)
    top_sums = np.array([10, 10, 10, 19, 40])
    assert values["comprehensiveness"] == pytest.approx([top_sums.mean()])
    assert values["sufficiency"] == pytest.approx([55 - top_sums.mean()])
