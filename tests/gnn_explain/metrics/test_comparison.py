"""`compare` against `evaluate`, SciPy's intervals and a negative control."""

import json
from itertools import count
from types import SimpleNamespace

import pytest
from scipy import stats

from gnn_explain import Engine, evaluate, explain, get_method, method_names
from gnn_explain.metrics import comparison as comparison_module
from gnn_explain.metrics.comparison import compare

NODES = range(12)


@pytest.fixture(scope="module")
def engine(make_case):
    case = make_case("gcn")
    return Engine(case.model, case.data, output="logits")


@pytest.fixture(scope="module")
def comparison(engine):
    untrained = get_method("gnnexplainer", epochs=1, lr=0)
    return compare(engine, methods=[untrained, "gradcam", "attention", "occlusion"], nodes=NODES)


def test_means_and_intervals_are_those_of_evaluate(engine, comparison):
    values = evaluate(engine, explain(engine, method="occlusion", nodes=NODES))
    for name in ("comprehensiveness", "sufficiency"):
        interval = stats.ttest_1samp(values[name], 0).confidence_interval()
        assert getattr(comparison.methods[0], name) == pytest.approx((values[name].mean(), *interval))


def test_an_untrained_mask_does_not_beat_random(comparison):
    rows = {summary.name: summary for summary in comparison.methods}
    assert comparison.methods[0].name == "occlusion" and rows["occlusion"].beats_random
    assert not rows["gnnexplainer"].beats_random and not rows["random"].beats_random
    assert rows["occlusion"].seed_agreement == 1 > rows["random"].seed_agreement
    assert rows["gradcam"].removed == rows["random (nodes)"].removed == "nodes"
    assert "no attention weights" in comparison.skipped["attention"]


def test_a_single_target_has_no_interval_and_still_serializes_and_plots(engine, tmp_path):
    comparison = compare(engine, methods=["saliency"], nodes=[3])
    content = json.loads(json.dumps(comparison.to_dict(), allow_nan=False))
    assert content["methods"][0]["sufficiency"]["low"] is None
    figure = comparison.plot(tmp_path / "ranking.png")
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["saliency", "random"]
    assert "saliency" in str(comparison) and "nan" not in str(comparison)


def test_timeout_applies_only_to_the_default_method_list(engine, monkeypatch):
    clock = SimpleNamespace(perf_counter=count(step=1_000).__next__)
    monkeypatch.setattr(comparison_module, "time", clock)
    comparison = compare(engine, nodes=[16])
    assert {summary.name for summary in comparison.methods} == {"shapley", "random"}
    assert set(comparison.skipped) == set(method_names()) - {"shapley", "random"}
    assert "timeout of 31 seconds" in comparison.skipped["graphmask"]
    assert not compare(engine, methods=["occlusion"], nodes=[16]).skipped
