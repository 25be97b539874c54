"""The structure and attributes of several instances joined into one graph."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from gnn_explain.data.graph import EDGES, NODES, Ids
from gnn_explain.data.sparse_features import SparseFeatures
from gnn_explain.engine.instance import Instance
from gnn_explain.engine.model_runner import ModelRunner
from gnn_explain.model.adapter import Stores
from gnn_explain.model.message_index import TypedEdgeIndex


class DisjointUnion:
    """`copies` repetitions of `instances` as one graph.

    Nodes, edges and feature entries are ordered by instance, and within an instance in its own order. For
    `k` copies of one instance, a mask of shape (k, n_edges) is therefore passed flattened.
    """

    def __init__(self, runner: ModelRunner, instances: Sequence[Instance], copies: int = 1) -> None:
        self.runner, self.instances = runner, list(instances) * copies
        self._distinct_instances, self._copies = list(instances), copies
        self.node_counts = [instance.n_nodes for instance in instances] * copies
        self.edge_counts = [instance.n_edges for instance in instances] * copies
        self.n_nodes, self.n_edges = sum(self.node_counts), sum(self.edge_counts)
        self._graph = instances[0].graph
        self._node_offsets = np.cumsum([0, *self.node_counts])

    def __len__(self) -> int:
        return len(self.instances)

    def to_tensor(self, values: ArrayLike | Tensor) -> Tensor:
        """Return `values` on the model's device, with floating-point values in the model's dtype."""
        tensor = torch.as_tensor(values, device=self.runner.device)
        return tensor.to(self.runner.dtype) if tensor.is_floating_point() else tensor

    def concatenate_values(self, get_values: Callable[[Instance], Any]) -> Tensor:
        """Concatenate one array per instance. `get_values` is called once for all copies of an instance."""
        parts = [get_values(instance) for instance in self._distinct_instances]
        concatenate: Any = torch.cat if isinstance(parts[0], Tensor) else np.concatenate
        values = self.to_tensor(parts[0] if len(parts) == 1 else concatenate(parts))
        return values if self._copies == 1 else values.repeat(self._copies, *[1] * (values.dim() - 1))

    @cached_property
    def node_instance_index(self) -> Tensor:
        """The index of each node's instance."""
        return self.to_tensor(np.repeat(np.arange(len(self)), self.node_counts))

    @cached_property
    def edge_instance_index(self) -> Tensor:
        """The index of each edge's instance."""
        return self.to_tensor(np.repeat(np.arange(len(self)), self.edge_counts))

    @cached_property
    def edge_index(self) -> Tensor:
        edge_index = np.concatenate([instance.edge_index for instance in self._distinct_instances], axis=1)
        offsets = np.repeat(self._node_offsets[:-1], self.edge_counts)
        return self.to_tensor(np.ascontiguousarray(np.tile(edge_index, self._copies) + offsets))

    @cached_property
    def centers(self) -> Tensor:
        """The batch indices of the targets, of shape (instances, 1), or (instances, 2) for links."""
        return self.concatenate_values(lambda instance: instance.centers[None]) + self.to_tensor(
            self._node_offsets[:-1, None]
        )

    @cached_property
    def carries(self) -> Tensor:
        """Which edges are in their instance's computation graph."""
        return self.concatenate_values(lambda instance: instance.carries)

    @cached_property
    def x(self) -> Tensor:
        return self.concatenate_values(lambda instance: instance.x)

    @cached_property
    def entries(self) -> SparseFeatures:
        """The nonzero features. `run(x=batch.entries.times(mask))` is much cheaper than a dense matrix."""
        entries = SparseFeatures.stack([instance.entries for instance in self._distinct_instances])
        return entries.tile(self._copies)

    @cached_property
    def edge_attr(self) -> Tensor | None:
        """The floating-point edge features that the model receives."""
        edge_attr = None if self._graph.hetero else self._typed_edges[EDGES].inputs.get("edge_attr")
        return edge_attr if edge_attr is not None and edge_attr.is_floating_point() else None

    @cached_property
    def node_inputs(self) -> Stores:
        """The per-node attributes that the model receives, by node type, except a floating-point `x`."""
        stores: Stores = {key: self._gather_attributes(key) for key in self._graph.node_types}
        for node_type, store in stores.items():
            if self.runner.task == "graph" or "batch" not in store:
                store["batch"] = self.node_instance_index[self._type_indices[node_type]]
            store["num_nodes"] = len(self._type_indices[node_type])
        return stores

    def get_node_indices(self, node_type: str) -> Tensor:
        """Return the batch indices of the nodes of `node_type`."""
        return self._type_indices[node_type]

    def get_edge_groups(self, tied: bool | None = None) -> Tensor:
        """Return `Instance.get_edge_groups`, numbered across the batch."""
        groups = [instance.get_edge_groups(tied) for instance in self.instances]
        offsets = np.cumsum([0, *(group.max(initial=-1) + 1 for group in groups)])
        return self.to_tensor(np.concatenate(groups) + np.repeat(offsets[:-1], self.edge_counts))

    def split_nodes(self, values: Tensor) -> tuple[Tensor, ...]:
        """Split a tensor with one row per node by instance."""
        return values.split(self.node_counts)

    def split_edges(self, values: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
        """Split a tensor with one entry per edge along `dim` by instance."""
        return values.split(self.edge_counts, dim)

    def split_entries(self, values: Tensor) -> list[SparseFeatures]:
        """Split one value per element of `entries` into one matrix per instance."""
        matrices = [instance.entries for instance in self.instances]
        parts = values.split([len(matrix.values) for matrix in matrices])
        return [matrix.with_values(part) for matrix, part in zip(matrices, parts, strict=True)]

    @cached_property
    def _type_indices(self) -> dict[Any, Tensor]:
        """The batch indices of the nodes or edges of each type."""
        if not self._graph.hetero:
            sizes = {NODES: self.n_nodes, EDGES: self.n_edges}
            return {key: torch.arange(size, device=self.runner.device) for key, size in sizes.items()}
        return {
            key: self.concatenate_values(partial(_has_type, key)).nonzero()[:, 0]
            for key in self._graph.attributes
        }

    def _to_type_indices(self, nodes: Tensor) -> Tensor:
        """Convert batch indices of nodes to indices within their node type."""
        return self._indices_within_type[nodes] if self._graph.hetero else nodes

    @cached_property
    def _indices_within_type(self) -> Tensor:
        indices = torch.empty_like(self.node_instance_index)
        for node_type in self._graph.node_types:
            rows = self._type_indices[node_type]
            indices[rows] = torch.arange(len(rows), device=indices.device)
        return indices

    def _gather_rows(self, key: Any, get_table: Callable[[Instance], Any]) -> Tensor:
        """Select the rows of the batch's nodes or edges of type `key` from each instance's table."""
        return self.concatenate_values(
            lambda instance: get_table(instance).index_select(
                0, self.to_tensor(_get_type_indices(key, instance))
            )
        )

    def _gather_attributes(self, key: Any) -> dict[Any, Tensor]:
        used_names = self.runner.adapter.names
        return {
            name: self._gather_rows(key, lambda instance, name=name: instance.graph.attributes[key][name])  # type: ignore[misc]
            for name in self._graph.attributes[key]
            if used_names is None or name in used_names
        }

    def _gather_stored_rows(self, key: Any) -> dict[Any, Tensor]:
        """Return the rows of the model's own tensors for type `key`, with each `StoredTensor` as its key."""
        return {
            stored: self._gather_rows(key, lambda _, stored=stored: stored.table)  # type: ignore[misc]
            for stored in self.runner.stored_tensors
            if stored.item_type == key and stored.role == "rows"
        }

    @cached_property
    def _stored_node_values(self) -> dict[Any, Any]:
        """The value of each of the model's own attributes that depends on the nodes of the batch."""
        node_tensors = [
            item for item in self.runner.stored_tensors if item.item_type in self._graph.node_types
        ]
        if len(self) == 1 and self.instances[0].has_all_nodes:
            return {stored: stored.original for stored in node_tensors}
        values: dict[Any, Any] = {
            stored: stored.original[:0]
            if stored.role == "empty"
            else len(self._type_indices[stored.item_type])
            for stored in node_tensors
        }
        for node_type in self._graph.node_types:
            values |= self._gather_stored_rows(node_type)
        return values

    @cached_property
    def _typed_edges(self) -> dict[Any, TypedEdgeIndex]:
        indices, typed_edges = self._type_indices, {}
        for key in self._graph.edge_types:
            edge_index = self.edge_index
            edge_index = (
                self._to_type_indices(edge_index[:, indices[key]]) if self._graph.hetero else edge_index
            )
            inputs = {
                "edge_index": edge_index,
                **self._gather_attributes(key),
                **self._gather_stored_rows(key),
            }
            typed_edges[key] = TypedEdgeIndex(inputs, indices[key], indices[key[0]], indices[key[2]])
        return typed_edges

    @cached_property
    def _constants(self) -> dict[str, Any]:
        constants, used_names = dict(self._graph.constants), self.runner.adapter.names
        if self.runner.task != "graph":
            return constants
        for name, value in constants.items():  # Concatenated as by PyG's DataLoader.
            if isinstance(value, Tensor) and (used_names is None or name in used_names):
                constants[name] = self.concatenate_values(partial(_get_constant, name))
        return constants | {"ptr": self.to_tensor(self._node_offsets), "num_graphs": len(self)}


def _get_constant(name: str, instance: Instance) -> Tensor:
    return torch.atleast_1d(instance.graph.constants[name])


def _get_ids_and_range(key: Any, instance: Instance) -> tuple[Ids, range]:
    graph = instance.graph
    if key in graph.node_types:
        return instance.nodes, graph.node_types[key]
    return instance.edges, graph.edge_types[key]


def _has_type(key: Any, instance: Instance) -> np.ndarray:
    """Return which of the instance's nodes or edges have the type `key`."""
    ids, id_range = _get_ids_and_range(key, instance)
    return (ids >= id_range.start) & (ids < id_range.stop)


def _get_type_indices(key: Any, instance: Instance) -> Ids:
    """Return the indices within type `key` of the instance's nodes or edges of that type."""
    ids, id_range = _get_ids_and_range(key, instance)
    return (ids[_has_type(key, instance)] if instance.graph.hetero else ids) - id_range.start
