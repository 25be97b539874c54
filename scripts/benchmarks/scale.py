"""Measure the wall time and peak memory of whole commands at default settings, on large graphs.

python -m scripts.benchmarks.scale DIRECTORY planted
    `fit` on 10k to 10M edges, with scale.png, then the commands that read the largest run
python -m scripts.benchmarks.scale DIRECTORY dblp [--peer PecanPy]
    `embed` and `fit` on com-DBLP, then `fit --warm-start` after 2% of the edges are replaced
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

import embinterp
from embinterp.community.significance import compute_modularity
from scripts.benchmarks.speed.embedding import write_edges
from scripts.benchmarks.speed.peers import PEERS, peer_command
from scripts.data_directory import add_data_directory_option

DBLP_EDGES = "com_dblp/com-dblp.ungraph.txt.gz"
_EDGES_PER_NODE = 10
_INTERNAL_EDGE_FRACTION = 0.8
_CHANGED_EDGE_FRACTION = 0.02


class ResourceUsage(NamedTuple):
    seconds: float
    peak_gigabytes: float


def measure_process(*arguments: object) -> ResourceUsage:
    """Run `arguments` in a subprocess, and return its wall time and peak resident memory."""
    command = [str(argument) for argument in arguments]
    start_time = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return ResourceUsage(time.perf_counter() - start_time, usage.ru_maxrss * 1024 / 1e9)


def measure_command(*arguments: object) -> ResourceUsage:
    return measure_process(sys.executable, "-m", "embinterp", *arguments)


def write_planted_graph(n_edges: int, directory: Path) -> None:
    """Write edges.txt and labels.csv of a planted partition with 0.3 √n_nodes communities of unequal size."""
    rng, n_nodes = np.random.default_rng(0), n_edges // _EDGES_PER_NODE
    relative_sizes = rng.uniform(1, 4, round(0.3 * n_nodes**0.5))
    labels = np.sort(rng.choice(len(relative_sizes), n_nodes, p=relative_sizes / relative_sizes.sum()))
    offsets = np.searchsorted(labels, np.arange(len(relative_sizes) + 1))
    sources, uniform_targets = rng.integers(n_nodes, size=(2, n_edges))
    internal_targets = rng.integers(offsets[labels[sources]], offsets[labels[sources] + 1])
    ids = rng.permutation(n_nodes)
    targets = np.where(rng.random(n_edges) < _INTERNAL_EDGE_FRACTION, internal_targets, uniform_targets)
    edges = ids[np.column_stack([sources, targets])]
    pd.DataFrame(edges).to_csv(directory / "edges.txt", sep=" ", header=False, index=False)
    pd.DataFrame({"node": ids, "label": labels}).to_csv(directory / "labels.csv", index=False)


def draw_scaling_figure(edge_counts: list[int], usages: list[ResourceUsage], path: Path) -> None:
    figure, x = Figure(figsize=(8, 3.2), layout="constrained"), np.array(edge_counts)
    labels = "seconds", "peak memory, GB"
    for ax, y, label in zip(figure.subplots(1, 2), np.array(usages).T, labels, strict=True):
        ax.loglog(x, y, "o-", label="embinterp fit")
        ax.loglog(x[-2:], y[-1] * x[-2:] / x[-1], ":", color="gray", label="linear growth")
        ax.set(xlabel="edges", ylabel=label)
        ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter="")
        ax.legend(frameon=False)
    figure.savefig(path, dpi=110)


def benchmark_planted_graphs(directory: Path, edge_counts: list[int]) -> None:
    run_directory, usages = directory / "run", []
    print("| Edges | Seconds | GB | Dimensions | `community_f1` |\n|--:|--:|--:|--:|--:|")
    for n_edges in edge_counts:
        write_planted_graph(n_edges, directory)
        usage = measure_command(
            "fit", directory / "edges.txt", "-o", run_directory, "--communities", directory / "labels.csv"
        )
        usages.append(usage)
        scores = embinterp.load(run_directory).scores["output"]
        row = n_edges, *usage, scores["dims"], scores["community_f1"]
        print("| {:,} | {:.1f} | {:.2f} | {} | {:.3f} |".format(*row), flush=True)
    draw_scaling_figure(edge_counts, usages, directory / "scale.png")

    print("\n| Command on the largest run | Seconds | GB, with mapped pages |\n|---|--:|--:|")
    commands = [["inspect"], ["inspect", "--node", 7], ["export", "-o", directory / "out.parquet"], ["score"]]
    for name, *arguments in commands:
        usage = measure_command(name, run_directory, *arguments)
        print("| `{}` | {:.1f} | {:.2f} |".format(" ".join([name, *arguments[:1]]), *usage), flush=True)


def write_changed_graph(graph: embinterp.Graph, path: Path) -> Path:
    """Write `graph` with a random `_CHANGED_EDGE_FRACTION` of its edges replaced by uniform node pairs."""
    rng, edges = np.random.default_rng(0), graph.edges.copy()
    rows = rng.choice(len(edges), round(_CHANGED_EDGE_FRACTION * len(edges)), replace=False)
    edges[rows] = rng.integers(graph.n_nodes, size=(len(rows), 2))
    pd.DataFrame(np.array(graph.ids, object)[edges]).to_csv(path, sep=" ", header=False, index=False)
    return path


def benchmark_warm_start(source: Path, directory: Path, peer: str | None) -> None:
    """Print the cost of `embed`, `fit` and `fit --warm-start` on the graph `source`, and their quality."""
    # A subprocess inherits this process's peak memory, so the runs are loaded after the last measurement.
    cold_directory, warm_directory = directory / "cold", directory / "warm"
    usages = {
        "`embed`": measure_command("embed", source, "-o", directory / "base"),
        "`fit`": measure_command("fit", source, "-o", cold_directory),
    }
    graph = embinterp.read_graph(source)
    changed_path = write_changed_graph(graph, directory / "changed.txt")
    usages["`fit --warm-start`"] = measure_command(
        "fit", changed_path, "-o", warm_directory, "--warm-start", cold_directory
    )
    cold_run = embinterp.load(cold_directory)
    if peer:
        settings = cold_run.settings
        walk_settings = settings.walks, settings.length, settings.window, settings.q, settings.threads
        edges_path = write_edges(graph, directory / "peer.txt")
        usages[peer] = measure_process(
            *peer_command(peer, edges_path, directory / "peer.npz", *walk_settings)
        )

    print("| Command | Seconds | ÷ `embed` | ÷ `fit` | Peak GB |\n|---|--:|--:|--:|--:|")
    for name, (seconds, gigabytes) in usages.items():
        ratios = seconds / usages["`embed`"].seconds, seconds / usages["`fit`"].seconds
        print("| {} | {:.1f} | {:.2f} | {:.2f} | {:.2f} |".format(name, seconds, *ratios, gigabytes))
    warm_run = embinterp.load(warm_directory)
    print("\n| Run | Dimensions | Modularity of the strongest dimensions |\n|---|--:|--:|")
    for name, run in {"`fit`": cold_run, "`fit --warm-start`": warm_run}.items():
        modularity = compute_modularity(run.graph, run.embedding.vectors.argmax(axis=1))
        print(f"| {name} | {run.embedding.n_dims:,} | {modularity:.4f} |")
    comparison = embinterp.compare(cold_run, warm_run)
    print(
        f"\n{comparison.same_name_fraction:.2%} of {comparison.n_common_nodes:,} nodes keep their dimension."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("output_directory", type=Path)
    graphs = parser.add_subparsers(dest="graph", required=True)
    planted = graphs.add_parser("planted")
    planted.add_argument("--edges", nargs="+", type=int, default=[10**4, 10**5, 10**6, 10**7])
    dblp = graphs.add_parser("dblp")
    dblp.add_argument("--peer", choices=PEERS, help="also train this peer at the same walk settings")
    add_data_directory_option(dblp)
    options = parser.parse_args()
    options.output_directory.mkdir(parents=True, exist_ok=True)

    measure_command("fit", "karate", "-o", options.output_directory / "karate")  # fills Numba's cache
    if options.graph == "dblp":
        benchmark_warm_start(options.data_directory / DBLP_EDGES, options.output_directory, options.peer)
    else:
        benchmark_planted_graphs(options.output_directory, options.edges)


if __name__ == "__main__":
    main()
