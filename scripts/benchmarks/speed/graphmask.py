"""GraphMask compared with PyG's `GraphMaskExplainer`, which is trained separately for every target."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import partial
from pathlib import Path

import torch
from torch import nn
from torch_geometric.data import Data
from torch_geometric.explain import Explainer, GraphMaskExplainer
from torch_geometric.utils import k_hop_subgraph, to_undirected

from gnn_explain import explain
from gnn_explain.benchmarks.cora import load_cora, train_gcn
from gnn_explain.benchmarks.training import seed_torch
from gnn_explain.methods.graphmask import GraphMask
from scripts.benchmarks.speed import Case

_EPOCHS = 100
"""PyG's default, for each layer."""
_PYG_TARGET_COUNT = 3


def run_pyg_graphmask(model: nn.Module, data: Data, nodes: Sequence[int], *, use_subgraph: bool) -> None:
    """Run PyG on the full graph or the exact 3-hop subgraph. PyG modifies the model, so it gets a copy."""
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    for node in nodes:
        x, edge_index, index = data.x, data.edge_index, node
        if use_subgraph:
            subgraph_nodes, edge_index, index, _ = k_hop_subgraph(node, 3, edge_index, True, data.num_nodes)
            x = x[subgraph_nodes]
        algorithm = GraphMaskExplainer(2, epochs=_EPOCHS, log=False)
        explainer = Explainer(deepcopy(model), algorithm, "model", config, edge_mask_type="object")
        explainer(x, edge_index, index=index)


def generate_planted_partition(n_nodes: int) -> Data:
    """Generate eight communities with noisy features and a mean degree of 6."""
    with seed_torch(0):
        endpoints = torch.randint(n_nodes, (2, 3 * n_nodes))
        endpoints[1] += (endpoints[0] % 8 - endpoints[1] % 8) * (torch.rand(3 * n_nodes) < 0.8)
        y = torch.arange(n_nodes) % 8
        return Data(0.3 * torch.randn(8, 32)[y] + torch.randn(n_nodes, 32), to_undirected(endpoints), y=y)


def iterate_cases(directory: Path) -> Iterator[Case]:
    for name, data in {"Cora": load_cora(), "40,000 nodes": generate_planted_partition(40_000)}.items():
        model = train_gcn(data, epochs=40)[0]
        nodes = list(range(0, 2000, 10))
        ours = partial(explain, model, data, nodes=nodes)
        pyg_on_subgraphs = partial(
            run_pyg_graphmask, model, data, nodes[:_PYG_TARGET_COUNT], use_subgraph=True
        )
        peer = {
            "peer_name": "PyG, 3-hop subgraph",
            "peer": pyg_on_subgraphs,
            "peer_fraction": _PYG_TARGET_COUNT / len(nodes),
        }
        input_description = f"{name}, {len(nodes)} targets"
        yield Case("graphmask, fit and explain", input_description, partial(ours, "graphmask"), **peer)
        fitted = GraphMask().fit(model, data, nodes=range(2000, 2700))
        yield Case("graphmask, already fitted", input_description, partial(ours, fitted), **peer)
        per_target_method = GraphMask(amortized=False, steps=_EPOCHS)
        yield Case(
            "graphmask, not amortized, equal steps",
            input_description,
            partial(ours, per_target_method),
            **peer,
        )
        if name == "Cora":
            explain_one_node, pyg_on_full_graph = (
                partial(ours, per_target_method, nodes=[10]),
                partial(run_pyg_graphmask, model, data, [10], use_subgraph=False),
            )
            yield Case(
                "graphmask, not amortized, equal steps",
                "Cora, 1 target",
                explain_one_node,
                "PyG",
                pyg_on_full_graph,
            )
