"""The explainers and metrics of `gnn_explain`, compared with PyG, Captum, or a loop over the graph."""

import copy
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn
from torch_geometric import explain as pyg
from torch_geometric.data import Data
from torch_geometric.nn import GAT, GraphSAGE
from torch_geometric.utils import k_hop_subgraph, to_undirected

from gnn_explain import Engine, evaluate, explain, get_method
from gnn_explain.benchmarks.cora import load_cora, train_gcn
from gnn_explain.benchmarks.models import GCN, MotifNet
from gnn_explain.benchmarks.motifs import ba_2motifs
from gnn_explain.benchmarks.training import seed_torch, train_on_nodes
from gnn_explain.metrics.faithfulness import TOP_FRACTIONS
from scripts.benchmarks.speed import Case, build_command_runner, build_process_runner

_CAPTUM = {"semantics": "message", "score": "output", "tied": False, "joint": True, "steps": 50}

_PYG_SCRIPT = """
import sys, torch
from torch_geometric.explain import Explainer, GNNExplainer
from gnn_explain.benchmarks.cora import load_cora, train_gcn
from gnn_explain.benchmarks.models import GCN
data, model = load_cora(), GCN(1433, 7)
model.load_state_dict(torch.load(sys.argv[1]))
config = dict(mode="multiclass_classification", task_level="node", return_type="raw")
explainer = Explainer(model, GNNExplainer(), "model", config, "attributes", "object")
for node in range(int(sys.argv[2])):
    explainer(data.x, data.edge_index, index=node)
"""


