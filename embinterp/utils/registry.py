"""Discovery of methods, benchmarks and commands, each of which is one module of its package."""

import importlib
import pkgutil
from functools import cache
from types import ModuleType


@cache
def list_module_names(package: str) -> tuple[str, ...]:
    """Return the names of the public modules of `package`, without importing them."""
    modules = pkgutil.iter_modules(importlib.import_module(package).__path__)
    return tuple(sorted(module.name for module in modules if not module.name.startswith("_")))


def import_modules(package: str) -> list[ModuleType]:
    return [importlib.import_module(f"{package}.{name}") for name in list_module_names(package)]
