"""The `evaluate` function."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike
from torch import nn

from gnn_explain.arguments import check_same_graph, resolve_engine
from gnn_explain.data.aliases import GraphData
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.engine.options import EngineOptions, check_engine_options
from gnn_explain.errors import InputError, SettingsError, UnknownNameError
from gnn_explain.methods._base import validate_seed
from gnn_explain.metrics.faithfulness import (
    Component,
    compute_erasure_metrics,
    compute_rdt_fidelity,
    compute_sparsity,
    get_primary_component,
)
from gnn_explain.metrics.planted import compute_planted_accuracy
from gnn_explain.model.gradients import enable_full_precision_grad
from gnn_explain.results.explanation import Array, Explanation

METRICS = ("auc", "f1", "rdt_fidelity", "sufficiency", "comprehensiveness", "sparsity")


@enable_full_precision_grad()
def evaluate(
    model: nn.Module | Engine,
    data: GraphData | Sequence[Explanation] | Explanation | None = None,
    explanations: Sequence[Explanation] | Explanation = (),
    *,
    metrics: Sequence[str] | str | None = None,
    truth: ArrayLike | Sequence[ArrayLike] | None = None,
    remove: Component | None = None,
    seed: int = 0,
    draws: int = 100,
    **options: Unpack[EngineOptions],
) -> dict[str, Array]:
    """Measure the quality of one model's explanations.

    Parameters
    ----------
    model, data, options
        As for `explain`. After an `Engine`, the explanations may be the second argument.
    explanations
        Results of `explain` for this model and data.
    metrics
        Some of `auc`, `f1`, `rdt_fidelity`, `sufficiency`, `comprehensiveness` and `sparsity`. By default,
        all that can be measured.
    truth
        For `auc` and `f1`, a boolean mask of the ground-truth edges. For graph tasks, one mask per graph.
    remove
        What `sufficiency` and `comprehensiveness` remove: `edges`, `nodes` or `features`. By default, the
        first of those that the explanation scores.
    seed, draws
        The seed and the number of the noise samples of `rdt_fidelity`.

    Returns
    -------
    dict of str to ndarray
        For each metric, one value per explanation; NaN where it is undefined.

    Raises
    ------
    InputError
        If there are no explanations, or they belong to another model or graph.
    SettingsError
        If an argument is invalid, or `auc` or `f1` is requested without `truth`.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from torch_geometric.nn import SimpleConv
    >>> from gnn_explain import explain
    >>> data = Data(x=torch.tensor([[0.0], [3.0], [-1.0]]), edge_index=torch.tensor([[1, 2], [0, 0]]))
    >>> explanations = explain(SimpleConv(), data, nodes=[0], output="regression")
    >>> evaluate(SimpleConv(), data, explanations, metrics="comprehensiveness")
    {'comprehensiveness': array([3.])}
    """
    check_engine_options(options)
    if isinstance(model, Engine) and data is not None and not explanations:
        data, explanations = None, cast(Sequence[Explanation], data)
    explanations = [explanations] if isinstance(explanations, Explanation) else list(explanations)
    names = _resolve_metric_names(metrics, truth)
    if not isinstance(draws, int) or draws < 1:
        raise SettingsError(f"draws must be an integer of 1 or more, but got {draws!r}")
    if remove not in (None, "edges", "nodes", "features"):
        raise SettingsError(f"remove must be 'edges', 'nodes', 'features' or None, but got {remove!r}")
    if not explanations:
        raise InputError("evaluate needs one or more explanations")

    rows = [{"sparsity": compute_sparsity(explanation)} for explanation in explanations]
    if names & {"auc", "f1"}:
        for row, explanation in zip(rows, explanations, strict=True):
            row["auc"], row["f1"] = compute_planted_accuracy(explanation, truth)
    if names & {"rdt_fidelity", "sufficiency", "comprehensiveness"}:  # only these run the model
        engine = resolve_engine(explanations, model, data, **options)
        for row, explanation, instance in zip(
            rows, explanations, iterate_instances(engine, explanations), strict=True
        ):
            if names & {"sufficiency", "comprehensiveness"}:
                component = remove or get_primary_component(explanation)
                row["sufficiency"], row["comprehensiveness"] = compute_erasure_metrics(
                    engine, instance, explanation, component
                )
            if "rdt_fidelity" in names:
                row["rdt_fidelity"] = compute_rdt_fidelity(
                    engine, instance, explanation, validate_seed(seed), draws
                )
    return {name: np.array([row[name] for row in rows]) for name in METRICS if name in names}


def iterate_instances(engine: Engine, explanations: Sequence[Explanation]) -> Iterator[Instance]:
    """Yield the instance of each explanation, after checking that both are of the same graph and model."""
    targets = [explanation.target for explanation in explanations]
    labels = [explanation.prediction.label for explanation in explanations]
    instances = chain.from_iterable(engine.iterate_instance_chunks(targets, labels))
    for explanation, instance in zip(explanations, instances, strict=True):
        check_same_graph(explanation, instance)
        yield instance


def _resolve_metric_names(metrics: Sequence[str] | str | None, truth: Any) -> set[str]:
    if metrics is None:
        return set(METRICS) - ({"auc", "f1"} if truth is None else set())
    names = {metrics} if isinstance(metrics, str) else set(metrics)
    if unknown_names := sorted(names - set(METRICS)):
        raise UnknownNameError(f"there is no metric {unknown_names[0]!r}; choose from {', '.join(METRICS)}")
    if truth is None and names & {"auc", "f1"}:
        raise SettingsError("auc and f1 compare with ground-truth edges: give truth=")
    return names
