"""The settings of a fit, with their defaults, allowed values and help texts. Imports nothing heavy."""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, TypedDict

from embinterp.errors import SettingsError

MAX_DIMS = 4096
MAX_AUTO_DIMS = 512  # on the largest graphs; see `get_max_auto_dims`
_MAX_AUTO_OUTPUT_ENTRIES = 2**28


class WalkOptions(TypedDict, total=False):
    """The fields of `Settings` that control the training of the input vectors."""

    method: Literal["deepwalk", "node2vec"] | None
    p: float
    q: float
    base_dims: int
    walks: int | None
    length: int
    window: int


class AutoencoderOptions(TypedDict, total=False):
    """The fields of `Settings` that control the autoencoder."""

    dims: int | Literal["auto"]
    objective: Literal["edge", "rotation", "published"]
    resolution: float


class RuntimeOptions(TypedDict, total=False):
    """The fields of `Settings` that apply to both stages."""

    seed: int
    threads: int | None
    device: str


class _Rule(NamedTuple):
    is_valid: Callable[[Any], bool]
    description: str


def _make_integer_rule(low: int, high: int) -> _Rule:
    def is_valid(value: Any) -> bool:
        return isinstance(value, Integral) and not isinstance(value, bool) and low <= int(value) <= high

    return _Rule(is_valid, f"an integer from {low} to {high:,}")


def _make_choice_rule(*choices: str) -> _Rule:
    return _Rule(lambda value: value in choices, " or ".join(choices))


def _is_positive(value: Any) -> bool:
    return isinstance(value, Real) and 0 < float(value) < math.inf


def _declare_field(default: Any, rule: _Rule, metavar: str, text: str) -> Any:
    """Return a field whose value is `default` or satisfies `rule`. The command line shows the other two."""
    return field(default=default, metadata={"rule": rule, "metavar": metavar, "help": text})


_POSITIVE = _Rule(_is_positive, "a positive number")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything that determines a fit's vectors. Construction raises `SettingsError` for an invalid value.

    The same input and settings give identical vectors on one machine.

    Examples
    --------
    >>> Settings(dims=16, q=0.5).biased
    True
    """

    dims: int | Literal["auto"] = _declare_field(
        "auto",
        _make_integer_rule(2, MAX_DIMS),
        "auto|N",
        "Output dimensions: one per community, or exactly N.",
    )
    objective: str = _declare_field(
        "edge",
        _make_choice_rule("edge", "rotation", "published"),
        "edge|rotation|published",
        "A sparse code, a lossless rotation, or the DINE paper's objective.",
    )
    resolution: float = _declare_field(1.0, _POSITIVE, "R", "Higher values give smaller communities.")
    method: str | None = _declare_field(
        None,
        _make_choice_rule("deepwalk", "node2vec"),
        "deepwalk|node2vec",
        "By default node2vec if p or q is not 1, else deepwalk.",
    )
    p: float = _declare_field(1.0, _POSITIVE, "P", "Node2Vec's return parameter.")
    q: float = _declare_field(1.0, _POSITIVE, "Q", "Node2Vec's in-out parameter.")
    base_dims: int = _declare_field(
        128, _make_integer_rule(2, MAX_DIMS), "N", "Dimensions of the input vectors."
    )
    walks: int | None = _declare_field(
        None,
        _make_integer_rule(1, 100_000),
        "N",
        "Total walks per node. By default 50, falling to 10 on large graphs.",
    )
    length: int = _declare_field(20, _make_integer_rule(2, 10_000), "N", "Nodes per walk.")
    window: int = _declare_field(
        5, _make_integer_rule(1, 1_000), "N", "The maximum distance to a context node."
    )
    seed: int = _declare_field(0, _make_integer_rule(0, 2**63 - 1), "N", "The random seed.")
    threads: int | None = _declare_field(
        None, _make_integer_rule(1, 1_024), "N", "CPU threads. By default all cores."
    )
    device: str = _declare_field(
        "cpu",
        _Rule(lambda value: isinstance(value, str), "a device name such as cpu or cuda"),
        "cpu|cuda",
        "Where the input vectors and the published objective train.",
    )

    def __post_init__(self) -> None:
        for spec in fields(self):
            value, rule = getattr(self, spec.name), spec.metadata["rule"]
            is_default = isinstance(value, str | None) and value == spec.default
            if not (is_default or rule.is_valid(value)):
                alternative = "auto or " if spec.default == "auto" else ""
                raise SettingsError(f"{spec.name} must be {alternative}{rule.description}, got {value!r}")
            if hasattr(value, "item"):  # a NumPy scalar, which JSON cannot store
                object.__setattr__(self, spec.name, value.item())
        if self.method == "deepwalk" and self.biased:
            raise SettingsError(f"p={self.p} and q={self.q} require the method node2vec, got deepwalk")

    @property
    def biased(self) -> bool:
        return self.p != 1 or self.q != 1

    @property
    def n_threads(self) -> int:
        return self.threads or os.process_cpu_count() or 1


def get_max_auto_dims(n_nodes: int) -> int:
    """Return the most dimensions that `dims="auto"` gives: 1 GB of output, within 512 to 4,096 columns."""
    return min(max(_MAX_AUTO_OUTPUT_ENTRIES // n_nodes, MAX_AUTO_DIMS), MAX_DIMS)


def split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split keyword arguments into the fields of `Settings` and the rest, which are read options."""
    rest = dict(options)
    return {spec.name: rest.pop(spec.name) for spec in fields(Settings) if spec.name in rest}, rest


def check_option_names(function_name: str, options: Iterable[str], valid_names: Iterable[str]) -> None:
    """Raise `SettingsError` if `options` has a name that is not in `valid_names`."""
    if unknown_names := sorted(set(options) - set(valid_names)):
        raise SettingsError(
            f"{function_name} got the unknown option {unknown_names[0]!r}; "
            f"valid options are {', '.join(sorted(valid_names))}"
        )
