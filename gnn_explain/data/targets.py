"""Parsing and validation of the nodes, links or graphs to explain."""

import reprlib
from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from gnn_explain.data.graph import Ids
from gnn_explain.errors import InputError, SettingsError, UnknownNameError

TASKS = ("node", "link", "graph")


@dataclass(frozen=True)
class Targets:
    """A task, the node or edge type of its targets in a heterogeneous graph, and the unparsed targets."""

    task: str
    target_type: Any
    items: Any

    @classmethod
    def from_arguments(cls, nodes: Any = None, links: Any = None, graphs: Any = None) -> Targets | None:
        """Return the targets of the one argument that is not None, or None if all are."""
        arguments = [pair for pair in zip(TASKS, (nodes, links, graphs), strict=True) if pair[1] is not None]
        if len(arguments) > 1:
            raise SettingsError("pass only one of nodes=, links= and graphs=")
        if not arguments:
            return None
        task, items = arguments[0]
        if isinstance(items, tuple) and len(items) == 2 and _is_type_name(items[0]):
            return cls(task, *items)
        return cls(task, None, items)


def read_ids(items: Any, task: str, limits: list[int]) -> Ids:
    """Return targets as an array of shape (targets, len(limits)); `limits` are exclusive upper bounds."""
    values = items.cpu() if isinstance(items, Tensor) else items
    ids = np.asarray(list(values) if isinstance(values, Set | Iterator) else values)
    if ids.dtype == np.uint8 and isinstance(items, Tensor) and ids.shape == (limits[0],) and ids.max() <= 1:
        ids = ids.astype(bool)  # torch indexing treats uint8 as a mask.
    if ids.dtype == bool and task != "link" and ids.shape == (limits[0],):
        ids = ids.nonzero()[0]
    if not ids.size:
        return np.empty((0, len(limits)), np.int64)
    if ids.dtype.kind not in "iu":
        actual = f"a mask of shape {list(ids.shape)}" if ids.dtype == bool else reprlib.repr(items)
        raise InputError(f"{task}s must be integers, or a mask of length {limits[0]:,}; got {actual}")
    if task == "link":
        if ids.ndim == 2 and len(ids) == 2 and (ids.shape[1] != 2 or isinstance(items, Tensor | np.ndarray)):
            ids = ids.T  # PyG's layout.
        if ids.ndim > 2 or ids.shape[-1:] != (2,):
            raise InputError(f"links must be pairs, or a tensor of shape [2, links]; got {list(ids.shape)}")
    elif ids.squeeze().ndim > 1:
        raise InputError(f"{task}s must be a flat list, got shape {list(ids.shape)}")
    ids = ids.reshape(-1, len(limits)).astype(np.int64)
    noun = "graph" if task == "graph" else "node"
    for column, limit in zip(ids.T, limits, strict=True):
        if len(invalid_ids := column[(column < 0) | (column >= limit)]):
            raise UnknownNameError(
                f"{noun} {invalid_ids[0]} is out of range: the {noun}s are 0 to {limit - 1}"
            )
    return ids


def _is_type_name(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, tuple) and all(isinstance(v, str) for v in value))
