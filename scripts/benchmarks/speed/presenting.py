"""Inspecting, exporting and drawing a run, compared with gensim, pandas and NetworkX."""

import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics.cluster import contingency_matrix

import embinterp
from embinterp.api.compare import compare
from embinterp.api.run import Run
from scripts.benchmarks.speed import GENSIM_PYTHON, Case, build_command_runner, build_process_runner

_MAX_PEER_NODES = 2_000  # the sample for peers that would take many minutes on a large graph
_GENSIM_IMPORT = "import sys; from gensim.models import KeyedVectors; "
_GENSIM_SAVE = _GENSIM_IMPORT + "KeyedVectors.load_word2vec_format(sys.argv[1]).save(sys.argv[2])"
_GENSIM_LOAD = _GENSIM_IMPORT + "vectors = KeyedVectors.load(sys.argv[1], mmap='r'); "
_GENSIM_NEAREST = _GENSIM_LOAD + "print(vectors.most_similar(sys.argv[2]))"
_GENSIM_EXPORT = _GENSIM_LOAD + "vectors.save_word2vec_format(sys.argv[2])"


def iterate_cases(directory: Path) -> Iterator[Case]:
    """Yield the cases on Cora, and on com-DBLP if the data directory has it."""
    dblp_path = Path(os.environ.get("EMBINTERP_DATA", "data")) / "com_dblp" / "com-dblp.ungraph.txt.gz"
    graphs: dict[str, str | Path] = {"cora": "cora"} | ({"com_dblp": dblp_path} if dblp_path.exists() else {})
    for name, graph in graphs.items():
        path = directory / name
        build_command_runner("fit", graph, "-o", path)()
        refit = build_command_runner("fit", graph, "-o", directory / "refit", "--no-report")
        yield from _iterate_gensim_cases(name, path)
        yield from _iterate_analysis_cases(name, path)
        yield from _iterate_export_cases(name, path)
        yield from _iterate_plot_cases(name, path)
        yield Case("report", name, lambda p=path: embinterp.load(p).to_html(), "fit --no-report", refit, 5)
        yield _build_transform_case(name, path, refit)


def _iterate_gensim_cases(name: str, path: Path) -> Iterator[Case]:
    run, text_path, keyed_path = embinterp.load(path), path.with_suffix(".emb"), path.with_suffix(".kv")
    run.export(text_path, overwrite=True)
    subprocess.run([GENSIM_PYTHON, "-c", _GENSIM_SAVE, text_path, keyed_path], check=True)
    node, other_node = run.graph.ids[:2]
    nearest = build_process_runner(GENSIM_PYTHON, "-c", _GENSIM_NEAREST, keyed_path, node)
    for subcommand, *options in (
        ["inspect"],
        ["inspect", "--dim", "0"],
        ["inspect", "--node", node],
        ["inspect", "--edge", node, other_node],
        ["predict", "--node", node],
    ):
        title = " ".join([subcommand, *options[:1], "(command)"])
        yield Case(
            title,
            name,
            build_command_runner(subcommand, path, *options),
            "gensim: load, most_similar",
            nearest,
        )
    export = build_command_runner("export", path, "-o", text_path, "--overwrite")
    peer = build_process_runner(GENSIM_PYTHON, "-c", _GENSIM_EXPORT, keyed_path, text_path)
    yield Case("export word2vec (command)", name, export, "gensim", peer)


