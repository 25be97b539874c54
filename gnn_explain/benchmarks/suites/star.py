"""The star task, which exposes the hindsight bias of methods that optimize each example separately."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gnn_explain.api import explain
from gnn_explain.benchmarks.benchmark import Benchmark, Trial
from gnn_explain.benchmarks.stars import generate_star_graphs, train_star_model
from gnn_explain.engine.engine import Engine
from gnn_explain.methods._base import Method
from gnn_explain.metrics.masks import get_edge_scores, is_hard
from gnn_explain.results.explanation import Array, Explanation

TRAIN, VALIDATION, TEST = range(10_000), range(10_000, 10_500), range(10_500, 11_000)
THRESHOLDS = np.arange(1, 10) / 10


def prepare_trial(seed: int, data_directory: Path | None = None) -> Trial:
    graphs = generate_star_graphs(TEST.stop, seed)
    model, accuracy = train_star_model(graphs[: TRAIN.stop], graphs[TEST.start :], seed)
    truth = [graph.edge_truth for graph in graphs]
    return Trial(
        model=model,
        data=graphs,
        task="graph",
        accuracy=accuracy,
        targets=TEST,
        fit_targets=TRAIN,
        truth=truth,
    )


def compute_star_metrics(
    trial: Trial, engine: Engine, method: Method, explanations: list[Explanation], seed: int
) -> dict[str, float]:
    """Compute precision, recall and F1 on all test edges. Soft scores get a validated threshold."""
    scores, truth = _concatenate_scores(explanations, trial)
    threshold = 0.5
    if not is_hard(scores):
        validation_explanations = explain(
            engine, method=method, graphs=VALIDATION[: len(explanations)], seed=seed
        )
        validation_scores, validation_truth = _concatenate_scores(validation_explanations, trial)
        threshold = max(
            THRESHOLDS,
            key=lambda value: _compute_precision_recall(validation_scores > value, validation_truth)["f1"],
        )
    return _compute_precision_recall(scores > threshold, truth) | {
        "edges_kept": float((scores > threshold).mean())
    }


def _concatenate_scores(explanations: Sequence[Explanation], trial: Trial) -> tuple[Array, Array]:
    """Concatenate all edge scores and ground truth. Attributions are magnitudes, scaled per example."""
    scores = []
    for explanation in explanations:
        edge_scores = np.asarray(get_edge_scores(explanation))
        if explanation.method in ("shapley", "integrated_gradients", "saliency", "occlusion"):
            edge_scores = np.abs(edge_scores) / (np.abs(edge_scores).max() or 1)
        scores.append(edge_scores)
    return np.concatenate(scores), np.concatenate(
        [trial.truth[explanation.target].numpy() for explanation in explanations]
    )


def _compute_precision_recall(selected: Array, truth: Array) -> dict[str, float]:
    true_positives, n_selected, n_true = int((selected & truth).sum()), int(selected.sum()), int(truth.sum())
    f1 = 2 * true_positives / max(n_selected + n_true, 1)
    return {
        "precision": true_positives / max(n_selected, 1),
        "recall": true_positives / max(n_true, 1),
        "f1": f1,
    }


BENCHMARK = Benchmark(
    prepare=prepare_trial,
    methods=(
        "shapley",
        "graphmask",
        "information_bottleneck",
        "erasure_search",
        "gnnexplainer",
        "integrated_gradients",
    ),
    variants={
        "graphmask-per-example": ("graphmask", {"amortized": False}),
        "gnnexplainer-sparse": ("gnnexplainer", {"features": None, "lr": 0.1, "edge_size": 0.1}),
        "integrated_gradients-40": ("integrated_gradients", {"steps": 40, "features": False}),
    },
    tuned=("gnnexplainer-sparse",),
    metrics=(),
    measure=compute_star_metrics,
)
