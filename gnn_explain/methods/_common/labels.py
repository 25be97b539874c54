"""The true classes of targets, for the options that measure accuracy."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from gnn_explain.data.graph import NODES, Graph, Ids
from gnn_explain.engine.engine import Engine


def get_node_labels(engine: Engine, nodes: Ids) -> Ids:
    """Return the class in `y` of each of `nodes`, which are indices within the target type; -1 if unknown."""
    y = engine.graph.attributes[engine.target_type].get("y")
    if y is None or y.numel() != len(y):
        return np.full(len(nodes), -1)
    return y.flatten().nan_to_num(-1).long().cpu().numpy()[nodes]


def get_graph_labels(graphs: Sequence[Graph]) -> Ids:
    """Return the class in `y` of each graph; -1 if unknown."""
    return np.array([_get_graph_label(graph) for graph in graphs])


def _get_graph_label(graph: Graph) -> int:
    y = graph.constants.get("y", graph.attributes.get(NODES, {}).get("y"))
    if isinstance(y, Tensor):
        return int(y.nan_to_num(-1)) if y.numel() == 1 else -1
    return y if isinstance(y, int) else -1
