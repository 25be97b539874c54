"""Time every feature of embinterp on a graph file, as a whole command and as a Python call.

A Python call includes loading its run, but not the imports. Without GRAPH, a graph of `--nodes` nodes with
text ids, heavy-tailed degrees and communities is generated.
"""

import argparse
import re
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import embinterp
from embinterp import load
from scripts.benchmarks.scale import measure_process

type Feature = tuple[list[object], Callable[[], object]]


def write_generated_graph(n_nodes: int, path: Path) -> Path:
    """Write a degree-corrected block model with five edges per node, a fourth of them between blocks."""
    rng, n_edges = np.random.default_rng(0), 5 * n_nodes
    cumulative = np.append(0, np.cumsum(1 + rng.pareto(2, n_nodes)))
    cuts = np.sort(rng.choice(n_nodes - 1, round(n_nodes**0.5 / 3), replace=False)) + 1
    bounds = cumulative[np.concatenate([[0], cuts, [n_nodes]])]
    sources, targets = rng.uniform(0, bounds[-1], (2, n_edges))
    blocks = bounds.searchsorted(sources)
    targets = np.where(rng.random(n_edges) < 0.75, rng.uniform(bounds[blocks - 1], bounds[blocks]), targets)
    ids = np.array([f"user{index}" for index in rng.permutation(n_nodes)], object)
    edges = ids[cumulative.searchsorted([sources, targets]).T - 1]
    pd.DataFrame(edges, columns=["source", "target"]).to_csv(path, index=False)
    return path


def build_features(graph: Path, directory: Path) -> dict[str, Feature]:
    """Fit `graph`, write the other inputs, and return each feature's arguments and Python call."""
    run, other, output = directory / "run", directory / "other", directory / "output"
    fitted, rng = embinterp.fit(graph, run), np.random.default_rng(0)
    ids = np.array(fitted.graph.ids, object)
    node, neighbor = ids[fitted.graph.edges[0]]
    community = fitted.communities.names[0]
    pairs, arrivals, attributes, vectors = (
        directory / name for name in ("pairs.csv", "new.csv", "attributes.csv", "vectors.parquet")
    )
    sources, targets = rng.choice(ids, (2, 1000))
    pd.DataFrame({"source": sources, "target": targets}).to_csv(pairs, index=False)
    new_ids = [f"new{index // 5}" for index in range(len(targets))]
    pd.DataFrame({"source": new_ids, "target": targets}).to_csv(arrivals, index=False)
    groups = [f"group{label % 20}" for label in fitted.communities.labels()]
    pd.DataFrame({"node": ids, "group": groups}).to_csv(attributes, index=False)
    pd.DataFrame({"node": ids, "vector": list(fitted.base.vectors)}).to_parquet(vectors)

    def build_fit(**options: object) -> Feature:
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        return ["fit", graph, "-o", other, *flags], lambda: embinterp.fit(graph, other, **options)

    def build_inspect(name: str, value: object) -> Feature:
        values = value if isinstance(value, tuple) else (value,)
        return ["inspect", run, f"--{name}", *values], lambda: load(run).inspect(**{name: value})

    def build_export(suffix: str) -> Feature:
        path = output.with_suffix(suffix)
        return ["export", run, "-o", path, "--overwrite"], lambda: load(run).export(path, overwrite=True)

    figure = output.with_suffix(".png")
    return {
        "check": (["check", graph], lambda: embinterp.check(graph)),
        "embed": (["embed", graph, "-o", directory / "base"], lambda: embinterp.embed_nodes(graph)),
        "fit": build_fit(),
        "fit --embedding": build_fit(embedding=vectors),
        "fit --embedding --dims 256": build_fit(embedding=vectors, dims=256),
        "fit --embedding --objective rotation": build_fit(embedding=vectors, objective="rotation"),
        "fit --warm-start": build_fit(warm_start=run),
        "compare": (["compare", run, other], lambda: embinterp.compare(run, other)),
        "inspect": (["inspect", run], lambda: load(run).inspect()),
        "inspect --dim": build_inspect("dim", "d0"),
        "inspect --community": build_inspect("community", community),
        "inspect --node": build_inspect("node", node),
        "inspect --edge": build_inspect("edge", (node, neighbor)),
        "inspect --attributes": build_inspect("attributes", attributes),
        "members": (["members", run], lambda: load(run).members()),
        "plot": (
            ["plot", run, "-o", figure, "--overwrite"],
            lambda: load(run).plot(path=figure, overwrite=True),
        ),
        "predict, 1,000 pairs": (["predict", run, pairs], lambda: load(run).predict(pairs)),
        "predict --node": (["predict", run, "--node", node], lambda: load(run).suggest(node)),
        "predict, best links": (["predict", run, "--top", 10], lambda: load(run).suggest()),
        "transform, 200 nodes": (
            ["transform", run, arrivals, "-o", output.with_suffix(".csv"), "--overwrite"],
            lambda: load(run).transform(arrivals),
        ),
        **{f"export {suffix}": build_export(suffix) for suffix in (".csv", ".parquet", ".gexf")},
        "encode": (
            ["encode", run, vectors, "-o", output, "--overwrite"],
            lambda: embinterp.encode_dataset(run, vectors, output, overwrite=True),
        ),
        "rename": (["rename", run, "d1=name"], lambda: load(run).rename({"d1": "name"}).save(run)),
        "split": (["split", graph, "-o", directory / "split"], lambda: embinterp.split(graph)),
        "score": (["score", run], lambda: embinterp.score(run)),
        "probe": (["probe", run], lambda: embinterp.probe(run)),
        "evaluate --repeats 1": (
            ["evaluate", graph, "--repeats", 1, "-o", directory / "evaluation"],
            lambda: embinterp.evaluate(graph, repeats=1),
        ),
    }


def print_timings(features: dict[str, Feature], pattern: str, module: str, *shared_arguments: object) -> None:
    """Time each feature whose name matches `pattern`, as a command of `module` and as a Python call."""
    print("| Feature | Command, s | Python, s |\n|---|--:|--:|")
    for name, (arguments, function) in features.items():
        if re.search(pattern, name):
            usage = measure_process(sys.executable, "-m", module, *arguments, *shared_arguments)
            start = time.perf_counter()
            function()
            print(f"| `{name}` | {usage.seconds:.2f} | {time.perf_counter() - start:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", nargs="?", type=Path, metavar="GRAPH")
    parser.add_argument("--nodes", type=int, default=200_000)
    parser.add_argument("--only", default="", help="a regular expression on the features' names")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        graph = options.graph or write_generated_graph(options.nodes, Path(directory, "edges.csv"))
        print_timings(build_features(graph, Path(directory)), options.only, "embinterp")


if __name__ == "__main__":
    main()
