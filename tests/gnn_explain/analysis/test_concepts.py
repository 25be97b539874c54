import itertools
import json

import networkx as nx
import numpy as np
import pytest
import torch
from scipy import sparse
from torch_geometric import nn as pyg
from torch_geometric.data import Data
from torch_geometric.utils import to_networkx

from gnn_explain import explain, load_method
from gnn_explain.analysis.concepts import discover_concepts
from gnn_explain.analysis.predicates import Predicates, build_node_predicates
from gnn_explain.analysis.rules import compute_held_out_accuracy, extract_graph_rules
from gnn_explain.benchmarks import motifs
from gnn_explain.benchmarks.trials import build_graph_trial, build_node_trial
from gnn_explain.engine.engine import Engine
from gnn_explain.errors import InputError, SettingsError, UnsupportedError
from gnn_explain.methods._common.activations import collect_activations
from gnn_explain.metrics import pooled_auc
from gnn_explain.metrics.purity import compute_edit_distance, compute_purity


@pytest.fixture(scope="module")
def shapes_trial():
    return build_node_trial(motifs.generate_ba_shapes(0), range(400, 700, 5), 0, epochs=150)


@pytest.fixture(scope="module")
def concept_set(shapes_trial):
    return discover_concepts(shapes_trial.model, shapes_trial.data)


def test_house_positions_are_concepts_that_predict_the_labels(shapes_trial, concept_set):
    assert concept_set.completeness >= 0.9
    assert concept_set.baseline == pytest.approx(300 / 700)
    y = shapes_trial.data.y.numpy()
    for position in (1, 2, 3):
        overlaps = [
            (y[concept_set.assignments == concept.number] == position) for concept in concept_set.concepts
        ]
        assert any(is_at_position.mean() > 0.9 and is_at_position.sum() >= 40 for is_at_position in overlaps)
    assert {rule["class"] for rule in concept_set.rules if rule["precision"] > 0.9} == {0, 1, 2, 3}
    json.dumps(concept_set.to_dict(), allow_nan=False)


def test_examples_match_networkx_ego_graphs(shapes_trial, concept_set):
    graph = to_networkx(shapes_trial.data, to_undirected=True)
    for concept in concept_set.concepts:
        for example in concept.examples:
            center, nodes = int(example.nodes[0]), example.nodes.tolist()
            assert concept_set.assignments[center] == concept.number
            assert example.complete == (set(nodes) == set(nx.ego_graph(graph, center, 2)))
            np.testing.assert_array_equal(example.adjacency, nx.to_numpy_array(graph, nodes))


def test_labels_do_not_reach_the_clusters(shapes_trial, concept_set):
    unlabeled = discover_concepts(shapes_trial.model, Data(shapes_trial.data.x, shapes_trial.data.edge_index))
    np.testing.assert_array_equal(unlabeled.assignments, concept_set.assignments)
    assert unlabeled.to_dict()["completeness"] is None
    assert unlabeled.fidelity == concept_set.fidelity


def test_completeness_is_held_out():
    labels = np.random.default_rng(0).integers(2, size=400)
    noise = np.random.default_rng(1).random((400, 30))
    assert compute_held_out_accuracy(noise, labels, 0) < 0.6


def test_explain_and_a_saved_method_assign_the_same_concepts(shapes_trial, concept_set, tmp_path):
    concept_set.method.save(tmp_path / "concepts")
    for method in ("concepts", load_method(tmp_path / "concepts")):
        results = explain(shapes_trial.model, shapes_trial.data, method, nodes=shapes_trial.targets)
        assert [result.details["concept"] for result in results] == concept_set.assignments[
            shapes_trial.targets
        ].tolist()
        assert pooled_auc(results, shapes_trial.truth) > 0.75


def test_a_users_predicate_names_its_concept_and_stays_text(shapes_trial, concept_set, tmp_path):
    name = r"$\broken{$"
    named = discover_concepts(
        shapes_trial.model, shapes_trial.data, predicates={name: concept_set.assignments == 3}
    )
    assert (named.concepts[3].name, named.concepts[3].iou) == (name, 1)
    texts = [text.get_text() for text in named.plot(tmp_path / "gallery.png").axes[0].texts]
    assert name in texts
    assert named.name_neurons()[0]["iou"] > 0.7


def test_graph_rules_separate_houses_from_cycles():
    trial = build_graph_trial(motifs.ba_2motifs(0, 200), [], 0, epochs=25)
    concept_set = discover_concepts(trial.model, trial.data)
    assert concept_set.completeness > 0.9
    assert sum(rule["support"] * rule["precision"] for rule in concept_set.rules) > 180


