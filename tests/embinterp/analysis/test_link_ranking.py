import networkx as nx
import numpy as np

from embinterp.analysis.link_ranking import LinkRanker
from embinterp.metrics.baselines import factorize_resource_allocation
from embinterp.metrics.retrieval import compute_retrieval_metrics, make_inner_product_scorer
from embinterp.model_selection.edge_split import hold_out_edges
from tests.embinterp.factories import convert_graph


def measure_recalls(source, vectors):
    """Return recall@10 of the calibrated ranking, of the vectors alone and of resource allocation."""
    split = hold_out_edges(convert_graph(source), 0.1, 0)
    scorers = [
        LinkRanker.fit(split.train, vectors).score_rows,
        make_inner_product_scorer(vectors),
        make_inner_product_scorer(*factorize_resource_allocation(split.train)),
    ]
    return [compute_retrieval_metrics(scorer, split)["recall_at_k"] for scorer in scorers]


def test_local_evidence_replaces_uninformative_vectors():
    noise = np.random.default_rng(0).normal(size=(400, 8))
    combined, vectors_only, local_only = measure_recalls(nx.random_geometric_graph(400, 0.09, seed=0), noise)
    assert combined > local_only - 0.02 > 0.8 > vectors_only


def test_dimensions_replace_weak_local_evidence():
    source = nx.planted_partition_graph(30, 20, 0.2, 0.002, seed=0)
    combined, vectors_only, local_only = measure_recalls(source, np.eye(30)[np.arange(600) // 20])
    assert combined > vectors_only - 0.03 > local_only + 0.1
