"""Time every explainer and analysis on three nodes of a generated graph, as a command and as a Python call.

The graph is that of `scripts.benchmarks.features`, and the model is a trained two-layer GraphSAGE.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GraphSAGE

import gnn_explain
from embinterp import read_graph
from embinterp.community.detection import compute_leiden_labels
from scripts.benchmarks.features import Feature, print_timings, write_generated_graph

_N_FEATURES, _N_CLASSES = 64, 5
_NODES = [100, 200, 300]
_UNSUPPORTED_METHODS = ("attention", "erasure_search", "xgnn")  # for this model, graph or task


def build_model() -> torch.nn.Module:
    return GraphSAGE(_N_FEATURES, 32, 2, _N_CLASSES)


def build_problem(n_nodes: int, directory: Path) -> tuple[torch.nn.Module, Data]:
    """Return a model that predicts communities from noisy features. Write both for the commands."""
    adjacency = read_graph(write_generated_graph(n_nodes, directory / "edges.csv")).adjacency
    torch.manual_seed(0)
    labels = torch.tensor(compute_leiden_labels(adjacency) % _N_CLASSES)
    features = 0.1 * torch.randn(_N_CLASSES, _N_FEATURES)[labels] + torch.randn(len(labels), _N_FEATURES)
    data, model = Data(features, torch.tensor(np.array(adjacency.nonzero())).long(), y=labels), build_model()
    optimizer = torch.optim.Adam(model.parameters(), 0.03)
    for _ in range(20):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(data.x, data.edge_index), labels).backward()
        optimizer.step()
    np.savez(directory / "graph.npz", **data.to_dict())
    np.savez(directory / "weights.npz", **model.state_dict())
    return model.eval(), data


def build_features(model: torch.nn.Module, data: Data) -> dict[str, Feature]:
    """Return each feature's command with its own options, and its Python call."""
    nodes = "--nodes=" + ",".join(map(str, _NODES))
    explain = partial(gnn_explain.explain, model, data, nodes=_NODES)
    names = [name for name in gnn_explain.method_names() if name not in _UNSUPPORTED_METHODS]
    return {
        **{name: (["run", nodes, "--method", name], partial(explain, name)) for name in names},
        "compare": (["compare", nodes], partial(gnn_explain.compare, model, data, nodes=_NODES)),
        "concept discovery": (["concepts"], partial(gnn_explain.discover_concepts, model, data)),
        "privacy": (["privacy"], partial(gnn_explain.audit_privacy, model, data)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=200_000)
    parser.add_argument("--only", default="", help="a regular expression on the features' names")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        features = build_features(*build_problem(options.nodes, Path(directory)))
        inputs = [f"{__spec__.name}:build_model", "--weights", Path(directory, "weights.npz")]
        inputs += ["--data", Path(directory, "graph.npz")]
        print_timings(features, options.only, "gnn_explain", *inputs)


if __name__ == "__main__":
    main()
