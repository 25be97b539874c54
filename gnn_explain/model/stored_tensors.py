"""Tensors inside a model that have one row per node or edge, such as an embedding table of node ids."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch_geometric.nn import Linear

from gnn_explain.data.graph import NODES, Graph

_FEATURE_MODULES = (
    *(nn.Linear, Linear, nn.Conv1d, nn.Conv2d, nn.RNNBase, nn.RNNCellBase, nn.MultiheadAttention),
    *(nn.BatchNorm1d, nn.LayerNorm, nn.PReLU),
)
"""Modules whose dimensions index features, even if their size equals a node or edge count."""


@dataclass(frozen=True, eq=False)
class StoredTensor:
    """A model attribute that is replaced in each forward pass to match the nodes or edges of the batch.

    Attributes
    ----------
    container, key
        Where the replacement is written. An entry in a module's `__dict__` shadows its parameter or buffer.
    original
        The value for the full graph.
    item_type
        The node type or edge type that the attribute depends on.
    role
        `rows` selects from `table`; `count` is the number of nodes; `edge_index` is the batch's edges;
        `empty` has no rows, because an earlier table supplies the concatenation of both.
    table, axis
        The values with one row per item, and the axis of `original` that those rows correspond to.
    """

    container: Any
    key: Any
    original: Any
    item_type: Any
    role: Literal["rows", "count", "edge_index", "empty"]
    table: Tensor | None = None
    axis: int = 0

    def set_value(self, value: Any) -> None:
        """Make the model read `value`, whose first axis indexes nodes or edges."""
        is_moved = self.axis and value is not self.original
        self.container[self.key] = value.movedim(0, self.axis).contiguous() if is_moved else value


def find_candidate_groups(model: nn.Module, graph: Graph) -> list[list[StoredTensor]]:
    """Return the attributes whose size equals a node or edge count, grouped by module, type and role.

    A size can match by coincidence, so the caller must test which groups to replace.
    """
    groups: dict[Any, list[StoredTensor]] = defaultdict(list)
    tables = []
    for module, container, key, value in _iterate_attributes(model):
        if isinstance(value, Tensor) and value.dim() == 2 and value.is_floating_point():
            tables.append((container, key, value))
        for item_type, ids in (graph.node_types | graph.edge_types).items():
            if not isinstance(value, Tensor):
                if value == len(ids) > 1 and item_type in graph.node_types:
                    groups["count", item_type].append(StoredTensor(container, key, value, item_type, "count"))
            elif item_type in graph.edge_types and _equals_edge_index(value, graph, item_type):
                groups["edges", item_type].append(
                    StoredTensor(container, key, value, item_type, "edge_index")
                )
            elif len(ids) > 1 and len(ids) in value.shape:
                axis = value.shape.index(len(ids))
                stored = StoredTensor(container, key, value, item_type, "rows", value.movedim(axis, 0), axis)
                groups[id(module), item_type, value.is_floating_point()].append(stored)
    return [*groups.values(), *([] if graph.hetero else _find_concatenated_tables(tables, graph.n_nodes))]


def _find_concatenated_tables(
    tables: list[tuple[Any, Any, Tensor]], n_nodes: int
) -> Iterator[list[StoredTensor]]:
    """Yield runs of consecutive tables with `n_nodes` rows in total, such as a user and an item table."""
    for start, (container, key, first) in enumerate(tables):
        for run in (tables[start + 1 : stop] for stop in range(start + 2, min(start + 4, len(tables)) + 1)):
            values = [first, *(value for _, _, value in run)]
            if sum(map(len, values)) == n_nodes and len({value.shape[1] for value in values}) == 1:
                head = StoredTensor(container, key, first, NODES, "rows", torch.cat(values))
                yield [head, *(StoredTensor(*entry, NODES, "empty") for entry in run)]


def _iterate_attributes(model: nn.Module) -> Iterator[tuple[nn.Module, Any, Any, Tensor | int]]:
    """Yield the module, container, key and value of each dense tensor and integer that `model` holds."""
    for module in model.modules():
        if isinstance(module, _FEATURE_MODULES):
            continue
        attributes = {name: value for name, value in vars(module).items() if not name.startswith("__")}
        attributes |= dict(module.named_parameters(recurse=False)) | dict(module.named_buffers(recurse=False))
        for name, value in attributes.items():
            entries: list[tuple[Any, Any, Any]] = [(vars(module), name, value)]
            if type(value) in (dict, list) and not name.startswith("_"):
                keys = value if isinstance(value, dict) else range(len(value))
                entries = [(value, key, value[key]) for key in keys if isinstance(value[key], Tensor)]
            for container, key, item in entries:
                is_dense = isinstance(item, Tensor) and item.layout == torch.strided
                if type(item) is int or (is_dense and not nn.parameter.is_lazy(item)):
                    yield module, container, key, item


def _equals_edge_index(value: Tensor, graph: Graph, edge_type: Any) -> bool:
    ids = graph.edge_types[edge_type]
    if value.is_floating_point() or value.shape != (2, len(ids)):
        return False
    edge_index = graph.edge_index[:, ids.start : ids.stop] - graph.get_id_offsets(edge_type)[:, None]
    return bool((value.cpu().numpy() == edge_index).all())
