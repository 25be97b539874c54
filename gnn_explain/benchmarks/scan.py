"""Consistency across the best models of a hyperparameter scan, on a planted-motif benchmark."""

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from embinterp.utils.progress import ProgressCallback, ignore_progress
from gnn_explain.analysis.consistency import METHODS, consistency, resolve_methods
from gnn_explain.benchmarks import get_benchmark
from gnn_explain.benchmarks.benchmark import Trial
from gnn_explain.benchmarks.models import MotifNet
from gnn_explain.benchmarks.training import seed_torch, train_on_graphs, train_on_nodes
from gnn_explain.errors import SettingsError, UnsupportedError
from gnn_explain.methods._base import validate_seed

GRID = {"conv": ("sum", "gcn"), "lr": (0.003, 0.01, 0.03), "weight_decay": (0.0, 1e-5, 1e-4, 1e-3, 5e-3)}
BEST_FRACTION = 0.1


def scan_consistency(
    name: str,
    methods: Sequence[str] = METHODS,
    *,
    models: int = 30,
    epochs: int | None = None,
    data_directory: str | Path | None = None,
    limit: int | None = None,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> dict[str, Any]:
    """Train many models on one split, and measure `consistency` on the most accurate 10% (at least two).

    Each model has its own initial weights, and a layer type, learning rate and weight decay from `GRID`.

    Parameters
    ----------
    name
        The name of a planted-motif benchmark.
    methods
        Method names. `random` is always added.
    models
        The number of models to train.
    epochs
        The number of training epochs; by default, 200 for node tasks and 10 for graph tasks.
    data_directory, limit, seed, progress
        As for `bench`.

    Returns
    -------
    dict
        JSON-serializable. `models` describes the selected models, and `methods` is the result of
        `consistency`.

    Raises
    ------
    UnsupportedError
        If the benchmark has no planted motifs.
    SettingsError
        If `models`, `epochs` or `limit` is out of range.

    Examples
    --------
    >>> result = scan_consistency("ba-shapes", ["occlusion"], models=4, limit=5)  # doctest: +SKIP
    """
    resolve_methods(methods)
    if models < 2 or any(value is not None and value < 1 for value in (epochs, limit)):
        raise SettingsError(
            f"models must be at least 2, and epochs and limit at least 1, got {models}, {epochs} and {limit}"
        )
    progress("preparing the data", 0)
    trial = get_benchmark(name).prepare(
        validate_seed(seed), None if data_directory is None else Path(data_directory)
    )
    if not isinstance(trial.model, MotifNet):
        raise UnsupportedError(f"{name} is not a planted-motif benchmark; try ba-shapes")
    rng = np.random.default_rng(seed)
    grid: list[dict[str, Any]] = [dict(zip(GRID, values, strict=True)) for values in product(*GRID.values())]
    candidates = []
    for index, grid_index in enumerate(np.resize(rng.permutation(len(grid)), models)):
        progress("scanning", index / models)
        model, accuracy = _train_model(trial, seed, int(rng.integers(2**31)), epochs, **grid[grid_index])
        candidates.append((model, grid[grid_index] | {"accuracy": accuracy}))
    best = sorted(candidates, key=lambda pair: -pair[1]["accuracy"])[
        : max(2, math.ceil(BEST_FRACTION * models))
    ]

    targets = np.sort(rng.permutation(trial.targets)[:limit]).tolist()
    consistency_options: dict[str, Any] = {f"{trial.task}s": targets, "truth": trial.truth, "seed": seed}
    return {
        "benchmark": name,
        "seed": seed,
        "scanned": models,
        "targets": len(targets),
        "models": [description for _, description in best],
        "methods": consistency(
            [model for model, _ in best], trial.data, methods, progress=progress, **consistency_options
        ),
    }


def _train_model(
    trial: Trial, split_seed: int, weight_seed: int, epochs: int | None, conv: str, **training_options: Any
) -> tuple[nn.Module, float]:
    pooled = trial.task == "graph"
    graphs = trial.data if pooled else [trial.data]
    n_classes = max(int(graph.y.max()) for graph in graphs) + 1
    with seed_torch(weight_seed):
        model = MotifNet(graphs[0].num_features, n_classes, pooled=pooled, conv=conv)
    train: Any = train_on_graphs if pooled else train_on_nodes
    return train(
        lambda: model, trial.data, split_seed, epochs=epochs or (10 if pooled else 200), **training_options
    )
