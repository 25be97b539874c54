"""Print the tables of docs/gnn_explain/results.md: faithfulness, seed agreement and planted-motif AUC."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from torch_geometric.nn import GAT, GraphSAGE

from gnn_explain import Engine, evaluate, explain, get_method
from gnn_explain.benchmarks import get_benchmark
from gnn_explain.benchmarks.benchmark import Trial
from gnn_explain.benchmarks.cora import load_cora, train_gcn
from gnn_explain.benchmarks.training import train_on_nodes
from gnn_explain.methods._base import Amortized
from gnn_explain.metrics import pooled_auc
from gnn_explain.metrics.comparison import compute_top_overlap
from scripts.data_directory import add_data_directory_option

METHODS = (
    "shapley",
    "occlusion",
    "integrated_gradients",
    "saliency",
    "gnnexplainer",
    "pgexplainer",
    "random",
)
MOTIF_BENCHMARKS = ("ba-shapes", "ba-community", "tree-cycles", "tree-grid", "ba-2motifs", "mutagenicity")


def iterate_trials(data_directory: Path, seed: int) -> Iterator[tuple[str, Trial]]:
    """Train and yield each model."""
    cora = load_cora()
    train = partial(train_on_nodes, data=cora, seed=seed, epochs=40, lr=0.02, weight_decay=5e-4, held_out=0.8)
    trained_models = {
        "GCN": train_gcn(cora, seed),
        "GAT": train(lambda: GAT(cora.num_features, 32, 2, 7, heads=4, dropout=0.5)),
        "SAGE": train(lambda: GraphSAGE(cora.num_features, 16, 2, 7, dropout=0.5)),
    }
    for name, (model, accuracy) in trained_models.items():
        options = {"targets": range(cora.num_nodes), "fit_targets": range(0, cora.num_nodes, 10)}
        yield name, Trial(model=model, data=cora, task="node", accuracy=accuracy, **options)
    for name in MOTIF_BENCHMARKS:
        yield (
            name,
            get_benchmark(name).prepare(seed, data_directory / name if name == "mutagenicity" else None),
        )


def measure_method(
    name: str, trial: Trial, engine: Engine, targets: dict[str, Any], seed: int
) -> dict[str, float]:
    """Return one method's metrics, at its default settings."""
    method = get_method(name)
    if isinstance(method, Amortized):
        method.fit(engine, seed=seed, **{f"{trial.task}s": trial.fit_targets or trial.targets})
    explanations = explain(engine, method=method, seed=seed, **targets)
    values = evaluate(engine, explanations, metrics=["comprehensiveness", "sufficiency"])
    metrics = {metric: float(per_target.mean()) for metric, per_target in values.items()}
    if trial.truth is not None:
        metrics["planted-motif AUC"] = pooled_auc(explanations, trial.truth)
    if name in ("shapley", "gnnexplainer"):
        pairs = zip(explanations, explain(engine, method=method, seed=seed + 1, **targets), strict=True)
        metrics["top-five overlap"] = float(np.mean([compute_top_overlap(*pair, "edges") for pair in pairs]))
    return metrics


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_data_directory_option(parser)
    parser.add_argument("--targets", type=int, default=30, help="the number of targets per model")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    tables: dict[str, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for column, trial in iterate_trials(arguments.data_directory, arguments.seed):
        indices = np.random.default_rng(arguments.seed).permutation(len(trial.targets))[: arguments.targets]
        targets = {f"{trial.task}s": [trial.targets[index] for index in indices]}
        engine = Engine(trial.model, trial.data, trial.task, output="logits")
        tables["held-out accuracy"]["model"][column] = trial.accuracy
        for name in METHODS:
            for metric, value in measure_method(name, trial, engine, targets, arguments.seed).items():
                tables[metric][name][column] = value
    for metric, rows in tables.items():
        columns = list(next(iter(rows.values())))
        print(f"\n| {metric} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
        for name, values in rows.items():
            print(f"| `{name}` | {' | '.join(f'{value:.3f}' for value in values.values())} |")


if __name__ == "__main__":
    main()
