"""Measure how much alignment a fit on a subgraph of com-DBLP keeps, when `encode` applies it to all nodes.

Input vectors are trained once on the whole graph, as a distributed trainer would. Each row of the output fits
on them, encodes all of them, and assigns every node to its strongest dimension. The published communities
are used only for scoring.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import parquet
from scipy import sparse
from sklearn.metrics import normalized_mutual_info_score

import embinterp
from embinterp import Graph
from embinterp.api.encode import encode_dataset
from embinterp.community.significance import compute_modularity
from embinterp.core.embedding import Embedding
from embinterp.read import read_communities, read_embedding
from embinterp.skipgram.random_walks import Walker
from scripts.data_directory import add_data_directory_option

_WALK_LENGTH = 20


def sample_nodes_by_walks(graph: Graph, count: int, rng: np.random.Generator) -> NDArray[np.integer]:
    """Return the first `count` distinct nodes of short random walks from random starts."""
    visits = Walker(graph).sample_walks(rng.permutation(graph.n_nodes), _WALK_LENGTH, np.uint64(0)).ravel()
    nodes, first_visits = np.unique(visits[visits >= 0], return_index=True)
    return nodes[np.argsort(first_visits)[:count]]


def assign_nodes(
    graph: Graph, rows: NDArray[np.integer], base: Embedding, directory: Path
) -> NDArray[np.intp]:
    """Fit on the subgraph of `rows`, and return each node's strongest dimension, or a singleton label."""
    rows = np.sort(rows)
    subgraph = Graph([graph.ids[row] for row in rows], graph.adjacency[rows][:, rows])
    run = embinterp.fit(subgraph, embedding=base.reindex(subgraph.ids))
    encode_dataset(run, directory / "vectors.parquet", directory / "memberships", overwrite=True)
    frame = parquet.read_table(directory / "memberships").to_pandas()
    strongest = frame.loc[frame.groupby("node").membership.idxmax()]
    labels = len(run.dimensions) + np.arange(graph.n_nodes)
    labels[strongest.node] = strongest.dimension.factorize()[0]
    print(f"{subgraph.n_nodes:,} | {subgraph.n_edges:,} | {strongest.dimension.nunique():,}", end=" | ")
    return labels


def compute_best_match_f1(membership: sparse.sparray, labels: NDArray[np.intp]) -> float:
    """Return the mean, over the reference communities, of the node F1 with the best-matching label."""
    indicator = sparse.csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)))
    overlaps = (membership.T.astype(float) @ indicator).tocoo()
    overlaps.data *= 2 / (membership.sum(axis=0)[overlaps.row] + np.bincount(labels)[overlaps.col])
    return float(overlaps.max(axis=1).toarray().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graph", default="com_dblp/com-dblp.ungraph.txt.gz", help="in the data directory")
    parser.add_argument("--communities", default="com_dblp/com-dblp.top5000.cmty.txt.gz", help="likewise")
    parser.add_argument("--embedding", help="input vectors of the whole graph (default: train them)")
    parser.add_argument("--fraction", type=float, default=0.1)
    add_data_directory_option(parser)
    options = parser.parse_args()

    graph = embinterp.read_graph(options.data_directory / options.graph)
    membership = read_communities(options.data_directory / options.communities, graph).membership
    base = (read_embedding(options.embedding) if options.embedding else embinterp.embed_nodes(graph)).reindex(
        graph.ids
    )
    rng, count = np.random.default_rng(0), round(options.fraction * graph.n_nodes)
    samples = {
        "whole graph": np.arange(graph.n_nodes),
        "random walks": sample_nodes_by_walks(graph, count, rng),
        "uniform nodes": rng.choice(graph.n_nodes, count, replace=False),
    }
    print("| Sample | Nodes | Edges | Dimensions | Modularity | Community F1 | NMI with the first row |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as directory:
        lists = pa.FixedSizeListArray.from_arrays(np.ravel(base.vectors), base.n_dims)
        table = pa.table({"node": np.arange(graph.n_nodes), "vector": lists})
        parquet.write_table(table, Path(directory, "vectors.parquet"), row_group_size=2**16)
        assignments = []
        for name, rows in samples.items():
            print(f"| {name}", end=" | ")
            assignments.append(labels := assign_nodes(graph, rows, base, Path(directory)))
            scores = (
                compute_modularity(graph, labels),
                compute_best_match_f1(membership, labels),
                normalized_mutual_info_score(assignments[0], labels),
            )
            print(" | ".join(f"{score:.3f}" for score in scores), "|", flush=True)


if __name__ == "__main__":
    main()
