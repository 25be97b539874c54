import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import estimator_checks_generator

import embinterp
from embinterp import DINE, DeepWalk, EmbinterpError, Node2Vec

SOURCE = nx.ring_of_cliques(3, 6)
NODES, LABELS = np.arange(18), np.arange(18) // 6
# The other checks fit on a random feature matrix, which is not a graph.
APPLICABLE_CHECKS = {
    "check_estimator_cloneable",
    "check_valid_tag_types",
    "check_estimator_repr",
    "check_no_attributes_set_in_init",
    "check_estimators_unfitted",
    "check_do_not_raise_errors_in_init_or_set_params",
    "check_mixin_order",
    "check_transformers_unfitted",
    "check_parameters_default_constructible",
    "check_get_params_invariance",
    "check_set_params",
}


@pytest.mark.parametrize("estimator", [DeepWalk(), Node2Vec(), DINE()], ids=repr)
def test_applicable_checks_of_scikit_learn_pass(estimator):
    checks = {check.func.__name__: check for _, check in estimator_checks_generator(estimator)}
    assert checks.keys() >= APPLICABLE_CHECKS
    for name in sorted(APPLICABLE_CHECKS):
        checks[name](clone(estimator))


@pytest.mark.parametrize(
    "X", [SOURCE, nx.to_scipy_sparse_array(SOURCE), nx.to_pandas_edgelist(SOURCE)], ids=type
)
def test_a_pipeline_predicts_the_nodes_of_its_graph(X):
    labels = np.array(embinterp.read_graph(X).ids, dtype=int) // 6
    pipeline = make_pipeline(DeepWalk(8, threads=1), LogisticRegression())
    assert pipeline.fit(X, labels).predict(X).tolist() == labels.tolist()


def test_node_ids_can_be_cross_validated():
    pipeline = make_pipeline(DeepWalk(8, graph=SOURCE, threads=1), LogisticRegression())
    assert cross_val_score(pipeline, NODES, LABELS, cv=2).tolist() == [1, 1]


def test_data_frame_output_is_indexed_by_node_or_like_the_input():
    estimator = clone(DeepWalk(4, threads=1).set_output(transform="pandas"))
    frame = estimator.fit_transform(nx.to_pandas_edgelist(SOURCE))
    assert (
        frame.columns.tolist() == ["x0", "x1", "x2", "x3"]
        and frame.index.tolist() == estimator.embedding_.ids
    )
    selected = estimator.transform(pd.DataFrame({"user": [7, 2]}, index=["a", "b"]))
    pd.testing.assert_frame_equal(selected, frame.loc[["7", "2"]].set_axis(["a", "b"]))


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_dine_takes_the_vectors_of_the_previous_step(output):
    pipeline = make_pipeline(DeepWalk(8, threads=1), DINE(4, graph=SOURCE, threads=1)).set_output(
        transform=output
    )
    vectors = np.asarray(pipeline.fit_transform(SOURCE))
    np.testing.assert_array_equal(pipeline[1].base_.vectors, pipeline[0].embedding_.vectors)
    np.testing.assert_array_equal(pipeline.transform(SOURCE), vectors)
    assert pipeline.get_feature_names_out().tolist() == ["d0", "d1", "d2", "background"]
    with pytest.raises(EmbinterpError, match="not the fitted input vectors"):
        pipeline[1].transform(pipeline[0].embedding_.vectors + 1)


def test_a_rotation_preserves_the_inner_products_of_its_input():
    model = DINE(objective="rotation", resolution=2, threads=1).fit(SOURCE)
    output, base = model.transform(), model.base_.vectors
    np.testing.assert_allclose(output @ output.T, base @ base.T, atol=1e-3)


def test_features_of_a_run_have_its_stored_names(planted):
    run = planted()
    estimator = FrozenEstimator(DINE.from_run(run.rename({"d2": "first clique"})))
    pipeline = make_pipeline(estimator, LogisticRegression()).fit(run.graph.ids, np.arange(40) < 10)
    assert pipeline[:-1].get_feature_names_out()[pipeline[-1].coef_.argmax()] == "first clique"


def test_unsupported_inputs_name_the_remedy():
    matrix, deepwalk = nx.to_scipy_sparse_array(SOURCE), DeepWalk(4, threads=1)
    with pytest.raises(EmbinterpError, match=r"use DINE\(graph=...\)"):
        make_pipeline(deepwalk, DINE()).fit(SOURCE)
    with pytest.raises(EmbinterpError, match="pass graph="):
        cross_val_score(make_pipeline(deepwalk, LogisticRegression()), matrix, LABELS, error_score="raise")
    for other in (nx.to_scipy_sparse_array(nx.gnm_random_graph(18, SOURCE.size(), seed=0)), matrix[:6, :6]):
        with pytest.raises(EmbinterpError, match="not the graph that DeepWalk was fitted on"):
            deepwalk.fit(matrix).transform(other)
