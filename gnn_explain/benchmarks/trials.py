"""The trial that the planted-motif benchmarks share."""

from collections.abc import Sequence
from typing import Any

from torch_geometric.data import Data

from gnn_explain.benchmarks.benchmark import Trial
from gnn_explain.benchmarks.models import MotifNet
from gnn_explain.benchmarks.training import train_on_graphs, train_on_nodes


def build_node_trial(
    data: Data, targets: Sequence[int], seed: int, conv: str = "sum", **training_options: Any
) -> Trial:
    shape = data.num_features, int(data.y.max()) + 1
    model, accuracy = train_on_nodes(lambda: MotifNet(*shape, conv=conv), data, seed, **training_options)
    return Trial(
        model=model, data=data, task="node", accuracy=accuracy, targets=targets, truth=data.edge_truth
    )


def build_graph_trial(
    graphs: list[Data], targets: Sequence[int], seed: int, conv: str = "sum", **training_options: Any
) -> Trial:
    shape = graphs[0].num_features, max(int(graph.y) for graph in graphs) + 1
    model, accuracy = train_on_graphs(
        lambda: MotifNet(*shape, pooled=True, conv=conv), graphs, seed, **training_options
    )
    truth = [graph.edge_truth for graph in graphs]
    return Trial(model=model, data=graphs, task="graph", accuracy=accuracy, targets=targets, truth=truth)
