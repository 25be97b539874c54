"""The report of a run, in a browser, compared with the Python API."""

import csv
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from PIL import Image

import embinterp
from embinterp.api.run import Run
from embinterp.core.communities import Communities
from embinterp.core.embedding import Embedding
from embinterp.core.graph import Graph
from embinterp.metrics.summary import compute_fit_scores
from embinterp.present import plot_data
from embinterp.present.report import nodes, payload
from tests.browser import (
    VIEWPORTS,
    download_file,
    find_layout_violations,
    read_drawing,
    read_texts,
)

VERSION_1_RUN = Path(__file__).parents[1] / "storage" / "version_1"


def replace_fields(run, **fields):
    record = replace(run._analysis, **fields)
    scores, _ = compute_fit_scores(
        record.graph, record.base, record.embedding, record.communities, dimensions=record.dimensions
    )
    return Run(replace(record, scores=scores))


@pytest.fixture(scope="module")
def noisy(planted):
    """A run with imperfect matches, unlabeled nodes, and a community that spans two dimensions."""
    run, rng = planted(6, 10), np.random.default_rng(1)
    vectors = run.embedding.vectors * rng.uniform(0.3, 1, (60, 9)) + 0.7 * (rng.random((60, 9)) < 0.15)
    vectors[:, :2] *= 0.1
    labels = np.repeat([0, 0, 1, 2, 3, 4], 10)
    labels[::13] = -1
    communities = Communities.from_labels(labels, ["Theory", "a", "b", "c", "e"])
    return replace_fields(
        run, embedding=Embedding(run.graph.ids, vectors.astype("f4")), communities=communities
    )


def search_name(page, query):
    page.fill("#search", query)
    page.press("#search", "Enter")
    return page.text_content("#detail h2")


def read_scores(page):
    return read_texts(page, "#match [data-score] .number")


def format_scores(row):
    return [f"{row[key]:.3f}" for key in ("precision", "recall", "f1", "strict_f1")]


@pytest.mark.parametrize(("width", "theme"), VIEWPORTS)
def test_page_is_usable_and_matches_inspect_at_each_size(load_page, noisy, width, theme):
    page = load_page(noisy.to_html(), width, theme)
    assert find_layout_violations(page) == []
    expected = noisy.inspect(community="Theory")

    page.click("#list button:has-text('Theory')")
    assert len(expected["dimension_set"]["dimensions"]) > 1
    assert read_texts(page, "#match .chips button") == expected["dimension_set"]["dimensions"]
    assert read_scores(page) == format_scores(expected["dimension_set"])
    assert read_texts(page, "#top-nodes .name") == expected["top_nodes"]
    assert find_layout_violations(page) == []
    legend = page.locator(".legend").bounding_box()
    assert width < 1280 or legend["y"] + legend["height"] <= 800

    page.press("#match .chips button", "Enter")
    assert read_scores(page) == format_scores(noisy.inspect(dim=expected["dimension"]))


def test_dimensions_nodes_and_scores_match_inspect(load_page, noisy):
    page = load_page(noisy.to_html())
    for name in ("d3", "d7"):
        expected = noisy.inspect(dim=name)
        assert search_name(page, name) == name
        assert read_texts(page, "#top-nodes .name") == [row["node"] for row in expected["top_nodes"]]
        assert read_texts(page, "#top-nodes .number") == [
            f"{row['value']:.3f}" for row in expected["top_nodes"]
        ]
        assert page.text_content("#match button") == expected["community"]
    for node in ("n0", "n11"):
        expected = noisy.inspect(node=node, top=3)
        assert search_name(page, node) == node
        assert read_texts(page, "#top-dimensions b") == [row["dimension"] for row in expected["dimensions"]]
        assert read_texts(page, "#memberships .number") == [
            f"{row['membership']:.3f}" for row in expected["memberships"]
        ]
    assert f"{noisy.scores['explained_variance']:.0%} of the input" in page.text_content("#fidelity-headline")
    assert f"{noisy.scores['output']['purity']:.3f}" in page.text_content("#scores tr:has-text('Purity')")


def test_heatmap_cell_shows_the_counts_of_its_own_pair(load_page, noisy):
    page = load_page(noisy.to_html())
    page.focus("#heatmap-output button")
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)

    community, dimension = page.text_content("#detail h2"), page.text_content("#match .chips")
    products = noisy.embedding.vectors.astype(float)[noisy.graph.edges].prod(axis=1)
    is_reconstructed = products[:, int(dimension[1:])] > products.mean(axis=1)
    is_inside = (
        noisy.communities.labels()[noisy.graph.edges] == noisy.communities.names.index(community)
    ).all(axis=1)
    masks = (is_inside & is_reconstructed, is_inside & ~is_reconstructed, ~is_inside & is_reconstructed)
    assert read_texts(page, "[data-count] .number") == [str(mask.sum()) for mask in masks]
    assert page.locator("#verdict").count() == 0
    assert (
        page.locator(":focus").get_attribute("aria-label")
        == f"{community}\n{dimension}: F1 {read_scores(page)[2]}"
    )


