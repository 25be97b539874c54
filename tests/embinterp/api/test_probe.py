import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import embinterp
from embinterp import Communities, Embedding
from embinterp.present.probe import plot_probe
from tests.embinterp.factories import convert_graph

GRAPH = convert_graph(nx.gnm_random_graph(400, 1600, seed=0))
LABELS = np.arange(400) % 4
NOISE = np.random.default_rng(0).normal(size=(400, 6))


def probe_vectors(vectors, **options):
    results = embinterp.probe(
        GRAPH, Embedding(GRAPH.ids, vectors), communities=Communities.from_labels(LABELS), **options
    )
    return results.set_index("property")


def test_noise_and_shuffled_controls_score_at_chance():
    results = probe_vectors(NOISE)
    assert list(results.index) == ["degree", "pagerank", "clustering", "core number", "communities"]
    assert (results.filter(regex="predictability|variance") < 0.08).all(axis=None)


def test_only_the_planted_property_is_encoded():
    degree_results = probe_vectors(np.column_stack([NOISE, np.log1p(GRAPH.degrees)]))
    assert degree_results.at["degree", "predictability"] > 0.99
    assert degree_results.at["communities", "predictability"] < 0.08
    # The one-hot columns have a total variance of 4 * 0.75, and the noise has 3.
    results = probe_vectors(np.hstack([2 * np.eye(4)[LABELS], NOISE[:, :3]]))
    assert results.at["communities", "predictability"] == 1 and results.at["degree", "predictability"] < 0.08
    assert results.at["communities", "variance_explained"] == pytest.approx(0.5, abs=0.03)
    assert (results.filter(like="shuffled") < 0.08).all(axis=None)


def test_each_attribute_column_is_one_property_of_the_nodes_that_have_it(tmp_path):
    table = pd.DataFrame(
        {"node": GRAPH.ids, "age": 40 + NOISE[:, 0], "$\\team$": np.array(list("abc"))[np.arange(400) % 3]}
    )
    results = probe_vectors(NOISE, attributes=table[:300], plot=tmp_path / "probe.png")
    attributes = results[5:]
    assert attributes["metric"].to_dict() == {"attribute age": "r2", "attribute $\\team$": "kappa"}
    assert attributes["nodes"].tolist() == [300, 300]
    assert attributes["predictability"].tolist() == pytest.approx([1, 0], abs=0.1)
    assert (tmp_path / "probe.png").read_bytes().startswith(b"\x89PNG")
    assert [bar.get_width() for bar in plot_probe(results.reset_index()).patches] == [
        *results["predictability"]
    ]


@pytest.mark.filterwarnings("error")
def test_constant_properties_and_vectors_have_no_score():
    graph = convert_graph(nx.cycle_graph(30))
    results = embinterp.probe(graph, Embedding(graph.ids, np.zeros((30, 2))))
    assert results["predictability"][:4].isna().all() and results["variance_explained"].isna().all()


def test_the_command_probes_the_input_and_output_of_a_run(run, cli, tmp_path):
    run.save(tmp_path / "run", report=False)
    rows = json.loads(cli("probe", "run", "--json").stdout)["results"]
    scores = {row["vectors"]: row["predictability"] for row in rows if row["property"] == "communities"}
    assert scores.keys() == {"input", "output"} and scores["output"] == 1
