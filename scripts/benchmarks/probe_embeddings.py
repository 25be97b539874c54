"""Probe three embeddings of Cora: DeepWalk, a graph autoencoder (GAE) and structural roles."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.stats import zscore
from torch_geometric.nn import GAE, GCN

import embinterp
from embinterp import Embedding, Graph
from embinterp.present.probe import save_probe_figure

GAE_DIMS, GAE_EPOCHS = 32, 200
ROLE_ITERATIONS = 3


def train_gae(graph: Graph) -> Embedding:
    """Train a two-layer GCN on one-hot node features to reconstruct the edges."""
    torch.manual_seed(0)
    edge_index = torch.from_numpy(np.array(graph.adjacency.tocoo().coords, dtype=np.int64))
    features = torch.eye(graph.n_nodes).to_sparse()
    model = GAE(GCN(graph.n_nodes, 2 * GAE_DIMS, num_layers=2, out_channels=GAE_DIMS))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(GAE_EPOCHS):
        optimizer.zero_grad()
        negatives = torch.randint(graph.n_nodes, edge_index.shape)
        model.recon_loss(model.encode(features, edge_index), edge_index, negatives).backward()
        optimizer.step()
    return Embedding(graph.ids, model.encode(features, edge_index).detach().numpy())


def compute_role_features(graph: Graph) -> Embedding:
    """Aggregate degree and egonet edge count over neighbors, recursively, in the manner of ReFeX."""
    adjacency, degrees = graph.adjacency, graph.degrees
    egonet_edge_counts = degrees + ((adjacency @ adjacency) * adjacency).sum(axis=1) / 2
    levels = [np.column_stack([degrees, egonet_edge_counts])]
    for _ in range(ROLE_ITERATIONS):
        sums = adjacency @ levels[-1]
        levels.append(np.hstack([sums, sums / degrees[:, None]]))
    return Embedding(graph.ids, zscore(np.log1p(np.hstack(levels))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, help="a PNG, SVG or PDF file to draw the result to")
    options = parser.parse_args()
    graph = embinterp.read_graph("cora")
    embeddings = {
        "DeepWalk": embinterp.embed_nodes(graph, threads=1),
        "GAE": train_gae(graph),
        "structural roles": compute_role_features(graph),
    }
    results = pd.concat(
        embinterp.probe("cora", vectors).assign(vectors=name) for name, vectors in embeddings.items()
    )
    print(results.round(2).to_string(index=False))
    if options.plot:
        save_probe_figure(results, options.plot)


if __name__ == "__main__":
    main()
