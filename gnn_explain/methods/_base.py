"""The base classes of explanation methods."""

import math
from abc import ABC, abstractmethod
from annotationlib import Format
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import Field, dataclass, field, fields
from functools import cache
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, ClassVar, Self, Unpack, get_args, get_type_hints

import numpy as np
import torch
from torch import nn

from embinterp.utils.progress import ProgressCallback, ignore_progress
from gnn_explain.arguments import resolve_engine_and_targets
from gnn_explain.data.aliases import GraphData, TargetSelection
from gnn_explain.data.targets import TASKS, read_ids
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.engine.options import EngineOptions
from gnn_explain.errors import SettingsError, UnsupportedError
from gnn_explain.model.gradients import enable_full_precision_grad
from gnn_explain.results.explanation import Explanation
from gnn_explain.results.scores import Scores, to_explanation
from gnn_explain.results.serialization import File, write_archive

_REQUIRES_CLASSES = (
    "it explains classes, and this output is read as a regression (if it is a logit, set output=)"
)
_MAX_RECORDED_SEQUENCE_LENGTH = 16


def declare_setting(
    default: Any, *, low: float | None = None, high: float = math.inf, choices: Collection[Any] | None = None
) -> Any:
    """Return a dataclass field with an allowed range or allowed choices. A default of None allows None."""
    return field(default=default, metadata={"low": low, "high": high, "choices": choices})


