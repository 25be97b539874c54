"""Mutagenicity (Kazius et al., 2005), scored on the mutagens with an NO2 or NH2 group (Luo et al., 2020)."""

from pathlib import Path

from gnn_explain.benchmarks.benchmark import Benchmark, Trial
from gnn_explain.benchmarks.molecules import read_tu
from gnn_explain.benchmarks.trials import build_graph_trial
from gnn_explain.errors import InputError

MUTAGEN = 0


def prepare_trial(seed: int, data_directory: Path | None = None) -> Trial:
    if data_directory is None:
        raise InputError("mutagenicity requires --data, the directory of Mutagenicity_A.txt")
    graphs = read_tu(data_directory, "Mutagenicity")
    if "edge_truth" not in graphs[0]:
        raise InputError(f"{data_directory} has no Mutagenicity_edge_gt.txt, which marks the true edges")
    targets = [index for index, graph in enumerate(graphs) if graph.y == MUTAGEN and graph.edge_truth.any()]
    return build_graph_trial(graphs, targets, seed)


BENCHMARK = Benchmark(prepare=prepare_trial)