def test_url_restores_selection_side_and_zoom(load_page, run):
    page = load_page(run.to_html())
    overview = read_drawing(page)
    search_name(page, "d1")
    output = read_drawing(page)
    page.click("#sides [value=input]")
    assert page.text_content("#detail h2").startswith("x")
    for key in ("+", "ArrowLeft"):
        page.press("#drawing", key)
    page.wait_for_url("**/*zoom=1.6%2C-*")
    zoomed = read_drawing(page)
    assert len({overview, output, zoomed}) == 3

    page.reload()
    page.wait_for_selector("#detail h2")
    assert read_drawing(page) == zoomed
    page.click("#sides [value=output]")
    assert page.text_content("#detail h2") == "d1"
    page.go_back()
    page.go_back()
    assert read_drawing(page) == output


def test_input_side_shows_input_dimensions(load_page, run):
    page = load_page(run.to_html(), fragment="side=input&zoom=a,b&dim=unknown")
    assert all(name.startswith("x") for name in read_texts(page, ".legend > span") if name != "none")
    search_name(page, "n5")
    assert read_texts(page, "#top-dimensions b")[0] == f"x{run.base.vectors[5].argmax()}"


def test_click_selects_a_disc_and_pinch_zooms(load_page, planted):
    run = planted(40, 20)
    page, drawn = load_page(run.to_html()), plot_data.get_plot_data(run._analysis)
    read_drawing(page)
    box = page.locator("#drawing").bounding_box()
    centers = np.column_stack([drawn.centers.real, drawn.centers.imag])
    extent = 2 * (np.abs(centers) + drawn.radii[:, None]).max(axis=0)
    size = np.array([box["width"], box["height"]])
    x, y = (size / 2 + ((size - np.array([32, 44])) / extent).min() * centers[7]).tolist()
    page.click("#drawing", position={"x": x, "y": y})
    assert page.text_content("#detail h2") == f"d{drawn.columns[7]}"

    session = page.context.new_cdp_session(page)
    for event_type, distance in (("touchStart", 30), ("touchMove", 60)):
        points = [{"x": box["x"] + 300 + sign * distance, "y": box["y"] + 200} for sign in (-1, 1)]
        session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.wait_for_url("**/*zoom=*")
    assert float(page.url.split("zoom=")[1].split("%")[0]) == pytest.approx(2, abs=0.01)


