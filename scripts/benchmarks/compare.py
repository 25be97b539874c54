"""Compare the output vectors with their input and with baselines, and print the results as Markdown.

python -m scripts.benchmarks.compare DIRECTORY --only methods --graphs cora ring --seeds 1
    each method on each graph
python -m scripts.benchmarks.compare DIRECTORY --only ratios --objectives edge
    output ÷ input on Cora at each dimension count
python -m scripts.benchmarks.compare DIRECTORY --only figure
    the same for both objectives, and cora.png

DIRECTORY receives the CSV files and the figure, and caches the input vectors. gensim runs in .venv-gensim,
which `make test` creates.
"""

import argparse
import hashlib
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from embinterp.api.reference import resolve_reference_communities
from embinterp.api.split import read_split
from embinterp.api.trial import Trial, add_ratios
from embinterp.autoencoder.train import train_autoencoder
from embinterp.community.detection import detect_louvain
from embinterp.core.embedding import Embedding
from embinterp.core.graph import Graph
from embinterp.core.settings import Settings
from embinterp.metrics.baselines import build_baselines
from embinterp.model_selection.edge_split import hold_out_edges
from embinterp.present.ratios import plot_ratios
from embinterp.read import read_communities, read_graph
from embinterp.skipgram.train import embed_graph
from scripts.benchmarks.speed import GENSIM_PYTHON
from scripts.data_directory import PUBLISHED_GRAPHS, add_data_directory_option
from scripts.maintenance.figures import plot_cora_graph

BUILTIN_GRAPHS = {"cora": "cora", "ring": "ring-of-cliques:32x10"}
METRICS = [
    ("community_f1", "truth"),
    ("community_f1", "louvain"),
    ("dimension_f1", "truth"),
    ("dimension_f1", "louvain"),
    ("auc", "truth"),
    ("auc_cosine", "truth"),
    ("accuracy", "truth"),
]
_REFERENCE_SEED = 1_000  # differs from the seed of every baseline
_GENSIM_SCRIPT = """
import sys, numpy as np
from gensim.models import Word2Vec

ids, walks = np.load(sys.argv[1]).values()
model = Word2Vec(
    ids[walks].tolist(), vector_size=int(sys.argv[3]), window=5, epochs=5, negative=5, sg=1, min_count=0,
    workers=1, seed=int(sys.argv[4]),
)
np.save(sys.argv[2], model.wv[ids.tolist()])
"""


def load_trials(name: str, options: argparse.Namespace) -> dict[str, Trial]:
    """Return one split of the graph `name`, with its true labels and with Louvain's as the reference."""
    if options.splits_directory and (directory := options.splits_directory / name).is_dir():
        graph = read_graph(directory / "train.edgelist")
        split, truth = read_split(directory, graph), read_communities(directory / "truth.txt", graph)
        louvain = replace(read_communities(directory / "louvain.txt", graph), source="louvain")
    else:
        source, labels = BUILTIN_GRAPHS.get(name), None
        if source is None:
            source, labels = (options.data_directory / path for path in PUBLISHED_GRAPHS[name])
        graph = read_graph(source)
        split = hold_out_edges(graph, 0.1, seed=0)
        truth = resolve_reference_communities(source, graph, labels, seed=0)
        louvain = detect_louvain(split.train, _REFERENCE_SEED)
    references = {"truth": truth, "louvain": louvain}
    return {key: Trial(split, reference, 0, options.threads) for key, reference in references.items()}


