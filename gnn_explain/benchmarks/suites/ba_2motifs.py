"""BA-2motifs, scored on 100 graphs of each class."""

from pathlib import Path

from gnn_explain.benchmarks.benchmark import Benchmark, Trial
from gnn_explain.benchmarks.motifs import ba_2motifs
from gnn_explain.benchmarks.trials import build_graph_trial


def prepare_trial(seed: int, data_directory: Path | None = None) -> Trial:
    return build_graph_trial(ba_2motifs(seed), range(200), seed)


_TUNED = {"features": False, "score": "output", "absolute": True, "steps": 50}
BENCHMARK = Benchmark(
    prepare=prepare_trial,
    variants={"integrated_gradients-tuned": ("integrated_gradients", _TUNED)},
    tuned=("integrated_gradients-tuned",),
)
