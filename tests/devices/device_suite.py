"""Both packages on the device `TEST_DEVICE`. `test_devices.py` runs this file in a process of its own."""

import copy
import os
import runpy
from dataclasses import fields
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric import explain as pyg_explain
from torch_geometric import nn as pyg
from torch_geometric.data import Batch, Data, HeteroData

import embinterp
import gnn_explain
from embinterp.core.settings import Settings
from embinterp.skipgram.train import embed_graph
from gnn_explain import UnsupportedError, evaluate, explain, get_method, method_names
from gnn_explain.analysis.dropping import dropping_curves
from gnn_explain.analysis.layer_masks import LayerMasks
from gnn_explain.benchmarks.models import MotifNet
from gnn_explain.benchmarks.motifs import ba_2motifs
from gnn_explain.benchmarks.training import seed_torch
from gnn_explain.methods import get_method_class

IS_FAKE = os.environ.get("TEST_DEVICE", "fake") == "fake"
DEVICE = (
    runpy.run_path(str(Path(__file__).with_name("fake_device.py")))["DEVICE"]
    if IS_FAKE
    else torch.device(os.environ["TEST_DEVICE"])
)
SMALL_SETTINGS = {"epochs": 2, "steps": 6, "rollouts": 2, "samples": 8, "draws": 8, "budget": 100}

pytestmark = pytest.mark.filterwarnings("ignore:.*collapsed")


@pytest.fixture
def device_generator(monkeypatch):
    """The fake device has no random number generator, so it uses the CPU's."""
    if IS_FAKE:
        cpu_generator = torch.Generator
        monkeypatch.setattr(torch, "Generator", lambda device: cpu_generator())


def make_method(name, **overrides):
    field_names = {spec.name for spec in fields(get_method_class(name))}
    return get_method(
        name, **{key: value for key, value in SMALL_SETTINGS.items() if key in field_names} | overrides
    )


def make_ring_edges(count=12):
    nodes = torch.arange(count)
    return torch.stack([torch.cat([nodes, nodes.roll(1)]), torch.cat([nodes.roll(1), nodes])])


def make_problem(task):
    """Return a model, its data and targets, on the CPU."""
    with seed_torch(0):
        if task == "graphs":
            return MotifNet(10, 2, pooled=True).eval(), ba_2motifs(0, 4), {"graphs": [0, 1]}
        if task == "types":
            data = HeteroData(a={"x": torch.randn(12, 4)}, b={"x": torch.randn(12, 4)})
            data["a", "to", "b"].edge_index = data["b", "to", "a"].edge_index = make_ring_edges()
            model = pyg.to_hetero(pyg.GraphSAGE(4, 8, 2, 3), data.metadata())
            return model.eval(), data, {"nodes": ("a", [3, 5])}
        data = Data(torch.randn(12, 4), make_ring_edges(), y=torch.arange(12) % 3)
        model = (pyg.GAT if task == "links" else pyg.GCN)(4, 8, 2, 3)
        return model.eval(), data, {task: [(0, 5), (1, 2)] if task == "links" else [3, 5]}


def copy_to_device(model, data):
    graphs = [graph.clone().to(DEVICE) for graph in (data if isinstance(data, list) else [data])]
    return copy.deepcopy(model).to(DEVICE), graphs if isinstance(data, list) else graphs[0]


def assert_masks_close(actual, expected):
    for actual_item, expected_item in zip(actual, expected, strict=True):
        for mask in ("edge_mask", "node_mask", "feature_mask", "layer_masks"):
            torch.testing.assert_close(
                getattr(actual_item, mask), getattr(expected_item, mask), rtol=1e-3, atol=1e-5
            )


def test_device_tensors_do_not_mix_with_the_cpus():
    tensor = torch.ones(2, device=DEVICE)
    for invalid_operation in (tensor.numpy, lambda: np.asarray(tensor), lambda: tensor + torch.ones(2)):
        with pytest.raises(RuntimeError if IS_FAKE else (RuntimeError, TypeError)):
            invalid_operation()


@pytest.mark.parametrize("options", [{}, {"dims": 12}, {"objective": "published"}])
def test_fit_gives_the_vectors_of_the_cpu(options, monkeypatch):
    monkeypatch.setattr("embinterp.autoencoder.dine_baseline._EPOCHS", 10)
    embedding = embinterp.embed_nodes("ring-of-cliques")
    actual, expected = (
        embinterp.fit("ring-of-cliques", embedding=embedding, device=name, **options)
        for name in (str(DEVICE), "cpu")
    )
    np.testing.assert_allclose(actual.embedding.vectors, expected.embedding.vectors, atol=1e-2)


