"""Compare the input vectors with the peers' on BlogCatalog: micro-F1 of the labels, and held-out link AUC."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier

from embinterp import Graph, read_graph
from embinterp.core.settings import Settings
from embinterp.metrics.link_prediction import compute_link_metrics
from embinterp.model_selection.edge_split import hold_out_edges
from embinterp.read import read_communities
from embinterp.skipgram.train import embed_graph
from scripts.benchmarks.speed import build_process_runner
from scripts.benchmarks.speed.embedding import BLOGCATALOG_EDGES, LONG_WALKS, write_edges
from scripts.benchmarks.speed.peers import PEERS, peer_command
from scripts.data_directory import add_data_directory_option


def train_vectors(trainer: str, graph: Graph, q: float, device: str) -> NDArray[np.floating]:
    """Return the vectors in the graph's order. A node that a peer drops gets zeros."""
    if trainer == "embinterp":
        return embed_graph(graph, Settings(q=q, device=device, **LONG_WALKS)).vectors
    with tempfile.TemporaryDirectory() as directory:
        edges, output = write_edges(graph, Path(directory, "edges.txt")), Path(directory, "vectors.npz")
        build_process_runner(
            *peer_command(trainer, edges, output, *LONG_WALKS.values(), q, Settings().n_threads)
        )()
        with np.load(output) as archive:
            vectors = np.zeros((graph.n_nodes, archive["vectors"].shape[1]), np.float32)
            vectors[archive["ids"].astype(int)] = archive["vectors"]
    return vectors


def compute_micro_f1(vectors: NDArray[np.floating], labels: NDArray) -> float:
    """Use the DeepWalk paper's protocol: train on half of the nodes, and predict each node's label count."""
    scores = []
    for seed in range(3):
        train, test = np.array_split(np.random.default_rng(seed).permutation(len(labels)), 2)
        model = OneVsRestClassifier(LogisticRegression(max_iter=300)).fit(vectors[train], labels[train])
        ranks = (-model.decision_function(vectors[test])).argsort(axis=1).argsort(axis=1)
        predictions = ranks < labels[test].sum(axis=1, keepdims=True)
        scores.append(f1_score(labels[test], predictions, average="micro"))
    return float(np.mean(scores))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trainers", nargs="+", choices=["embinterp", *PEERS], default=["embinterp", *PEERS])
    parser.add_argument("-q", type=float, default=1.0)
    parser.add_argument("--device", default="cpu")
    add_data_directory_option(parser)
    options = parser.parse_args()

    edges_path = options.data_directory / BLOGCATALOG_EDGES
    graph = read_graph(edges_path)
    labels = read_communities(edges_path.with_name("bc_labels.txt"), graph).membership.toarray()
    split = hold_out_edges(graph, 0.1, seed=0)
    print("| Trainer | micro-F1 | AUC | AUC by cosine |\n|---|--:|--:|--:|")
    for trainer in options.trainers:
        vectors = train_vectors(trainer, split.train, options.q, options.device)
        metrics = compute_link_metrics(vectors, split.pairs, len(split.held_out))
        scores = compute_micro_f1(vectors, labels), metrics["auc"], metrics["auc_cosine"]
        print(f"| {trainer} |", " | ".join(f"{score:.3f}" for score in scores), "|", flush=True)


if __name__ == "__main__":
    main()
