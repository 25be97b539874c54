"""Rankings, conversions and plots of an explanation."""

import numpy as np
import pytest
import torch
from matplotlib.text import Annotation
from torch_geometric import nn as pyg
from torch_geometric.data import Data

from gnn_explain import Engine, Explanation, evaluate, explain
from tests.gnn_explain.architecture_table import create_engine
from tests.gnn_explain.architectures import create_architecture, create_hetero_graph

pytestmark = pytest.mark.usefixtures("fixed_torch_seed")


def test_file_size_depends_only_on_the_subgraph(tmp_path):
    ring = torch.arange(50_000)
    data = Data(x=torch.ones(50_000, 2), edge_index=torch.stack([ring, ring.roll(1)]))
    [result] = explain(pyg.GCN(2, 4, 2, 2), data, "gnnexplainer", nodes=[5], epochs=2, output="logits")
    result.save(tmp_path / "one")
    assert (tmp_path / "one").stat().st_size < 5_000
    assert result.edges.tolist() == [6, 7] and Explanation.load(tmp_path / "one").edge_mask.shape == (50_000,)


def test_conversions_and_plot_keep_user_text(make_case, tmp_path):
    case = make_case("gcn")
    [result] = explain(case.model, case.data, "integrated_gradients", nodes=[3])
    graph, best = result.to_networkx(), result.top_edges(1)[0]
    assert graph.edges[best.source, best.target]["score"] == best.score == result.edge_mask.max()
    assert result.to_pyg(case.data).validate() and result.to_pyg().node_mask.shape == case.data.x.shape
    figure = result.plot(tmp_path / "ego.svg", class_names=[r"$\bad{$", "b\x1b", "c"], hops=1)
    neighbors = {3, *case.data.edge_index[0, case.data.edge_index[1] == 3].tolist()}
    assert {int(text.get_text()) for text in figure.axes[0].texts} == neighbors
    assert explain(case.model, case.data, nodes=[39])[0].plot().axes  # An isolated node.


def test_plot_arrows_point_to_the_target():
    data = Data(
        torch.randn(6, 4), torch.tensor([[1, 2, 3, 4, 5, 0], [0, 0, 1, 3, 4, 5]]), y=torch.arange(6) % 3
    )
    [result] = explain(pyg.GraphSAGE(4, 8, 1, 3), data, "occlusion", nodes=[0])
    notes = [note for note in result.plot().axes[0].texts if isinstance(note, Annotation)]
    [target] = [np.array(note.xy) for note in notes if note.get_text() == "0"]
    arrows = [note for note in notes if note.arrow_patch]
    assert len(arrows) == 2
    assert all(np.linalg.norm(a.xy - target) < np.linalg.norm(a.xyann - target) for a in arrows)


def test_other_graph_or_model_is_rejected(make_case):
    case = make_case("gcn")
    results = explain(case.model, case.data, "occlusion", nodes=[3])
    assert evaluate(Engine(case.model, case.data), results, metrics="sufficiency")["sufficiency"].shape == (
        1,
    )
    with pytest.raises(ValueError, match="another order"):
        evaluate(case.model, case.data.sort(), results)
    with pytest.raises(ValueError, match="another order"):
        results[0].to_pyg(case.data.sort())
    with pytest.raises(ValueError, match="another output"):
        evaluate(make_case("sage").model, case.data, results)


@pytest.mark.parametrize(
    "settings", [{"method": "saliency", "times_input": True}, {"method": "occlusion", "of": "features"}]
)
def test_feature_scores_are_separate_per_node_type(settings):
    data = create_hetero_graph()
    model = pyg.to_hetero(pyg.GraphSAGE((-1, -1), 4, 2, 1, act=None), data.metadata())
    x_dict = {node_type: x.clone().requires_grad_() for node_type, x in data.x_dict.items()}
    model(x_dict, data.edge_index_dict)["user"][0, 0].backward()
    expected = {
        node_type: (x * x.grad).sum(0).detach() for node_type, x in x_dict.items()
    }  # The model is linear.
    [result] = explain(model, data, nodes=("user", [0]), output="regression", **settings)
    torch.testing.assert_close(result.feature_mask_dict, expected)
    scores = dict(result.top_features(9, {"item": list("abcd")}))
    assert (
        scores["item", "c"] == pytest.approx(float(expected["item"][2]), abs=1e-5) and ("user", 4) in scores
    )
    with pytest.raises(ValueError, match="4 features of type 'item', but 1 names"):
        result.top_features(names={"item": ["a"]})


@pytest.mark.parametrize("name", ["HGT", "R-GCN"])
def test_top_edges_name_their_relation(name):
    architecture = create_architecture(name)
    data = architecture.data
    [result] = explain(create_engine(architecture), method="random", tied=False, **architecture.targets)
    for edge in result.top_edges(5):
        source, target, score = edge
        if name == "HGT":
            edge_index, source, target = data[edge.edge_type].edge_index, source[1], target[1]
        else:
            edge_index = data.edge_index[:, data.edge_type == edge.edge_type]
        assert [source, target] in edge_index.T.tolist() and score == edge.score
        assert edge._asdict()["edge_type"] == edge.edge_type
