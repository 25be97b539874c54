from dataclasses import replace

import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.utils import stochastic_blockmodel_graph

from gnn_explain import explain
from gnn_explain.benchmarks import get_benchmark
from gnn_explain.benchmarks.cora import train_gcn
from gnn_explain.benchmarks.decoys import decoy_trial
from gnn_explain.benchmarks.training import seed_torch
from gnn_explain.metrics.agreement import correctness


@pytest.fixture(scope="module")
def topic_graph():
    """Three communities whose sparse features correlate weakly with the label."""
    with seed_torch(0):
        y = torch.arange(300) // 100
        edges = stochastic_blockmodel_graph([100] * 3, torch.eye(3) * 0.015 + 0.004)
        x = torch.rand(300, 90) < 0.04 + 0.04 * (torch.arange(90) % 3 == y[:, None])
    return Data(x.float(), edges, y=y)


def test_decoys_are_new_neighbors_of_the_true_class_and_occlusion_finds_them(topic_graph):
    trial = decoy_trial(topic_graph, lambda data: train_gcn(data, epochs=30), targets=8)
    before = train_gcn(topic_graph, epochs=30)[0](topic_graph.x, topic_graph.edge_index).argmax(1)
    after = trial.model(trial.data.x, trial.data.edge_index).argmax(1)
    old, new = (set(map(tuple, data.edge_index.T.tolist())) for data in (topic_graph, trial.data))
    assert len(new) == trial.data.num_edges and "decoy_of" not in topic_graph
    for node in trial.targets:
        decoys = np.flatnonzero(trial.data.decoy_of == node).tolist()
        assert before[node] != topic_graph.y[node] == after[node]
        assert len(decoys) == 10 and (topic_graph.y[decoys] == topic_graph.y[node]).all()
        assert {(decoy, node) for decoy in decoys} <= new - old

    def compute_recall(method):
        explanations = explain(trial.model, trial.data, method, nodes=trial.targets)
        return get_benchmark("cora-decoys").measure(trial, None, None, explanations, 0)["recall"].mean()

    assert compute_recall("occlusion") > compute_recall("random") + 0.2


def test_correctness_counts_decoys_among_the_top_nodes(make_case):
    case = make_case("sage")
    (result,) = explain(case.model, case.data, "random", nodes=[0])
    ranked = [node for node, _ in result.top_nodes(99) if node != 0]
    decoys = [ranked[0], ranked[-1]]
    assert correctness(result, decoys, top=3) == pytest.approx(
        {"precision": 1 / 3, "recall": 1 / 2, "f1": 2 / 5}
    )
    flat = replace(result, node_scores=np.full(len(result.nodes), 0.3))
    assert correctness(flat, decoys, top=3)["recall"] == pytest.approx(3 / len(ranked))
