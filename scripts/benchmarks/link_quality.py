"""Recall@10 of suggested links, compared with the vectors alone and with two baselines.

The SVD baseline gets the rank, of 8 to 128, that is best on the held-out edges, which favors it. The last
column is the fraction of the exact top 100 links of the graph that `suggest(top=100)` finds.
"""

import argparse
from pathlib import Path

import numpy as np

import embinterp
from embinterp import Graph
from embinterp.analysis.link_ranking import LinkRanker
from embinterp.api.split import read_split
from embinterp.metrics.baselines import factorize_resource_allocation, factorize_truncated_svd
from embinterp.metrics.retrieval import (
    RowScorer,
    compute_retrieval_metrics,
    make_inner_product_scorer,
    select_candidates,
)
from embinterp.model_selection.edge_split import Split, hold_out_edges
from embinterp.utils.tables import print_table
from scripts.data_directory import add_data_directory_option

GRAPH_FILES = {
    "cora": "cora/cora.cites",
    "email": "email_eu_core/edges.txt",
    "lastfm": "lastfm_asia/edges.csv",
    "yeast": "yeast/krogan_core.txt",
    "ppi": "ppi/node2vec_PPI.edgelist",
    "pubmed": "pubmed/edges.txt",
    "airports": "formats/flights-airport.csv",
}
SVD_RANKS = (8, 16, 32, 64, 128)
TOP_LINK_COUNT = 100
MAX_EXHAUSTIVE_NODES = 5_000


def read_cora_words(data_directory: Path) -> Graph:
    pairs = np.argwhere(np.load(data_directory / "cora/cora_planetoid.npz")["x"])
    return embinterp.read_graph(pairs, bipartite=True)


def read_gene_sets(data_directory: Path) -> Graph:
    rows = map(str.split, (data_directory / "ppi/node2vec_PPI_labels.txt").read_text().splitlines())
    return embinterp.read_graph(
        [(protein, label) for protein, *labels in rows for label in labels], bipartite=True
    )


BIPARTITE_READERS = {"cora-words": read_cora_words, "gene-sets": read_gene_sets}


def load_split(name: str, data_directory: Path, seed: int) -> Split:
    """Return a split of a named graph, or the one in the directory `name` that `embinterp split` wrote."""
    if name in GRAPH_FILES:
        return hold_out_edges(embinterp.read_graph(data_directory / GRAPH_FILES[name]), 0.1, seed)
    if name in BIPARTITE_READERS:
        return hold_out_edges(BIPARTITE_READERS[name](data_directory), 0.1, seed)
    return read_split(name, embinterp.read_graph(Path(name, "train.edgelist")))


def measure_top_link_recall(run: embinterp.Run, ranker: LinkRanker) -> float:
    """Return the fraction of the suggestions for the whole graph that score at least the exact 100th best."""
    best = np.empty(0)
    for source in range(run.graph.n_nodes):
        scores = ranker.score_rows(np.array([source]))[0]
        is_candidate = select_candidates(run.graph, ranker.sides, source)
        best = np.sort(np.append(best, scores[source:][is_candidate[source:]]))[-TOP_LINK_COUNT:]
    suggested = np.log([row["rank_score"] for row in run.suggest(top=TOP_LINK_COUNT)])
    return float((suggested >= best[0] - 1e-6).sum() / TOP_LINK_COUNT)


def measure_split(split: Split, seed: int) -> dict[str, float | None]:
    def compute_recall(scorer: RowScorer) -> float:
        return compute_retrieval_metrics(scorer, split)["recall_at_k"]

    run = embinterp.fit(split.train, seed=seed, threads=1)
    ranker = LinkRanker.fit(split.train, run.embedding.vectors, seed)
    left, right = factorize_truncated_svd(split.train, seed, max(SVD_RANKS))
    return {
        "suggest": compute_recall(ranker.score_rows),
        "vectors": compute_recall(make_inner_product_scorer(run.embedding.vectors)),
        "resource allocation": compute_recall(
            make_inner_product_scorer(*factorize_resource_allocation(split.train))
        ),
        "truncated svd": max(
            compute_recall(make_inner_product_scorer(left[:, :rank], right[:, :rank])) for rank in SVD_RANKS
        ),
        "top 100 found": measure_top_link_recall(run, ranker)
        if split.train.n_nodes <= MAX_EXHAUSTIVE_NODES
        else None,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "graphs", nargs="*", default=[*GRAPH_FILES, *BIPARTITE_READERS], help="names or split directories"
    )
    parser.add_argument("--seed", type=int, default=0)
    add_data_directory_option(parser)
    options = parser.parse_args()
    splits = {name: load_split(name, options.data_directory, options.seed) for name in options.graphs}
    print_table(
        [{"graph": Path(name).name, **measure_split(split, options.seed)} for name, split in splits.items()]
    )


if __name__ == "__main__":
    main()
