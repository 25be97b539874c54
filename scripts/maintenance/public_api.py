"""The public objects of both packages and their NumPy-style docstrings, found by introspection."""

import dataclasses
import importlib
import inspect
import pkgutil
import re
from annotationlib import Format, call_evaluate_function, get_annotations
from collections.abc import Iterator
from functools import cache, cached_property
from types import FunctionType, ModuleType
from typing import Any, TypeAliasType

PACKAGES = ("embinterp", "gnn_explain")

SUBMODULE_EXPORTS = {
    "embinterp.present.probe": ["plot_probe"],
    "embinterp.present.ratios": ["plot_ratios"],
    "embinterp.read": ["AmbiguousInputError"],
    "gnn_explain.analysis.dropping": ["dropping_curves"],
    "gnn_explain.analysis.layer_masks": ["LayerMasks"],
    "gnn_explain.analysis.retention": [
        "inverse_agreement",
        "path_shares",
        "path_types",
        "reached",
        "retention",
        "stability",
    ],
    "gnn_explain.benchmarks.cora": ["load_cora", "train_gcn"],
    "gnn_explain.benchmarks.decoys": ["decoy_trial"],
    "gnn_explain.benchmarks.models": ["MotifNet"],
    "gnn_explain.benchmarks.motifs": ["ba_2motifs"],
    "gnn_explain.metrics.agreement": ["correctness"],
    "gnn_explain.plots.bench": ["bench_plot"],
    "gnn_explain.plots.molecule_plot": ["plot_molecule_grid"],
    "gnn_explain.plots.molecules": ["build_molecule"],
    "gnn_explain.plots.retention": [
        "plot_dropping",
        "plot_inverse_agreement",
        "overview_plot",
        "plot_path_shares",
        "plot_path_types",
        "plot_retention",
        "plot_stability",
    ],
}
"""Public objects that are imported from a submodule. All others are in a package's `__all__`."""

PROPERTY_TYPES = property, cached_property

# Users only construct an `Engine` and pass it on. Its methods serve explainers; see CONTRIBUTING.md.
_OPAQUE_CLASS_NAMES = ("Engine",)
_FRAMEWORK_HOOK_NAMES = ("forward", "supports")
_EXPLAINER_CALL_NAMES = ("fit", "save", "mask_graph", "authors")


@cache
def import_all_modules(package: str) -> list[ModuleType]:
    """Import and return every module of `package` except `__main__`."""
    modules = pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}.")
    return [
        importlib.import_module(module.name) for module in modules if not module.name.endswith("__main__")
    ]


def list_public_objects(package: str) -> dict[str, Any]:
    """Return the public functions and classes of `package` by import path."""
    exports = {package: sorted(importlib.import_module(package).__all__)} | SUBMODULE_EXPORTS
    return {
        f"{module_name}.{name}": getattr(importlib.import_module(module_name), name)
        for module_name, names in exports.items()
        if module_name.startswith(package)
        for name in names
    }


def list_members(cls: type) -> dict[str, Any]:
    """Return the public methods and properties that `cls` defines, or inherits within this project."""
    if cls.__name__ in _OPAQUE_CLASS_NAMES:
        return {}
    members = {}
    for base in reversed(cls.__mro__):
        if base.__module__.startswith(PACKAGES):
            members |= {name: value for name, value in vars(base).items() if not name.startswith("_")}
    return {
        name: value if isinstance(value, PROPERTY_TYPES) else getattr(cls, name)
        for name, value in members.items()
        if isinstance(value, (FunctionType, classmethod, staticmethod, *PROPERTY_TYPES))
        and name not in _FRAMEWORK_HOOK_NAMES
    }


def get_signature(call: Any) -> inspect.Signature:
    """Return the signature of `call` without `self` and private parameters, with annotations as strings."""
    signature = inspect.signature(call, annotation_format=Format.STRING)
    annotations = get_field_annotations(call) if dataclasses.is_dataclass(call) else {}
    return signature.replace(
        parameters=[
            parameter.replace(annotation=annotations.get(name, parameter.annotation))
            for name, parameter in signature.parameters.items()
            if name != "self" and not name.startswith("_")
        ]
    )


def get_field_annotations(cls: type) -> dict[str, str]:
    """Return the annotations of `cls` and its bases, as source text."""
    annotations: dict[str, str] = {}
    for base in reversed(cls.__mro__):
        annotations |= get_annotations(base, format=Format.STRING)
    return annotations


def get_alias_source(alias: TypeAliasType) -> str:
    return call_evaluate_function(alias.evaluate_value, Format.STRING)


def find_types(annotation: object, module_name: str) -> Iterator[Any]:
    """Yield the project's classes and type aliases that `annotation`, a string in `module_name`, names."""
    namespace = vars(importlib.import_module(module_name))
    for name in re.findall(r"(?<![.\w])[A-Z]\w+", str(annotation)):
        # A name that is imported under TYPE_CHECKING is absent from the namespace.
        value = namespace.get(name) or _index_types(module_name.partition(".")[0]).get(name)
        if isinstance(value, type | TypeAliasType) and value.__module__.startswith(PACKAGES):
            yield value


@cache
def _index_types(package: str) -> dict[str, Any]:
    return {
        name: value
        for module in import_all_modules(package)
        for name, value in vars(module).items()
        if isinstance(value, type | TypeAliasType) and value.__module__ == module.__name__
    }


def parse_sections(docstring: str | None) -> dict[str, str]:
    """Return the sections of a NumPy-style docstring by title. The leading text has the title `Summary`."""
    parts = ["Summary", *re.split(r"^([A-Z][A-Za-z ]+)\n-{3,}\n", docstring or "", flags=re.MULTILINE)]
    return {title: text.strip() for title, text in zip(parts[::2], parts[1::2], strict=True)}


def parse_entries(section: str) -> dict[str, str]:
    """Return the descriptions in a section such as `Parameters`, by the unindented line above each."""
    entries = re.findall(r"^(\S.*)((?:\n(?: .*)?$)*)", section, flags=re.MULTILINE)
    return {header: " ".join(description.split()) for header, description in entries}


def get_descriptions(item: Any) -> dict[str, str]:
    """Return the description of each parameter or attribute of `item`, including inherited ones."""
    descriptions = {field.name: field.metadata.get("help", "") for field in _list_fields(item)}
    for base in list_bases(item):
        descriptions |= {name: text for name, text in get_descriptions(base).items() if text}
    sections = parse_sections(inspect.getdoc(item))
    for title in ("Attributes", "Parameters"):
        for header, text in parse_entries(sections.get(title, "")).items():
            descriptions |= dict.fromkeys(re.findall(r"\w+", header.partition(":")[0]), text)
    return descriptions


def list_bases(item: Any) -> list[type]:
    """Return the direct bases of `item` in this project. A `TypedDict` has them in `__orig_bases__`."""
    bases = (*getattr(item, "__bases__", ()), *vars(item).get("__orig_bases__", ()))
    return [base for base in bases if inspect.isclass(base) and base.__module__.startswith(PACKAGES)]


def _list_fields(item: Any) -> tuple[dataclasses.Field, ...]:
    return dataclasses.fields(item) if dataclasses.is_dataclass(item) else ()


def list_explainer_calls(cls: type) -> dict[str, Any]:
    """Return the methods of an explainer that users call. The others are hooks that `explain` calls."""
    return {name: item for name, item in list_members(cls).items() if name in _EXPLAINER_CALL_NAMES}
