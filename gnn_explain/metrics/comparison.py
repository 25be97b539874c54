"""The `compare` function."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
from scipy import stats
from torch import nn

from embinterp.utils.progress import ProgressCallback, ignore_progress
from gnn_explain.api import explain
from gnn_explain.arguments import resolve_engine_and_targets
from gnn_explain.data.aliases import GraphData, TargetSelection
from gnn_explain.data.targets import read_ids
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.options import EngineOptions
from gnn_explain.errors import SettingsError, UnsupportedError
from gnn_explain.methods import DEFAULT_METHOD, get_method, method_names
from gnn_explain.methods._base import Method, validate_seed
from gnn_explain.metrics.evaluate import iterate_instances
from gnn_explain.metrics.faithfulness import Component, compute_erasure_metrics, get_primary_component
from gnn_explain.model.gradients import enable_full_precision_grad
from gnn_explain.results.comparison import Comparison, Interval, MethodSummary
from gnn_explain.results.explanation import Array, Explanation

_COMPONENTS: tuple[Component, ...] = ("edges", "nodes", "features")
_TOP_K = 5
_TIE_BREAKING_STREAM = 1_001
_MAX_AGREEMENT_TARGETS = 8
_BASE_TIMEOUT_SECONDS, _TIMEOUT_SECONDS_PER_TARGET = 30, 1


@dataclass(frozen=True)
class _Measurement:
    """One method's metrics, with a value per target."""

    component: Component
    sufficiency: Array
    comprehensiveness: Array
    seed_agreement: float
    seconds: float

    @property
    def faithfulness(self) -> Array:
        return self.comprehensiveness - self.sufficiency


@enable_full_precision_grad()
def compare(
    model: nn.Module | Engine,
    data: GraphData | None = None,
    methods: Sequence[str | Method] | None = None,
    *,
    nodes: TargetSelection | None = None,
    links: TargetSelection | None = None,
    graphs: TargetSelection | None = None,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
    **options: Unpack[EngineOptions],
) -> Comparison:
    """Rank explanation methods by their faithfulness to one model, against `random`.

    Each method explains the targets, and up to 8 of them again under a second seed. Its top 1, 5, 10, 20 and
    50% are then removed, and kept alone. A hard mask is evaluated at the same sizes, with random
    tie-breaking, so that selecting more is no advantage. About 30 targets separate a good method from
    `random`.

    Parameters
    ----------
    model, data, nodes, links, graphs, seed, progress, options
        As for `explain`.
    methods
        Names of methods, or configured or fitted ones. `random` is always included. By default, all;
        a method other than `shapley` is then skipped if it exceeds a timeout of 30 seconds plus 1 per target.

    Returns
    -------
    Comparison
        The ranked methods, and the reason for each that was skipped.

    Raises
    ------
    SettingsError
        If there are no targets, or an option is invalid.
    UnknownNameError
        If a method's name is unknown.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from torch_geometric.nn import SimpleConv
    >>> star = torch.stack([torch.arange(1, 9), torch.zeros(8, dtype=torch.long)])
    >>> data = Data(x=2.0 ** torch.arange(9)[:, None], edge_index=star)
    >>> comparison = compare(SimpleConv(), data, ["occlusion"], nodes=[0], output="regression")
    >>> [summary.name for summary in comparison.methods]
    ['occlusion', 'random']
    """
    seed = validate_seed(seed)
    explainers = _label_methods(method_names() if methods is None else methods)
    engine, targets = resolve_engine_and_targets(model, data, nodes, links, graphs, **options)
    ids = read_ids(targets, engine.task, engine.limits).tolist()
    if not ids:
        raise SettingsError("compare needs at least one target")

    baselines: dict[Component, _Measurement] = {}
    measurements, skipped = {}, {}
    for index, (name, explainer) in enumerate(explainers.items()):
        progress(f"comparing {name}", index / len(explainers))
        has_timeout = methods is None and name != DEFAULT_METHOD
        timeout = _BASE_TIMEOUT_SECONDS + _TIMEOUT_SECONDS_PER_TARGET * len(ids) if has_timeout else math.inf
        try:
            measurements[name] = _measure_method(engine, explainer, ids, seed, timeout=timeout)
        except (UnsupportedError, SettingsError, TimeoutError) as error:
            skipped[name] = str(error)
    used_components = {measurement.component for measurement in measurements.values()}
    components: list[Component | None] = [name for name in _COMPONENTS if name in used_components]
    for component in components or [None]:
        baseline = _measure_method(engine, get_method("random"), ids, seed, component)
        measurements[f"random ({component})" if baselines else "random"] = baseline
        baselines[baseline.component] = baseline

    ranking = sorted(
        measurements.items(),
        key=lambda item: (_COMPONENTS.index(item[1].component), -item[1].faithfulness.mean()),
    )
    summaries = [
        MethodSummary(
            name,
            measurement.component,
            _compute_interval(measurement.comprehensiveness),
            _compute_interval(measurement.sufficiency),
            measurement.seed_agreement,
            measurement.seconds / len(ids),
            _is_significant(measurement.faithfulness - baselines[measurement.component].faithfulness),
        )
        for name, measurement in ranking
    ]
    return Comparison(engine.task, len(ids), summaries, skipped)


