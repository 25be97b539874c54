"""Small graphs and embeddings with known structure."""

from functools import cache

import networkx as nx
import numpy as np

from embinterp.core.communities import Communities
from embinterp.core.embedding import Embedding
from embinterp.core.graph import Graph


def convert_graph(graph, weights=None):
    """Convert a NetworkX graph. Nodes are numbered in order; self-loops and parallel edges are dropped."""
    simple = nx.convert_node_labels_to_integers(nx.Graph(graph))
    return Graph.from_edges(list(map(str, simple)), [(u, v) for u, v in simple.edges if u != v], weights)


@cache
def make_planted_partition():
    """Return a graph of four groups of 15 nodes, noisy vectors with one column per group, and the groups."""
    graph = convert_graph(nx.planted_partition_graph(4, 15, 0.5, 0.04, seed=1))
    labels = np.arange(60) // 15
    vectors = np.eye(9)[labels] + np.random.default_rng(0).normal(0, 0.25, (60, 9))
    return graph, Embedding(graph.ids, vectors.astype(np.float32)), Communities.from_labels(labels)


def make_ratings_graph(n_users=120, n_items=30, *, n_groups=3, has_side_names=True):
    """Return a bipartite graph in which users prefer the items of their own group. Users come first."""
    is_preferred = np.arange(n_users)[:, None] % n_groups == np.arange(n_items) % n_groups
    users, items = np.nonzero(np.random.default_rng(0).random(is_preferred.shape) < 0.02 + 0.5 * is_preferred)
    separator = ":" if has_side_names else ""
    ids = [f"user{separator}{i}" for i in range(n_users)] + [f"item{separator}{i}" for i in range(n_items)]
    return Graph.from_edges(ids, np.column_stack([users, n_users + items]))
