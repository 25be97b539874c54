"""Cora with decoys, scored by the number of a node's 10 decoys among its 20 top-ranked nodes."""

from pathlib import Path
from typing import Any

import numpy as np

from gnn_explain.benchmarks.benchmark import Benchmark, Trial
from gnn_explain.benchmarks.cora import load_cora, train_gcn
from gnn_explain.benchmarks.decoys import decoy_trial
from gnn_explain.engine.engine import Engine
from gnn_explain.methods._base import Method
from gnn_explain.metrics.agreement import correctness
from gnn_explain.results.explanation import Explanation


def prepare_trial(seed: int, data_directory: Path | None = None) -> Trial:
    return decoy_trial(load_cora(), lambda data: train_gcn(data, seed), seed)


def compute_decoy_metrics(
    trial: Trial, engine: Engine, method: Method, explanations: list[Explanation], seed: int
) -> dict[str, Any]:
    rows = [
        correctness(explanation, np.flatnonzero(trial.data.decoy_of == explanation.target))
        for explanation in explanations
    ]
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


BENCHMARK = Benchmark(
    prepare=prepare_trial,
    metrics=("rdt_fidelity", "sufficiency", "comprehensiveness", "sparsity"),
    measure=compute_decoy_metrics,
)
