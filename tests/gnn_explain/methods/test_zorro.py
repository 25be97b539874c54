from itertools import combinations

import numpy as np
import pytest
import torch
from torch_geometric import nn as pyg
from torch_geometric.data import Data

from gnn_explain import Engine, explain
from gnn_explain.methods._common import noise_evaluation


def compute_reference_fidelity(model, data, node, nodes, features, draws=200):
    """Compute RDT-fidelity on the full graph, with noise that shares no code with the method's."""
    generator = torch.Generator().manual_seed(0)
    mask = torch.outer(nodes, features).bool()
    with torch.no_grad():
        label = model(data.x, data.edge_index)[node].argmax()
        noises = (
            data.x.gather(0, torch.randint(len(mask), mask.shape, generator=generator)) for _ in range(draws)
        )
        return np.mean(
            [model(data.x.where(mask, z), data.edge_index)[node].argmax() == label for z in noises]
        )


def build_star_case(used_features):
    """Build a star whose center has class 1 if its leaves have two ones in `used_features`, as 1 and 2 do."""
    x = torch.zeros(200, 8)
    x[1:3, [2, 5]] = 1
    x[:, 7] = torch.arange(200) % 2
    model = pyg.GraphConv(8, 2).requires_grad_(False)
    for weight in model.parameters():
        weight.zero_()
    model.lin_rel.weight[1, used_features], model.lin_rel.bias[0] = 1, 1.5
    return model, Data(x=x, edge_index=torch.tensor([[1, 2, 3, 4], [0, 0, 0, 0]]))


def test_it_finds_the_planted_nodes_and_feature():
    (result,) = explain(*build_star_case([5]), "zorro", nodes=[0])
    assert result.node_mask.nonzero().ravel().tolist() == [1, 2]
    assert result.feature_mask.nonzero().ravel().tolist() == [5]
    assert result.details["fidelity"] == 1


def test_multiple_explanations_are_disjoint_and_each_is_sufficient():
    (result,) = explain(*build_star_case([2, 5]), "zorro", nodes=[0], explanations=5)
    explanations = result.details["explanations"]
    entry_sets = [
        {(n, f) for n in explanation["nodes"] for f in explanation["features"]}
        for explanation in explanations
    ]
    assert len(explanations) == 2 and not result.partial
    assert not any(first & second for first, second in combinations(entry_sets, 2))
    assert all(len(entries & {(1, 2), (1, 5), (2, 2), (2, 5)}) >= 2 for entries in entry_sets)


def test_the_explanation_is_empty_where_noise_keeps_the_class():
    (result,) = explain(*build_star_case([5]), "zorro", nodes=[9])
    assert not result.node_mask.any() and not result.feature_mask.any() and not result.partial


@pytest.mark.parametrize("name", ["gcn-words", "sage-words", "gat"])
def test_the_reported_fidelity_matches_the_full_graph(make_case, name):
    case = make_case(name)
    rare = case.output().argmax(1).bincount()[case.output().argmax(1)].argmin().item()
    (result,) = explain(case.model, case.data, "zorro", nodes=[rare], draws=200)
    reference_fidelity = compute_reference_fidelity(
        case.model, case.data, rare, result.node_mask, result.feature_mask
    )
    assert reference_fidelity > 0.78 and reference_fidelity == pytest.approx(
        result.details["fidelity"], abs=0.1
    )


def test_shared_noise_gives_the_outputs_of_dense_blending(cora_gcn, monkeypatch):
    monkeypatch.setattr(noise_evaluation, "_MAX_CACHED_VALUES", 0)  # resample at each use
    engine = Engine(*cora_gcn)
    (instance,) = engine.create_instances([44])
    rng = np.random.default_rng(0)
    nodes, features = (rng.random((3, size)) < 0.5 for size in instance.x.shape)
    noise = noise_evaluation.NoiseEvaluator(engine, instance, 5, seed=0, stream=0)
    z = next(noise.iterate_chunks()).noise.to_dense().view(5, *instance.x.shape)
    for row, score in enumerate(noise.compute_fidelity(nodes, features)[1]):
        x = instance.x.where(torch.tensor(np.outer(nodes[row], features[row])), z)
        assert score == pytest.approx(
            engine.variants(instance, x=x).softmax(1)[:, instance.label].mean().item(), 1e-4
        )


def test_a_partial_explanation_reaches_the_fidelity():
    model, data = build_star_case([5])
    (result,) = explain(model, data, "zorro", nodes=[0], budget=100)
    assert result.partial and result.feature_mask.sum() < 8
    assert compute_reference_fidelity(model, data, 0, result.node_mask, result.feature_mask) == 1


def test_sparse_features_are_never_made_dense_for_a_gcn(cora_gcn, monkeypatch):
    monkeypatch.setattr(
        noise_evaluation._PerturbedNoise,
        "_build_dense_matrix",
        lambda _: pytest.fail("the noise was made dense"),
    )
    (result,) = explain(*cora_gcn, "zorro", nodes=[1757], draws=20)
    assert result.details["fidelity"] > 0.6
