"""Model signatures for nodes, links and graphs, including heterogeneous ones."""

import pytest
import torch
from torch import nn
from torch_geometric import explain as pyg_explain
from torch_geometric import nn as pyg
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.transforms import ToUndirected

from gnn_explain import Engine, PyGAlgorithm, evaluate, explain
from tests.gnn_explain.architecture_table import create_engine
from tests.gnn_explain.architectures import FOLLOWS, RATED_BY, Network, create_architecture
from tests.gnn_explain.oracles import assert_matches_deletion

pytestmark = pytest.mark.usefixtures("fixed_torch_seed")


SOFT_MASK_METHODS = ["saliency", "integrated_gradients", "gnnexplainer", "pgexplainer"]


def get_fast_settings(name):
    return {"method": name} | ({"epochs": 3} if name.endswith("explainer") else {})


class LinkScorer(nn.Module):
    def __init__(self):
        super().__init__()
        self.gnn = pyg.GCN(6, 8, 2, 4)

    def forward(self, x, edge_index, edge_label_index):
        return self.gnn(x, edge_index)[edge_label_index].prod(0).sum(1)


class EncoderDecoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.gnn = pyg.GraphSAGE(6, 8, 2, 4)

    def encode(self, x, edge_index):
        return self.gnn(x, edge_index)

    def decode(self, z, pairs):
        return z[pairs].prod(0).sum(1)


