"""Tree-Grid, scored on the first 289 grid nodes. Amortized methods are fitted on all nodes."""

from dataclasses import replace
from pathlib import Path

from gnn_explain.benchmarks.benchmark import Benchmark, Trial
from gnn_explain.benchmarks.motifs import generate_tree_grid
from gnn_explain.benchmarks.trials import build_node_trial


def prepare_trial(seed: int, data_directory: Path | None = None) -> Trial:
    data = generate_tree_grid(seed)
    return replace(build_node_trial(data, range(511, 800), seed), fit_targets=range(len(data.x)))


_TUNED = {"objective": "deletion", "see_target": False}
BENCHMARK = Benchmark(
    prepare=prepare_trial,
    variants={"pgexplainer-tuned": ("pgexplainer", _TUNED)},
    tuned=("pgexplainer-tuned",),
)