@dataclass(frozen=True)
class Job:
    """A model and its targets. Peers are slow, so they do only `sample_count` of them."""

    name: str
    model: nn.Module
    data: Data
    nodes: Sequence[int]
    sample_count: int

    @property
    def sampled_nodes(self) -> Sequence[int]:
        return self.nodes[:: len(self.nodes) // self.sample_count][: self.sample_count]

    def create_case(
        self, name: str, ours: Callable[[], object], peer: str, run_node: Any, goal: float = 2
    ) -> Case:
        """`run_node(job, node)` is the peer's work for one node."""

        def run_peer() -> object:
            return [run_node(self, node) for node in self.sampled_nodes]

        return Case(name, self.name, ours, peer, run_peer, goal, self.sample_count / len(self.nodes))

    def bind_explain(self, method: Any, **settings: Any) -> Callable[[], object]:
        return lambda: explain(self.model, self.data, method, nodes=self.nodes, **settings)

    @torch.no_grad()
    def predict(self, node: int, x: Tensor | None = None, keep: Any = slice(None)) -> Tensor:
        return self.model(self.data.x if x is None else x, self.data.edge_index[:, keep])[node].softmax(0)

    def get_computation_edges(self, node: int) -> Tensor:
        """Return the edges of the computation graph."""
        return k_hop_subgraph(node, 2, self.data.edge_index, directed=True)[3].nonzero()[:, 0]


def create_pyg_runner(algorithm: Callable[[], Any], features: bool = False, hops: int | None = None) -> Any:
    """Return a function that runs PyG's explainer on the graph or a subgraph, with a copy of the model."""

    def run_node(job: Job, node: int) -> object:
        x, edge_index = job.data.x, job.data.edge_index
        if hops:
            subset, edge_index, node, _ = k_hop_subgraph(node, hops, edge_index, relabel_nodes=True)
            x = x[subset]
        return _create_explainer(_copy_model(job.model, algorithm), algorithm(), features)(
            x, edge_index, index=node
        )

    return run_node


@cache
def _copy_model(model: nn.Module, cache_key: object) -> nn.Module:
    return copy.deepcopy(model)


def _create_explainer(model: nn.Module, algorithm: Any, features: bool, level: str = "node") -> pyg.Explainer:
    config = {"mode": "multiclass_classification", "task_level": level, "return_type": "raw"}
    explanation_type = "phenomenon" if isinstance(algorithm, pyg.PGExplainer) else "model"
    return pyg.Explainer(
        model, algorithm, explanation_type, config, "attributes" if features else None, "object"
    )


def create_mask_and_gradient_cases(job: Job, goals: tuple[float, float, float] = (2, 2, 2)) -> Iterator[Case]:
    """`goals` are for GNNExplainer on the whole graph and on a subgraph, and for integrated gradients."""
    for features, description in ((True, "edges and features"), (False, "edges")):
        name, ours = (
            f"gnnexplainer, {description}",
            job.bind_explain("gnnexplainer", features="entries" if features else None),
        )
        yield job.create_case(
            name, ours, "PyG", create_pyg_runner(partial(pyg.GNNExplainer), features), goals[0]
        )
        if len(job.nodes) > 1:
            run_node = create_pyg_runner(partial(pyg.GNNExplainer), features, hops=2)
            yield replace(job, sample_count=min(40, len(job.nodes))).create_case(
                name, ours, "PyG, 2-hop subgraph", run_node, goals[1]
            )
        captum = create_pyg_runner(partial(pyg.CaptumExplainer, "IntegratedGradients"), features)
        for label, settings in (("as Captum", _CAPTUM), ("defaults", {"steps": 50})):
            ours = job.bind_explain("integrated_gradients", features=features, **settings)
            yield job.create_case(
                f"integrated_gradients, 50 steps, {description}, {label}", ours, "Captum", captum, goals[2]
            )
    captum = create_pyg_runner(partial(pyg.CaptumExplainer, "Saliency"), True)
    yield job.create_case("saliency", job.bind_explain("saliency"), "Captum", captum, min(goals[0], 2))


def create_default_method_cases(job: Job) -> Iterator[Case]:
    """The goal of 50 means that 200 nodes take no longer than PyG's GNNExplainer takes for 4."""
    data = job.data
    train = partial(train_on_nodes, data=data, seed=0, epochs=40, lr=0.02, weight_decay=5e-4, held_out=0.8)
    models = {
        "GCN": job.model,
        "GAT": train(lambda: GAT(data.num_features, 32, 2, 7, heads=4, dropout=0.5))[0],
        "GraphSAGE": train(lambda: GraphSAGE(data.num_features, 16, 2, 7, dropout=0.5))[0],
    }
    for name, model in models.items():
        variant = replace(job, name=f"{job.name}, {name}", model=model)
        peer = create_pyg_runner(partial(pyg.GNNExplainer), features=True)
        yield variant.create_case("shapley", variant.bind_explain("shapley"), "PyG's GNNExplainer", peer, 50)


def create_other_method_cases(job: Job) -> Iterator[Case]:
    def delete_each_edge(job: Job, node: int) -> object:
        edges = torch.arange(job.data.num_edges)
        return [job.predict(node, keep=edges != removed) for removed in job.get_computation_edges(node)]

    def compute_gradcam(job: Job, node: int) -> object:
        hidden = job.model.first(job.data.x, job.data.edge_index)
        [gradients] = torch.autograd.grad(
            job.model.second(hidden.relu(), job.data.edge_index)[node].max(), hidden
        )
        return (hidden @ gradients.mean(0)).relu()

    def train_pyg_pgexplainer(job: Job, node: int) -> object:
        explainer = _create_explainer(_copy_model(job.model, "pg"), pyg.PGExplainer(epochs=30), False)
        x, edge_index = job.data.x, job.data.edge_index
        target = explainer.get_prediction(x, edge_index).argmax(1)
        for epoch in range(30):
            explainer.algorithm.train(epoch, explainer.model, x, edge_index, target=target, index=node)
        return explainer(x, edge_index, target=target, index=node)

    def fit_and_explain() -> object:
        engine = Engine(job.model, job.data)
        return explain(engine, method=get_method("pgexplainer").fit(engine, nodes=job.nodes), nodes=job.nodes)

    yield job.create_case("occlusion", job.bind_explain("occlusion"), "one pass per edge", delete_each_edge)
    yield job.create_case(
        "gradcam", job.bind_explain("gradcam"), "autograd on the whole graph", compute_gradcam
    )
    yield job.create_case("pgexplainer, fit and explain", fit_and_explain, "PyG", train_pyg_pgexplainer)
    yield job.create_case(
        "random", job.bind_explain("random"), "PyG", create_pyg_runner(partial(pyg.DummyExplainer)), goal=1
    )
    if len(job.nodes) == 1:
        reused = partial(explain, Engine(job.model, job.data), nodes=job.nodes)
        run_node = create_pyg_runner(partial(pyg.DummyExplainer))
        yield job.create_case(
            "gradcam, with an Engine", partial(reused, method="gradcam"), "autograd", compute_gradcam, 1
        )
        yield job.create_case(
            "random, with an Engine", partial(reused, method="random"), "PyG", run_node, goal=1
        )
    with seed_torch(0):
        gat = replace(job, model=GAT(job.data.num_features, 16, 2, 7, heads=2).eval())
    goal = 2 if len(job.nodes) > 1 else 1
    yield gat.create_case(
        "attention",
        gat.bind_explain("attention"),
        "PyG",
        create_pyg_runner(partial(pyg.AttentionExplainer)),
        goal,
    )


def create_search_cases(cora: Job) -> Iterator[Case]:
    def enumerate_subsets(job: Job, node: int) -> object:
        edge_ids, label = job.get_computation_edges(node), job.predict(node).argmax()
        far = ~torch.isin(torch.arange(job.data.num_edges), edge_ids)
        subsets = (s for size in range(len(edge_ids) + 1) for s in combinations(edge_ids.tolist(), size))
        keeps = (far.index_fill(0, torch.tensor(subset, dtype=torch.long), True) for subset in subsets)
        return next(keep for keep in keeps if job.predict(node, keep=keep).argmax() == label)

    small_nodes = [node for node in range(0, 2708, 9) if len(cora.get_computation_edges(node)) <= 12]
    for nodes in (small_nodes[:1], small_nodes):
        job = replace(
            cora, name=f"Cora, {len(nodes)} small neighborhoods", nodes=nodes, sample_count=len(nodes)
        )
        ours = job.bind_explain("erasure_search", semantics="delete", tied=False)
        yield job.create_case("erasure_search", ours, "one pass per subset", enumerate_subsets)

    def insert_each_edge(job: Job, node: int) -> object:
        with torch.no_grad():
            added = (torch.tensor([[node, other], [other, node]]) for other in range(0, 2708, 20))
            return [job.model(job.data.x, torch.cat([job.data.edge_index, pair], 1)) for pair in added]

    one = replace(cora, name="Cora, 1 node", nodes=[10], sample_count=1)
    ours = one.bind_explain("integrated_gradients", features=False, absent=True)
    case = one.create_case(
        "integrated_gradients, all absent edges", ours, "one pass per insertion", insert_each_edge
    )
    yield replace(case, peer_fraction=1 / 20)


def create_metric_cases(job: Job) -> Iterator[Case]:
    results = cache(lambda: dict(zip(job.nodes, job.bind_explain("gnnexplainer", epochs=5)(), strict=True)))
    truth = np.arange(job.data.num_edges) % 3 == 0

    def bind_evaluate(*names: str) -> Callable[[], object]:
        return lambda: evaluate(job.model, job.data, [*results().values()], metrics=names, truth=truth)

    def resample_features(job: Job, node: int) -> object:
        subset, edge_index, _, _ = k_hop_subgraph(node, 3, job.data.edge_index, relabel_nodes=True)
        x, mask = job.data.x[subset], results()[node].node_feature_mask[subset]
        with torch.no_grad():
            noises = (job.data.x.gather(0, torch.randint(len(job.data.x), x.shape)) for _ in range(100))
            return [job.model(noise.lerp(x, mask), edge_index).argmax(1) for noise in noises]

    def erase_top_edges(job: Job, node: int) -> object:
        edge_ids, edges = job.get_computation_edges(node), torch.arange(job.data.num_edges)
        ranked = edge_ids[results()[node].edge_mask[edge_ids].argsort(descending=True)]
        parts = [
            part
            for fraction in TOP_FRACTIONS
            for part in ranked.tensor_split([int(np.ceil(fraction * len(edge_ids)))])
        ]
        return [job.predict(node, keep=~torch.isin(edges, part)) for part in parts]

    def score_with_sklearn(job: Job, node: int) -> object:
        edge_ids = job.get_computation_edges(node)
        mask = results()[node].edge_mask[edge_ids]
        return roc_auc_score(truth[edge_ids], mask), torch.special.entr(mask / mask.sum()).sum()

    job = replace(job, sample_count=min(10, len(job.nodes)))
    yield job.create_case(
        "rdt_fidelity", bind_evaluate("rdt_fidelity"), "one pass per draw, on a subgraph", resample_features
    )
    erasure = bind_evaluate("sufficiency", "comprehensiveness")
    yield job.create_case(
        "sufficiency and comprehensiveness", erasure, "one pass per fraction", erase_top_edges
    )
    yield job.create_case(
        "auc, f1 and sparsity", bind_evaluate("auc", "f1", "sparsity"), "scikit-learn", score_with_sklearn
    )


def create_graph_task_cases() -> Iterator[Case]:
    graphs = ba_2motifs(count=200)
    with seed_torch(0):
        model = MotifNet(10, 2, pooled=True).eval()
    for count in (1, 200):
        sample = graphs[: min(count, 10)]

        def run_peer(sample: list[Data] = sample) -> object:
            explainer = _create_explainer(_copy_model(model, "graphs"), pyg.GNNExplainer(), True, "graph")
            return [explainer(graph.x, graph.edge_index) for graph in sample]

        ours, goal = partial(explain, model, graphs, "gnnexplainer", graphs=range(count)), min(count, 2)
        yield Case(
            "gnnexplainer", f"BA-2motifs, {count} graphs", ours, "PyG", run_peer, goal, len(sample) / count
        )


def create_million_edge_cases() -> Iterator[Case]:
    with seed_torch(0):
        edge_index = to_undirected(torch.randint(250_000, (2, 500_000)))
        data, model = Data(torch.randn(250_000, 32), edge_index), GCN(32, 7).eval()
    job = Job("1M edges, 200 nodes", model, data, range(200), 20)
    on_subgraph = create_pyg_runner(partial(pyg.GNNExplainer), True, hops=3)
    yield job.create_case(
        "gnnexplainer", job.bind_explain("gnnexplainer"), "PyG, exact 3-hop subgraph", on_subgraph
    )

    # Once the pass over the graph is paid for, a node should cost the same as in a graph 100 times smaller.
    with seed_torch(0):
        small = Data(torch.randn(2_500, 32), to_undirected(torch.randint(2_500, (2, 5_000))))
    engines = cache(lambda: [Engine(model, graph) for graph in (data, small)])
    large, small_graph_run = (
        lambda n=n: explain(engines()[n], method="gnnexplainer", nodes=range(200)) for n in (0, 1)
    )
    yield Case(
        "gnnexplainer, with an Engine", job.name, large, "ours on 10k edges", small_graph_run, goal=0.8
    )


def create_command_cases(cora: Job, directory: Path) -> Iterator[Case]:
    weights, source = directory / "weights.npz", directory / "cora_model.py"
    np.savez(weights, **cora.model.state_dict())
    torch.save(cora.model.state_dict(), pickled := directory / "weights.pt")
    source.write_text("from gnn_explain.benchmarks.models import GCN\ndef build(): return GCN(1433, 7)\n")
    for count in (1, 5):
        arguments = (
            "run",
            f"{source}:build",
            "--weights",
            weights,
            "--data",
            "cora",
            "--nodes",
            f"0-{count - 1}",
        )
        run_peer = build_process_runner(sys.executable, "-c", _PYG_SCRIPT, pickled, count)
        ours = build_command_runner(*arguments, module="gnn_explain")
        yield Case("gnn-explain run", f"Cora, {count} nodes", ours, "a PyG script", run_peer, min(count, 2))
    trained = _PYG_SCRIPT.replace(
        "model.load_state_dict(torch.load(sys.argv[1]))", "model = train_gcn(data)[0]"
    )
    ours = build_command_runner(
        "demo", "--method", "gnnexplainer", "-o", directory / "demo.png", module="gnn_explain"
    )
    run_peer = build_process_runner(sys.executable, "-c", trained, pickled, 1)
    yield Case("gnn-explain demo", "Cora", ours, "a PyG script, without a plot", run_peer, goal=1)


def iterate_cases(directory: Path) -> Iterator[Case]:
    data = load_cora()
    nodes = np.random.default_rng(0).choice(len(data.x), 200, replace=False).tolist()
    cora = Job("Cora, 200 nodes", train_gcn(data)[0], data, nodes, 2)
    one = replace(cora, name="Cora, 1 node", nodes=nodes[:1], sample_count=1)
    yield from create_default_method_cases(cora)
    yield from create_mask_and_gradient_cases(cora, (50, 5, 20))
    yield from create_mask_and_gradient_cases(one, (1, 1, 1))
    with seed_torch(0):
        sage = GraphSAGE(data.num_features, 16, 2, 7).eval()
    yield from create_mask_and_gradient_cases(Job("Cora, GraphSAGE, 40 nodes", sage, data, nodes[:40], 1))
    for job in (one, cora):
        yield from create_other_method_cases(job)
        yield from create_metric_cases(job)
    yield from create_search_cases(cora)
    yield from create_graph_task_cases()
    yield from create_million_edge_cases()
    yield from create_command_cases(cora, directory)
