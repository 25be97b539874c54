"""Built-in graphs. `data/README.md` credits their authors."""

import re
from importlib import resources

import numpy as np
from numpy.typing import NDArray

from embinterp.core.communities import Communities
from embinterp.core.graph import Graph
from embinterp.errors import InputError

BUILTIN_NAMES = ("cora", "karate", "ring-of-cliques")
_MAX_RING_EDGES = 50_000_000


def is_builtin(source: object) -> bool:
    """Return whether `source` is a string that names a built-in graph. `./cora` names a file."""
    return isinstance(source, str) and (source in BUILTIN_NAMES or source.startswith("ring-of-cliques:"))


def load_builtin(name: str) -> tuple[Graph, Communities]:
    """Return the built-in graph called `name`, and its ground-truth communities."""
    if name == "cora":
        ids, edges, labels, topics = _load_cora_arrays("ids", "edges", "labels", "topics")
        graph = Graph.from_edges(ids.astype(str).tolist(), edges)
        return graph, Communities.from_labels(labels, topics.tolist())
    if name == "karate":
        return _build_karate()
    shape = re.fullmatch(r"ring-of-cliques(?::(\d{1,9})[x×](\d{1,9}))?", name)
    if not shape:
        raise InputError(f"{name!r} is not a built-in graph; write CLIQUESxSIZE, as in ring-of-cliques:32x10")
    return build_ring_of_cliques(int(shape[1] or 4), int(shape[2] or 10))


def load_cora_words() -> NDArray[np.bool_]:
    """Return Cora's binary bag-of-words matrix, of shape (2708, 1433), in the graph's row order."""
    return _load_cora_arrays("words")[0]


def build_ring_of_cliques(n_cliques: int, size: int) -> tuple[Graph, Communities]:
    """Build `n_cliques` cliques of `size` nodes, each joined to the next by one edge."""
    if min(n_cliques, size) < 2 or n_cliques * size * (size - 1) // 2 > _MAX_RING_EDGES:
        raise InputError(f"a ring needs 2+ cliques of 2+ nodes, and at most {_MAX_RING_EDGES:,} edges")
    starts = np.arange(n_cliques) * size
    clique_edges = starts[:, None, None] + np.column_stack(np.triu_indices(size, 1))
    bridges = np.column_stack([starts + 1, np.roll(starts, -1)])
    ids = [str(node) for node in range(n_cliques * size)]
    graph = Graph.from_edges(ids, np.vstack([clique_edges.reshape(-1, 2), bridges]))
    names = [f"clique {index}" for index in range(n_cliques)]
    return graph, Communities.from_labels(np.repeat(np.arange(n_cliques), size), names)


def _load_cora_arrays(*names: str) -> list[NDArray]:
    with (resources.files(__package__) / "cora.npz").open("rb") as file, np.load(file) as archive:
        return [archive[name] for name in names]


def _build_karate() -> tuple[Graph, Communities]:
    import networkx as nx

    club = nx.karate_club_graph()
    names, labels = np.unique([label for _, label in club.nodes(data="club")], return_inverse=True)
    graph = Graph.from_edges([str(node) for node in club], list(club.edges))
    return graph, Communities.from_labels(labels, names.tolist())