def _label_methods(methods: Sequence[str | Method]) -> dict[str, Method]:
    """Return the methods other than `random` by name, with a number after each repeated name."""
    labeled: dict[str, Method] = {}
    for method in map(get_method, [methods] if isinstance(methods, str) else methods):
        count = sum(other.name == method.name for other in labeled.values())
        if method.name != "random":
            labeled[f"{method.name} ({count + 1})" if count else method.name] = method
    return labeled


def _measure_method(
    engine: Engine,
    method: Method,
    ids: list[Any],
    seed: int,
    component: Component | None = None,
    timeout: float = math.inf,
) -> _Measurement:
    start = time.perf_counter()

    def check_timeout(stage: str, fraction: float) -> None:
        if time.perf_counter() - start > timeout:
            raise TimeoutError(
                f"{method.name} exceeded the timeout of {timeout:g} seconds; methods listed by name have none"
            )

    targets: dict[str, Any] = {f"{engine.task}s": ids}
    explanations = explain(engine, method=method, seed=seed, progress=check_timeout, **targets)
    seconds = time.perf_counter() - start
    stride = math.ceil(len(ids) / _MAX_AGREEMENT_TARGETS)
    targets = {f"{engine.task}s": ids[::stride]}
    repeats = explain(engine, method=method, seed=seed ^ 1, **targets)
    component = component or get_primary_component(explanations[0])
    if component is None:
        raise UnsupportedError(f"{method.name} scores no edges, nodes or features")
    metrics = [
        compute_erasure_metrics(
            engine, instance, explanation, component, instance.create_rng(seed, _TIE_BREAKING_STREAM)
        )
        for explanation, instance in zip(explanations, iterate_instances(engine, explanations), strict=True)
    ]
    sufficiency, comprehensiveness = np.array(metrics).T
    pairs = zip(explanations[::stride], repeats, strict=True)
    overlaps = [compute_top_overlap(first, second, component) for first, second in pairs]
    return _Measurement(component, sufficiency, comprehensiveness, float(np.mean(overlaps)), seconds)


def compute_top_overlap(first: Explanation, second: Explanation, component: Component) -> float:
    """Return the fraction that two explanations share of their top five items with non-zero scores."""

    def get_top_items(explanation: Explanation) -> set[Any]:
        if component != "edges":
            return {item for item, score in getattr(explanation, f"top_{component}")(_TOP_K) if score}
        return {
            (edge.source, edge.target, edge.edge_type) for edge in explanation.top_edges(_TOP_K) if edge.score
        }

    first_items, second_items = get_top_items(first), get_top_items(second)
    size = max(len(first_items), len(second_items))
    return len(first_items & second_items) / size if size else 1.0


def _compute_interval(values: Array) -> Interval:
    """Return the mean with its 95% Student's t interval."""
    mean, count = float(values.mean()), len(values)
    if count < 2:
        return Interval(mean, math.nan, math.nan)
    half_width = float(stats.t.ppf(0.975, count - 1) * values.std(ddof=1) / math.sqrt(count))
    return Interval(mean, mean - half_width, mean + half_width)


def _is_significant(gains: Array) -> bool:
    """Return whether the paired `gains` are positive. A rank test has more power on their skewed values."""
    return bool(gains.mean() > 0 and stats.wilcoxon(gains, alternative="greater").pvalue < 0.025)
