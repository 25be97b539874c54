"""The benchmark runner, whose result records the settings and versions needed to reproduce it."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from embinterp import __version__
from embinterp.utils.device import resolve_device
from embinterp.utils.progress import ProgressCallback, ignore_progress
from gnn_explain.api import explain
from gnn_explain.benchmarks import get_benchmark
from gnn_explain.benchmarks.benchmark import Benchmark, Trial
from gnn_explain.engine.engine import Engine
from gnn_explain.errors import SettingsError, UnsupportedError
from gnn_explain.methods import get_method, method_names
from gnn_explain.methods._base import Amortized, Method, validate_seed
from gnn_explain.metrics import evaluate, pooled_auc


def bench(
    name: str,
    methods: Sequence[str] | None = None,
    *,
    metrics: Sequence[str] | None = None,
    seeds: int = 3,
    seed: int = 0,
    data_directory: str | Path | None = None,
    limit: int | None = None,
    device: str | None = None,
    progress: ProgressCallback = ignore_progress,
) -> dict[str, Any]:
    """Train a benchmark's model, and score explanation methods on it, with `random` as a baseline.

    Parameters
    ----------
    name
        A benchmark name, such as `ba-shapes`.
    methods
        Names of methods or of the benchmark's variants, or `["all"]` for all that support the task.
    metrics
        The standard metrics to compute; by default, all that apply.
    seeds, seed
        The number of repetitions (data, training and explanation), and the first seed.
    data_directory
        The data directory of a benchmark that is not generated.
    limit
        The maximum number of targets to explain, sampled at random.
    device, progress
        As for `explain`.

    Returns
    -------
    dict
        JSON-serializable. `["methods"][method][metric]` holds the `mean`, the standard deviations `seed_std`
        and `target_std`, and `std`, which is `seed_std`, or `target_std` if there is one seed.

    Raises
    ------
    UnknownNameError
        If a benchmark, method or metric name is unknown.
    UnsupportedError
        If a named method does not support the task.

    Examples
    --------
    >>> result = bench("tree-cycles", ["occlusion"], seeds=1, limit=5)  # doctest: +SKIP
    >>> list(result["methods"])  # doctest: +SKIP
    ['occlusion', 'random']
    """
    benchmark = get_benchmark(name)
    if metrics:
        benchmark = replace(benchmark, metrics=tuple(metrics))
    if seeds < 1 or (limit is not None and limit < 1):
        raise SettingsError(f"seeds and limit must be at least 1, got {seeds!r} and {limit!r}")
    if device is not None:
        resolve_device(device)
    runs_all_methods = list(methods or ()) == ["all"]
    labels = [*method_names(), *benchmark.variants] if runs_all_methods else methods
    labels = list(dict.fromkeys([*(labels or [*benchmark.methods, *benchmark.variants]), "random"]))
    rows = {label: _create_method(benchmark, label) for label in labels}

    accuracies, skipped = [], {}
    metric_values: dict[str, dict[str, list[Any]]] = {label: defaultdict(list) for label in rows}
    seed_values = list(range(validate_seed(seed), seed + seeds))
    for trial_seed in seed_values:
        progress(f"seed {trial_seed}: training", 0)
        trial = benchmark.prepare(trial_seed, None if data_directory is None else Path(data_directory))
        accuracies.append(trial.accuracy)
        engine = trial.create_engine(device)
        target_indices = np.random.default_rng(trial_seed).permutation(len(trial.targets))[:limit]
        targets = [trial.targets[index] for index in np.sort(target_indices).tolist()]
        for index, label in enumerate(rows):
            progress(f"seed {trial_seed}: {label}", index / len(rows))
            try:
                metrics_by_name = _evaluate_method(
                    benchmark, trial, engine, _create_method(benchmark, label), targets, trial_seed
                )
            except UnsupportedError as error:
                if not runs_all_methods:
                    raise
                skipped[label] = str(error)
                continue
            for metric, values in metrics_by_name.items():
                metric_values[label][metric].append(values)

    return {
        "benchmark": name,
        "seeds": seed_values,
        "targets": len(targets),
        "model": {
            "name": type(trial.model).__name__,
            "accuracy": _summarize_seeds([(accuracy, accuracy) for accuracy in accuracies]),
        },
        "methods": {
            label: {"method": method.name, "tuned": label in benchmark.tuned, "settings": method.settings}
            | {metric: _summarize_seeds(values) for metric, values in metric_values[label].items()}
            for label, method in rows.items()
            if label not in skipped
        },
        "skipped": skipped,
        "versions": {"embinterp": __version__}
        | {package: version(package) for package in ("torch", "torch-geometric")},
    }


def _create_method(benchmark: Benchmark, label: str) -> Method:
    name, settings = benchmark.variants.get(label, (label, {}))
    return get_method(name, **settings)


def _evaluate_method(
    benchmark: Benchmark, trial: Trial, engine: Engine, method: Method, targets: list[Any], seed: int
) -> dict[str, tuple[float, Any]]:
    """Return each metric's value for one seed, with its per-target values."""
    start = time.perf_counter()
    target_options: dict[str, Any] = {f"{trial.task}s": targets}
    if isinstance(method, Amortized):
        fit_options: dict[str, Any] = {f"{trial.task}s": trial.fit_targets or trial.targets}
        method.fit(engine, seed=seed, **fit_options)
    explanations = explain(engine, method=method, seed=seed, **target_options)
    seconds = time.perf_counter() - start

    values: dict[str, Any] = {}
    values |= evaluate(engine, None, explanations, metrics=benchmark.metrics, truth=trial.truth, seed=seed)
    metrics_by_name = {
        metric: (_compute_finite_mean(target_values), target_values)
        for metric, target_values in values.items()
    }
    if "auc" in metrics_by_name:
        metrics_by_name["auc"] = pooled_auc(explanations, trial.truth), values["auc"]
    if benchmark.measure:
        extra_metrics = benchmark.measure(trial, engine, method, explanations, seed)
        metrics_by_name |= {
            metric: (_compute_finite_mean(target_values), target_values)
            for metric, target_values in extra_metrics.items()
        }
    return metrics_by_name | {"seconds": (seconds, seconds)}


def _summarize_seeds(by_seed: list[tuple[float, Any]]) -> dict[str, Any]:
    means = _filter_finite([mean for mean, _ in by_seed])
    target_values = _filter_finite(np.concatenate([np.atleast_1d(values) for _, values in by_seed]))
    if not len(means):
        return dict.fromkeys(["mean", "std", "seed_std", "target_std", "by_seed"])
    deviations = {
        "seed_std": float(means.std()),
        "target_std": float(target_values.std()) if len(target_values) else 0.0,
    }
    std = deviations["seed_std" if len(by_seed) > 1 else "target_std"]
    return {"mean": float(means.mean()), "std": std, **deviations, "by_seed": means.tolist()}


def _filter_finite(values: Any) -> np.ndarray:
    values = np.atleast_1d(np.asarray(values, float))
    return values[np.isfinite(values)]


def _compute_finite_mean(values: Any) -> float:
    finite_values = _filter_finite(values)
    return float(finite_values.mean()) if len(finite_values) else np.nan
