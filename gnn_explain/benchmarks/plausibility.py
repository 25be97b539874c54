"""Plausibility: the agreement of a sentiment classifier's explanations with human rationales."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from embinterp.utils.output_file import create_output_file
from embinterp.utils.progress import ProgressCallback, ignore_progress
from gnn_explain.analysis.consistency import resolve_methods
from gnn_explain.api import explain
from gnn_explain.benchmarks.reviews import CLASSES, LAYERS, ReviewNet, build_word_index, read_reviews
from gnn_explain.benchmarks.training import train_on_graphs
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.errors import SettingsError, UnknownNameError, UnsupportedError
from gnn_explain.methods._base import Method, validate_seed
from gnn_explain.metrics.agreement import compute_plausibility, compute_top_k_weights, get_node_scores
from gnn_explain.metrics.faithfulness import TOP_FRACTIONS
from gnn_explain.plots.highlights import Highlights, render_highlights_page
from gnn_explain.results.explanation import Array

METHODS = ("gradcam", "integrated_gradients", "gnnexplainer")
_HIGHLIGHTED_REVIEW_COUNT = 10


def review_plausibility(
    data_directory: str | Path,
    methods: Sequence[str | Method] = METHODS,
    *,
    models: Sequence[str] = LAYERS,
    html: str | Path | None = None,
    overwrite: bool = False,
    epochs: int = 4,
    limit: int | None = None,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
) -> dict[str, Any]:
    """Train classifiers on the ERASER movie reviews, and compare their explanations with the rationales.

    The rationales are never used in training.

    Parameters
    ----------
    data_directory
        The directory with `train.jsonl`, `test.jsonl`, and `docs/` or `docs.jsonl`.
    methods
        Method names or objects. `random` is always added.
    models
        The architectures to train: any of `gcn`, `gat` and `appnp`.
    html
        The path of a page to write, with the metrics and ten highlighted reviews.
    overwrite
        Whether to replace an existing `html` file that has different content.
    epochs
        The number of training epochs.
    limit
        The maximum number of test reviews to explain, evenly spaced.
    seed, progress
        As for `explain`.

    Returns
    -------
    dict
        `["models"][model]["methods"][method][metric]` holds the `mean` and `std` over reviews. `auprc` and
        `token_f1` measure plausibility. `comprehensiveness` and `sufficiency` measure faithfulness, by
        zeroing the vectors of the top words or of all others.

    Raises
    ------
    InputError
        If a file is missing or not in the ERASER format.
    RunError
        If `html` exists with different content, and `overwrite` is false.
    UnknownNameError
        If a model or method name is unknown.

    Examples
    --------
    >>> result = review_plausibility("movie_reviews", ["gradcam"], models=["gcn"])  # doctest: +SKIP
    """
    methods_by_name, seed = resolve_methods(methods), validate_seed(seed)
    if not models or set(models) - set(LAYERS):
        raise UnknownNameError(f"models must be a nonempty subset of {', '.join(LAYERS)}, got {models!r}")
    if epochs < 1 or (limit is not None and limit < 1):
        raise SettingsError(f"epochs and limit must be at least 1, got {epochs!r} and {limit!r}")
    progress("reading", 0)
    train, test = read_reviews(data_directory, "train", "test")
    vocabulary = build_word_index(train)
    training_graphs, test_graphs = (
        [review.to_graph(vocabulary) for review in split] for split in (train, test)
    )
    targets = range(0, len(test), -(-len(test) // (limit or len(test))))
    highlights = {
        index: Highlights(
            f"{test[index].name} ({CLASSES[test[index].label]})", test[index].tokens, test[index].rationale
        )
        for index in targets[:: -(-len(targets) // _HIGHLIGHTED_REVIEW_COUNT)]
    }

    result: dict[str, Any] = {"reviews": len(targets), "seed": seed, "models": {}}
    for layer in models:
        progress(f"{layer}: training", 0)
        engine = _train_review_engine(layer, len(vocabulary), training_graphs, test_graphs, epochs, seed)
        instances = engine.create_instances(range(len(test)))
        accuracy = float(
            np.mean(
                [
                    explanation.label == review.label
                    for explanation, review in zip(instances, test, strict=True)
                ]
            )
        )
        rows: dict[str, Any] = {}
        for name, method in methods_by_name.items():
            progress(f"{layer}: {name}", len(rows) / len(methods_by_name))
            review_metrics = []
            for explanation in explain(engine, method=method, graphs=targets, seed=seed):
                review, scores = test[explanation.target], get_node_scores(explanation)
                if scores is None:
                    raise UnsupportedError(f"{name} scores neither nodes nor edges; use gradcam")
                review_metrics.append(compute_plausibility(scores, review.rationale[review.nodes]))
                review_metrics[-1] |= _compute_faithfulness(engine, instances[explanation.target], scores)
                if explanation.target in highlights:
                    prediction = explanation.prediction
                    caption = f"predicts {CLASSES[prediction.label]}, p = {prediction.score:.2f}"
                    highlights[explanation.target].add_view(
                        f"{layer}, {name}", caption, review.nodes, scores, review_metrics[-1]
                    )
            rows[name] = {
                metric: _summarize_values([row[metric] for row in review_metrics])
                for metric in review_metrics[0]
            }
        result["models"][layer] = {"accuracy": accuracy, "methods": rows}
    if html is not None:
        with create_output_file(Path(html), overwrite) as path:
            path.write_text(
                render_highlights_page(build_table_rows(result), list(highlights.values())), "utf-8"
            )
    return result


def build_table_rows(result: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the metric means of `result`, with one row per model and method."""
    return [
        {"model": layer, "accuracy": model["accuracy"], "method": name}
        | {metric: summary["mean"] for metric, summary in row.items()}
        for layer, model in result["models"].items()
        for name, row in model["methods"].items()
    ]


def _train_review_engine(
    layer: str, n_words: int, training_graphs: list[Data], test_graphs: list[Data], epochs: int, seed: int
) -> Engine:
    """Train a model, and return its engine on the test reviews, with word vectors as node features."""
    model: Any = train_on_graphs(
        lambda: ReviewNet(n_words, layer), training_graphs, seed, epochs=epochs, lr=0.02, batch_size=32
    )[0]
    vectors = model.words.weight.detach()
    return Engine(model, [Data(vectors[graph.x], graph.edge_index) for graph in test_graphs], "graph")


def _compute_faithfulness(engine: Engine, instance: Instance, scores: Array) -> dict[str, float]:
    """Measure faithfulness by zeroing words. Deleting edges would leave the words in the mean pooling."""
    top_masks = np.stack(
        [compute_top_k_weights(scores, math.ceil(fraction * len(scores))) for fraction in TOP_FRACTIONS]
    )
    outputs = engine.variants(instance, node_mask=torch.from_numpy(np.vstack([1 - top_masks, top_masks])))
    comprehensiveness, sufficiency = (
        (instance.score - engine.output_interpreter.compute_scores(outputs)[:, instance.label])
        .view(2, -1)
        .mean(1)
    )
    return {"comprehensiveness": float(comprehensiveness), "sufficiency": float(sufficiency)}


def _summarize_values(values: list[float]) -> dict[str, float | None]:
    defined_values = [value for value in values if not math.isnan(value)]
    return {
        "mean": float(np.mean(defined_values)) if defined_values else None,
        "std": float(np.std(defined_values)) if defined_values else None,
    }
