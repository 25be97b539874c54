"""Mapping from graph attributes to a model's arguments, and from its return value to an output matrix."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch_geometric.data import Data, HeteroData

from gnn_explain.data.graph import DENSE_DIAGONAL, DENSE_VALUES, EDGES, NODES, SPARSE_VALUES, Graph
from gnn_explain.errors import InputError

Forward = Callable[[Any, Any], Any]
"""`forward(model, data)` calls a model with a nonstandard signature. Links are `data.edge_label_index`."""

Stores = dict[Any, dict[str, Any]]
"""Attributes by name, for each node type and edge type."""

_DATA_PARAMETER_NAMES = ("data", "batch", "graph", "g", "batch_data", "inputs")
_FORWARD_HINT = "pass forward=lambda model, data: ..."


class Adapter:
    """Calls a model on graph attributes.

    Attributes
    ----------
    names
        The attributes that the model receives, or None for all.
    optional_inputs
        The model's optional parameters that are filled from the data, other than the features and edges.
    takes_weights
        Whether the model has an `edge_weight` parameter.
    link_output
        In a link task, what one output row describes: one of the requested `links`, one of the input
        `edges`, or one of the `nodes`. It is None until a forward pass has determined it.
    """

    def __init__(
        self, model: nn.Module, graph: Graph, task: str, target_type: Any, forward: Forward | None
    ) -> None:
        self.model, self.task, self.target_type = model, task, target_type
        self.names: set[str] | None = None
        self.optional_inputs: list[str] = []
        self.takes_weights = False
        self.link_output: Literal["links", "edges", "nodes"] | None = None
        self._graph, self._forward = graph, forward
        self._function: Callable[..., Any] = model
        self._keyword_sources: dict[str, str] = {}
        self._positional_sources: list[str] = []
        self._has_decoder = forward is None and hasattr(model, "decode")
        self._output_node_axis: int | None = None
        if forward is None:
            self._read_signature(graph)

    @property
    def uses_dot_product(self) -> bool:
        """Whether a link's score is the dot product of the node embeddings that the model returns."""
        return self.link_output == "nodes" and not self._has_decoder

    def _read_signature(self, graph: Graph) -> None:
        method = self.model.forward
        if self.task == "link" and hasattr(self.model, "encode") and self._has_decoder:
            has_forward = type(self.model).forward is not nn.Module.forward
            if not has_forward or len(_get_required_names(method)) < 3:
                self._function = method = self.model.encode  # type: ignore[assignment]
                if not _get_named_parameters(method) and hasattr(self.model, "encoder"):
                    method = self.model.encoder.forward  # type: ignore[union-attr]  # As in PyG's GAE.
        parameters, required = _get_named_parameters(method), _get_required_names(method)
        if len(required) == 1 and required[0] in _DATA_PARAMETER_NAMES:
            function = self._function
            self._forward = lambda _, data: function(data)
            return

        attribute_names = {name for store in graph.attributes.values() for name in store}
        generated_names = {"x", "edge_index"} | ({"batch", "ptr"} if self.task == "graph" else set())
        if self.task == "link":
            generated_names.add("edge_label_index")
        if graph.dense_adjacency:
            generated_names.add(graph.dense_adjacency.name)
        available = attribute_names | generated_names | set(graph.constants)
        if graph.suffixes:
            stores = {key: dict.fromkeys(available) for key in graph.node_types}
            available = set(self._flatten_suffixed(stores)) | set(graph.constants)
        if not parameters and inspect.signature(method).parameters:
            self._positional_sources = ["x", "edge_index"]

        sources = self._keyword_sources
        for position, name in enumerate(parameters):
            source = name.removesuffix("_dict") if graph.hetero else name
            if source in available or (source == "batch" and name in required):
                sources[name] = source
                is_data = source not in generated_names and graph.constants.get(source, True) is not None
                self.optional_inputs += [name] if is_data and name not in required else []
            elif position < 2 and (name in required or name.startswith("adj")):
                edges = graph.dense_adjacency.name if graph.dense_adjacency else "edge_index"
                sources[name] = edges if position or name.startswith("adj") else "x"
            elif name in required and self.task == "link" and "edge_label_index" not in parameters:
                sources[name] = "edge_label_index"
            elif name in required:
                raise InputError(f"the model's forward needs {name!r}: add it to data, or {_FORWARD_HINT}")
        if not graph.has_edge_input and any(sources.get(name) == "edge_index" for name in required):
            raise InputError("the model needs edges, but data has none of edge_index, adj_t and adj")
        if not graph.suffixes:
            self.names = {*sources.values(), "x", "edge_type", SPARSE_VALUES, DENSE_VALUES, DENSE_DIAGONAL}
        if "edge_label_index" in sources.values():
            self.link_output = "links"
        self.takes_weights = "edge_weight" in parameters and not graph.hetero

    def __call__(self, stores: Stores, constants: Mapping[str, Any], links: Tensor | None) -> Tensor:
        """Return one output row per node of the target type, per link, per graph, or per input edge."""
        shared = constants if links is None else {**constants, "edge_label_index": links}
        if self._graph.suffixes:
            shared = {**shared, **self._flatten_suffixed(stores)}
        if self._forward is not None:
            output = self._forward(self.model, self._build_data(stores, shared))
        else:
            args = [self._get_value(source, stores, shared) for source in self._positional_sources]
            kwargs = {
                name: self._get_value(source, stores, shared)
                for name, source in self._keyword_sources.items()
            }
            if self.takes_weights and "edge_weight" in stores[EDGES]:
                kwargs["edge_weight"] = stores[EDGES]["edge_weight"]
            output = self._function(*args, **kwargs)
        if links is not None and self._infer_link_output(output, stores) == "nodes":
            output = self._decode_links(output, links)
        output = self._select_tensor(output)
        if not isinstance(output, Tensor) or not output.is_floating_point():
            actual = f"values for {list(output)}" if isinstance(output, Mapping) else type(output).__name__
            raise InputError(
                f"the model must return a floating-point tensor for the targets, got {actual}: "
                f"{_FORWARD_HINT} to select one"
            )
        if self.task == "node":
            output = self._move_node_axis(output, stores[self.target_type]["num_nodes"])
        elif output.dim() == 1 and self.task == "graph" and constants["num_graphs"] == 1:
            return output[None]  # The model squeezed its only row.
        return output.reshape(-1, 1) if output.dim() < 2 else output.flatten(1)

    def _select_tensor(self, output: Any) -> Any:
        if isinstance(output, tuple | list) and output:
            output = output[0]
        return (
            output[self.target_type] if isinstance(output, Mapping) and self.target_type in output else output
        )

    def _move_node_axis(self, output: Tensor, n_nodes: int) -> Tensor:
        """Move the node axis of `output` to the front. The first pass, on the full graph, determines it."""
        if self._graph.dense_adjacency and output.dim() == 3 and output.shape[:2].numel() == n_nodes:
            output = output.flatten(0, 1) if len(output) != n_nodes or output.shape[1] == 1 else output
        if self._output_node_axis is None:
            layout = self._graph.feature_layouts.get(self.target_type)
            axes = [axis for axis, size in enumerate(output.shape) if size == n_nodes]
            if output.dim() == 2 and len(output) == 1 and not (layout and layout.node_axis):
                axes = []  # The single row of a graph classifier.
            self._output_node_axis = (
                layout.node_axis if layout and layout.node_axis in axes else min(axes, default=0)
            )
        return output.movedim(self._output_node_axis, 0) if self._output_node_axis else output

    def _infer_link_output(self, output: Any, stores: Stores) -> str:
        """Set `link_output` from the row count of a pass with one link, unless that count is ambiguous."""
        if self.link_output is not None:
            return self.link_output
        rows = self._select_tensor(output)
        if self._has_decoder or not isinstance(rows, Tensor):
            self.link_output = "nodes"
            return self.link_output
        counts: dict[Literal["links", "edges", "nodes"], int] = {}
        if not self._graph.hetero:
            counts["nodes"] = stores[NODES]["num_nodes"]
        counts["links"] = 1
        if self.target_type in stores:
            counts["edges"] = stores[self.target_type]["num_edges"]
        matches = [name for name, count in counts.items() if count == len(torch.atleast_1d(rows))]
        if not matches:
            raise InputError(
                f"the model's output has shape {list(rows.shape)}, which is not one row per node, input edge "
                f"or link: {_FORWARD_HINT} to score data.edge_label_index"
            )
        self.link_output = matches[0] if len(matches) == 1 else None
        return matches[0]

    def _decode_links(self, embeddings: Any, links: Tensor) -> Any:
        if self._has_decoder:
            return self.model.decode(embeddings, links)  # type: ignore[operator]
        embeddings = embeddings[0] if isinstance(embeddings, tuple | list) else embeddings
        if not isinstance(embeddings, Mapping):
            return (embeddings[links[0]] * embeddings[links[1]]).sum(-1)
        return (embeddings[self.target_type[0]][links[0]] * embeddings[self.target_type[2]][links[1]]).sum(-1)

    def _get_value(self, name: str, stores: Stores, shared: Mapping[str, Any]) -> Any:
        values = {key: store[name] for key, store in stores.items() if name in store}
        if not values:
            return shared.get(name)
        return values if self._graph.hetero else next(iter(values.values()))

    def _flatten_suffixed(self, stores: Stores) -> dict[str, Any]:
        """Return the attributes of several graphs under their original names, such as `x_s` and `x_t`."""
        values: dict[str, Any] = {}
        for key, store in stores.items():
            suffix = self._graph.suffixes[key if isinstance(key, str) else key[0]]
            values |= {name + suffix: value for name, value in store.items()}
            if "batch" in store:
                values[f"x{suffix}_batch"] = store["batch"]  # The name that `follow_batch` creates.
        return values

    def _build_data(self, stores: Stores, shared: Mapping[str, Any]) -> Data | HeteroData:
        if self._graph.suffixes:
            return Data(**shared)
        stores = {key: {n: v for n, v in store.items() if n != "num_edges"} for key, store in stores.items()}
        if not self._graph.hetero:
            return Data(**{"adj_t": stores[EDGES]["edge_index"], **shared, **stores[NODES], **stores[EDGES]})
        data = HeteroData()
        for key, store in stores.items():
            data[key].update(store)
        for name, value in shared.items():
            setattr(data[self.target_type] if name == "edge_label_index" else data, name, value)
        return data


