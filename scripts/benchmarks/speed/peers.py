"""The embedding peers, which need NumPy 1 and gensim, and so an environment with an older Python.

`create_environment` creates that environment. Run inside it, this file trains one peer from an edge list:

    python peers.py PEER EDGES OUTPUT.npz WALKS LENGTH WINDOW Q THREADS
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

PEERS = ("PecanPy", "fastnode2vec", "ensmallen")
_ENVIRONMENT = Path(__file__).resolve().parents[3] / ".venv-peers"
_N_DIMS = 128


class WalkSettings(NamedTuple):
    walks: int
    length: int
    window: int
    q: float
    threads: int


def create_environment() -> Path:
    """Install the peers unless they are installed, and return their interpreter."""
    python, marker = _ENVIRONMENT / "bin" / "python", _ENVIRONMENT / ".installed"
    if not marker.exists():
        subprocess.run(
            ["uv", "venv", "-q", "--clear", "--no-project", "-p", "3.11", _ENVIRONMENT], check=True
        )
        install = ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", str(python)]
        subprocess.run([*install, "numpy<2", *PEERS], check=True)
        marker.touch()
    return python


def peer_command(peer: str, edges: Path, output: Path, *settings: object) -> list[object]:
    """Return the command that trains `peer` with the `WalkSettings` given as `settings`."""
    return [create_environment(), "-P", __file__, peer, edges, output, *settings]


def train_pecanpy(edges: str, weighted: bool, settings: WalkSettings) -> tuple[Any, Any]:
    from pecanpy import pecanpy

    graph_type = pecanpy.FirstOrderUnweighted if settings.q == 1 and not weighted else pecanpy.SparseOTF
    graph = graph_type(p=1, q=settings.q, workers=settings.threads, random_state=0)
    graph.read_edg(edges, weighted=weighted, directed=False, delimiter=" ")
    # PecanPy's walk length counts steps, not nodes.
    return graph.nodes, graph.embed(
        dim=_N_DIMS, num_walks=settings.walks, walk_length=settings.length - 1, window_size=settings.window
    )


def train_fastnode2vec(edges: str, weighted: bool, settings: WalkSettings) -> tuple[Any, Any]:
    from fastnode2vec import Graph, Node2Vec

    rows = [tuple(line.split()) for line in Path(edges).read_text().splitlines()]
    graph = Graph(
        [(u, v, float(weight)) for u, v, weight in rows] if weighted else rows,
        directed=False,
        weighted=weighted,
        verbose=False,
    )
    model = Node2Vec(
        graph,
        dim=_N_DIMS,
        walk_length=settings.length,
        window=settings.window,
        q=settings.q,
        workers=settings.threads,
    )
    model.train(epochs=settings.walks, verbose=False)
    return model.wv.index_to_key, model.wv.vectors


def train_ensmallen(edges: str, weighted: bool, settings: WalkSettings) -> tuple[Any, Any]:
    """Train GRAPE's skip-gram. Its other options keep their defaults, including approximate steps at hubs.

    In ensmallen 0.8.100, biased walks execute AVX-512 instructions, and crash on a CPU without them.
    """
    os.environ["RAYON_NUM_THREADS"] = str(settings.threads)
    from ensmallen import Graph, models

    graph = Graph.from_csv(
        directed=False,
        edge_path=edges,
        edge_list_separator=" ",
        edge_list_header=False,
        sources_column_number=0,
        destinations_column_number=1,
        weights_column_number=2 if weighted else None,
        verbose=False,
    )
    model = models.SkipGram(
        embedding_size=_N_DIMS,
        epochs=1,
        iterations=settings.walks,
        walk_length=settings.length,
        window_size=settings.window,
        number_of_negative_samples=5,
        explore_weight=1 / settings.q,
        verbose=False,
    )
    return graph.get_node_names(), model.fit_transform(graph)[0]


if __name__ == "__main__":
    import numpy as np

    name, source, target, walks, length, window, q, threads = sys.argv[1:]
    train = {"PecanPy": train_pecanpy, "fastnode2vec": train_fastnode2vec, "ensmallen": train_ensmallen}[name]
    with Path(source).open() as file:
        has_weights = len(file.readline().split()) == 3
    walk_settings = WalkSettings(int(walks), int(length), int(window), float(q), int(threads))
    ids, vectors = train(source, has_weights, walk_settings)
    np.savez(target, ids=np.array(ids), vectors=vectors)
