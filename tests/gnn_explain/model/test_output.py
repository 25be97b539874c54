"""Inference of the output type."""

import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data

from gnn_explain import Engine, explain
from gnn_explain.benchmarks.models import MotifNet
from gnn_explain.benchmarks.motifs import ba_2motifs
from gnn_explain.errors import AmbiguousOutputWarning

pytestmark = pytest.mark.usefixtures("fixed_torch_seed")


@pytest.mark.parametrize(
    ("width", "last", "y", "kind"),
    [
        (3, nn.Identity(), torch.arange(40) % 3, "logits"),
        (3, nn.LogSoftmax(1), None, "log_probs"),
        (3, nn.Softmax(1), None, "probs"),
        (1, nn.Flatten(0), torch.arange(40) % 2, "binary_logits"),
        (1, nn.Sigmoid(), None, "binary_probs"),
        (3, nn.Identity(), torch.ones(40, 3).tril(), "binary_logits"),
        (1, nn.Identity(), torch.linspace(0, 5, 40), "regression"),
        (3, nn.Identity(), torch.linspace(0, 5, 120).view(40, 3), "regression"),
    ],
)
def test_output_type_is_inferred(make_graph, width, last, y, kind):
    data, gnn = make_graph(), pyg.GCN(6, 8, 2, width).eval()
    data.y = y
    model = pyg.Sequential("x, edge_index", [(gnn, "x, edge_index -> x"), last])
    [result] = explain(model, data, "random", nodes=[3])
    raw = gnn(data.x, data.edge_index)[3].detach()
    binary = raw.abs().sigmoid() if width == 1 else raw.max().sigmoid()
    expected = raw[0] if kind == "regression" else binary if "binary" in kind else raw.softmax(0).max()
    assert result.prediction.kind == kind
    assert result.prediction.score == pytest.approx(float(expected), abs=1e-5)


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        ([float("nan")] * 3, "regression"),
        ([0.0] * 3, "regression"),
        ([1.0], "regression"),
        ([0.0, 1.0, 2.5], "regression"),
        ([0.0] * 99 + [1.0], "binary_logits"),
        ([-1.0, 1.0], "binary_logits"),
        ([1], "binary_logits"),
    ],
)
def test_single_column_is_a_logit_only_with_binary_labels(labels, kind):
    [graph] = ba_2motifs(0, 1)
    graphs = [Data(graph.x, graph.edge_index, y=torch.tensor([label])) for label in labels]
    assert Engine(MotifNet(10, 1, pooled=True), graphs, "graph").output_interpreter.kind == kind


def test_unlabeled_logits_warn_at_the_call_site(make_graph, recwarn):
    model, data = pyg.GCN(6, 8, 2, 3), make_graph()
    Engine(model, data)
    del data.y
    Engine(model, data, output="logits")
    assert not [warning for warning in recwarn if warning.category is AmbiguousOutputWarning]
    with pytest.warns(AmbiguousOutputWarning, match='output="regression"') as caught:
        explain(model, data, "random", nodes=[0])
    assert caught[0].filename == __file__
