"""Concepts, graph generation and the evaluations, compared with the published procedures on PyG and NetworkX.

No library implements these, so each baseline does only the minimum work of its procedure.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier
from torch import nn
from torch_geometric.data import Batch, Data
from torch_geometric.explain import CaptumExplainer, Explainer, GNNExplainer
from torch_geometric.utils import k_hop_subgraph

from gnn_explain.analysis.concepts import discover_concepts
from gnn_explain.analysis.consistency import consistency
from gnn_explain.analysis.generation import generate
from gnn_explain.analysis.privacy import audit_privacy
from gnn_explain.benchmarks import get_benchmark, motifs, reviews
from gnn_explain.benchmarks.cora import load_cora, train_gcn
from gnn_explain.benchmarks.models import MotifNet
from gnn_explain.benchmarks.plausibility import review_plausibility
from gnn_explain.benchmarks.training import train_on_graphs
from scripts.benchmarks.speed import Case, build_command_runner, build_process_runner, get_data_directory

_GCEXPLAINER = "GCExplainer's procedure, without names (edit distances cut off at 2 s)"
_PYG_NODES = 10


def iterate_cases(directory: Path) -> Iterator[Case]:
    shapes, pairs = (get_benchmark(name).prepare(0, None) for name in ("ba-shapes", "ba-2motifs"))
    large = motifs.plant_motifs(
        nx.barabasi_albert_graph(100_000, 5, 0), motifs.HOUSE, 20_000, 0.01, np.random.default_rng(0)
    )
    node_models = {"ba-shapes": (shapes.model, shapes.data), "200,000 nodes": (shapes.model, large)}
    classifiers = {"ba-2motifs": (pairs.model, pairs.data)}
    if (molecules := get_data_directory() / "mutagenicity").exists():
        trial = get_benchmark("mutagenicity").prepare(0, molecules)
        classifiers["mutagenicity"] = trial.model, trial.data
    for name, model_and_data in (node_models | classifiers).items():
        yield Case(
            "concepts",
            name,
            lambda arguments=model_and_data: discover_concepts(*arguments),
            _GCEXPLAINER,
            lambda arguments=model_and_data: run_gcexplainer(*arguments),
        )
    for name, model_and_data in classifiers.items():
        yield Case(
            "xgnn",
            name,
            lambda arguments=model_and_data: generate(*arguments),
            "XGNN's published model calls alone",
            lambda arguments=model_and_data: _run_xgnn_forward_passes(*arguments),
            peer_fraction=0.01,
        )

    np.savez(weights := directory / "weights.npz", **shapes.model.state_dict())
    np.savez(graph := directory / "graph.npz", **{name: large[name] for name in ("x", "edge_index", "y")})
    (directory / "net.py").write_text(
        f"from {MotifNet.__module__} import MotifNet\nbuild = lambda: MotifNet(10, 4)"
    )
    ours = build_command_runner(
        "concepts", f"{directory}/net.py:build", "--weights", weights, "--data", graph, module="gnn_explain"
    )
    yield Case(
        "concepts (command)",
        "200,000 nodes",
        ours,
        _GCEXPLAINER,
        _create_process_call("run_gcexplainer_on_files", weights, graph),
    )
    yield from _iterate_evaluation_cases()


def _iterate_evaluation_cases() -> Iterator[Case]:
    cora = load_cora()
    models = [train_gcn(cora, seed)[0] for seed in range(2)]
    # 200 edges of Cora have about 350 endpoints.
    yield Case(
        "privacy",
        "cora",
        lambda: audit_privacy(models[0], cora, ["saliency"]),
        "PyG's Captum saliency",
        lambda: _run_pyg_saliency(models[0], cora, _PYG_NODES),
        peer_fraction=_PYG_NODES / 350,
    )
    ours = build_command_runner("privacy", "cora", "--methods", "saliency", module="gnn_explain")
    yield Case(
        "privacy (command)", "cora", ours, "PyG's Captum saliency", _create_process_call("run_pyg_privacy")
    )
    yield Case(
        "consistency",
        "cora, 2 models",
        lambda: consistency(models, cora, ["gnnexplainer"], nodes=range(50)),
        "PyG's GNNExplainer",
        lambda: _create_pyg_explainer(models[0], GNNExplainer(), "node")(cora.x, cora.edge_index, index=0),
        peer_fraction=1 / 100,
    )
    if (review_directory := get_data_directory() / "movie_reviews").exists():
        yield Case(
            "plausibility",
            "movie reviews",
            lambda: review_plausibility(review_directory, ["gnnexplainer"], models=["gcn"]),
            "the same training, then PyG's GNNExplainer",
            lambda: _run_pyg_reviews(review_directory),
        )


def run_gcexplainer(model: Any, data: Any) -> tuple[float, list[float]]:
    """Run k-means on the last layer, a decision tree, and NetworkX's graph edit distance."""
    graph = data if isinstance(data, Data) else Batch.from_data_list(data)
    states = []
    with torch.no_grad(), model.convs[-1].register_forward_hook(lambda *call: states.append(call[2].numpy())):
        model.eval()(graph.x, graph.edge_index, graph.batch)
    distances = KMeans(10, random_state=0).fit_transform(states[0])
    counts = np.zeros((len(graph.y), 10))
    np.add.at(
        counts, (np.arange(len(counts)) if graph.batch is None else graph.batch, distances.argmin(1)), 1
    )
    purities = []
    for column in distances.T:
        neighborhoods = [k_hop_subgraph(int(node), 2, graph.edge_index)[1] for node in column.argsort()[:4]]
        first, *others = (nx.Graph(edges.T.tolist()) for edges in neighborhoods)
        small = [other for other in others if max(len(first), len(other)) <= 13]
        purities += [nx.graph_edit_distance(first, other, timeout=2) for other in small]
    return cross_val_score(DecisionTreeClassifier(), counts, graph.y).mean(), purities


