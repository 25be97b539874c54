"""Every architecture against direct calls of its model, and against its row in the manual."""

import pytest
import torch

from gnn_explain import explain
from tests.gnn_explain.architecture_table import PAGE, create_engine, generate_row
from tests.gnn_explain.architectures import ARCHITECTURES, create_architecture

pytestmark = [pytest.mark.filterwarnings("ignore:Sparse"), pytest.mark.parametrize("name", ARCHITECTURES)]


def test_variants_and_default_method_match_the_model(name):
    architecture = create_architecture(name)
    engine, n_edges = create_engine(architecture), architecture.data.num_edges
    keep = torch.rand(5, n_edges, generator=torch.Generator().manual_seed(0)) < 0.6
    keep[0] = True
    if engine.classifies_edges:
        keep[:, (torch.tensor([0, 1]) == architecture.data.edge_index.T).all(1)] = True
    expected = torch.stack([architecture.compute_output(mask) for mask in keep])
    assert engine.uses_edges == bool((expected != expected[0]).any())
    [result] = explain(engine, **architecture.targets, budget=64, tied=False)
    torch.testing.assert_close(torch.tensor(result.prediction.output), expected[0])
    if not engine.uses_edges:
        assert result.edge_mask is None and (result.node_mask.any() or result.feature_mask.any())
        return

    [instance] = engine.create_instances([result.target])
    for semantics in ["delete"] + ["weight"] * engine.runner.supports_edge_masks("weight"):
        actual = engine.variants(instance, edge_mask=keep[:, instance.edges], semantics=semantics)
        torch.testing.assert_close(actual, expected, atol=1e-5, rtol=1e-4)
    # Shapley values sum to the effect of deleting all players.
    is_kept = torch.ones(n_edges, dtype=torch.bool).index_fill(
        0, torch.tensor(instance.edges[instance.carries]), False
    )
    baseline = engine.variants(instance, edge_mask=is_kept[None, instance.edges])
    change = (
        result.prediction.score
        - engine.output_interpreter.compute_scores(baseline)[0, result.prediction.label]
    )
    assert float(result.edge_mask.sum()) == pytest.approx(float(change), abs=1e-4)


def test_manual_has_the_generated_row(name):
    assert generate_row(name) in PAGE.read_text().splitlines()