def _iterate_analysis_cases(name: str, path: Path) -> Iterator[Case]:
    run, csv_path = embinterp.load(path), path.with_suffix(".csv")

    def list_members_with_pandas() -> None:
        loaded = embinterp.load(path)
        sources, targets = loaded.graph.adjacency.nonzero()
        assignments = loaded.to_frame().idxmax(axis=1)
        edges = pd.DataFrame(
            {"node": assignments.index[sources], "dimension": assignments.to_numpy()[targets]}
        )
        fractions = edges.groupby("node")["dimension"].value_counts(normalize=True)
        fractions[fractions >= 0.4].to_csv(csv_path)

    def count_overlaps_with_sklearn() -> None:
        first, second = (embinterp.load(path).to_frame().idxmax(axis=1) for _ in range(2))
        contingency_matrix(*first.align(second, join="inner"), sparse=True)

    yield Case(
        "members, to CSV",
        name,
        lambda: embinterp.load(path).members(csv_path, overwrite=True),
        "pandas: groupby, to_csv",
        list_members_with_pandas,
    )
    yield Case(
        "compare",
        name,
        lambda: compare(path, path),
        "pandas, scikit-learn: overlaps",
        count_overlaps_with_sklearn,
    )
    yield Case(
        "inspect()",
        name,
        lambda: embinterp.load(path).inspect(),
        "NumPy: each dimension's top nodes",
        lambda: [np.argsort(-column)[:5] for column in embinterp.load(path).embedding.vectors.T],
    )
    yield Case(
        "encode all nodes",
        name,
        lambda: run.encode(run.base),
        "fit --embedding",
        lambda: embinterp.fit(run.graph, embedding=run.base),
    )


def _build_transform_case(name: str, path: Path, refit: Callable[[], object]) -> Case:
    ids, edges_path = embinterp.load(path).graph.ids, path.with_suffix(".new")
    neighbors = np.random.default_rng(0).choice(ids, 5 * (len(ids) // 20))
    edges_path.write_text("".join(f"new{index // 5} {node}\n" for index, node in enumerate(neighbors)))
    transform = build_command_runner(
        "transform", path, edges_path, "-o", path.with_suffix(".parquet"), "--overwrite"
    )
    return Case("transform, 5% new nodes (command)", name, transform, "fit --no-report", refit)


def _iterate_export_cases(name: str, path: Path) -> Iterator[Case]:
    run, output_path = embinterp.load(path), path.with_suffix(".out")
    frame, (sample, fraction) = run.to_frame(), _sample_graph(run)
    nx.set_node_attributes(sample, frame.loc[list(sample)].astype(float).to_dict("index"))
    sample_frame = frame.iloc[: len(sample)]
    peers = {
        "csv": ("pandas", lambda: sample_frame.to_csv(output_path), fraction),
        "parquet": ("pandas", lambda: frame.to_parquet(output_path), 1),
        "gexf": ("NetworkX", lambda: nx.write_gexf(sample, output_path), fraction),
        "graphml": ("NetworkX", lambda: nx.write_graphml(sample, output_path), fraction),
    }
    for format, (peer_name, peer, peer_fraction) in peers.items():
        yield Case(
            f"export {format}",
            name,
            lambda f=format: run.export(output_path, f, overwrite=True),
            peer_name,
            peer,
            peer_fraction=peer_fraction,
        )


def _iterate_plot_cases(name: str, path: Path) -> Iterator[Case]:
    (sample, fraction), image_path = _sample_graph(embinterp.load(path)), path.with_suffix(".png")

    def draw_with_networkx() -> None:
        figure = Figure(figsize=(10, 7.5))
        nx.draw(sample, nx.spring_layout(sample, seed=0), ax=figure.subplots(), node_size=5)
        figure.savefig(image_path, dpi=150)

    jobs = {
        "plot graph": lambda: embinterp.load(path).plot("graph", image_path, overwrite=True),
        "plot overview": lambda: embinterp.load(path).plot("overview", image_path, overwrite=True),
        "plot graph (command)": build_command_runner(
            "plot", path, "--kind", "graph", "-o", image_path, "--overwrite"
        ),
    }
    for title, job in jobs.items():
        yield Case(
            title, name, job, "NetworkX: spring_layout, draw", draw_with_networkx, peer_fraction=fraction
        )


def _sample_graph(run: Run) -> tuple[nx.Graph, float]:
    """Return the graph, or the subgraph of its first nodes if it is large, and its fraction of the nodes."""
    count = run.graph.n_nodes if run.graph.n_nodes < 2 * _MAX_PEER_NODES else _MAX_PEER_NODES
    subgraph = nx.from_scipy_sparse_array(run.graph.adjacency[:count, :count])
    return nx.relabel_nodes(subgraph, dict(enumerate(run.graph.ids[:count]))), count / run.graph.n_nodes