@dataclass(kw_only=True)
class Method(ABC):
    """An explanation method. A subclass is a dataclass of settings, with a `name` and an `attribute` method.

    Attributes
    ----------
    name
        The name of its module in `gnn_explain.methods`.
    tasks
        The tasks that it explains.
    needs
        Any of `classes` (no regression), `features` (floating-point node features), `messages` (one mask per
        layer) and `homogeneous`.
    """

    name: ClassVar[str]
    tasks: ClassVar[tuple[str, ...]] = TASKS
    needs: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        field_types = _get_field_types(type(self))
        for setting in fields(self):
            value = getattr(self, setting.name)
            if isinstance(value, np.generic):
                setattr(self, setting.name, value := value.item())
            if setting.init and (
                constraint := _find_violated_constraint(setting, value, field_types[setting.name])
            ):
                raise SettingsError(f"{self.name}: {setting.name} must be {constraint}, but got {value!r}")

    @property
    def settings(self) -> dict[str, Any]:
        """The settings, JSON-serializable. An array or a function is recorded as `"given"`."""
        values = {setting.name: getattr(self, setting.name) for setting in fields(self) if setting.init}
        return {name: value if _is_serializable(value) else "given" for name, value in values.items()}

    def check_support(self, engine: Engine) -> None:
        """Raise `UnsupportedError` if the method cannot explain the engine's model or task."""
        unmet_needs = {
            "classes": engine.output_interpreter.regression and _REQUIRES_CLASSES,
            "features": engine.graph.x is None and "it needs floating-point node features",
            "homogeneous": engine.graph.hetero and "it does not take heterogeneous graphs",
        }
        reasons = [unmet_needs.get(need) for need in self.needs]
        reasons.append(engine.task not in self.tasks and f"it does not explain {engine.task}s")
        if reason := next(filter(None, reasons), None):
            raise UnsupportedError(f"{self.name} cannot be used here: {reason}; use shapley or occlusion")
        if "messages" in self.needs and engine.runner.untraced:
            raise UnsupportedError(f"{self.name} cannot be used here: {engine.runner.untraced}")

    def configure_masks(self, edges: bool, nodes: str | None) -> Self:
        """Return the method set for edge masks or not, and masks of `entries`, `nodes` or `features`."""
        return self

    def prepare_for_engine(
        self, engine: Engine, seed: int, progress: ProgressCallback = ignore_progress
    ) -> Self:
        """Return the method, checked against `engine` and fitted if it needs fitting."""
        self.check_support(engine)
        return self

    @abstractmethod
    def attribute(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterable[Scores]:
        """Yield each instance's scores, in order. Draw random numbers only from `create_rng(seed)`."""

    def explain(self, engine: Engine, instances: Sequence[Instance], seed: int = 0) -> Iterator[Explanation]:
        """Yield the results of `attribute`, converted to the whole graph's numbering."""
        metadata: dict[str, Any] = {"method": self.name, "settings": self.settings, "seed": seed}
        for instance, scores in zip(instances, self.attribute(engine, instances, seed), strict=True):
            yield to_explanation(engine, instance, scores, **metadata)


@dataclass(kw_only=True)
class Amortized(Method):
    """A method that is fitted once, and then explains unseen instances in one pass.

    If `explain` gets one that is not fitted, it fits a copy on a sample of the data that depends only on the
    seed, so that a target's explanation does not depend on the other targets.

    Examples
    --------
    >>> get_method("pgexplainer").fit(model, data, nodes=range(100)).save("fitted.npz")  # doctest: +SKIP
    """

    sample: ClassVar[int] = 256
    network_: Any = field(default=None, init=False, repr=False, compare=False)
    shape_: dict[str, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    @abstractmethod
    def build_network(self, **shape: Any) -> nn.Module:
        """Return an untrained network for a model of this JSON-serializable `shape`, such as its widths."""

    @abstractmethod
    def train(
        self, engine: Engine, instances: Sequence[Instance], seed: int, progress: ProgressCallback
    ) -> None:
        """Call `initialize_network`, and train the network that it returns."""

    def initialize_network(self, engine: Engine, seed: int, **shape: Any) -> Any:
        """Set `network_` to a new network and return it. The global generator's state is preserved."""
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed)
            self.network_, self.shape_ = self.build_network(**shape).to(engine.device, engine.dtype), shape
        return self.network_

    @enable_full_precision_grad()
    def fit(
        self,
        model: nn.Module | Engine,
        data: GraphData | None = None,
        *,
        nodes: TargetSelection | None = None,
        links: TargetSelection | None = None,
        graphs: TargetSelection | None = None,
        seed: int = 0,
        progress: ProgressCallback = ignore_progress,
        **options: Unpack[EngineOptions],
    ) -> Self:
        """Train on the model's own predictions for the targets. The true labels are not used.

        Parameters
        ----------
        model, data, nodes, links, graphs, seed, progress, options
            As for `explain`.

        Returns
        -------
        Amortized
            This method, fitted. Pass it to `explain`, or store it with `save`.

        Raises
        ------
        SettingsError
            If there are no targets.
        UnsupportedError
            If the method cannot explain this model.
        """
        engine, targets = resolve_engine_and_targets(model, data, nodes, links, graphs, **options)
        self.check_support(engine)
        if not len(ids := read_ids(targets, engine.task, engine.limits)):
            raise SettingsError(f"{self.name} needs at least one target to fit on")
        self.train(engine, engine.create_instances(ids.tolist()), validate_seed(seed), progress)
        return self

    def prepare_for_engine(
        self, engine: Engine, seed: int, progress: ProgressCallback = ignore_progress
    ) -> Self:
        self.check_support(engine)
        if self.network_ is not None:
            self.network_.to(engine.device, engine.dtype)
            return self
        targets: dict[str, Any] = {
            f"{engine.task}s": sample_targets(engine, self.get_sample_size(engine), seed)
        }
        return copy(self).fit(engine, seed=seed, progress=progress, **targets)

    def get_sample_size(self, engine: Engine) -> int:
        """Return the number of targets to fit on if the user has not chosen any."""
        return self.sample

    def save(self, path: File) -> None:
        """Write the settings and the fitted network.

        Parameters
        ----------
        path
            The file to write, which `gnn_explain.load_method` reads.

        Raises
        ------
        SettingsError
            If the method has not been fitted.
        InputError
            If `path` exists and holds something other than a fitted method.
        """
        if self.network_ is None:
            raise SettingsError(f"{self.name} has not been fitted, so there is nothing to save")
        content = {"name": self.name, "settings": self.settings, "shape": self.shape_}
        write_archive(path, "a fitted method", content | {"state": dict(self.network_.state_dict())})

    def restore_network(self, shape: dict[str, Any], state: dict[str, np.ndarray]) -> Self:
        """Rebuild the fitted network from the `shape` and `state` that `save` wrote."""
        with torch.random.fork_rng([]):
            self.network_, self.shape_ = self.build_network(**shape), shape
        self.network_.load_state_dict(
            {name: torch.tensor(array) for name, array in state.items()}, assign=True
        )
        self.network_.eval()
        return self


def validate_seed(seed: Any) -> int:
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**63:
        raise SettingsError(f"seed must be a non-negative integer, but got {seed!r}")
    return int(seed)


def sample_targets(engine: Engine, size: int, seed: int) -> list[Any]:
    """Return random nodes or graphs, or links of which half are edges (all, for an edge classifier)."""
    rng, limits = np.random.default_rng(seed), engine.limits
    if engine.task != "link":
        return np.sort(rng.choice(limits[0], min(size, limits[0]), replace=False)).tolist()
    pair_count = 0 if engine.classifies_edges else size // 2
    edge_ids = engine.graph.edge_types.get(engine.target_type, range(0))
    edge_count = min(size if engine.classifies_edges else size // 2, len(edge_ids))
    sampled_ids = edge_ids.start + rng.choice(len(edge_ids), edge_count, replace=False)
    edges = engine.graph.edge_index[:, sampled_ids].T - engine.starts
    return [*edges.tolist(), *rng.integers(limits, size=(pair_count, 2)).tolist()]


@cache
def _get_field_types(method_class: type) -> dict[str, tuple[Any, ...]]:
    """Return the members of each field's annotation, such as `(int, NoneType)` for `int | None`."""
    hints = get_type_hints(method_class, format=Format.FORWARDREF)
    return {name: get_args(hint) if isinstance(hint, UnionType) else (hint,) for name, hint in hints.items()}


def _find_violated_constraint(setting: Field[Any], value: Any, types: tuple[Any, ...]) -> str | None:
    """Return a description of the allowed values, or None if `value` is one of them."""
    low, high, choices = (setting.metadata.get(key, None) for key in ("low", "high", "choices"))
    if value is None and setting.default is None:
        return None
    if choices is not None and value not in choices:
        return "one of " + ", ".join(map(repr, choices))
    if set(types) - {NoneType} == {bool} and not isinstance(value, bool):
        return "True or False"
    if low is None or high is None:
        return None
    requires_integer = int in types and float not in types
    is_number = isinstance(value, Integral if requires_integer else Real) and not isinstance(value, bool)
    if is_number and math.isfinite(value) and low <= value <= high:
        return None
    bounds = f"from {low:g} to {high:g}" if math.isfinite(high) else f"of {low:g} or more"
    return f"{'an integer' if requires_integer else 'a number'} {bounds}"


def _is_serializable(value: Any) -> bool:
    if isinstance(value, tuple | list):
        return len(value) <= _MAX_RECORDED_SEQUENCE_LENGTH and all(map(_is_serializable, value))
    return isinstance(value, str | int | float | None)
