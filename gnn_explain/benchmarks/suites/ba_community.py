"""BA-Community, scored on the attachment nodes of 60 houses."""

from pathlib import Path

from gnn_explain.benchmarks.benchmark import Benchmark, Trial
from gnn_explain.benchmarks.motifs import generate_ba_community
from gnn_explain.benchmarks.trials import build_node_trial


def prepare_trial(seed: int, data_directory: Path | None = None) -> Trial:
    return build_node_trial(generate_ba_community(seed), range(400, 700, 5), seed)


BENCHMARK = Benchmark(prepare=prepare_trial)
