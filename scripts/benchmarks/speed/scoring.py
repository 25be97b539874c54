"""Scores, splits, sweeps, probes and link suggestions, compared with NumPy, scikit-learn and NetworkX."""

import inspect
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import shortest_path
from scipy.stats import entropy
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

import embinterp
from embinterp import Communities, Embedding, Graph
from embinterp.metrics.alignment import compute_alignment
from embinterp.metrics.disene import compute_disene_scores
from embinterp.metrics.edge_groups import build_edge_groups
from embinterp.metrics.edge_importance import EdgeMasks
from embinterp.metrics.fidelity import compute_fidelity
from embinterp.metrics.link_prediction import compute_link_metrics
from embinterp.metrics.node_classification import compute_label_accuracy
from embinterp.model_selection.edge_split import Split, hold_out_edges
from scripts.benchmarks.speed import Case, build_command_runner, build_process_runner

SIZES = {"2,000 nodes": 2_000, "100,000 nodes": 100_000}
_N_GROUPS, _N_DIMS, _DEGREE = 40, 128, 12
_N_SEARCHES = 1_024


def make_planted_graph(n_nodes: int) -> tuple[Graph, np.ndarray, np.ndarray]:
    """Return a graph with four fifths of its edges inside groups, its labels, and noisy group vectors."""
    rng = np.random.default_rng(0)
    first, second = rng.integers(n_nodes, size=(2, n_nodes * _DEGREE // 2))
    second += (first % _N_GROUPS - second % _N_GROUPS) * (rng.random(len(first)) < 0.8)
    edges = np.unique(np.sort(np.column_stack([first, second])[first != second]), axis=0)
    labels = np.arange(n_nodes) % _N_GROUPS
    vectors = 0.3 * rng.normal(size=(_N_GROUPS, _N_DIMS))[labels] + rng.normal(size=(n_nodes, _N_DIMS))
    return Graph.from_edges(list(map(str, range(n_nodes))), edges), labels, vectors.astype(np.float32)


def compute_disene_with_numpy(
    graph: Graph, vectors: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Compute most of DiSeNE's metrics on dense matrices, with as many searches as ours."""
    edges, float_vectors = graph.edges, vectors.astype(float)
    products = float_vectors[edges[:, 0]] * float_vectors[edges[:, 1]]
    soft_masks = np.maximum(products - products.mean(axis=0), 0)
    masks = (soft_masks > 0).astype(np.float32)
    group = np.unique(np.sort(labels[edges]) @ [_N_GROUPS, 1], return_inverse=True)[1]
    edge_indices = np.arange(len(edges))
    group_indicator = sparse.csr_array((np.ones(len(edges)), (group, edge_indices)))
    incidence = sparse.csr_array((np.ones(edges.size), (edges.ravel(), edge_indices.repeat(2))))
    sample = np.arange(graph.n_nodes if graph.n_nodes <= 10_000 else _N_SEARCHES)
    closeness = (
        1 / (1 + shortest_path(graph.adjacency, unweighted=True, indices=sample)) @ (incidence @ masks > 0)
    )
    correlations = np.corrcoef(float_vectors.T), np.corrcoef(float_vectors[sample].T, closeness.T)
    return (
        group_indicator @ soft_masks,
        group_indicator @ masks,
        entropy(soft_masks + 1e-9),
        masks.T @ masks,
        *correlations,
    )


def compute_alignment_with_numpy(
    graph: Graph, vectors: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return the F1 of each edge group with each dimension, and the dimensions' common edge counts."""
    products = vectors[graph.edges[:, 0]].astype(float) * vectors[graph.edges[:, 1]]
    masks = (products > products.mean(axis=1, keepdims=True)).astype(np.float32)
    groups = np.unique(np.sort(labels[graph.edges]) @ [_N_GROUPS, 1], return_inverse=True)[1]
    counts = sparse.csr_array((np.ones(graph.n_edges), (groups, np.arange(graph.n_edges)))) @ masks
    return 2 * counts / np.add.outer(np.bincount(groups), masks.sum(axis=0)), masks.T @ masks


def compute_accuracy_with_sklearn(vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return cross_val_score(LogisticRegression(alpha=0.1, max_iter=300), normalize(vectors), labels)


def compute_fidelity_with_sklearn(output: np.ndarray, base: np.ndarray) -> list[np.ndarray]:
    neighbors = [
        NearestNeighbors(n_neighbors=11, metric="cosine").fit(v).kneighbors(v[:500])[1]
        for v in (output, base)
    ]
    return [cross_val_predict(Ridge(1e-3), output, normalize(base - base.mean(axis=0))), *neighbors]


def probe_with_networkx(graph: nx.Graph, vectors: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Cross-validate one regression on all properties, without controls or explained variance."""
    properties = [dict(graph.degree), nx.pagerank(graph), nx.clustering(graph), nx.core_number(graph)]
    targets = np.column_stack([*(list(values.values()) for values in properties), np.eye(_N_GROUPS)[labels]])
    return cross_val_predict(RidgeCV(alpha_per_target=True), vectors, targets)


def find_top_links_with_scipy(graph: Graph) -> np.ndarray:
    """Return the 100 highest resource allocation scores of non-edges."""
    adjacency = graph.adjacency
    scores = sparse.triu((adjacency / np.maximum(graph.degrees, 1)) @ adjacency, 1, format="csr")
    return np.sort((scores - scores * adjacency).data)[-100:]


def compute_links_with_sklearn(vectors: np.ndarray, split: Split) -> list[float]:
    pairs = split.pairs
    truth = np.arange(len(pairs)) < len(split.held_out)
    scores = [np.einsum("ij,ij->i", h[pairs[:, 0]], h[pairs[:, 1]]) for h in (vectors, normalize(vectors))]
    return [
        measure(truth, values) for values in scores for measure in (roc_auc_score, average_precision_score)
    ]


def split_with_networkx(source: str, target: str) -> None:
    """Split an edge list. The imports are local, so that the source also runs as a script."""
    import random

    import networkx as nx

    graph = nx.read_edgelist(source)
    nodes, forest, rng = list(graph), nx.minimum_spanning_tree(graph), random.Random(0)
    held_out = rng.sample([edge for edge in graph.edges if not forest.has_edge(*edge)], graph.size() // 10)
    non_edges = nx.Graph()
    while (missing := 5 * len(held_out) - non_edges.size()) > 0:
        pairs = (rng.sample(nodes, 2) for _ in range(missing))
        non_edges.add_edges_from(pair for pair in pairs if not graph.has_edge(*pair))
    graph.remove_edges_from(held_out)
    for name, subgraph in {"train": graph, "held_out": nx.Graph(held_out), "non_edges": non_edges}.items():
        nx.write_edgelist(subgraph, f"{target}.{name}", data=False)


def _build_size_cases(size: str, directory: Path) -> Iterator[Case]:
    full_graph, labels, vectors = make_planted_graph(SIZES[size])
    split, truth = hold_out_edges(full_graph, 0.1, 0), Communities.from_labels(labels)
    graph, threads = split.train, 2

    def compute_our_alignment() -> object:
        return compute_alignment(EdgeMasks(vectors, graph.edges, threads), build_edge_groups(graph, truth))

    def compute_our_disene() -> object:
        return compute_disene_scores(graph, vectors, build_edge_groups(graph, truth), threads=threads)

    metric_cases = {
        "alignment scores": (
            compute_our_alignment,
            "NumPy",
            partial(compute_alignment_with_numpy, graph, vectors, labels),
        ),
        "DiSeNE's scores": (
            compute_our_disene,
            "NumPy and SciPy",
            partial(compute_disene_with_numpy, graph, vectors, labels),
        ),
        "explained variance and neighbor recall": (
            partial(compute_fidelity, graph.ids, np.maximum(vectors, 0), vectors, threads),
            "scikit-learn",
            partial(compute_fidelity_with_sklearn, np.maximum(vectors, 0), vectors),
        ),
        "link scores": (
            partial(compute_link_metrics, vectors, split.pairs, len(split.held_out)),
            "scikit-learn",
            partial(compute_links_with_sklearn, vectors, split),
        ),
        "label accuracy": (
            partial(compute_label_accuracy, vectors, truth, threads=threads),
            "scikit-learn",
            partial(compute_accuracy_with_sklearn, vectors, labels),
        ),
    }
    for name, case_arguments in metric_cases.items():
        yield Case(name, size, *case_arguments)

    edge_file, vector_file, label_file = (
        directory / name for name in ("graph.txt", "vectors.txt", "labels.txt")
    )
    np.savetxt(edge_file, full_graph.edges, fmt="%d")
    np.savetxt(label_file, list(enumerate(labels)), fmt="%d")
    rows = np.column_stack([np.arange(len(vectors)), vectors])
    np.savetxt(
        vector_file, rows, fmt=["%d"] + ["%.6f"] * _N_DIMS, header=f"{len(rows)} {_N_DIMS}", comments=""
    )
    embinterp.split(edge_file, directory / "split")

    def run_peer_scorers() -> list[object]:
        return [peer() for *_, peer in metric_cases.values()]

    def run_peer_scorers_on_files() -> object:
        build_process_runner(sys.executable, "-c", "import sklearn.linear_model, sklearn.model_selection")()
        return [
            np.loadtxt(file, skiprows=1) for file in (edge_file, label_file, vector_file)
        ], run_peer_scorers()

    embedding, held_out = Embedding(full_graph.ids, vectors), embinterp.split(full_graph)
    ours = partial(
        embinterp.score, full_graph, embedding, communities=truth, held_out=held_out, threads=threads
    )
    yield Case("score()", size, ours, "the five peer scorers", run_peer_scorers)
    options = ("--embedding", vector_file, "--communities", label_file, "--held-out", directory / "split")
    yield Case(
        "score",
        size,
        build_command_runner("score", edge_file, *options),
        "the same, with start-up",
        run_peer_scorers_on_files,
    )
    networkx_graph = nx.from_scipy_sparse_array(full_graph.adjacency)
    yield Case(
        "probe()",
        size,
        partial(embinterp.probe, full_graph, embedding, communities=truth),
        "NetworkX and scikit-learn",
        partial(probe_with_networkx, networkx_graph, vectors, labels),
    )
    run = embinterp.fit(full_graph, embedding=embedding, communities=truth)
    yield Case(
        "suggest() for one node",
        size,
        partial(run.suggest, "0"),
        "NetworkX's resource allocation",
        lambda: sorted(
            nx.resource_allocation_index(
                networkx_graph, [(0, v) for v in nx.non_neighbors(networkx_graph, 0)]
            ),
            key=lambda link: -link[2],
        )[:10],
    )
    yield Case(
        "suggest(top=100)",
        size,
        partial(run.suggest, top=100),
        "SciPy, resource allocation only",
        partial(find_top_links_with_scipy, full_graph),
        goal=1,
    )
    peer_paths = (str(edge_file), str(directory / "peer"))
    script = f"{inspect.getsource(split_with_networkx)}\nsplit_with_networkx{peer_paths!r}"
    yield Case(
        "split()",
        size,
        partial(embinterp.split, edge_file, directory / "ours"),
        "NetworkX",
        partial(split_with_networkx, *peer_paths),
    )
    ours_split = build_command_runner("split", edge_file, "-o", directory / "ours")
    yield Case("split", size, ours_split, "NetworkX", build_process_runner(sys.executable, "-c", script))


def iterate_cases(directory: Path) -> Iterator[Case]:
    for size in SIZES:
        yield from _build_size_cases(size, directory)
    for graph in ("ring-of-cliques", "cora"):
        # No peer runs this experiment. The baseline is what a user would script: its fits alone, one by one.
        fit = partial(
            build_command_runner, "fit", graph, "--no-report", "-o", directory / "run", "--objective"
        )
        fits = [fit("edge"), fit("edge"), fit("published")]
        sweep = build_command_runner("evaluate", graph, "-o", directory / "evaluation")
        yield Case("evaluate", graph, sweep, "its nine fits as commands", partial(_call_all, fits), 1, 1 / 3)


def _call_all(functions: list[Callable[[], object]]) -> list[object]:
    return [function() for function in functions]
