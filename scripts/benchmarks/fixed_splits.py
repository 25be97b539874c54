"""Score the autoencoder on one train/test split per graph, and print Markdown tables of means over seeds.

python -m scripts.benchmarks.fixed_splits quality
    each objective, noise as the input, and the baselines
python -m scripts.benchmarks.fixed_splits ablation
    the mean over the graphs, with each part of the method disabled
python -m scripts.benchmarks.fixed_splits complexes
    the yeast protein complexes that are recovered at each resolution
"""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from embinterp import Embedding, Settings, embed_nodes, fit, read_graph
from embinterp.api.reference import resolve_reference_communities
from embinterp.api.split import read_split
from embinterp.api.trial import Trial
from embinterp.autoencoder.config import AutoencoderConfig
from embinterp.autoencoder.train import train_autoencoder
from embinterp.community.detection import compute_leiden_labels
from embinterp.metrics.baselines import build_baselines
from embinterp.model_selection.edge_split import hold_out_edges
from scripts.data_directory import PUBLISHED_GRAPHS, add_data_directory_option

# Each node of these graphs has its community as the attribute `community` or `block`.
GENERATED_GRAPHS: dict[str, Callable[[], nx.Graph]] = {
    "lfr": lambda: nx.LFR_benchmark_graph(
        5000, 2.5, 1.5, 0.25, average_degree=15, max_degree=100, min_community=30, max_community=300, seed=0
    ),
    "blocks": lambda: nx.random_partition_graph([40, 80, 160] * 6, 0.12, 0.003, seed=0),
}
METRICS = {
    "width": "dims",
    "community_f1": "F1",
    "named_f1": "named F1",
    "named_score_fraction": "named score",
    "auc": "AUC",
    "explained_variance": "variance",
    "neighbor_recall": "neighbors",
    "overlap": "overlap",
    "dead": "dead",
}
COMMUNITY_ABLATIONS: dict[str, dict[str, Any]] = {
    "none": {},
    "similarity weights": {"dissimilar_edge_weight": 1e6},
    "gap test": {"min_gap_ratio": np.inf},
    "community training": {"community_step_budget": 0},
    "extra prototypes": {"nodes_per_prototype": 10**9},
    "soft memberships": {"temperatures": (0.01, 0.01)},
    "membership cutoff": {"membership_cutoff": 0},
    "volume factor": {"volume_exponent": 0},
    "degree factor": {"degree_exponent": 0},
    "background": {"background": 1e-6},
}
RELU_ABLATIONS: dict[str, dict[str, Any]] = {
    "none": {},
    "input reconstruction": {"input_weight": 0},
    "orthogonality": {"orthogonality_weight": 0},
    "coverage": {"coverage_weight": 0},
    "sparsity": {"sparsity_weight": 0},
    "top-k limit": {"max_active_units": 4096},
}


def load_trial(name: str, options: argparse.Namespace) -> Trial:
    """Return the split of the graph `name`, with its true labels as the reference."""
    if options.splits_directory and (directory := options.splits_directory / name).is_dir():
        graph = read_graph(directory / "train.edgelist")
        truth = resolve_reference_communities(None, graph, directory / "truth.txt")
        return Trial(read_split(directory, graph), truth, 0, options.threads)
    source: Any = name
    labels: Any = None
    if name in GENERATED_GRAPHS:
        source = GENERATED_GRAPHS[name]()
        labels = {
            node: min(data.get("community") or [data["block"]]) for node, data in source.nodes(data=True)
        }
    elif name in PUBLISHED_GRAPHS:
        source, labels = (options.data_directory / path for path in PUBLISHED_GRAPHS[name])
    graph = read_graph(source)
    return Trial(
        hold_out_edges(graph, 0.1, seed=0),
        resolve_reference_communities(source, graph, labels),
        0,
        options.threads,
    )