def test_graph_rules_recover_a_planted_rule():
    present = np.array(list(itertools.product([False, True], repeat=4)) * 5)
    rules = extract_graph_rules(present, (present[:, 1] & ~present[:, 3]).astype(int))
    assert {*rules[-1]["rule"].split(" AND ")} == {"c1", "NOT c3"}
    assert all(rule["precision"] == 1 for rule in rules)


@pytest.mark.parametrize("formula", ["b", "NOT c", "a AND NOT d", "(a OR b) AND e", "c OR d OR NOT e"])
def test_search_recovers_a_formula_and_reports_its_iou(formula):
    masks_by_name = dict(zip("abcdef", np.random.default_rng(0).random((6, 500)) < 0.4, strict=True))
    predicates = Predicates(
        list(masks_by_name), sparse.csr_array(np.array(list(masks_by_name.values()), np.float32))
    )

    def evaluate_formula(text):
        return eval(text.replace("AND", "&").replace("OR", "|").replace("NOT ", "~"), {}, masks_by_name)

    assert predicates.find_formula(evaluate_formula(formula)).iou == 1
    noisy_mask = evaluate_formula(formula) ^ (np.random.default_rng(1).random(500) < 0.1)
    text, iou = predicates.find_formula(noisy_mask)
    assert iou == pytest.approx(
        (evaluate_formula(text) & noisy_mask).sum() / (evaluate_formula(text) | noisy_mask).sum()
    )


def test_built_in_predicates_agree_with_networkx(make_graph):
    data = make_graph(n_edges=90, loops=True)
    activations = collect_activations(Engine(pyg.GCN(6, 4, 2), data), np.arange(40))
    predicates = build_node_predicates(activations, np.arange(40), {}, list("uvwxyz"))
    table = dict(zip(predicates.names, predicates.table.toarray().astype(bool).tolist(), strict=True))
    graph = to_networkx(data, to_undirected=True, remove_self_loops=True)
    assert table["on a triangle"] == [nx.triangles(graph, node) > 0 for node in graph]
    assert table["next to [degree > 6]"] == [any(graph.degree[n] > 6 for n in graph[node]) for node in graph]
    assert table[f"v > {np.median(data.x[:, 1]):.3g}"] == (data.x[:, 1] > np.median(data.x[:, 1])).tolist()


@pytest.mark.parametrize("seed", range(25))
def test_edit_distance_equals_networkx(seed):
    sizes = np.random.default_rng(seed).integers(1, 7, 2).tolist()
    graphs = [nx.gnp_random_graph(size, 0.5, 2 * seed + n) for n, size in enumerate(sizes)]
    assert compute_edit_distance(*map(nx.to_numpy_array, graphs)) == nx.graph_edit_distance(*graphs)


def test_purity_is_permutation_invariant_and_skips_large_graphs():
    graph = nx.to_numpy_array(nx.gnp_random_graph(13, 0.3, 0))
    order = np.random.default_rng(0).permutation(13)
    large = nx.to_numpy_array(nx.path_graph(14))
    assert compute_purity([graph, graph[np.ix_(order, order)], large]) == 0
    assert np.isnan(compute_purity([large, graph]))


def test_identical_activations_give_one_concept():
    ring = Data(torch.ones(8, 2), torch.tensor(list(nx.cycle_graph(8).to_directed().edges)).T)
    assert len(discover_concepts(pyg.GCN(2, 4, 2), ring).concepts) == 1


def test_a_single_logit_gives_concepts_beyond_its_sign(make_graph):
    data = make_graph()
    data.y = data.y % 2
    assert len(discover_concepts(pyg.GCN(6, 4, 2, 1), data, k=5).concepts) == 5


def test_invalid_arguments_raise_specific_errors(shapes_trial, make_case):
    with pytest.raises(InputError, match="'short' must be a boolean mask of 700 nodes"):
        discover_concepts(shapes_trial.model, shapes_trial.data, predicates={"short": [True]})
    with pytest.raises(InputError, match="feature_names must have 10 entries, got 1"):
        discover_concepts(shapes_trial.model, shapes_trial.data, feature_names=["one"])
    with pytest.raises(SettingsError, match="at least one target"):
        discover_concepts(shapes_trial.model, shapes_trial.data, nodes=[])
    case = make_case("scatter")
    with pytest.raises(UnsupportedError, match="occlusion"):
        discover_concepts(case.model, case.data)
