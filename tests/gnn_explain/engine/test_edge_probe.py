"""Detection of how a model uses its edges."""

import pytest
import torch
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.utils import k_hop_subgraph

from embinterp.errors import EmbinterpError
from gnn_explain import Engine, UnsupportedError, explain
from gnn_explain.benchmarks.training import seed_torch
from tests.gnn_explain.architecture_table import create_engine
from tests.gnn_explain.architectures import create_architecture

pytestmark = pytest.mark.usefixtures("fixed_torch_seed")


class CachingModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.cache = pyg.GCNConv(6, 3), None

    def forward(self, x, edge_index):
        if self.cache is None:
            self.cache = self.conv(x, edge_index)
        return self.cache


@pytest.mark.parametrize("semantics", ["delete", "weight", "message"])
@pytest.mark.parametrize("name", ["SIGN", "SchNet"])
def test_edge_scores_are_rejected_if_edges_are_ignored(name, semantics):
    engine = create_engine(create_architecture(name))
    [instance] = engine.create_instances([0])
    with pytest.raises(UnsupportedError, match="same with every edge deleted"):
        engine.variants(instance, edge_mask=torch.ones(1, instance.n_edges), semantics=semantics)


def test_cached_output_is_rejected(make_graph):
    with pytest.raises(UnsupportedError, match="same with every edge deleted"):
        explain(CachingModel(), make_graph(), "occlusion", nodes=[0])


def test_canceling_messages_do_not_count_as_ignored_edges():
    data = Data(x=torch.tensor([[0.0], [1.0], [-1.0]]), edge_index=torch.tensor([[1, 2], [0, 0]]))
    [result] = explain(pyg.SimpleConv(), data, "occlusion", nodes=[0], output="regression")
    assert result.edge_mask.tolist() == [1, -1]


def test_median_rejects_soft_masks_and_supports_deletion():
    data = Data(
        x=torch.tensor([[0.0], [1.0], [2.0], [9.0], [4.0]]),
        edge_index=torch.tensor([[1, 2, 3, 0], [0, 0, 0, 4]]),
    )
    engine = Engine(pyg.SimpleConv("median"), data, output="regression")
    with pytest.raises(UnsupportedError, match="does not act as a deleted edge"):
        explain(engine, method="saliency", nodes=[0])
    [instance] = engine.create_instances([0])
    for keep, expected in (([1, 1, 1], 2), ([0, 0, 1], 9), ([0, 0, 0], 0)):
        assert engine.variants(instance, edge_mask=torch.tensor([keep]).bool()).item() == expected


def test_message_masks_become_weights_if_edges_bypass_the_layers():
    semantics = {
        name: explain(create_engine(create_architecture(name)), method="gnnexplainer", epochs=1)[0].semantics
        for name in ("MinCutPool", "MPNN")
    }
    assert semantics == {"MinCutPool": "weight", "MPNN": "message"}


@pytest.mark.parametrize(
    ("name", "hops"), [("GCN + GRU, time series", 1), ("Dir-GNN", 2), ("ChebNet", 2), ("LightGCN", 2)]
)
def test_scores_stay_in_the_receptive_field(name, hops):
    architecture = create_architecture(name)
    [result] = explain(create_engine(architecture), method="random", **architecture.targets)
    edge_index = architecture.data.edge_index
    nodes = k_hop_subgraph(result.centers.tolist(), hops - 1, edge_index)[0]
    assert result.edge_mask.bool().equal(torch.isin(edge_index, nodes).any(0))


def test_aggregation_object_is_equivalent_to_its_name(make_graph):
    results = []
    for aggregation in ("mean", pyg.MeanAggregation()):
        with seed_torch(0):
            results += explain(pyg.SAGEConv(6, 3, aggregation), make_graph(), "saliency", nodes=[3])
    assert results[0].edge_mask.any() and results[0].edge_mask.equal(results[1].edge_mask)


def test_dropout_in_evaluation_mode_is_reported(make_graph):
    class AlwaysDropout(nn.Module):
        def forward(self, x, edge_index):
            return nn.functional.dropout(x)

    with pytest.raises(EmbinterpError, match=r"training=self\.training"):
        explain(AlwaysDropout(), make_graph(), nodes=[1])
