"""Subgraphs, batches and masks, compared with the model on the full graph."""

import re

import numpy as np
import pytest
import torch
from torch_geometric import nn as pyg
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.utils import to_dense_batch

from embinterp.errors import EmbinterpError
from gnn_explain import Engine, explain
from tests.gnn_explain.architecture_table import create_engine
from tests.gnn_explain.architectures import Network, create_architecture

pytestmark = pytest.mark.usefixtures("fixed_torch_seed")


TARGETS = [0, 3, 14]


def test_occlusion_matches_edge_deletion(case):
    edges = case.data.edge_index
    results = explain(case.model, case.data, "occlusion", nodes=[*TARGETS, case.data.num_nodes - 1])
    full = case.output().softmax(1)
    drops = []
    for index, (u, v) in enumerate(edges.T):
        is_deleted = torch.arange(edges.shape[1]) == index
        if results[0].tied:
            is_deleted |= (edges[0] == v) & (edges[1] == u)
        drops.append(full - case.output(~is_deleted).softmax(1))
    for result in results:
        expected = torch.stack(drops)[:, result.target, result.prediction.label]
        torch.testing.assert_close(result.edge_mask, expected, atol=1e-5, rtol=0)


def test_binary_weights_match_deletion(case):
    engine = Engine(case.model, case.data)
    batch = engine.create_batch(engine.create_instances([3]))
    keep = torch.rand(batch.n_edges) < 0.6
    expected = batch.run(edge_mask=keep, semantics="delete")
    torch.testing.assert_close(batch.run(edge_mask=keep, semantics="weight"), expected, atol=1e-5, rtol=1e-5)
    torch.testing.assert_close(batch.run(), case.output()[[3]], atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("name", ["gcn", "sage-loops", "gatv2-loops", "gin", "appnp", "gine", "gcn-reversed"])
def test_message_masks_match_pyg(make_case, name):
    case = make_case(name)
    mask = torch.rand(case.data.num_edges, generator=torch.Generator().manual_seed(0))
    engine = Engine(case.model, case.data)
    batch = engine.create_batch(engine.create_instances(TARGETS))
    actual = batch.run(edge_mask=batch.concatenate_values(lambda instance: mask[instance.edges]))

    set_masks(case.model, mask, case.data.edge_index, apply_sigmoid=False)
    torch.testing.assert_close(actual, case.output()[TARGETS])
    clear_masks(case.model)


@pytest.mark.parametrize("name", ["rgcn", "fast-rgcn"])
def test_relational_messages_map_to_their_edges(make_case, name):
    case = make_case(name)
    for layer in case.model.layers:
        layer.aggr, layer.aggr_module = "add", type(layer)(1, 1, 1, aggr="add").aggr_module
    masked, deleted = (
        explain(case.model, case.data, "occlusion", nodes=range(10), semantics=s)
        for s in ("message", "delete")
    )
    for actual, expected in zip(masked, deleted, strict=True):
        torch.testing.assert_close(actual.edge_mask, expected.edge_mask)


def test_intercepted_messages_have_their_edges_and_states(case):
    if not case.maskable:
        return
    engine = Engine(case.model, case.data)
    batch = next(engine.iterate_batches(engine.create_instances(TARGETS)))
    masks = torch.rand(engine.n_layers, batch.n_edges, generator=torch.Generator().manual_seed(0))

    def apply_gates(messages):
        assert len(messages.source_states) == len(messages.target_states) == len(messages.values)
        if messages.layer == 0 and "APPNP" not in repr(case.model):
            endpoints = batch.edge_index[int("target_to_source" in messages.module.flow), messages.edges]
            torch.testing.assert_close(messages.source_states, batch.x[endpoints])
        return messages.values * masks[messages.layer, messages.edges, None]

    torch.testing.assert_close(batch.run(intercept=apply_gates), batch.run(edge_mask=masks))


@pytest.mark.parametrize(
    ("name", "crop"),
    [("sage", "tight"), ("gcn-words", "degrees"), ("gcn-reversed", "wide"), ("global", "whole")],
)
def test_cheapest_exact_subgraph_mode_is_used(make_case, name, crop):
    case = make_case(name)
    assert {instance.crop for instance in Engine(case.model, case.data).create_instances(TARGETS)} == {crop}


def test_variants_match_separate_passes(make_case):
    case = make_case("gcn-words")
    engine = Engine(case.model, case.data)
    [instance] = engine.create_instances([3])
    rng = np.random.default_rng(0)
    edges, nodes = rng.random((5, instance.n_edges)) < 0.7, rng.random((5, instance.n_nodes))
    for output, kept, factors in zip(
        engine.variants(instance, edge_mask=edges, node_mask=nodes), edges, nodes, strict=True
    ):
        x, keep = case.data.x.clone(), torch.ones(case.data.num_edges, dtype=torch.bool)
        x[instance.nodes] *= torch.tensor(factors, dtype=x.dtype)[:, None]
        keep[instance.edges] = torch.tensor(kept)
        torch.testing.assert_close(output, case.model(x, case.data.edge_index[:, keep])[3])


@pytest.mark.parametrize("name", ["HAN", "PMLP"])
def test_global_normalization_is_vectorized(name):
    engine = create_engine(create_architecture(name))
    [instance] = engine.create_instances([0])
    assert not engine.can_stack(instance)
    assert [len(batch) for _, batch in engine.iterate_variant_batches(instance, 20)] == [20]


def test_padding_does_not_leak_between_graphs_of_different_sizes(make_graph):
    def forward(layers, data):
        return to_dense_batch(layers[0](data.x, data.edge_index), data.batch)[0].mean(1)

    model, graphs = Network(forward, pyg.GCNConv(6, 3)), [make_graph(size, size) for size in (6, 12)]
    for result, graph in zip(explain(model, graphs, "random", output="logits"), graphs, strict=True):
        torch.testing.assert_close(torch.tensor(result.prediction.output), model(graph)[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"nodes": [3, 40]}, "node 40 is out of range: the nodes are 0 to 39"),
        ({"nodes": [-1]}, "node -1 is out of range"),
        ({"nodes": [1.5]}, "integers"),
        ({"links": [(1, 2, 3)]}, "links must be pairs"),
        ({"nodes": [1], "links": [(1, 2)]}, "only one of"),
        ({}, "choose nodes=, links= or graphs="),
        ({"nodes": [1], "method": "gnn_explainer"}, "'gnn_explainer'"),
        ({"nodes": [1], "epoch": 5}, "'epoch'"),
        ({"nodes": [1], "epochs": 0}, "epochs must be"),
        ({"nodes": [1], "features": "all"}, "features must be one of"),
        ({"nodes": [1], "label": 3}, "label 3 is out of range"),
        ({"nodes": [1], "hops": 0}, "hops must be a positive integer, got 0"),
        ({"nodes": [1], "seed": -1}, "seed must be"),
        ({"nodes": [1], "device": "cuda:99"}, "cuda:99 is absent"),
    ],
)
def test_invalid_argument_is_named(make_case, arguments, message):
    case = make_case("gcn")
    with pytest.raises(EmbinterpError, match=re.escape(message)):
        explain(case.model, case.data, **{"method": "gnnexplainer"} | arguments)


def test_unknown_engine_option_is_rejected(make_case):
    case = make_case("gcn")
    with pytest.raises(EmbinterpError, match="unknown option 'ouput'"):
        Engine(case.model, case.data, ouput="logits")