class Experiment:
    """A trial with the input vectors of each seed."""

    def __init__(self, name: str, options: argparse.Namespace) -> None:
        self.trial, self.threads = load_trial(name, options), options.threads
        self.trial.labels = None  # skips the label classifier, which no table shows
        self.graph = self.trial.split.train
        self.bases = [
            embed_nodes(self.graph, seed=seed, threads=self.threads) for seed in range(options.seeds)
        ]

    def score_fit(
        self, config: AutoencoderConfig | None = None, noise: bool = False, **options: Any
    ) -> dict[str, float]:
        rows = []
        for seed, base in enumerate(self.bases):
            if noise:
                base = Embedding(base.ids, np.random.default_rng(seed).normal(size=base.vectors.shape))
            settings = Settings(seed=seed, threads=self.threads, **options)
            output, dimensions, _ = train_autoencoder(self.graph, base, settings, config=config)
            rows.append(self.trial.score_embedding(output.vectors, base.vectors, dimensions))
        return average_scores(rows)

    def score_vectors(self, matrices: Iterable[np.ndarray]) -> dict[str, float]:
        return average_scores([self.trial.score_embedding(matrix) for matrix in matrices])


def average_scores(rows: list[dict[str, Any]]) -> dict[str, float]:
    return {
        name: float(np.mean([row[name] for row in rows])) for name in METRICS if rows[0].get(name) is not None
    }


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_scores(*labels: object, scores: dict[str, float]) -> None:
    formats = {name: ".3g" if name in ("width", "dead") else ".3f" for name in METRICS}
    print_row(*labels, *(format(scores[name], formats[name]) if name in scores else "" for name in METRICS))


def print_quality(options: argparse.Namespace) -> None:
    print_row("Graph", "Vectors", *METRICS.values())
    for name in options.graphs:
        experiment = Experiment(name, options)
        one_hot = (
            build_baselines(experiment.graph, seed)["louvain one-hot"] for seed in range(options.seeds)
        )
        print_scores(
            name, "input", scores=experiment.score_vectors(base.vectors for base in experiment.bases)
        )
        print_scores(name, "one-hot Leiden", scores=experiment.score_vectors(one_hot))
        print_scores(name, "auto", scores=experiment.score_fit())
        print_scores(name, "128", scores=experiment.score_fit(dims=128))
        print_scores(name, "rotation", scores=experiment.score_fit(objective="rotation"))
        print_scores(name, "noise", scores=experiment.score_fit(noise=True))


def print_ablation(options: argparse.Namespace) -> None:
    experiments = [Experiment(name, options) for name in options.graphs]
    print_row("Dimensions", "Disabled", *METRICS.values())
    for dims, ablations in [("auto", COMMUNITY_ABLATIONS), (128, RELU_ABLATIONS)]:
        for name, changes in ablations.items():
            rows = [
                experiment.score_fit(AutoencoderConfig(**changes), dims=dims) for experiment in experiments
            ]
            print_scores(dims, name, scores=average_scores(rows))


def print_complexes(options: argparse.Namespace) -> None:
    graph = read_graph(options.data_directory / "yeast/krogan_core.txt")
    lines = (options.data_directory / "yeast/cyc2008.txt").read_text().splitlines()
    complexes = [{protein for protein in line.split() if protein in graph.index} for line in lines]
    complexes = [proteins for proteins in complexes if len(proteins) >= 3]

    def count_recovered(nodes: Iterable[str], labels: Iterable[object]) -> int:
        modules: dict[object, set[str]] = {}
        for node, label in zip(nodes, labels, strict=True):
            modules.setdefault(label, set()).add(node)
        return sum(any(2 * len(c & m) ** 2 >= len(c) * len(m) for m in modules.values()) for c in complexes)

    print_row("Resolution", f"Strongest dimension, of {len(complexes)}", "members()", "Leiden")
    for resolution in (1, 10, 30, 60, 120, 240):
        counts = []
        for seed in range(options.seeds):
            run = fit(graph, resolution=resolution, seed=seed, threads=options.threads)
            members = run.members()
            counts.append(
                [
                    count_recovered(graph.ids, run.embedding.vectors.argmax(axis=1)),
                    count_recovered(members["node"], members["dimension"]),
                    count_recovered(graph.ids, compute_leiden_labels(graph.adjacency, seed, resolution)),
                ]
            )
        print_row(resolution, *np.mean(counts, axis=0).round(1))


def main() -> None:
    tables = {"quality": print_quality, "ablation": print_ablation, "complexes": print_complexes}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--graphs", nargs="+", default=["cora", *PUBLISHED_GRAPHS, *GENERATED_GRAPHS])
    parser.add_argument(
        "--splits-directory", type=Path, help="stored splits, each with a truth.txt, by graph name"
    )
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    add_data_directory_option(parser)
    options = parser.parse_args()
    tables[options.table](options)


if __name__ == "__main__":
    main()
