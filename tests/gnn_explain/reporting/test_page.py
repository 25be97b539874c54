"""The report of explanations, in a browser, compared with the Python API."""

import pytest
import torch
from torch_geometric import nn as pyg
from torch_geometric.data import HeteroData
from torch_geometric.transforms import ToUndirected
from torch_geometric.utils import from_smiles

from gnn_explain import explain
from gnn_explain.errors import InputError, SettingsError
from gnn_explain.reporting import report
from gnn_explain.results.comparison import Comparison, Interval, MethodSummary
from tests.browser import (
    VIEWPORTS,
    download_file,
    find_layout_violations,
    read_drawing,
    read_texts,
)


@pytest.fixture(scope="module")
def nodes(make_graph):
    """A one-layer model, its data, three explanations and their page."""
    torch.manual_seed(0)
    model, data = pyg.GraphSAGE(6, 8, 1, 3).eval(), make_graph(n_nodes=20, n_edges=110)
    results = explain(model, data, "integrated_gradients", nodes=[3, 7, 11])
    methods = [
        MethodSummary("shapley", "edges", Interval(0.5, 0.4, 0.6), Interval(0.1, 0, 0.2), 0.9, 0.02, True)
    ]
    comparison = Comparison("node", 3, methods, {"attention": "no attention layer"})
    return model, data, results, report(results, model=model, data=data, comparison=comparison).page


class Recommender(torch.nn.Module):
    def __init__(self, metadata):
        super().__init__()
        self.encoder = pyg.to_hetero(pyg.GraphSAGE(2, 4, 2, aggr="sum"), metadata)

    def forward(self, x_dict, edge_index_dict, edge_label_index):
        z = self.encoder(x_dict, edge_index_dict)
        return (z["user"][edge_label_index[0]] * z["movie"][edge_label_index[1]]).sum(-1)


class PooledGCN(pyg.GCN):
    def forward(self, x, edge_index, batch=None):
        return pyg.global_add_pool(super().forward(x, edge_index), batch)


@pytest.mark.parametrize(("width", "theme"), VIEWPORTS)
def test_page_is_usable_and_matches_the_explanation_at_each_size(load_page, nodes, width, theme):
    *_, results, html = nodes
    page = load_page(html, width, theme)
    page.click("#list button >> nth=1")
    assert page.text_content("#prediction").endswith(f"{results[1].prediction.score:.3f}")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")

    edges = [edge for edge in results[2].top_edges(5) if edge.score > 0]
    assert read_texts(page, "#supporting .name") == [f"{edge.source} – {edge.target}" for edge in edges]
    assert read_texts(page, "#supporting .number")[0] == f"{edges[0].score:.3g}"
    assert f"{edges[0].source} – {edges[0].target}" in page.text_content("#sentence")
    assert read_texts(page, "#features .name")[0] == f"feature {results[2].top_features(1)[0][0]}"
    assert read_texts(page, "#top-nodes .name")[0] == str(results[2].top_nodes(1)[0][0])
    assert "0.500 0.400 to 0.600" in page.text_content("#comparison")
    assert find_layout_violations(page) == []


def test_slider_shows_the_models_output_on_edited_graphs(load_page, nodes):
    model, data, (result, *_), html = nodes
    page = load_page(html)
    initial_drawing = read_drawing(page)
    for key in ("Home", "ArrowRight"):
        page.press("#top-k", key)

    pairs = [{edge.source, edge.target} for edge in result.top_edges(2)]
    is_top = torch.tensor([set(pair) in pairs for pair in data.edge_index.T.tolist()])
    expected = [
        model(data.x, data.edge_index[:, mask])[3].softmax(0)[result.prediction.label].item()
        for mask in (is_top, ~is_top)
    ]
    only, random_only, without, random_without = map(float, read_texts(page, "#deletion td"))
    assert [only, without] == pytest.approx(expected, abs=6e-4)
    assert only > random_only and without < random_without

    drawing = read_drawing(page)
    page.reload()
    assert page.input_value("#top-k") == "2" and read_drawing(page) == drawing != initial_drawing
    page.click("#list button >> nth=1")
    page.go_back()
    assert page.text_content("#prediction").startswith("Node 3:")
    assert download_file(page, "Save image").read_bytes().startswith(b"\x89PNG")


def test_link_has_named_paths_and_names_remain_text(load_page):
    data = HeteroData(user={"x": torch.ones(2, 2)}, movie={"x": torch.ones(2, 2)})
    data["user", "rates", "movie"].edge_index = torch.tensor([[0, 1, 1], [0, 0, 1]])
    data["user"].node_names, data["movie"].node_names = ["Ann", "</script><b>Bob"], ["Alien", "Brazil"]
    data = ToUndirected()(data)
    model = Recommender(data.metadata())
    for parameter in model.parameters():
        torch.nn.init.constant_(parameter, 0.1)
    results = explain(model, data, "occlusion", links=(("user", "rates", "movie"), [(0, 1)]))

    page = load_page(report(results, model=model, data=data).page)

    assert page.text_content("#prediction").startswith("Ann → Brazil: link")
    assert read_texts(page, "#paths li") == ["Ann rates Alien; </script><b>Bob rates both Alien and Brazil"]
    assert {"explained link", "user", "movie"} <= set(read_texts(page, ".legend > span"))
    assert find_layout_violations(page) == []


def test_molecules_have_a_grid_and_named_bonds(load_page):
    pytest.importorskip("rdkit")
    graphs = [from_smiles(smiles) for smiles in ("CC#N", "c1ccccc1C=O", "O")]
    for graph in graphs:
        graph.x = graph.x.float()
    results = explain(PooledGCN(9, 4, 1, 2), graphs, "random")

    page = load_page(report(results, data=graphs).page, 390)

    assert set(read_texts(page, "#supporting .name")) == {"C0–C1", "C1≡N2"}
    page.click("#molecules button >> nth=2")
    assert page.text_content("#prediction").startswith("Molecule 2")
    assert find_layout_violations(page) == []


@pytest.mark.parametrize("method", ["gradcam", "graphlime", "shapley"])
def test_any_kind_of_scores_is_reported(load_page, nodes, method):
    model, data, *_ = nodes
    [result] = explain(model, data, method, nodes=[3])
    page = load_page(report(result, model=model, data=data).page)
    assert page.text_content("#sentence").startswith("The strongest evidence")
    assert page.locator("#deletion").count() == (method != "graphlime")


def test_invalid_arguments_are_rejected_and_other_files_are_kept(nodes, tmp_path):
    _, data, results, _ = nodes
    with pytest.raises(InputError, match="1 to 2,000"):
        report([])
    with pytest.raises(SettingsError, match="node_names has 1 names"):
        report(results, node_names=["a"])
    with pytest.raises(InputError, match="the explanation of node 3"):
        report(results, model=pyg.GraphSAGE(6, 8, 1, 3), data=data)
    (path := tmp_path / "notes.html").write_text("mine")
    with pytest.raises(ValueError, match="overwrite"):
        report(results, path)
    assert report(results, path, overwrite=True).page == path.read_text(encoding="utf-8")