def compare_methods(name: str, options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """Yield the scores of each seed, method and reference on the graph `name`."""
    trials = load_trials(name, options)
    train = trials["truth"].split.train
    for seed in range(options.seeds):
        settings = Settings(seed=seed, threads=options.threads)
        base = embed_graph(train, settings)
        default = train_autoencoder(train, base, settings).embedding
        published = replace(settings, objective="published", dims=default.n_dims)
        methods = {
            "DeepWalk": base.vectors,
            "published objective": train_autoencoder(train, base, published).embedding.vectors,
            **build_baselines(train, seed + 1),
            "default": default.vectors,
            "`--dims 128`": train_autoencoder(train, base, replace(settings, dims=128)).embedding.vectors,
        }
        for (method, vectors), (reference, trial) in product(methods.items(), trials.items()):
            row = {"graph": name, "seed": seed, "method": method, "reference": reference}
            yield row | trial.score_embedding(vectors)


def train_gensim_deepwalk(graph: Graph, n_dims: int, seed: int, cache_directory: Path) -> Embedding:
    """Train DeepWalk at the DINE paper's settings: 20 walks of 10 nodes, window 5, 5 epochs, 5 negatives."""
    rng, offsets, neighbors = np.random.default_rng(seed), graph.adjacency.indptr, graph.adjacency.indices
    steps = [np.concatenate([rng.permutation(graph.n_nodes) for _ in range(20)])]
    while len(steps) < 10:
        steps.append(neighbors[rng.integers(offsets[steps[-1]], offsets[steps[-1] + 1])])
    walks = np.column_stack(steps)
    path = cache_directory / f"gensim-{hashlib.sha256(walks).hexdigest()[:12]}-{n_dims}.npy"
    if not path.exists():
        np.savez(walks_path := cache_directory / "walks.npz", np.array(graph.ids), walks)
        arguments = [GENSIM_PYTHON, "-c", _GENSIM_SCRIPT, walks_path, path, str(n_dims), str(seed)]
        subprocess.run(arguments, check=True)
    return Embedding(graph.ids, np.load(path))


def compute_cora_ratios(options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    """Yield output ÷ input, where the input is gensim's DeepWalk with the output's dimension count."""
    trials = load_trials("cora", options)
    train = trials["truth"].split.train
    for n_dims, seed in product(options.dims, range(options.seeds)):
        base = train_gensim_deepwalk(train, n_dims, seed, options.output_directory)
        input_scores = {reference: trial.score_embedding(base.vectors) for reference, trial in trials.items()}
        for objective in options.objectives:
            settings = Settings(dims=n_dims, objective=objective, seed=seed, threads=options.threads)
            vectors = train_autoencoder(train, base, settings).embedding.vectors
            method = "default" if objective == Settings.objective else objective
            for reference, trial in trials.items():
                row = {"dims": n_dims, "seed": seed, "method": method, "reference": reference}
                yield row | add_ratios(trial.score_embedding(vectors), input_scores[reference])


def draw_cora_figure(ratios: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(14, 7), layout="constrained")
    axes = figure.subplot_mosaic(
        [["graph", "community_f1", "dimension_f1"], ["graph", "auc", "auc_cosine"]], width_ratios=[2.2, 1, 1]
    )
    plot_cora_graph(axes.pop("graph"))
    for metric, ax in axes.items():
        plot_ratios(ratios[ratios["reference"] == "truth"], metric, ax=ax)
    axes["community_f1"].legend(frameon=False)
    figure.savefig(path, dpi=120)


def format_title(metric: str, reference: str) -> str:
    return f"`{metric}`" + f" against {reference}" * metric.endswith("f1")


def print_table(title: str, table: pd.DataFrame, digits: int) -> None:
    print(f"\n| {title} |", " | ".join(map(str, table.columns)), "|\n|---|" + "--:|" * table.shape[1])
    for name, values in table.iterrows():
        print(f"| {name} |", " | ".join(f"{value:.{digits}f}".replace("nan", "-") for value in values), "|")


def print_method_tables(scores: pd.DataFrame) -> None:
    for metric, reference in [*METRICS, ("width", "truth")]:
        rows = scores[scores["reference"] == reference]
        table = rows.pivot_table(metric, index="method", columns="graph", sort=False)
        print_table(format_title(metric, reference), table, digits=0 if metric == "width" else 3)


def print_ratio_tables(ratios: pd.DataFrame) -> None:
    for method, rows in ratios.groupby("method", sort=False):
        means = rows.groupby(["reference", "dims"]).mean(numeric_only=True)
        table = {
            format_title(metric, reference): means.loc[reference, f"{metric}_ratio"]
            for metric, reference in METRICS
        }
        print_table(f"Output ÷ input, {method} objective", pd.DataFrame(table).T, digits=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--only", choices=["methods", "ratios", "figure"])
    parser.add_argument("--graphs", nargs="+", default=[*BUILTIN_GRAPHS, *PUBLISHED_GRAPHS])
    parser.add_argument("--dims", nargs="+", type=int, default=[8, 16, 32, 64, 128])
    parser.add_argument("--objectives", nargs="+", default=["edge", "published"])
    parser.add_argument("--seeds", type=int, default=3, help="the number of seeds to average")
    parser.add_argument("--threads", type=int, default=Settings().n_threads)
    parser.add_argument(
        "--splits-directory",
        type=Path,
        help="stored splits: NAME/ holds the output of `embinterp split`, truth.txt and louvain.txt\n"
        "(default: hold out 10%% of the edges with seed 0)",
    )
    add_data_directory_option(parser)
    options = parser.parse_args()
    options.output_directory.mkdir(parents=True, exist_ok=True)

    if options.only in (None, "methods"):
        scores = pd.DataFrame(row for name in options.graphs for row in compare_methods(name, options))
        scores.to_csv(options.output_directory / "comparison.csv", index=False)
        print_method_tables(scores)
    if options.only != "methods":
        ratios = pd.DataFrame(compute_cora_ratios(options))
        ratios.to_csv(options.output_directory / "cora-ratios.csv", index=False)
        print_ratio_tables(ratios)
        if options.only != "ratios":
            draw_cora_figure(ratios, options.output_directory / "cora.png")


if __name__ == "__main__":
    main()
