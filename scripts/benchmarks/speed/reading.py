"""Reading each format, compared with the fastest peer that builds a graph from the same file."""

import json
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy import io, sparse

from embinterp.read import read_attributes, read_communities, read_embedding, read_graph

from . import Case, build_process_runner

GENSIM_PYTHON = Path(__file__).resolve().parents[3] / ".venv-gensim" / "bin" / "python"
SIZES = {"5k edges": (2_000, 5_000), "200k edges": (40_000, 200_000)}
_READ_VECTORS = "import sys, embinterp; embinterp.read_embedding(sys.argv[1])"
_LOAD_WITH_GENSIM = (
    "import sys; from gensim.models import KeyedVectors;"
    "KeyedVectors.load_word2vec_format(sys.argv[1], binary=sys.argv[2] == 'binary')"
)


def _read_csv_with_pandas(path: Path) -> nx.Graph:
    return nx.from_pandas_edgelist(pd.read_csv(path, keep_default_na=False), edge_attr="weight")


def _read_parquet_with_pandas(path: Path) -> nx.Graph:
    return nx.from_pandas_edgelist(pd.read_parquet(path), edge_attr="weight")


# For each file: its writer, and the peer's name and reader.
FORMATS: dict[str, tuple[Callable[[nx.Graph, Path], Any], str, Callable[[Path], Any]]] = {
    "edges.txt": (partial(nx.write_edgelist, data=False), "networkx", partial(nx.read_edgelist, data=False)),
    "weighted.txt.gz": (nx.write_weighted_edgelist, "networkx", nx.read_weighted_edgelist),
    "dicts.edgelist": (nx.write_edgelist, "networkx", nx.read_edgelist),
    "graph.adjlist": (nx.write_adjlist, "networkx", nx.read_adjlist),
    "edges.csv": (
        lambda graph, path: nx.to_pandas_edgelist(graph).to_csv(path, index=False),
        "pandas + networkx",
        _read_csv_with_pandas,
    ),
    "edges.parquet": (
        lambda graph, path: nx.to_pandas_edgelist(graph).to_parquet(path),
        "pandas + networkx",
        _read_parquet_with_pandas,
    ),
    "graph.gml": (nx.write_gml, "networkx", nx.read_gml),
    "graph.graphml": (nx.write_graphml, "networkx", nx.read_graphml),
    "graph.gexf": (nx.write_gexf, "networkx", nx.read_gexf),
    "graph.net": (nx.write_pajek, "networkx", nx.read_pajek),
    "graph.json": (
        lambda graph, path: path.write_text(json.dumps(nx.node_link_data(graph, edges="edges"))),
        "json + networkx",
        lambda path: nx.node_link_graph(json.loads(path.read_bytes()), edges="edges"),
    ),
    "graph.mtx": (
        lambda graph, path: io.mmwrite(path, nx.to_scipy_sparse_array(graph), symmetry="symmetric"),
        "scipy + networkx",
        lambda path: nx.from_scipy_sparse_array(io.mmread(path)),
    ),
    "graph.npz": (
        lambda graph, path: sparse.save_npz(path, nx.to_scipy_sparse_array(graph)),
        "scipy + networkx",
        lambda path: nx.from_scipy_sparse_array(sparse.load_npz(path)),
    ),
}


def iterate_cases(directory: Path) -> Iterator[Case]:
    for size, (n_nodes, n_edges) in SIZES.items():
        rng = np.random.default_rng(0)
        ids = _generate_ids(rng, n_nodes)
        graph = nx.Graph()
        weights = rng.uniform(0.1, 9, n_edges).round(3).tolist()
        graph.add_weighted_edges_from(
            zip(*ids[rng.integers(n_nodes, size=(2, n_edges))], weights, strict=True)
        )
        for name, (write, peer_name, peer) in FORMATS.items():
            write(graph, path := directory / name)
            yield Case(f"read {name}", size, partial(read_graph, path), peer_name, partial(peer, path))
        convert_to_matrix = partial(nx.to_scipy_sparse_array, graph)
        yield Case("read a NetworkX graph", size, partial(read_graph, graph), "networkx", convert_to_matrix)
        yield from _generate_table_cases(directory, rng, graph)
    yield _build_large_case(directory)


def _generate_ids(rng: np.random.Generator, count: int) -> np.ndarray:
    return np.array(
        [f"user_{number:x}" for number in rng.choice(50 * count, count, replace=False)], dtype=object
    )


def _generate_table_cases(directory: Path, rng: np.random.Generator, network: nx.Graph) -> Iterator[Case]:
    graph = read_graph(network)
    size, n_nodes = f"{graph.n_nodes:,} nodes", graph.n_nodes
    frame = pd.DataFrame({"node": rng.permutation(graph.ids), "label": rng.choice(list("abcdefgh"), n_nodes)})
    frame.to_csv(labels := directory / "labels.csv", index=False)
    frame.assign(age=rng.uniform(18, 90, n_nodes).round(1)).to_csv(
        table := directory / "table.csv", index=False
    )

    def read_with_pandas(path: Path) -> pd.DataFrame:
        return pd.get_dummies(pd.read_csv(path, index_col=0).reindex(graph.ids), sparse=True)

    for name, read, path in (("labels", read_communities, labels), ("attributes", read_attributes, table)):
        yield Case(
            f"read {name}", size, partial(read, path, graph), "pandas", partial(read_with_pandas, path)
        )

    vectors = rng.normal(size=(n_nodes, 128)).astype(np.float32)
    frame = pd.DataFrame(vectors, index=graph.ids)
    header = f"{n_nodes} 128\n".encode()
    contents = {
        "text": frame.to_csv(sep=" ", header=False).encode(),
        "binary": b"".join(
            f"{x} ".encode() + row.tobytes() for x, row in zip(graph.ids, vectors, strict=True)
        ),
    }
    for name, content in contents.items():  # gensim needs its own interpreter, so both sides are processes
        (path := directory / f"vectors.{name}").write_bytes(header + content)
        ours = build_process_runner(sys.executable, "-c", _READ_VECTORS, path)
        gensim = build_process_runner(GENSIM_PYTHON, "-c", _LOAD_WITH_GENSIM, path, name)
        yield Case(f"read word2vec {name}, as a process", size, ours, "gensim", gensim)
    frame.to_csv(path := directory / "vectors.csv")
    peer = partial(pd.read_csv, path, index_col=0)
    yield Case("read vectors.csv", size, partial(read_embedding, path), "pandas", peer)


def _build_large_case(directory: Path) -> Case:
    """Return a case of ten million edges in random order, which maximizes cache misses."""
    rng = np.random.default_rng(0)
    ids, path = _generate_ids(rng, 1_000_000), directory / "ten-million.txt"
    with path.open("w") as file:
        for _ in range(10):
            file.writelines(
                map("{} {}\n".format, *ids[rng.integers(len(ids), size=(2, 1_000_000))], strict=True)
            )
    peer = partial(nx.read_edgelist, path)
    return Case("read edges.txt", "10M edges", partial(read_graph, path), "networkx", peer, goal=10)
