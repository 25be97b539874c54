"""Storage, plots and the remaining calls of `gnn_explain`, compared with PyG or a plain loop."""

import sys
from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from pathlib import Path

import torch
from matplotlib import pyplot
from torch import nn
from torch_geometric import explain as pyg
from torch_geometric.data import Data

import gnn_explain
from gnn_explain import Explanation, PyGAlgorithm, explain
from gnn_explain.analysis.dropping import CURVES, FRACTIONS, dropping_curves
from gnn_explain.benchmarks.cora import load_cora, train_gcn
from scripts.benchmarks.speed import Case, build_command_runner, build_process_runner
from scripts.benchmarks.speed.graphmask import run_pyg_graphmask

_CONFIG = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
_PYG_BENCH = """
from torch_geometric.explain import Explainer, GNNExplainer
from gnn_explain.benchmarks import get_benchmark
trial = get_benchmark("ba-shapes").prepare(0, None)
config = dict(mode="multiclass_classification", task_level="node", return_type="raw")
explainer = Explainer(trial.model, GNNExplainer(), "model", config, "attributes", "object")
for node in trial.targets:
    explainer(trial.data.x, trial.data.edge_index, index=node)
"""


def iterate_cases(directory: Path) -> Iterator[Case]:
    data = load_cora()
    model = train_gcn(data)[0]
    for nodes in ([10], list(range(0, 2000, 10))):
        description = f"Cora, {len(nodes)} node{'s' * (len(nodes) > 1)}"
        yield from _create_file_cases(
            description, explain(model, data, "gnnexplainer", nodes=nodes), directory
        )
        yield from _create_layer_mask_cases(description, model, data, nodes)
    yield from _create_single_node_cases(model, data, directory)

    yield Case(
        "`gnn-explain --help`",
        "",
        build_command_runner("--help", module="gnn_explain"),
        "0.3 s",
        build_process_runner("sleep", 0.3),
        1,
    )
    options = ("--methods", "gnnexplainer", "--metrics", "auc", "--seeds", 1)
    ours = build_command_runner("bench", "ba-shapes", *options, module="gnn_explain")
    yield Case(
        "`gnn-explain bench`",
        "ba-shapes",
        ours,
        "the same training, then PyG",
        build_process_runner(sys.executable, "-c", _PYG_BENCH),
    )


def _create_file_cases(description: str, results: list[Explanation], directory: Path) -> Iterator[Case]:
    """The peer stores PyG's dense masks, of 15 MB a node, so it stores ten nodes at most."""
    ours, theirs = directory / "ours.npz", directory / "theirs.pt"
    masks = [result.to_pyg().to_dict() for result in results[:10]]
    peer_fraction = len(masks) / len(results)
    sides = {
        "save()": (partial(gnn_explain.save, results, ours), partial(torch.save, masks, theirs)),
        "load()": (partial(gnn_explain.load, ours), partial(torch.load, theirs, weights_only=True)),
    }
    for side in sides["save()"]:
        side()
    for name, (side, peer) in sides.items():
        yield Case(name, description, side, "torch, with PyG's masks", peer, peer_fraction=peer_fraction)


def _create_layer_mask_cases(
    description: str, model: nn.Module, data: Data, nodes: list[int]
) -> Iterator[Case]:
    bottleneck = gnn_explain.get_method("information_bottleneck").fit(model, data, nodes=range(2000, 2700))
    ours = partial(explain, model, data, bottleneck, nodes=nodes)
    peer = partial(run_pyg_graphmask, model, data, nodes[:3], use_subgraph=True)
    peer_fraction = len(nodes[:3]) / len(nodes)
    yield Case(
        "information_bottleneck, fitted",
        description,
        ours,
        "PyG's GraphMask, 3-hop subgraph",
        peer,
        2,
        peer_fraction,
    )

    @torch.no_grad()
    def run_forward_passes() -> object:
        return [model(data.x, data.edge_index) for _ in range(len(CURVES) * len(FRACTIONS))]

    curves = partial(dropping_curves, model, data, ours())
    yield Case(
        "dropping_curves()",
        description,
        curves,
        "a pass per target and point",
        run_forward_passes,
        2,
        1 / len(nodes),
    )


def _create_single_node_cases(model: nn.Module, data: Data, directory: Path) -> Iterator[Case]:
    def run_pyg_explainer(algorithm: object) -> pyg.Explanation:
        explainer = pyg.Explainer(deepcopy(model), algorithm, "model", _CONFIG, edge_mask_type="object")
        return explainer(data.x, data.edge_index, index=10)

    ours, theirs = (
        partial(run_pyg_explainer, create())
        for create in (partial(PyGAlgorithm, "gnnexplainer"), pyg.GNNExplainer)
    )
    yield Case("PyGAlgorithm", "Cora, 1 node", ours, "PyG", theirs)

    pyplot.switch_backend("agg")
    [result], figure_path = explain(model, data, nodes=[10]), directory / "ego.png"
    peer = partial(theirs().visualize_graph, str(figure_path), backend="networkx")
    yield Case("plot()", "Cora, 1 node", partial(result.plot, figure_path), "PyG", peer)
