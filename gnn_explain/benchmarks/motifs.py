"""Graphs with planted motifs, after Ying et al. (2019) and Luo et al. (2020).

Each is an undirected `Data` whose `edge_truth` marks the motifs' own edges.
"""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected

_FEATURE_COUNT = 10


@dataclass(frozen=True)
class Motif:
    """A motif's edges and node classes. Node 0 is attached to the base graph."""

    edges: list[tuple[int, int]]
    classes: list[int]


def create_cycle_motif(size: int) -> Motif:
    return Motif(list(nx.cycle_graph(size).edges), [1] * size)


HOUSE = Motif([(0, 1), (1, 2), (2, 3), (3, 0), (4, 0), (4, 1)], [2, 2, 3, 3, 1])
"""Class 1 is the top, 2 the middle and 3 the bottom."""
GRID = Motif(list(nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 3)).edges), [1] * 9)


def generate_ba_shapes(seed: int = 0) -> Data:
    """Generate 80 houses on a Barabási-Albert graph of 300 nodes. A node's class is its role in the house."""
    return _generate_ba_shapes(np.random.default_rng(seed))


def generate_ba_community(seed: int = 0) -> Data:
    """Generate two BA-Shapes graphs, joined by 350 edges, that differ in two of ten features. 8 classes."""
    rng = np.random.default_rng(seed)
    first, second = _generate_ba_shapes(rng), _generate_ba_shapes(rng)
    size = len(first.x)
    cross_edges = torch.from_numpy(rng.integers(size, size=(2, 350)) + np.array([[0], [size]]))
    edges = torch.cat([first.edge_index, second.edge_index + size, cross_edges], 1)
    truth = torch.cat([first.edge_truth, second.edge_truth, torch.zeros(350, dtype=torch.bool)])
    x = rng.normal(size=(2 * size, _FEATURE_COUNT))
    x[:, :2] = 0.5 * x[:, :2] + np.repeat([-1, 1], size)[:, None]
    return _build_undirected_data(
        torch.from_numpy(x).float(), edges, truth, torch.cat([first.y, second.y + 4])
    )


def generate_tree_cycles(seed: int = 0) -> Data:
    """Generate 60 six-cycles on a binary tree of 511 nodes. Cycle nodes have class 1."""
    return plant_motifs(nx.balanced_tree(2, 8), create_cycle_motif(6), 60, 0.01, np.random.default_rng(seed))


def generate_tree_grid(seed: int = 0) -> Data:
    """Generate 80 grids of 3 × 3 nodes on a binary tree of 511 nodes. Grid nodes have class 1."""
    return plant_motifs(nx.balanced_tree(2, 8), GRID, 80, 0.1, np.random.default_rng(seed))


def ba_2motifs(seed: int = 0, count: int = 1000) -> list[Data]:
    """Generate trees of 20 nodes, alternately with a five-cycle (class 0) and a house (class 1) attached.

    Parameters
    ----------
    seed
        The random seed.
    count
        The number of graphs.

    Returns
    -------
    list of torch_geometric.data.Data
        The graphs, each with its class as `y`.

    Examples
    --------
    >>> [(graph.num_nodes, int(graph.y)) for graph in ba_2motifs(count=2)]
    [(25, 0), (25, 1)]
    """
    rng = np.random.default_rng(seed)
    graphs = [
        plant_motifs(
            _generate_barabasi_albert(20, 1, rng), (create_cycle_motif(5), HOUSE)[index % 2], 1, 0, rng
        )
        for index in range(count)
    ]
    for index, graph in enumerate(graphs):
        graph.y = torch.tensor([index % 2])
    return graphs


def plant_motifs(base: nx.Graph, motif: Motif, count: int, noise: float, rng: np.random.Generator) -> Data:
    """Attach `count` motifs to distinct nodes of `base`, and add a fraction `noise` of random edges."""
    motif_offsets = len(base) + len(motif.classes) * np.arange(count)
    motif_edges = (motif_offsets[:, None, None] + np.array(motif.edges)).reshape(-1, 2)
    anchors = np.column_stack([motif_offsets, rng.choice(len(base), count, replace=False)])
    edges = np.vstack([motif_edges, anchors, np.array(base.edges)])
    y = torch.tensor([0] * len(base) + motif.classes * count)
    noise_edges = rng.integers(len(y), size=(int(noise * len(edges)), 2))
    edges = np.vstack([edges, noise_edges[noise_edges[:, 0] != noise_edges[:, 1]]])
    truth = torch.arange(len(edges)) < len(motif_edges)
    return _build_undirected_data(torch.ones(len(y), _FEATURE_COUNT), torch.from_numpy(edges.T), truth, y)


def _generate_ba_shapes(rng: np.random.Generator) -> Data:
    return plant_motifs(_generate_barabasi_albert(300, 5, rng), HOUSE, 80, 0.01, rng)


def _generate_barabasi_albert(size: int, edges_per_node: int, rng: np.random.Generator) -> nx.Graph:
    return nx.barabasi_albert_graph(size, edges_per_node, seed=int(rng.integers(2**31)))


def _build_undirected_data(
    x: torch.Tensor, edges: torch.Tensor, truth: torch.Tensor, y: torch.Tensor
) -> Data:
    edge_index, edge_truth = to_undirected(edges, truth.long(), len(x), reduce="max")
    return Data(x=x, edge_index=edge_index, edge_truth=edge_truth.bool(), y=y)