def build_sparse_adjacency(template: Any, edge_index: Tensor, values: Tensor, size: tuple[int, int]) -> Any:
    """Return the transposed adjacency matrix in the format of `template`, differentiable in `values`."""
    if not isinstance(template, Tensor):
        return type(template)(row=edge_index[1], col=edge_index[0], value=values, sparse_sizes=size)
    matrix = torch.sparse_coo_tensor(edge_index.flip(0), values, size, check_invariants=False).coalesce()
    return matrix if template.layout == torch.sparse_coo else matrix.to_sparse(layout=template.layout)


def build_dense_adjacency(edge_index: Tensor, values: Tensor, diagonal: Tensor, n_graphs: int) -> Tensor:
    """Return the matrices of `n_graphs` graphs of equal size, with shape (n_graphs, nodes, nodes, ...)."""
    size = len(diagonal) // n_graphs
    nodes = torch.arange(len(diagonal), device=diagonal.device)
    rows, columns = torch.cat([edge_index, nodes.expand(2, -1)], 1)
    entries = torch.cat([values, diagonal.to(values.dtype)])
    matrices = entries.new_zeros(len(diagonal) * size, *entries.shape[1:])
    return matrices.index_add_(0, rows * size + columns % size, entries).unflatten(0, (n_graphs, size, size))


def _get_named_parameters(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    parameters = inspect.signature(function).parameters.items()
    return {name: p for name, p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def _get_required_names(function: Callable[..., Any]) -> list[str]:
    return [name for name, p in _get_named_parameters(function).items() if p.default is p.empty]