def test_keyboard_keeps_focus_and_tree_collapses(load_page, planted):
    page = load_page(planted(50, 3).to_html(), fragment="tab=dimensions")
    assert read_texts(page, "#list .name > b") == ["d0", "d1", "background"]
    page.focus("#list button")
    for key in ("Enter", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert page.text_content("#detail h2") == "d2"
    assert page.text_content(":focus .name").startswith("d2 community")
    page.keyboard.press("Tab")
    assert page.text_content(":focus") == "Input"

    search_name(page, "d51")
    page.click("#tabs [value=dimensions]")
    row, box = (page.locator(selector).bounding_box() for selector in ("#list [aria-current=true]", "#list"))
    assert box["y"] <= row["y"] <= box["y"] + box["height"] - row["height"] + 1


def test_downloads_match_members_and_have_a_title_and_legend(load_page, noisy):
    page = load_page(noisy.to_html(), fragment="dim=d3")
    with download_file(page, "Save members as CSV").open(encoding="utf-8-sig") as file:
        rows = [(row["node"], row["dimension"], float(row["membership"])) for row in csv.DictReader(file)]
    expected = noisy.members().query("dimension == 'd3'")
    assert rows == list(expected[["node", "dimension", "membership"]].itertuples(index=False, name=None))

    pixels = np.array(Image.open(download_file(page, "Save image")).convert("L"))
    assert len(pixels) > 2 * page.locator("#drawing").bounding_box()["height"] + 100
    assert pixels[:60].min() < 100 and pixels[-70:].min() < 150


def test_names_remain_text_and_can_be_found(load_page, planted):
    names = [
        "</script><b>x",
        "=1+1",
        "\x1b[31mz",
        "山田\u3000太郎",
        "a\u200db",
        "x" * 60 + "1" + "y" * 60,
        "Éponine",
    ]
    run = planted(names=names, community_names=["<img src=x onerror=alert(1)>"])
    page = load_page(run.to_html())

    assert [search_name(page, name) for name in names[3:]] == names[3:]
    assert [search_name(page, query) for query in ("</SCRIPT", "eponine", "31mz")] == [
        names[0],
        "Éponine",
        "\\x1b[31mz",
    ]
    assert search_name(page, "<img") == "<img src=x onerror=alert(1)>"
    assert page.locator("img, h2 b").count() == 0
    assert '"\'=1+1"' in download_file(page, "Save members as CSV").read_text(encoding="utf-8")


def test_page_and_tab_name_the_graph(load_page, run):
    page = load_page(Run(replace(run._analysis, graph_name="</title><b>g")).to_html())
    assert page.text_content("#title") == "</title><b>g" and page.title().startswith("</title><b>g")


def test_undrawn_nodes_and_unscored_communities_are_found(load_page, planted, monkeypatch):
    monkeypatch.setattr(plot_data, "MAX_NODES", 30)
    monkeypatch.setattr(plot_data, "SAMPLED_NODES", 20)
    monkeypatch.setattr(payload, "MAX_SCORED_COMMUNITIES", 2)
    run = planted(4, 30)
    node = next(f"n{row}" for row in range(1, 10) if row not in plot_data.get_plot_data(run._analysis).nodes)

    page = load_page(run.to_html())
    assert "a sample of 20 of 120 nodes" in page.text_content("figcaption")
    assert search_name(page, node) == node
    search_name(page, "d5")
    assert page.text_content("#match button") == run.inspect(dim="d5")["community"]

    monkeypatch.setattr(nodes, "MAX_NODES", 100)
    page = load_page(run.to_html())
    page.fill("#search", "n")
    page.press("#search", "Enter")
    assert page.locator("#detail h2").count() == 0 and "none with exactly this id" in page.text_content(
        "#list"
    )


def test_bipartite_graph_with_labels_on_one_side_has_no_best_dimension(load_page, run):
    ids = [f"user:{index}" for index in range(25)] + [f"item:{index}" for index in range(15)]
    graph = Graph.from_edges(ids, list(nx.complete_bipartite_graph(25, 15).edges))
    communities = Communities.from_labels([0] * 25 + [-1] * 15, ["adults"])
    sides = {side: Embedding(ids, getattr(run, side).vectors) for side in ("base", "embedding")}
    page = load_page(replace_fields(run, graph=graph, communities=communities, **sides).to_html())

    search_name(page, "adults")
    assert page.text_content("#match") == "none"
    assert read_texts(page, ".legend > span")[-2:] == ["user (25)", "item (15)"]


def test_warnings_and_version_1_runs(load_page, planted):
    page = load_page(planted(noise=True).to_html())
    assert "do not encode" in page.text_content("#warnings")
    assert page.text_content("#headline") == "0 of 4 communities are explained"
    page = load_page(planted(significant=False, source="leiden").to_html())
    assert "no significant communities" in page.text_content("#warnings")
    page = load_page(planted(4, 3, significant=False).to_html())
    assert "too small to test" in page.text_content("#warnings")
    page = load_page(embinterp.load(VERSION_1_RUN).to_html())
    assert page.text_content("#examples") == "east = d0; west = d1"


def test_rotation_run_lists_the_dimensions_that_an_input_feeds(load_page, rotated):
    page = load_page(rotated.to_html(), fragment="side=input&dim=x2")
    feeds = rotated.inspect(dim="x2")["feeds"]
    assert read_texts(page, "#feeds b") == [row["dimension"] for row in feeds]
    assert read_texts(page, "#feeds .number") == [f"{row['weight']:.3f}" for row in feeds]
    search_name(page, "d5")
    assert "residual" in page.text_content("#detail") and page.text_content("#match p") == "none"


def test_rotation_run_ranks_the_dimensions_of_a_node_by_z_score(load_page, rotated):
    embedding = Embedding(rotated.graph.ids, rotated.embedding.vectors + np.float32([0, 9, 0, 0, 0, 0]))
    run = Run(replace(rotated._analysis, embedding=embedding, stored_matches={}, derived_arrays={}))
    page = load_page(run.to_html(), fragment="node=3")
    assert "by z-score" in page.text_content("#detail")
    assert read_texts(page, "#top-dimensions b")[0] == "d0"


def test_notebook_frame_works_in_its_sandbox(load_page, run):
    frame = load_page(run.explore()._repr_html_(), ready_selector="iframe").frame_locator("iframe")
    frame.locator("#list button").nth(1).click()
    assert frame.locator("#detail h2").text_content() == "clique 1"


def test_long_ids_are_truncated_only_beyond_the_limit(monkeypatch):
    names = [f"{index}{'中' * 500}{index}" for index in range(20)]
    assert nodes.escape_names(names) == names
    monkeypatch.setattr(nodes, "MAX_ID_CHARACTERS", 1_000)
    truncated = nodes.escape_names(names)
    assert len("".join(truncated)) <= 1_000 and len(set(truncated)) == 20


def test_rendering_imports_no_plotting_library():
    code = f"import sys, embinterp; embinterp.load({str(VERSION_1_RUN)!r}).to_html(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "embinterp.present.report" in modules and not {"matplotlib", "torch"} & set(modules)