class DataWrapper(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.gnn = inner

    def forward(self, data):
        return self.gnn(data.x, data.edge_index)


@pytest.mark.parametrize(
    "create_model",
    [
        LinkScorer,
        EncoderDecoder,
        lambda: pyg.GAE(pyg.GCN(6, 8, 2, 4)),
        lambda: pyg.GCN(6, 8, 2, 4),
        lambda: DataWrapper(LinkScorer().gnn),
    ],
)
def test_link_model_styles_match_deletion(make_graph, create_model):
    model, data = create_model().eval(), make_graph()
    data.edge_label = torch.tensor([0, 1])
    encoder = getattr(model, "gnn", getattr(model, "encoder", model))
    results = explain(model, data, "occlusion", links=[(1, 2), (3, 20)], label=1, tied=False)
    assert [result.target for result in results] == [(1, 2), (3, 20)]

    def compute_score(keep):
        return encoder(data.x, data.edge_index[:, keep])[[3, 20]].prod(0).sum().sigmoid()

    assert_matches_deletion(results[1], compute_score, data.num_edges)
    as_columns = explain(model, data, "pgexplainer", links=torch.tensor([[1, 3], [2, 20]]), epochs=1)
    assert [result.target for result in as_columns] == [(1, 2), (3, 20)]


@pytest.mark.parametrize("n_chords", [0, 2])
def test_edge_classifier_explains_the_row_of_the_edge(n_chords):
    def forward(layers, data):
        return layers[1](torch.cat([*layers[0](data.x, data.edge_index)[data.edge_index]], 1))

    def compute_score(keep):
        keep[4] = True
        return model(Data(data.x, data.edge_index[:, keep]))[keep[:4].sum()].softmax(0)[0]

    nodes = torch.arange(8)  # Without chords, the node and edge counts are equal.
    edge_index = torch.cat(
        [torch.stack([nodes, nodes.roll(1)]), torch.tensor([[0, 1], [3, 4]])[:, :n_chords]], 1
    )
    data = Data(torch.randn(8, 4), edge_index, y=torch.arange(8 + n_chords) % 3)
    model = Network(forward, pyg.SAGEConv(4, 5), nn.Linear(10, 3))
    [result] = explain(model, data, "occlusion", links=[(4, 3)], label=0)
    assert_matches_deletion(result, compute_score, data.num_edges)
    with pytest.raises(ValueError, match=r"link \(3, 4\) is not an edge"):
        explain(model, data, links=[(3, 4)])


def test_optional_inputs_are_recorded_and_can_be_withheld(make_graph):
    data, model = make_graph(), pyg.GCN(6, 8, 2, 3)
    data.edge_weight = torch.rand(data.num_edges)
    for inputs, weights in (({}, data.edge_weight), ({"edge_weight": None}, None)):
        [result] = explain(model, data, "saliency", nodes=[3], inputs=inputs)
        assert result.optional_inputs == ["edge_weight"] * (weights is not None)
        torch.testing.assert_close(
            torch.tensor(result.prediction.output), model(data.x, data.edge_index, weights)[3]
        )


class MoleculeClassifier(nn.Module):
    def __init__(self, n_out=2):
        super().__init__()
        self.embed, self.conv, self.head = (
            nn.Linear(6, 8),
            pyg.GINEConv(nn.Linear(8, 8), edge_dim=2),
            nn.Linear(9, n_out),
        )

    def forward(self, x, edge_index, edge_attr, batch, charge):
        x = pyg.global_mean_pool(self.conv(self.embed(x), edge_index, edge_attr).relu(), batch)
        return self.head(torch.cat([x, charge[:, None]], 1)).squeeze()


@pytest.fixture
def molecules(make_graph):
    graphs = [make_graph(size, size, seed=size) for size in (5, 9, 7)]
    for index, graph in enumerate(graphs):
        graph.update({"edge_attr": torch.randn(graph.num_edges, 2), "charge": torch.randn(1)})
        graph.y = torch.tensor([index % 2])
    return graphs


@pytest.mark.parametrize("container", [list, Batch.from_data_list])
def test_graphs_with_edge_and_graph_attributes(molecules, container):
    model, graph = MoleculeClassifier().eval(), molecules[1]
    result = explain(model, container(molecules), "occlusion", graphs=[2, 1], tied=False)[1]

    def compute_score(keep):
        output = model(graph.x, graph.edge_index[:, keep], graph.edge_attr[keep], None, graph.charge)
        return output.softmax(0)[result.prediction.label]

    assert_matches_deletion(result, compute_score, graph.num_edges)


@pytest.mark.parametrize("name", SOFT_MASK_METHODS[:3])
def test_edge_features_are_scored(molecules, name):
    results = explain(MoleculeClassifier(), molecules, edge_features=True, **get_fast_settings(name))
    assert [tuple(result.edge_feature_mask.shape) for result in results] == [
        (g.num_edges, 2) for g in molecules
    ]
    assert all(result.edge_feature_mask.any() for result in results)


def test_pyg_explainer_splits_a_batch_of_graphs(molecules):
    model, batch = MoleculeClassifier(), Batch.from_data_list(molecules)
    config = {"mode": "multiclass_classification", "task_level": "graph", "return_type": "raw"}
    explainer = pyg_explain.Explainer(
        model, PyGAlgorithm("saliency"), "model", config, "attributes", "object"
    )
    result = explainer(
        batch.x, batch.edge_index, **{key: batch[key] for key in ("edge_attr", "batch", "charge")}
    )
    torch.testing.assert_close(
        result.edge_mask, torch.cat([e.edge_mask for e in explain(model, molecules, "saliency")])
    )


@pytest.fixture
def citations():
    data = HeteroData()
    data["author"].x, data["paper"].x, data["paper"].y = (
        torch.randn(12, 3),
        torch.randn(20, 5),
        torch.arange(20) % 3,
    )
    data["author", "writes", "paper"].edge_index = torch.stack([torch.arange(20) % 12, torch.randperm(20)])
    data["paper", "cites", "paper"].edge_index = torch.randint(20, (2, 15))
    return ToUndirected()(data)


class HeteroGAT(nn.Module):
    def __init__(self, types):
        super().__init__()
        self.convs = nn.ModuleList(
            pyg.HeteroConv({key: pyg.GATConv((-1, -1), width, add_self_loops=False) for key in types})
            for width in (8, 3)
        )

    def forward(self, x_dict, edge_index_dict):
        hidden = {key: x.relu() for key, x in self.convs[0](x_dict, edge_index_dict).items()}
        return self.convs[1](hidden, edge_index_dict)


class HANClassifier(nn.Module):
    def __init__(self, metadata):
        super().__init__()
        self.conv = pyg.HANConv(-1, 3, metadata)

    def forward(self, x_dict, edge_index_dict):
        return self.conv(x_dict, edge_index_dict)["paper"]


@pytest.mark.parametrize("style", ["to_hetero", "HeteroConv", "HAN"])
def test_heterogeneous_nodes(citations, style):
    model = {
        "to_hetero": lambda: pyg.to_hetero(pyg.GraphSAGE((-1, -1), 8, 2, 3), citations.metadata()),
        "HeteroConv": lambda: HeteroGAT(citations.edge_types),
        "HAN": lambda: HANClassifier(citations.metadata()),
    }[style]().eval()
    edges = citations.edge_index_dict
    sizes = [endpoints.shape[1] for endpoints in edges.values()]

    def compute_score(keep):
        parts = dict(zip(edges, keep.split(sizes), strict=True))
        output = model(citations.x_dict, {key: endpoints[:, parts[key]] for key, endpoints in edges.items()})
        return (output["paper"] if isinstance(output, dict) else output)[7].softmax(0)[0]

    compute_score(torch.ones(sum(sizes), dtype=torch.bool))  # Initializes the lazy layers.
    targets = {"nodes": ("paper", [2, 7]), "label": 0}
    deleted = explain(model, citations, "occlusion", tied=False, **targets)[1]
    assert_matches_deletion(deleted, compute_score, sum(sizes))
    assert [len(mask) for mask in deleted.edge_mask_dict.values()] == sizes
    assert deleted.top_edges(1)[0].source[0] in citations.node_types
    if style == "HAN":
        assert explain(model, citations, "saliency", **targets)[0].edge_mask.any()
        return
    assert Engine(model, citations, target_type="paper").create_instances([7])[0].crop == "tight"
    for name in SOFT_MASK_METHODS:
        result = explain(model, citations, **get_fast_settings(name), **targets)[1]
        assert result.edge_mask.any() and result.to_pyg(citations).validate()
    [path] = explain(model, citations, "integrated_gradients", nodes=("paper", [7]), steps=200)
    assert path.node_feature_mask_dict["author"].shape == (12, 3)
    assert abs(path.details["gap"]["features"]) < 2e-3
    assert evaluate(model, citations, [path])["rdt_fidelity"].shape == (1,)
    assert path.plot().axes


def test_heterogeneous_links(citations):
    model = HeteroGAT(citations.edge_types).eval()
    states = model(citations.x_dict, citations.edge_index_dict)
    [result] = explain(model, citations, "saliency", links=(("author", "writes", "paper"), [(3, 15)]))
    assert result.target == (3, 15) and result.edge_mask.any()
    assert result.prediction.output[0] == pytest.approx(
        (states["author"][3] @ states["paper"][15]).item(), abs=1e-5
    )


@pytest.mark.parametrize("name", ["HAN", "HGT"])
def test_heterogeneous_attention_is_normalized(name):
    architecture = create_architecture(name)
    [result] = explain(create_engine(architecture), method="attention", **architecture.targets)
    masks = dict(
        zip(result.edge_types, result.layer_masks[1].split(list(result.edge_types.values())), strict=True)
    )
    totals = [masks[key][architecture.data[key].edge_index[1] == 0].sum() for key in (RATED_BY, FOLLOWS)]
    assert float(sum(totals)) == pytest.approx(2 if name == "HAN" else 1)  # HAN normalizes per edge type.


def test_model_without_layers_is_masked_through_edge_weight(make_graph):
    class Scattered(nn.Module):
        def forward(self, x, edge_index, edge_weight=None):
            sent = x[edge_index[0]] * (1 if edge_weight is None else edge_weight[:, None])
            return x.index_add(0, edge_index[1], sent)

    data = make_graph()
    [result] = explain(Scattered(), data, "saliency", nodes=[3], score="output", tied=False, hops=1)
    expected = data.x[data.edge_index[0], result.prediction.label] * (data.edge_index[1] == 3)
    torch.testing.assert_close(result.edge_mask, expected)
    assert len(result.nodes) < data.num_nodes


def test_nonstandard_signatures(make_case):
    case = make_case("gcn")
    [expected] = explain(case.model, case.data, "saliency", nodes=[3])

    class TupleInputModel(nn.Module):
        def __init__(self):
            super().__init__()
            self.gnn = case.model
            self.call = lambda *arguments: self.gnn(*arguments)

        def forward(self, graph, scale):
            return {"logits": self.call(*graph) * scale}

    layers = [(case.model, "x, edge_index -> x"), nn.Identity()]
    for model, options in [
        (DataWrapper(case.model), {}),
        (pyg.Sequential("x, edge_index", layers), {}),
        (TupleInputModel(), {"forward": lambda model, data: model((data.x, data.edge_index), 1)["logits"]}),
    ]:
        [result] = explain(model, case.data, "saliency", nodes=[3], **options)
        torch.testing.assert_close(result.edge_mask, expected.edge_mask)


def test_layer_with_a_head_axis_records_states(make_graph):
    class Heads(pyg.MessagePassing):
        def forward(self, x, edge_index):
            return self.propagate(edge_index, x=x.view(-1, 2, 3))

    steps = [(Heads(node_dim=0), "x, edge_index -> x"), nn.Flatten()]
    flat = pyg.Sequential("x, edge_index", [(pyg.SimpleConv(), "x, edge_index -> x")])
    result, expected = (
        explain(model, make_graph(), "gradcam", nodes=[3])[0]
        for model in (pyg.Sequential("x, edge_index", steps), flat)
    )
    torch.testing.assert_close(result.node_mask, expected.node_mask)
