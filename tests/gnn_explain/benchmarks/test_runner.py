import numpy as np

from gnn_explain.plots.bench import bench_plot


def test_the_bench_plot_ranks_rows_and_skips_what_is_undefined(tmp_path):
    def build_row(auc, tuned=False):
        metrics = {"auc": auc, "seconds": 2.0, "sparsity": None}
        return {"tuned": tuned, "settings": {}} | {
            k: {"mean": v, "std": v and 0.1} for k, v in metrics.items()
        }

    rows = {
        "random": build_row(0.5),
        "poor": build_row(0.4),
        "none": build_row(None),
        "best": build_row(0.9, tuned=True),
    }
    metadata = {"benchmark": "toy", "targets": 3, "seeds": [0], "model": {"accuracy": {"mean": 1.0}}}
    figure = bench_plot(metadata | {"methods": rows})
    figure.savefig(tmp_path / "bench.png")
    first, _ = figure.axes
    assert [label.get_text() for label in first.get_yticklabels()] == ["best", "poor", "none", "random"]
    np.testing.assert_array_equal([bar.get_width() for bar in first.patches], [0.9, 0.4, np.nan, 0.5])
