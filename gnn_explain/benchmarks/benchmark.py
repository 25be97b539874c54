"""The `Benchmark` and `Trial` data types."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import nn

from gnn_explain.engine.engine import Engine
from gnn_explain.methods._base import Method
from gnn_explain.results.explanation import Explanation


@dataclass(frozen=True, kw_only=True)
class Trial:
    """The data and trained model of one seed.

    Attributes
    ----------
    accuracy
        The model's accuracy on held-out targets.
    targets
        The targets that are explained and scored.
    fit_targets
        The targets that amortized methods are fitted on, without `truth`. By default, `targets`.
    truth
        The ground-truth edge mask; for graph tasks, one per graph.
    options
        Keyword arguments of `Engine`.
    """

    model: nn.Module
    data: Any
    task: str
    accuracy: float
    targets: Sequence[Any]
    fit_targets: Sequence[Any] | None = None
    truth: Any = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def create_engine(self, device: str | None = None) -> Engine:
        return Engine(self.model, self.data, self.task, device=device, **self.options)


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """A trial factory, and the methods and metrics to report.

    Attributes
    ----------
    prepare
        Builds a trial from a seed and an optional data directory.
    methods
        The default methods. `random` is always added.
    variants
        Methods with non-default settings: a mapping from row label to method name and settings.
    tuned
        The variants whose settings were tuned on this benchmark.
    metrics
        The standard metrics that apply; by default, all.
    measure
        Computes additional or replacement metrics, per explanation or overall, from the trial, its engine,
        the fitted method, the explanations and the seed.
    """

    prepare: Callable[[int, Path | None], Trial]
    methods: tuple[str, ...] = (
        "shapley",
        "saliency",
        "integrated_gradients",
        "occlusion",
        "gnnexplainer",
        "pgexplainer",
        "gradcam",
    )
    variants: Mapping[str, tuple[str, Mapping[str, Any]]] = field(default_factory=dict)
    tuned: tuple[str, ...] = ()
    metrics: tuple[str, ...] | None = None
    measure: Callable[[Trial, Engine, Method, list[Explanation], int], Mapping[str, Any]] | None = None