def run_gcexplainer_on_files(weights: str, graph: str) -> None:
    model = MotifNet(10, 4)
    state, tensors = ({k: torch.from_numpy(v) for k, v in np.load(file).items()} for file in (weights, graph))
    model.load_state_dict(state)
    run_gcexplainer(model, Data(**tensors))


def run_pyg_privacy() -> None:
    cora = load_cora()
    _run_pyg_saliency(train_gcn(cora)[0], cora, 350)


def _create_process_call(function: str, *arguments: object) -> Any:
    import_statement = (
        f"import sys; sys.path.insert(0, sys.argv[1]); from {__name__} import {function} as run"
    )
    return build_process_runner(
        sys.executable, "-c", f"{import_statement}; run(*sys.argv[2:])", Path(__file__).parents[1], *arguments
    )


@torch.no_grad()
def _run_xgnn_forward_passes(model: nn.Module, graphs: list[Data]) -> None:
    """Run 1% of XGNN's forward passes: 2 classes, 50 episodes, 30 steps, and 11 graphs per step."""
    small = graphs[0].subgraph(torch.arange(6))
    for _ in range(2 * 50 * 30 * 11 // 100):
        model(small.x, small.edge_index)


def _create_pyg_explainer(
    model: nn.Module, algorithm: Any, task: str, edges: str | None = "object"
) -> Explainer:
    config = {"mode": "multiclass_classification", "task_level": task, "return_type": "raw"}
    return Explainer(model, algorithm, "model", config, node_mask_type="attributes", edge_mask_type=edges)


def _run_pyg_saliency(model: nn.Module, data: Data, count: int) -> None:
    explainer = _create_pyg_explainer(model, CaptumExplainer("Saliency"), "node", None)
    for node in range(count):
        explainer(data.x, data.edge_index, index=node).node_mask.sum(0)


def _run_pyg_reviews(directory: Path) -> None:
    train, test = reviews.read_reviews(directory, "train", "test")
    words = reviews.build_word_index(train)
    training_graphs = [review.to_graph(words) for review in train]
    model: Any = train_on_graphs(
        lambda: reviews.ReviewNet(len(words), "gcn"), training_graphs, 0, epochs=4, batch_size=32
    )[0]
    explainer = _create_pyg_explainer(model, GNNExplainer(), "graph")
    for graph in (review.to_graph(words) for review in test):
        explainer(model.words(graph.x).detach(), graph.edge_index)
