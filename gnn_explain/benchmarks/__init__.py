"""Tasks with ground-truth explanations. Each is a module of `suites` that defines `BENCHMARK`."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from embinterp.utils.registry import list_module_names
from gnn_explain.errors import UnknownNameError

if TYPE_CHECKING:
    from gnn_explain.benchmarks.benchmark import Benchmark

_SUITES = f"{__name__}.suites"


def list_benchmark_names() -> list[str]:
    return [name.replace("_", "-") for name in list_module_names(_SUITES)]


def get_benchmark(name: str) -> Benchmark:
    normalized_name = name.lower().replace("_", "-")
    if normalized_name not in list_benchmark_names():
        raise UnknownNameError(
            f"there is no benchmark {name!r}; choose from {', '.join(list_benchmark_names())}"
        )
    return importlib.import_module(f"{_SUITES}.{normalized_name.replace('-', '_')}").BENCHMARK
