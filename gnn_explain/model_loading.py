"""Loading of a user's model and data from a factory function and files that hold only tensors."""

import importlib
import inspect
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data, HeteroData

from gnn_explain.errors import InputError
from gnn_explain.results.serialization import read_npz

_WEIGHTS_ADVICE = (
    "if you trust it, call model.load_state_dict(torch.load({file})) in your factory and leave out "
    "--weights; or save with numpy.savez('weights.npz', **model.state_dict())"
)
_GRAPH_ADVICE = (
    "if you trust it, load it in your factory and return (model, data); "
    "or save with numpy.savez('graph.npz', **data.to_dict())"
)
_INSTALLED_PACKAGES = ("embinterp", "gnn_explain")  # every worker has these


def load_model_and_data(factory: str, weights: Path | None, data: str | None) -> tuple[nn.Module, Any]:
    """Build a model, load its weights, and find its data.

    Parameters
    ----------
    factory
        `module:name` or `path/to/file.py:name`, of a function or class that takes no arguments and returns
        the model, or the model and its data.
    weights
        A `.npz` file of the model's `state_dict`.
    data
        `cora`; a `.npz` file of a graph's named tensors; or a factory of the data.
    """
    result = call_factory(factory)
    model, graph = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
    if not isinstance(model, nn.Module):
        raise InputError(
            f"{factory} must return a model, or a model and data, but returned {type(model).__name__}"
        )
    if weights is not None:
        state = _read_tensors(weights, _WEIGHTS_ADVICE)
        try:
            model.load_state_dict(state)
        except (RuntimeError, TypeError) as error:
            raise InputError(f"{weights} does not fit the model: {' '.join(str(error).split())}") from None
    if data is None and graph is None:
        raise InputError(f"there is no data: give --data, or have {factory} return (model, data)")
    return model, graph if data is None else _read_data(data)


def call_factory(spec: str) -> Any:
    """Import `module:name`, looking in the current directory first, and call it."""
    location, _, name = spec.rpartition(":")
    if not location or not name.isidentifier():
        raise InputError(f"{spec!r} must be written module:factory, as in my_model:build")
    module_name = Path(location).stem if location.endswith(".py") else location
    sys.path.insert(0, str(_get_factory_directory(spec)))
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(f"cannot import {location}: {error}") from None
    if not callable(getattr(module, name, None)):
        raise InputError(f"{location} has no function or class {name!r}")
    try:
        inspect.signature(getattr(module, name)).bind()
    except TypeError as error:
        raise InputError(f"{spec} must take no arguments, but is {error}") from None
    return getattr(module, name)()


def collect_factory_sources(spec: str) -> dict[str, bytes]:
    """Return the source files that were imported from a factory's directory, by their paths within it."""
    directory, sources = _get_factory_directory(spec), {}
    for name, module in list(sys.modules.items()):
        path = Path(getattr(module, "__dict__", {}).get("__file__") or "")
        stem = directory.joinpath(*name.split("."))
        if name.split(".")[0] not in _INSTALLED_PACKAGES and path in (
            stem / "__init__.py",
            Path(f"{stem}.py"),
        ):
            sources[path.relative_to(directory).as_posix()] = path.read_bytes()
    return sources


def _get_factory_directory(spec: str) -> Path:
    location = spec.rpartition(":")[0]
    return (Path(location).parent if location.endswith(".py") else Path()).resolve()


def _read_data(source: str) -> Any:
    if source == "cora":
        from gnn_explain.benchmarks.cora import load_cora

        return load_cora()
    if ":" in source and not Path(source).exists():
        return call_factory(source)
    tensors = _read_tensors(Path(source), _GRAPH_ADVICE)
    data = HeteroData() if any("/" in key for key in tensors) else Data()
    for key, value in tensors.items():
        *type_names, name = key.split("/")
        if len(type_names) not in (0, 1, 3):
            raise InputError(f"{source}: name {key!r} as in paper/x or author/writes/paper/edge_index")
        store = data[type_names[0] if len(type_names) == 1 else tuple(type_names)] if type_names else data
        store[name] = int(value) if name == "num_nodes" else value
    return data


def _read_tensors(path: Path, advice: str) -> dict[str, Tensor]:
    """Return the numeric arrays of a `.npz` file. `.pt` is rejected: even `weights_only` unpickles."""
    advice = advice.format(file=repr(str(path)))
    try:
        arrays = read_npz(path)
    except InputError as error:
        raise (InputError(f"{error}: {advice}") if path.is_file() else error) from None
    tensors = {
        name: torch.from_numpy(array.astype(array.dtype.newbyteorder("="), copy=False))
        for name, array in arrays.items()
        if array.dtype.kind in "biufc" and array.dtype not in (np.longdouble, np.clongdouble)
    }
    if not tensors:
        raise InputError(f"{path} holds no numeric arrays, and pickles are never opened: {advice}")
    return tensors
