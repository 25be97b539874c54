"""GraphMask and the information bottleneck."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.distributions import Normal, kl_divergence
from torch_geometric import nn as pyg
from torch_geometric.data import HeteroData

from gnn_explain import Engine, explain, load, load_method, save
from gnn_explain.benchmarks.stars import generate_star_graphs, train_star_model
from gnn_explain.benchmarks.training import seed_torch
from gnn_explain.errors import InputError, SettingsError, UnsupportedError
from gnn_explain.methods._common import hard_concrete, lagrangian
from gnn_explain.methods.graphmask import GraphMask
from gnn_explain.methods.information_bottleneck import InformationBottleneck, compute_noise_divergence

NODES = [0, 3, 7, 39]
DEEP_MODELS = {
    "gcn": lambda: pyg.GCN(6, 8, 3, 3),
    "gat": lambda: pyg.GAT(6, 8, 3, 3, heads=4),
    "sage": lambda: pyg.GraphSAGE(6, 8, 4, 3),
}


def build_deep_case(name, make_graph):
    with seed_torch(0):
        return DEEP_MODELS[name]().eval(), make_graph()


@pytest.fixture(scope="module")
def stars():
    graphs = generate_star_graphs(4200, seed=5)
    model, accuracy = train_star_model(graphs[:4000], graphs[4000:], seed=5, epochs=10)
    assert accuracy == 1
    return Engine(model, graphs, "graph"), graphs


def compute_precision_recall(explanations, graphs):
    selected = torch.cat([result.edge_mask for result in explanations]) > 0.5
    truth = torch.cat([graphs[result.target].edge_truth for result in explanations])
    return truth[selected].double().mean(), selected[truth].double().mean()


def test_open_gates_reproduce_every_model(case):
    if not case.maskable:
        with pytest.raises(UnsupportedError, match=r"graphmask.*occlusion"):
            explain(case.model, case.data, "graphmask", nodes=[0])
        return
    method = GraphMask(steps=0).fit(case.model, case.data, nodes=range(10))
    for result in explain(case.model, case.data, method, nodes=[0, 3, 7]):
        np.testing.assert_allclose(result.details["masked_output"], case.output()[result.target], atol=1e-5)


@pytest.mark.parametrize("name", DEEP_MODELS)
@pytest.mark.parametrize("settings", [{}, {"gate": "bilinear"}, {"amortized": False}], ids=str)
def test_deep_and_multi_head_models_are_reproduced_and_then_masked(name, settings, make_graph):
    model, data = build_deep_case(name, make_graph)
    before = model(data.x, data.edge_index).detach()
    untrained = explain(model, data, "graphmask", nodes=NODES, steps=0, **settings)
    trained = explain(model, data, "graphmask", nodes=NODES, steps=20, scale=10, tolerance=0.5, **settings)
    for start, end in zip(untrained, trained, strict=True):
        np.testing.assert_allclose(start.details["masked_output"], before[start.target], atol=1e-5)
        assert end.layer_masks.shape == (model.num_layers, data.num_edges)
        assert start.layer_masks[-1].bool().equal(data.edge_index[1] == start.target)
        assert (end.layer_masks <= start.layer_masks).all()
        assert end.details["masked_output"].argmax() == before[end.target].argmax()
    assert sum(result.layer_masks.sum() for result in trained) < sum(
        result.layer_masks.sum() for result in untrained
    )
    assert model(data.x, data.edge_index).equal(before)


@pytest.mark.parametrize("amortized", [True, False])
def test_the_masked_output_is_that_of_the_formula(amortized, make_graph):
    with seed_torch(0):
        layers = [pyg.GraphConv(6, 5), pyg.GraphConv(5, 3)]
    model = pyg.Sequential(
        "x, edge_index", [(layers[0], "x, edge_index -> x"), (layers[1], "x, edge_index -> x")]
    )
    data = make_graph()
    sources, targets = data.edge_index
    explanations = explain(
        model, data, "graphmask", nodes=range(8), steps=40, tolerance=0.3, amortized=amortized
    )
    for result in explanations:
        x = data.x
        for layer, z, b in zip(
            layers, result.layer_masks[..., None], result.details["baselines"].values(), strict=True
        ):
            messages = z * x[sources] + (1 - z) * torch.tensor(b)
            x = layer.lin_rel(torch.zeros_like(x).index_add(0, targets, messages)) + layer.lin_root(x)
        np.testing.assert_allclose(result.details["masked_output"], x[result.target].detach(), atol=1e-4)
    assert 0 < np.concatenate([result.edge_scores for result in explanations]).mean() < 1


def test_amortization_removes_hindsight_bias(stars):
    engine, graphs = stars
    method = GraphMask(repair=False).fit(engine, graphs=range(3000))
    assert (
        min(compute_precision_recall(explain(engine, method=method, graphs=range(4000, 4200)), graphs))
        >= 0.98
    )

    separate = explain(engine, method=GraphMask(amortized=False), graphs=range(4000, 4050))
    assert all(result.details["preserved"] for result in separate)
    assert compute_precision_recall(separate, graphs)[1] < 0.5


def test_the_bottleneck_keeps_the_ground_truth_edges(stars):
    engine, graphs = stars
    method = InformationBottleneck().fit(engine, graphs=range(2000))
    assert (
        min(compute_precision_recall(explain(engine, method=method, graphs=range(4000, 4200)), graphs)) > 0.8
    )


def test_the_bottleneck_costs_the_divergence_of_two_gaussians():
    logits, message, mean, std = torch.tensor([-3.0, 0.2, 4.0]), 1.7, 0.4, 0.6
    gate = logits.sigmoid()
    expected = kl_divergence(Normal(gate * message + (1 - gate) * mean, (1 - gate) * std), Normal(mean, std))
    actual = compute_noise_divergence(logits, torch.tensor(((message - mean) / std) ** 2))
    torch.testing.assert_close(actual, expected, atol=1e-5, rtol=1e-4)


def test_expected_l0_is_the_probability_that_a_gate_is_not_clipped_to_zero():
    logits = torch.tensor([-2.0, 0.0, 2.0]).repeat(20_000, 1).requires_grad_()
    noise = torch.from_numpy(hard_concrete.sample_logistic_noise(np.random.default_rng(0), logits.shape))
    gates = hard_concrete.sample_gates(logits, noise)
    gates.sum().backward()
    assert set(gates.unique().tolist()) == {0, 1}
    not_clipped = ((logits.grad > 0) | (gates == 1)).double().mean(0)
    np.testing.assert_allclose(not_clipped, hard_concrete.compute_expected_l0(logits[0].detach()), atol=0.01)


def test_defaults_give_sparse_masks_that_keep_every_class(cora_gcn):
    explanations = explain(*cora_gcn, "graphmask", nodes=range(0, 2708, 20))
    assert all(result.details["masked_output"].argmax() == result.prediction.label for result in explanations)
    assert np.mean([result.edge_scores.mean() for result in explanations]) < 0.7
    assert np.mean([result.details["reopened"] > 0 for result in explanations]) < 0.12


@pytest.mark.parametrize("method_class", [GraphMask, InformationBottleneck])
def test_fused_adam_fits_the_same_gates_as_unfused_adam(method_class, make_case, monkeypatch):
    case = make_case("gcn-words")  # sparse features give a transposed weight gradient

    def fit_parameters():
        method = method_class(steps=3, tolerance=1).fit(case.model, case.data, nodes=range(30))
        return list(method.network_.parameters())

    actual = fit_parameters()
    monkeypatch.setattr(lagrangian, "create_adam", torch.optim.Adam)
    torch.testing.assert_close(actual, fit_parameters(), atol=1e-3, rtol=0)


def test_the_accuracy_criterion_gives_sparser_masks_within_its_tolerance(cora_gcn):
    model, data = cora_gcn
    nodes = torch.arange(0, 2708, 4)
    accuracy = (model(data.x, data.edge_index).argmax(1) == data.y)[nodes].double().mean()
    masks, outputs = zip(
        *(
            GraphMask(steps=100, criterion=criterion)
            .fit(model, data, nodes=nodes)
            .mask_graph(model, data, nodes=nodes)
            for criterion in ("agreement", "accuracy")
        ),
        strict=True,
    )
    assert masks[1].sum() < 0.9 * masks[0].sum()
    assert (outputs[1].argmax(1) == data.y[nodes]).double().mean() > 0.9 * accuracy


def test_only_the_accuracy_criterion_reads_labels_and_never_test_labels(make_case):
    case = make_case("gcn")
    case.data.test_mask = torch.ones(40, dtype=torch.bool)
    with pytest.raises(InputError, match="outside test_mask"):
        explain(case.model, case.data, "graphmask", nodes=[0], criterion="accuracy")
    with pytest.raises(UnsupportedError, match="node or graph classification"):
        explain(case.model, case.data, "graphmask", links=[(0, 1)], criterion="accuracy")
    with pytest.raises(SettingsError, match="amortized=True"):
        GraphMask(criterion="accuracy", amortized=False)
    del case.data.test_mask
    expected = GraphMask(steps=10).fit(case.model, case.data, nodes=range(40)).network_.state_dict()
    case.data.y = case.data.y.roll(1)
    actual = GraphMask(steps=10).fit(case.model, case.data, nodes=range(40)).network_.state_dict()
    torch.testing.assert_close(actual, expected, atol=0, rtol=0)


def test_node_states_with_leading_dimensions_are_gated(make_graph):
    with seed_torch(0):
        model, data = pyg.ARMAConv(6, 3, num_stacks=3, num_layers=2).eval(), make_graph()
    expected = model(data.x, data.edge_index).detach()
    untrained, trained = (
        explain(model, data, "graphmask", nodes=NODES, steps=steps, scale=50, tolerance=0.5, output="logits")
        for steps in (0, 20)
    )
    for before, after in zip(untrained, trained, strict=True):
        np.testing.assert_allclose(before.details["masked_output"], expected[before.target], atol=1e-5)
        assert after.details["masked_output"].argmax() == expected[after.target].argmax()
    assert sum(result.layer_scores.sum() for result in trained) < sum(
        result.layer_scores.sum() for result in untrained
    )


def test_repair_only_opens_gates_of_changed_predictions(make_graph):
    model, data = build_deep_case("sage", make_graph)
    model.convs[-1].lin_l.bias.data -= model(data.x, data.edge_index).mean(0).detach()
    method = GraphMask(steps=20, scale=100, tolerance=0.9).fit(model, data, nodes=range(40))
    repaired = explain(model, data, method, nodes=range(40))
    method.repair = False
    raw = explain(model, data, method, nodes=range(40))
    assert not all(result.details["preserved"] for result in raw)
    for before, after in zip(raw, repaired, strict=True):
        assert after.details["masked_output"].argmax() == after.prediction.label
        assert (after.layer_scores >= before.layer_scores).all()
        assert (after.details["reopened"] == 0) == before.details["preserved"]


@pytest.mark.parametrize("settings", [{}, {"amortized": False}], ids=str)
def test_a_mask_does_not_depend_on_the_other_targets(settings, make_case):
    case = make_case("gcn-double")
    together = explain(case.model, case.data, "graphmask", nodes=NODES, steps=30, seed=3, **settings)
    (separate,) = explain(case.model, case.data, "graphmask", nodes=[3], steps=30, seed=3, **settings)
    assert separate.layer_masks.equal(together[1].layer_masks)
    np.testing.assert_allclose(separate.details["masked_output"], together[1].details["masked_output"])


@pytest.mark.parametrize("method_class", [GraphMask, InformationBottleneck])
def test_a_saved_method_gives_the_same_masks_and_rejects_another_model(method_class, make_case, tmp_path):
    case, other = make_case("rgcn"), make_case("gcn-norm-jk")
    method = method_class(steps=20).fit(case.model, case.data, nodes=range(30))
    method.save(tmp_path / "gates")
    save(explain(case.model, case.data, method, nodes=NODES), tmp_path / "masks")
    reloaded = explain(case.model, case.data, load_method(tmp_path / "gates"), nodes=NODES)
    assert all(
        a.layer_masks.equal(b.layer_masks) for a, b in zip(reloaded, load(tmp_path / "masks"), strict=True)
    )
    with pytest.raises(InputError, match="different layers"):
        explain(other.model, other.data, method, nodes=NODES)


@pytest.mark.parametrize(
    "targets", [{"nodes": list(range(12))}, {"links": [(0, 3), (5, 9), (7, 1)]}], ids=str
)
def test_mask_graph_agrees_with_the_subgraph_masks(targets, make_case):
    case = make_case("gin")
    method = GraphMask(steps=30, repair=False, tolerance=0.3).fit(case.model, case.data, **targets)
    mask, outputs = method.mask_graph(case.model, case.data, **targets)
    assert not mask.all()
    for result, output in zip(explain(case.model, case.data, method, **targets), outputs, strict=True):
        assert (result.layer_masks <= mask).all()
        np.testing.assert_allclose(result.details["masked_output"], output, atol=1e-5)


def test_regression_masks_are_invariant_to_the_output_scale(make_graph):
    with seed_torch(0):
        model, data = pyg.GIN(6, 8, 2, 1).double(), make_graph()
    data.x, data.y = data.x.double(), None

    def compute_masks(scale):
        def forward(model, data):
            return scale * model(data.x, data.edge_index)

        explanations = explain(
            model, data, "graphmask", nodes=NODES, steps=40, amortized=False, forward=forward
        )
        assert all(result.details["preserved"] for result in explanations)
        return torch.stack([result.layer_masks for result in explanations])

    assert compute_masks(1).equal(compute_masks(1024))


def test_each_edge_type_of_a_heterogeneous_model_has_its_gate():
    widths, pairs = {"a": 4, "b": 7}, ["ab", "bb", "ba"]  # no message of the last reaches a target

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = pyg.HeteroConv(
                {(u, "to", v): pyg.SAGEConv((widths[u], widths[v]), 3) for u, v in pairs}
            )

        def forward(self, x_dict, edge_index_dict):
            return self.conv(x_dict, edge_index_dict)

    with seed_torch(0):
        model, data = Model(), HeteroData()
        data["a"].x, data["b"].x = torch.randn(12, 4), torch.randn(12, 7)
        for u, v in pairs:
            data[u, "to", v].edge_index = torch.randint(12, (2, 30))
    expected = model(data.x_dict, data.edge_index_dict)["b"].detach()
    for result in explain(model, data, "graphmask", nodes=("b", [0, 5]), steps=20):
        assert [len(baseline) for baseline in result.details["baselines"].values()] == [4, 7, 7]
        assert result.details["masked_output"].argmax() == expected[result.target].argmax()
