"""Tree-Cycles, scored on the attachment node of each cycle."""

from pathlib import Path

from gnn_explain.benchmarks.benchmark import Benchmark, Trial
from gnn_explain.benchmarks.motifs import generate_tree_cycles
from gnn_explain.benchmarks.trials import build_node_trial


def prepare_trial(seed: int, data_directory: Path | None = None) -> Trial:
    return build_node_trial(generate_tree_cycles(seed), range(511, 871, 6), seed)


BENCHMARK = Benchmark(prepare=prepare_trial)
