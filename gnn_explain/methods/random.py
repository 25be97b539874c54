"""Random scores, the baseline of every metric."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.methods._base import Method
from gnn_explain.methods._common.removal_games import get_computation_graph_nodes
from gnn_explain.results.scores import Scores


@dataclass(kw_only=True)
class Random(Method):
    """Uniform scores on the computation graph's edges, nodes and features. Any method should beat them.

    Attributes
    ----------
    tied
        Whether an edge and its reverse share a score. By default, they do if the graph is undirected.
    """

    name = "random"
    tied: bool | None = None

    def attribute(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        x = engine.graph.x
        for instance in instances:
            rng = instance.create_rng(seed)
            edges = rng.random(instance.n_edges)[instance.get_edge_groups(self.tied)] * instance.carries
            nodes = np.zeros(instance.n_nodes)
            node_indices = get_computation_graph_nodes(engine, instance)
            nodes[node_indices] = rng.random(instance.n_nodes)[node_indices]
            yield Scores(
                edges=edges if engine.uses_edges else None,
                nodes=nodes,
                features=None if x is None else rng.random(x.shape[1]),
                tied=engine.uses_edges and instance.is_tied(self.tied),
            )
