"""Invariants that every method must satisfy."""

import copy
import itertools
import random
from dataclasses import fields

import numpy as np
import pytest
import torch
from torch_geometric.explain import Explainer, GNNExplainer

from gnn_explain import UnsupportedError, explain, get_method, load, method_names, save
from gnn_explain.methods import get_method_class

pytestmark = pytest.mark.filterwarnings("ignore:.*collapsed")

NAMES = method_names()
SMALL = {"epochs": 2, "steps": 3, "rollouts": 2, "samples": 8, "draws": 8, "top_k": 1, "stability": 0}


def create_small_method(name):
    known = {spec.name for spec in fields(get_method_class(name))}
    return get_method(name, **{key: value for key, value in SMALL.items() if key in known})


def try_explain(model, data, method, **targets):
    """Return the explanations, or None if the method rejects the model and names an alternative."""
    try:
        return explain(model, data, method, **targets)
    except UnsupportedError as error:
        assert any(name in str(error) for name in NAMES), error
        return None


def get_masks(explanation):
    names = ("edge_mask", "node_mask", "feature_mask", "layer_masks")
    return {name: mask for name in names if (mask := getattr(explanation, name)) is not None}


def take_snapshot(model):
    """Return all of the model's state that an explainer could modify."""

    def freeze_value(value):
        if isinstance(value, torch.Tensor):
            return id(value), value.tolist(), value.requires_grad, freeze_value(value.grad)
        if isinstance(value, dict):
            return {key: freeze_value(part) for key, part in value.items()}
        return [freeze_value(part) for part in value] if isinstance(value, list | tuple) else id(value)

    return [freeze_value(vars(module)) for module in model.modules()]


@pytest.fixture(scope="module")
def in_training(make_graph):
    """A model in the middle of training, with a cache, gradients, batch statistics and a hook."""
    from torch_geometric import nn as pyg

    from gnn_explain.benchmarks.training import seed_torch

    data = make_graph(12, 9)
    with seed_torch(0):
        model = pyg.GCN(6, 8, 2, 3, norm="batch_norm", dropout=0.5, cached=True)
        model.convs[0].register_forward_hook(lambda *_: None)
        model(data.x, data.edge_index).square().sum().backward()
    model.convs[1].bias.requires_grad_(False)
    return model, data


def test_no_method_changes_the_model_the_data_or_the_method_after_it(in_training):
    model, data = in_training
    before, x = take_snapshot(model), data.x.clone()
    alone = {
        name: try_explain(copy.deepcopy(model), data, create_small_method(name), nodes=[2]) for name in NAMES
    }
    usable = [name for name in NAMES if alone[name]]
    # A walk in which every method follows every other once.
    walk = _build_de_bruijn_sequence(len(usable))
    assert len(set(itertools.pairwise(walk))) == len(usable) ** 2
    for index in walk:
        [result] = explain(model, data, create_small_method(usable[index]), nodes=[2])
        torch.testing.assert_close(get_masks(result), get_masks(alone[usable[index]][0]), rtol=0, atol=0)
    assert take_snapshot(model) == before
    assert data.x.equal(x) and not data.x.requires_grad


def _build_de_bruijn_sequence(count):
    words = ([a] + [n for b in range(a + 1, count) for n in (a, b)] for a in range(count))
    return [*itertools.chain(*words), 0]


def test_the_model_survives_an_exception_midway(in_training):
    model, data = in_training
    before, calls = take_snapshot(model), itertools.count()

    def interrupt_forward(model_copy, graph):
        if next(calls) == 5:
            raise KeyboardInterrupt
        return model_copy(graph.x, graph.edge_index)

    with pytest.raises(KeyboardInterrupt):
        explain(model, data, "gnnexplainer", nodes=[2], forward=interrupt_forward)
    assert take_snapshot(model) == before


def test_a_model_that_pygs_explainer_has_used_is_explained_as_before(make_case):
    case = make_case("gcn")
    [before] = explain(case.model, case.data, "saliency", nodes=[3])
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    with torch.random.fork_rng():
        pyg_explainer = Explainer(
            case.model, GNNExplainer(epochs=2), "model", config, edge_mask_type="object"
        )
        pyg_explainer(case.data.x, case.data.edge_index, index=3)
    torch.testing.assert_close(
        get_masks(explain(case.model, case.data, "saliency", nodes=[3])[0]), get_masks(before)
    )


@pytest.mark.parametrize("name", NAMES)
def test_a_seed_decides_the_result_whatever_else_is_in_the_batch(make_case, make_graph, name, tmp_path):
    model, data = make_case("gat" if name == "attention" else "gcn").model, make_graph(24, 16)
    states = torch.get_rng_state(), np.random.get_state()[1].copy(), random.getstate()  # noqa: NPY002
    together = try_explain(model, data, create_small_method(name), nodes=[5, 23, 2, 7], seed=3)
    if together is None:
        assert "node" not in get_method_class(name).tasks
        return
    for result in together[1:3]:
        [alone] = explain(model, data, create_small_method(name), nodes=[result.target], seed=3)
        torch.testing.assert_close(get_masks(result), get_masks(alone), rtol=1e-4, atol=1e-5)
    assert [result.target for result in together] == [5, 23, 2, 7]
    assert torch.get_rng_state().equal(states[0]) and random.getstate() == states[2]
    assert (np.random.get_state()[1] == states[1]).all()  # noqa: NPY002

    save(together, tmp_path / "saved")
    for result, read in zip(together, load(tmp_path / "saved"), strict=True):
        torch.testing.assert_close(get_masks(read), get_masks(result), rtol=0, atol=0)
        assert (read.settings, read.details.keys()) == (result.settings, result.details.keys())


@pytest.mark.parametrize(
    "name", ["saliency", "integrated_gradients", "gnnexplainer", "gradcam", "pgexplainer"]
)
def test_every_model_gets_one_finite_score_per_input_edge_or_an_error(case, name):
    results = try_explain(
        case.model, case.data, create_small_method(name), nodes=[3, case.data.num_nodes - 1]
    )
    assert (results is not None) == (case.maskable or name not in ("gradcam", "pgexplainer"))
    for result in results or ():
        assert all(mask.isfinite().all() for mask in get_masks(result).values())
        assert name == "gradcam" or result.edge_mask.shape == (case.data.num_edges,)
        torch.testing.assert_close(torch.tensor(result.prediction.output), case.output()[result.target])
