"""Zorro, counterfactuals, SubgraphX, GNN-LRP and GraphLIME, compared with PyG loops on the subgraph.

No maintained library implements them, so each baseline follows the procedure of its paper's code.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LassoLars
from torch import nn
from torch_geometric.data import Data
from torch_geometric.utils import k_hop_subgraph

from gnn_explain import Engine, explain
from gnn_explain.benchmarks.cora import load_cora, train_gcn
from gnn_explain.engine.instance import Instance
from gnn_explain.methods._common.noise_evaluation import NoiseEvaluator
from gnn_explain.methods.zorro import Zorro
from scripts.benchmarks.speed import Case

_SAMPLE_FRACTION = 0.02
"""The fraction of its model evaluations that a baseline runs. All of them would take minutes."""
_BASELINE_DESCRIPTIONS = {
    "zorro": "a pass per noise sample",
    "counterfactual": "a pass per set of edges",
    "subgraphx": "a pass per coalition",
    "gnn_lrp": "a pass and gradient per walk",
}


def iterate_cases(directory: Path) -> Iterator[Case]:
    data = load_cora()
    model = train_gcn(data, seed=1)[0].requires_grad_(False)
    engine = Engine(model, data)
    typical = np.random.default_rng(1).choice(data.num_nodes, 10, replace=False).tolist()
    hubs = data.edge_index[0].bincount().topk(3).indices.tolist()

    ours = partial(explain, model, data, nodes=typical[:3])
    peer = partial(ours, SequentialZorro())
    yield Case(
        "zorro", "3 Cora nodes", partial(ours, "zorro"), "the same search, a pass per sample", peer, 20
    )

    for title, nodes in {"10 Cora nodes": typical, "Cora's 3 largest hubs": hubs}.items():
        ours = partial(explain, model, data, nodes=nodes)
        for method, baseline in _BASELINE_DESCRIPTIONS.items():
            if method == "gnn_lrp":
                counts = [len(result.details["walks"]) for result in ours(method, walks=10**9)]
            else:
                counts = [result.details["runs"] for result in ours(method)]
            sample = [int(count * _SAMPLE_FRACTION) + 1 for count in counts]
            peer = partial(_run_sequential_passes, method, model, engine.create_instances(nodes), sample)
            goal = 20 if method == "zorro" else 2
            yield Case(method, title, partial(ours, method), baseline, peer, goal, sum(sample) / sum(counts))
        peer = partial(_run_full_kernel_graphlime, model, data, nodes)
        yield Case("graphlime", title, partial(ours, "graphlime"), "all kernels, LassoLars", peer)


class SequentialNoiseEvaluator(NoiseEvaluator):
    """Evaluates the same noise samples with one forward pass each."""

    @torch.no_grad()
    def compute_fidelity(self, nodes: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        instance, model = self.instance, self.engine.source[0]
        x, edge_index = instance.x, torch.from_numpy(instance.edge_index)
        noises = torch.cat([chunk.noise.to_dense() for chunk in self.iterate_chunks()]).view(-1, *x.shape)
        masks = (torch.from_numpy(np.outer(*selection)) for selection in zip(nodes, features, strict=True))
        rows = [model(x.where(mask, z), edge_index)[instance.centers[0]] for mask in masks for z in noises]
        scores = torch.stack(rows).softmax(1).view(len(nodes), self.draws, -1).numpy()
        return (scores.argmax(2) == instance.label).mean(1), scores[..., instance.label].mean(1)


@dataclass(kw_only=True)
class SequentialZorro(Zorro):
    evaluator_class = SequentialNoiseEvaluator


def _run_sequential_passes(
    method: str, model: nn.Module, instances: list[Instance], counts: list[int]
) -> None:
    """Run the forward passes of a search one at a time, without the search's own bookkeeping."""
    for instance, count in zip(instances, counts, strict=True):
        run = _create_pass_function(method, model, instance)
        for _ in range(count):
            run()


def _create_pass_function(method: str, model: nn.Module, instance: Instance) -> Callable[[], object]:
    x, edge_index = instance.x, torch.from_numpy(instance.edge_index)
    nodes, edges = (torch.arange(size) % 10 > 0 for size in (instance.n_nodes, instance.n_edges))
    mask, noise, leaf = nodes[:, None].expand_as(x).clone(), x.roll(1, 0), x.clone().requires_grad_()
    return {
        "zorro": lambda: model(x.where(mask, noise), edge_index),
        "counterfactual": lambda: model(x, edge_index[:, edges]),
        "subgraphx": lambda: model(x * nodes[:, None], edge_index),
        "gnn_lrp": lambda: torch.autograd.grad(model(leaf, edge_index)[instance.centers[0], 0], leaf),
    }[method]


def _run_full_kernel_graphlime(model: nn.Module, data: Data, nodes: list[int]) -> None:
    """Run GraphLIME with a full kernel for every feature, on the same number of neighbors."""

    def compute_kernels(distances: np.ndarray, width: int) -> np.ndarray:
        kernels = np.exp(distances / (-0.2 * width))
        kernels -= kernels.mean(0, keepdims=True)
        kernels -= kernels.mean(1, keepdims=True)
        return (kernels / (np.linalg.norm(kernels, axis=(0, 1)) + 1e-10)).reshape(len(kernels) ** 2, -1)

    scores = model(data.x, data.edge_index).softmax(1)
    for node in nodes:
        neighbors = k_hop_subgraph(node, 2, data.edge_index)[0][:100]
        x, y = data.x[neighbors].double().numpy(), scores[neighbors].double().numpy()
        output_kernel = compute_kernels(np.square(y[:, None] - y).sum(2, keepdims=True), y.shape[1])[:, 0]
        lasso = LassoLars(0.1 / len(output_kernel), fit_intercept=False, positive=True)
        with warnings.catch_warnings(action="ignore"):  # LARS warns of each repeated feature
            lasso.fit(compute_kernels(np.square(x[:, None] - x), x.shape[1]), output_kernel)
