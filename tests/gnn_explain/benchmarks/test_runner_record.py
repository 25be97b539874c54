"""A benchmark's record."""

import json

import pytest

from gnn_explain import bench


def test_a_benchmark_records_what_is_needed_to_repeat_it():
    result = json.loads(json.dumps(bench("tree-cycles", ["pgexplainer"], seeds=1, limit=20), allow_nan=False))
    ours, baseline = result["methods"]["pgexplainer"], result["methods"]["random"]
    assert (
        result["model"]["accuracy"]["mean"] > 0.9 and result["seeds"] == [0] and "torch" in result["versions"]
    )
    assert ours["settings"]["epochs"] == 30 and not ours["tuned"]
    assert ours["auc"]["mean"] > 0.9 and baseline["auc"]["mean"] == pytest.approx(0.5, abs=0.15)
    assert ours["f1"]["mean"] > baseline["f1"]["mean"] and baseline["f1"]["std"] > 0