@pytest.mark.skipif(not IS_FAKE, reason="a GPU has its own random number generator")
@pytest.mark.parametrize("options", [{}, {"p": 0.01, "q": 300}])
@pytest.mark.parametrize("directed", [False, True])
def test_skipgram_gives_the_vectors_of_cpu_tensors(options, directed, device_generator):
    graph = embinterp.read_graph(
        nx.les_miserables_graph() if not directed else nx.gn_graph(80, seed=0), directed=directed
    )
    actual, expected = (
        embed_graph(graph, Settings(walks=1, length=5, base_dims=8, device=name, **options)).vectors
        for name in (str(DEVICE), "cpu:0")
    )
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"p": 0.5, "q": 2}])
def test_skipgram_is_repeatable_and_separates_cliques(options, device_generator):
    graph = embinterp.read_graph(nx.ring_of_cliques(8, 10))
    settings = Settings(walks=12, length=20, window=3, base_dims=16, device=str(DEVICE), **options)
    first, second = (embed_graph(graph, settings).vectors for _ in range(2))
    np.testing.assert_array_equal(first, second)
    cliques = np.array(graph.ids, int) // 10
    nearest = np.corrcoef(first - first.mean(axis=0)).argsort()[:, -2]
    assert (cliques[nearest] == cliques).mean() > 0.9


@pytest.mark.parametrize("task", ["nodes", "links", "graphs", "types"])
def test_every_method_gives_the_scores_of_the_cpu(task, tmp_path):
    model, data, targets = make_problem(task)
    for name in method_names():
        try:
            expected = explain(model, data, make_method(name), **targets)
        except UnsupportedError:
            continue
        actual = explain(*copy_to_device(model, data), make_method(name), **targets)
        gnn_explain.save(actual, tmp_path / "saved")
        assert_masks_close(gnn_explain.load(tmp_path / "saved"), expected)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("gnnexplainer", {"marginalize": True, "features": "both", "tied": True, "semantics": "weight"}),
        ("integrated_gradients", {"absent": True}),
        ("occlusion", {"of": "features"}),
        ("counterfactual", {"search": "relaxed"}),
        ("graphmask", {"amortized": False}),
        ("pgexplainer", {"objective": "deletion"}),
        ("subgraphx", {"absent": "cut"}),
    ],
)
def test_other_settings_run_on_the_requested_device(name, settings):
    model, data, _ = make_problem("nodes")
    actual = explain(
        model, data, make_method(name, **settings), nodes=torch.tensor([3], device=DEVICE), device=DEVICE
    )
    assert_masks_close(actual, explain(model, data, make_method(name, **settings), nodes=[3]))
    assert next(model.parameters()).device.type == data.x.device.type == "cpu"


def test_metrics_and_analyses_give_the_scores_of_the_cpu():
    def compute_scores(model, data):
        masks = explain(model, data, make_method("graphmask", soft=True), nodes=[3, 5])
        truth = data.edge_index[0] < 4
        gates = (
            make_method("graphmask").fit(model, data, nodes=data.y == 0).mask_graph(model, data, nodes=[3])[0]
        )
        return [
            evaluate(model, data, masks, truth=truth, draws=8),
            evaluate(model, data, explain(model, data, "graphlime", nodes=[3]), draws=8),
            dropping_curves(model, data, masks).to_dict(),
            LayerMasks.of_graph(data, gates).kept,
            gnn_explain.discover_concepts(model, data, k=3).assignments,
            gnn_explain.audit_privacy(model, data, ["saliency"], pairs=4)["methods"],
            gnn_explain.consistency([model, model], data, ["saliency"], nodes=[3], truth=truth),
            [item.adjacency for item in gnn_explain.class_prototypes(model, data, masks, steps=2).values()],
        ]

    model, data, _ = make_problem("nodes")
    torch.testing.assert_close(
        compute_scores(*copy_to_device(model, data)),
        compute_scores(model, data),
        rtol=1e-3,
        atol=1e-4,
        equal_nan=True,
    )


def test_graph_analyses_and_a_batch_give_the_results_of_the_cpu():
    def compute_results(model, graphs):
        counterfactuals = explain(model, Batch.from_data_list(graphs), make_method("counterfactual"))
        generated = gnn_explain.generate(model, graphs, method=make_method("xgnn"))
        return (
            gnn_explain.recourse_rules(graphs, counterfactuals, min_graphs=1),
            [item.to_dict()["edges"] for item in generated],
            gnn_explain.discover_concepts(model, graphs, k=3).assignments.tolist(),
        )

    model, graphs, _ = make_problem("graphs")
    assert compute_results(*copy_to_device(model, graphs)) == compute_results(model, graphs)


def test_pygs_explainer_gets_its_masks_on_the_device():
    model, data = copy_to_device(*make_problem("nodes")[:2])
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    algorithm = gnn_explain.PyGAlgorithm("saliency")
    actual = pyg_explain.Explainer(model, algorithm, "model", config, "attributes", "object")(
        data.x, data.edge_index, index=3
    )
    assert actual.edge_mask.device == DEVICE
    torch.testing.assert_close(
        actual.edge_mask.cpu(), explain(model, data, "saliency", nodes=[3])[0].edge_mask
    )
