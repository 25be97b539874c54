"""The engine that extracts subgraphs and runs them in batches, for every method and metric."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Unpack

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.data import Data, HeteroData

from embinterp.utils.device import resolve_device
from embinterp.utils.progress import ProgressCallback, ignore_progress
from gnn_explain.data.aliases import GraphData
from gnn_explain.data.dataset import as_dataset, sample_labels
from gnn_explain.data.graph import EDGES, NODES, Graph, Ids
from gnn_explain.data.graph_reader import read_graph
from gnn_explain.data.targets import TASKS, read_ids
from gnn_explain.engine.batch import Batch
from gnn_explain.engine.edge_probe import EdgeProbe
from gnn_explain.engine.instance import Instance
from gnn_explain.engine.model_probe import can_stack_copies, can_stack_sizes, probe_model
from gnn_explain.engine.model_runner import ModelRunner
from gnn_explain.engine.options import EngineOptions, check_engine_options
from gnn_explain.engine.subgraph import SUBGRAPH_MODES, extract_subgraph, wrap_full_graph
from gnn_explain.engine.vectorized_batch import VectorizedBatch, can_vectorize
from gnn_explain.errors import SettingsError, UnknownNameError
from gnn_explain.model.clone import clone_model
from gnn_explain.model.gradients import enable_full_precision_grad
from gnn_explain.model.precision import promote_dtype

_MAX_BATCH_VALUES = 1 << 20
"""The size of a batch's largest tensor on a CPU, chosen to fit the cache."""
_GPU_BATCH_FACTOR = 32
_MAX_CHUNK_ROWS, _MAX_CHUNK_INSTANCES = 2_000_000, 1_024
"""Limits on the nodes plus edges, and on the instances, that are in memory at once."""
_PROBE_GRAPH_CANDIDATES = 16


class Engine:
    """A model and its data, prepared for explanation by one forward pass over the graph.

    Pass an engine to `explain` in place of the model and data to reuse that pass. It runs a clone that
    shares the model's weights, so create a new engine after further training.

    Parameters
    ----------
    model
        The trained model. It is never modified.
    data
        A `Data` or `HeteroData`; for graph tasks, also a list, data set or `Batch` of them.
    task
        `node`, `link` or `graph`.
    target_type
        In a heterogeneous graph, the node type or edge type of the targets.
    **options
        `forward`, `inputs`, `output`, `hops` and `device`; see `EngineOptions`.

    Raises
    ------
    InputError
        If `data` is invalid, or the model fails on it or has a non-finite or random output.
    SettingsError
        If `task` or an option is invalid.

    Warns
    -----
    AmbiguousOutputWarning
        If `output` is not given, and unlabeled data leaves logits and regression values indistinguishable.

    Examples
    --------
    >>> from torch_geometric.datasets import KarateClub
    >>> from torch_geometric.nn import GCN
    >>> from gnn_explain import explain
    >>> engine = Engine(GCN(34, 8, num_layers=2, out_channels=4), KarateClub()[0])
    >>> engine.n_layers, engine.n_classes
    (2, 4)
    >>> explain(engine, method="saliency", nodes=[0])[0].edge_mask.shape
    torch.Size([156])
    """

    @enable_full_precision_grad()
    def __init__(
        self,
        model: nn.Module,
        data: GraphData,
        task: str = "node",
        *,
        target_type: str | tuple[str, str, str] | None = None,
        **options: Unpack[EngineOptions],
    ) -> None:
        if task not in TASKS:
            raise SettingsError(f"task must be one of {', '.join(TASKS)}, got {task!r}")
        check_engine_options(options)
        self.source: tuple[nn.Module, Any, str] = model, data, task
        self.options: dict[str, Any] = {"target_type": target_type, **options}
        self.task, self._inputs, self._hops = task, options.get("inputs") or {}, options.get("hops")
        device = None if options.get("device") is None else resolve_device(str(options["device"]))
        self.model = clone_model(model, device)
        self.dataset = as_dataset(data) if task == "graph" else [data]

        first_graph = self.dataset[0]
        tensors = (*self.model.parameters(), getattr(first_graph, "x", None), torch.empty(0))
        template = next(t for t in tensors if isinstance(t, Tensor) and t.is_floating_point())
        self.device, self.dtype = device or template.device, promote_dtype(template.dtype)
        self.graph = read_graph(first_graph, self._inputs, self.device, self.dtype)
        self.target_type = self._validate_target_type(target_type)
        self.runner = ModelRunner(
            self.model,
            self.graph,
            task=task,
            target_type=self.target_type,
            forward=options.get("forward"),
            device=self.device,
            dtype=self.dtype,
            was_half=any(weight.dtype != promote_dtype(weight.dtype) for weight in model.parameters()),
        )
        self.runner.edge_behavior = EdgeProbe(self.runner, self._select_probe_graph)
        probe_model(
            self.runner,
            self.graph,
            options.get("output"),
            lambda: sample_labels(self.dataset, task, self.target_type, self.classifies_edges),
        )
        self.output_interpreter, self.n_layers = self.runner.output_interpreter, self.runner.n_layers
        self.progress: ProgressCallback = ignore_progress
        self._depends_on_max_degree = any(layer.depends_on_max_degree for layer in self.runner.hooks.layers)
        self._can_stack_by_mode: dict[str, bool] = {}
        self._can_stack_sizes: bool | None = None
        self._can_vectorize_by_mode: dict[str, bool] = {}
        self._copy_batches: dict[int, Batch] = {}

    def read_graph(self, data: Data | HeteroData) -> Graph:
        """Convert another graph for the same model."""
        return read_graph(data, self._inputs, self.device, self.dtype, template=self.graph)

    @property
    def limits(self) -> list[int]:
        """The number of graphs or nodes of the target type; for links, one number per endpoint."""
        if self.task == "graph":
            return [len(self.dataset)]
        return [len(ids) for ids in self.graph.get_id_ranges(self.target_type)]

    @cached_property
    def starts(self) -> Ids:
        """The offsets that convert a target's indices within its node types to ids of `graph`."""
        return self.graph.get_id_offsets(self.target_type)

    @cached_property
    def n_classes(self) -> int:
        """The number of classes; in regression, the number of output columns."""
        return self.output_interpreter.compute_scores(self.runner.reference[:1]).shape[1]

    @property
    def uses_edges(self) -> bool:
        """Whether the model's output can depend on the edges in the data."""
        return self.runner.edge_behavior.uses_edges

    @property
    def classifies_edges(self) -> bool:
        """Whether the model returns one row per input edge, so that only existing edges can be targets."""
        return self.runner.adapter.link_output == "edges"

    def create_instances(self, targets: Any, label: Any = None) -> list[Instance]:
        """Extract each target's subgraph, verified against the output on the full graph.

        `label` is the class to explain, for all targets or per target; by default, the predicted class.
        """
        return [instance for chunk in self.iterate_instance_chunks(targets, label) for instance in chunk]

    def iterate_instance_chunks(self, targets: Any, label: Any = None) -> Iterator[list[Instance]]:
        """Yield the result of `create_instances` in chunks of bounded memory."""
        ids = read_ids(targets, self.task, self.limits)
        labels = self.validate_labels(label, len(ids))
        references = None
        if self.task != "graph" and len(ids):
            references = self._compute_references(ids)
            ids += self.starts
        chunk: list[Instance] = []
        n_rows = 0
        for stop, target in enumerate(map(tuple, ids.tolist()), start=1):
            if self.task == "graph":
                chunk.append(wrap_full_graph(self.read_graph(self.dataset[target[0]]), target))
            else:
                chunk.append(self.extract_instance(target, self._subgraph_modes[0]))
            n_rows += chunk[-1].n_nodes + chunk[-1].n_edges
            if n_rows > _MAX_CHUNK_ROWS or len(chunk) == _MAX_CHUNK_INSTANCES or stop == len(ids):
                rows = slice(stop - len(chunk), stop)
                outputs = self._compute_outputs(chunk) if references is None else references[rows]
                chunk = chunk if references is None else self._expand_inexact_subgraphs(chunk, outputs)
                yield self._attach_predictions(chunk, outputs, None if labels is None else labels[rows])
                chunk, n_rows = [], 0

    def create_graph_instances(
        self, graphs: Sequence[Data | HeteroData], label: Any = None
    ) -> list[Instance]:
        """Return instances of graphs that are not in the data set, such as generated ones."""
        instances = [wrap_full_graph(self.read_graph(graph), (index,)) for index, graph in enumerate(graphs)]
        labels = self.validate_labels(label, len(instances))
        return self._attach_predictions(instances, self._compute_outputs(instances), labels)

    def extract_instance(
        self,
        target: tuple[int, ...],
        mode: str,
        graph: Graph | None = None,
        keep: Callable[[Ids], Ids] | None = None,
    ) -> Instance:
        """Return one subgraph without verifying it; see `extract_subgraph`."""
        depths = range(1, self._hops + 1) if self._hops else self.runner.edge_behavior.layer_depths
        instance = extract_subgraph(graph or self.graph, target, depths, mode, keep)
        if (
            instance.receptive_field is not None
            and not self._hops
            and self.runner.edge_behavior.bypasses_layers
        ):
            instance.receptive_field = None  # The layer count does not bound the receptive field.
        return instance

    def create_batch(self, instances: Sequence[Instance]) -> Batch:
        """Return one batch of `instances`, regardless of its size and of whether the model mixes them."""
        return Batch(self.runner, instances)

    def iterate_batches(self, instances: Sequence[Instance], width: int = 0) -> Iterator[Batch]:
        """Pack `instances`, in order, into batches of the fastest size that the model allows.

        `width` is the number of values per node that the caller holds, such as dense features.
        """
        start, total = 0, 0.0
        for stop, instance in enumerate(instances):
            fraction = self._estimate_batch_fraction(instance, width)
            if stop > start and (
                total + fraction > 1 or not self._can_share_batch(instances[start], instance)
            ):
                yield self.create_batch(instances[start:stop])
                start, total = stop, 0.0
            total += fraction
        if instances:
            yield self.create_batch(instances[start:])

    def iterate_copy_batches(
        self, instance: Instance, count: int, width: int = 0
    ) -> Iterator[tuple[slice, Batch]]:
        """Yield batches with `count` copies of `instance` in total, each with the range of its copies."""
        return self.iterate_repeated_batches([instance], count, width)

    def iterate_repeated_batches(
        self, instances: list[Instance], count: int, width: int = 0
    ) -> Iterator[tuple[slice, Batch]]:
        """Yield batches as `iterate_copy_batches` does, where each copy is all of `instances`."""
        size = int(1 / sum(self._estimate_batch_fraction(instance, width) for instance in instances))
        size = size if size > 1 and count > 1 and self.can_stack(instances[0]) else 1
        for start in range(0, count, size):
            stop = min(start + size, count)
            copies = instances * (stop - start)
            batch = self._copy_batches.get(len(copies))
            if batch is None or batch.instances != copies:
                if len(self._copy_batches) > 3:
                    self._copy_batches.clear()
                batch = self._copy_batches[len(copies)] = Batch(self.runner, instances, stop - start)
            yield slice(start, stop), batch

    def iterate_variant_batches(
        self, instance: Instance, count: int, width: int = 0
    ) -> Iterator[tuple[slice, Batch]]:
        """Yield batches as `iterate_copy_batches` does, for runs with only `edge_mask`, `semantics` and `x`.

        If the model mixes the graphs of a disjoint union, the copies are vectorized with `torch.vmap`. Use
        these batches without gradients.
        """
        size = min(int(1 / self._estimate_batch_fraction(instance, max(width, self.graph.n_features))), count)
        if size < 2 or self.can_stack(instance) or not self._can_vectorize(instance):
            yield from self.iterate_copy_batches(instance, count, width)
            return
        for start in range(0, count, size):
            stop = min(start + size, count)
            yield slice(start, stop), VectorizedBatch(self.runner, [instance], stop - start)

    def can_stack(self, instance: Instance) -> bool:
        """Return whether copies of `instance` are independent in a disjoint union."""
        if self._depends_on_max_degree:
            return False
        if instance.crop not in self._can_stack_by_mode:
            self._can_stack_by_mode[instance.crop] = can_stack_copies(self.runner, instance)
        return self._can_stack_by_mode[instance.crop]

    def needs_separate_passes(self, instance: Instance) -> bool:
        """Return whether the model prevents batching, so that each variant costs a full call of the model."""
        fits_batch = self._estimate_batch_fraction(instance, 0) < 0.5
        return fits_batch and not self.can_stack(instance) and not self._can_vectorize(instance)

    @torch.no_grad()
    def variants(
        self,
        instance: Instance,
        *,
        edge_mask: Any = None,
        semantics: str = "delete",
        node_mask: Any = None,
        x: Tensor | None = None,
    ) -> Tensor:
        """Return the outputs for many variants of one instance, of shape (variants, columns).

        Parameters
        ----------
        edge_mask
            Shape (variants, n_edges), or (variants, n_layers, n_edges) with `message` semantics.
        node_mask
            Factors on each node's features, of shape (variants, n_nodes).
        x
            Replacement features, of shape (variants, n_nodes, n_features).
        """
        count = next(len(values) for values in (edge_mask, node_mask, x) if values is not None)
        outputs = [instance.output.new_empty(0, len(instance.output))]
        for rows, batch in self.iterate_variant_batches(instance, count, 0 if x is None else x.shape[-1]):
            mask = None if edge_mask is None else batch.to_tensor(edge_mask[rows]).movedim(0, -2).flatten(-2)
            features: Any = None if x is None else x[rows].flatten(0, 1)
            if node_mask is not None:
                factors = batch.to_tensor(node_mask[rows]).flatten()
                features = (
                    batch.entries.scale_entries(factors[batch.entries.rows])
                    if x is None
                    else features * factors[:, None]
                )
            outputs.append(batch.run(edge_mask=mask, semantics=semantics, x=features))
        return torch.cat(outputs)

    @torch.no_grad()
    def compute_layer_states(self, instances: Sequence[Instance]) -> list[list[Tensor]]:
        """Return, for each instance, each layer's output at its nodes as computed on the full graph."""
        if self.task != "graph":
            node_ids = [torch.from_numpy(instance.nodes).to(self.device) for instance in instances]
            return [[state.index_select(0, ids) for state in self.runner.states] for ids in node_ids]
        results: list[list[Tensor]] = []
        for batch in self.iterate_batches(instances):
            states: list[Tensor] = []
            batch.run(states=states)
            layers = [batch.split_nodes(state) for state in states]
            results += [[parts[index] for parts in layers] for index in range(len(batch))]
        return results

    def validate_labels(self, label: Any, count: int) -> Ids | None:
        """Return `label` as one class index for each of `count` targets, or None if it is None."""
        if label is None:
            return None
        labels = np.asarray(label.cpu() if isinstance(label, Tensor) else label).ravel()
        if labels.dtype.kind not in "iu" or len(labels) not in (1, count):
            raise SettingsError(f"label must be one integer, or one for each of the {count:,} targets")
        if len(invalid_labels := labels[(labels < 0) | (labels >= self.n_classes)]):
            raise UnknownNameError(
                f"label {invalid_labels[0]} is out of range: the model has 0 to {self.n_classes - 1}"
            )
        return np.broadcast_to(labels.astype(np.int64), count)

    def _estimate_batch_fraction(self, instance: Instance, width: int) -> float:
        n_pruned = 0 if instance.last_live_layer is None else instance.n_edges - int(instance.carries.sum())
        n_values = (instance.n_nodes + instance.n_edges - 0.75 * n_pruned) * self.runner.width
        n_values += instance.n_nodes * (width / 2 + (instance.n_nodes if self.graph.dense_adjacency else 0))
        return n_values / (_MAX_BATCH_VALUES * (1 if self.device.type == "cpu" else _GPU_BATCH_FACTOR))

    def _can_share_batch(self, first: Instance, second: Instance) -> bool:
        if not (self.can_stack(first) and self.can_stack(second)):
            return False
        if first.n_nodes == second.n_nodes or (self.task != "graph" and not self.graph.dense_adjacency):
            return True
        if self._can_stack_sizes is None:
            self._can_stack_sizes = can_stack_sizes(self.runner, [first, second])
        return self._can_stack_sizes

    def _can_vectorize(self, instance: Instance) -> bool:
        if instance.crop not in self._can_vectorize_by_mode:
            self._can_vectorize_by_mode[instance.crop] = can_vectorize(self.runner, instance)
        return self._can_vectorize_by_mode[instance.crop]

    def _select_probe_graph(self) -> Graph:
        """Return the graph with the most edges among the first few of the data set."""
        count = min(len(self.dataset), _PROBE_GRAPH_CANDIDATES)
        graphs = [self.graph, *(self.read_graph(self.dataset[index]) for index in range(1, count))]
        return max(graphs, key=lambda graph: graph.n_edges)

    @cached_property
    def _subgraph_modes(self) -> tuple[str, ...]:
        """The subgraph modes to try on this model, in order."""
        layers = self.runner.hooks.layers
        if not (self._hops or self.n_layers) or not self.graph.has_edge_input:
            return ("whole",)
        if self._depends_on_max_degree:  # A subgraph could match by coincidence.
            return ("whole",)
        if self._hops or not all(layer.flows_forward for layer in layers):
            return SUBGRAPH_MODES[SUBGRAPH_MODES.index("wide") :]
        return SUBGRAPH_MODES if all(layer.is_degree_independent for layer in layers) else SUBGRAPH_MODES[1:]

    @torch.no_grad()
    def _compute_references(self, ids: Ids) -> Tensor:
        if self.task == "node":
            return self.runner.reference[torch.from_numpy(ids[:, 0]).to(self.device)]
        batch = self.create_batch([wrap_full_graph(self.graph, (0,))])
        return batch.forward(links=batch.to_tensor((ids + self.starts).T))[0]

    @torch.no_grad()
    def _compute_outputs(self, instances: list[Instance]) -> Tensor:
        return torch.cat([batch.run() for batch in self.iterate_batches(instances)])

    def _expand_inexact_subgraphs(self, instances: list[Instance], references: Tensor) -> list[Instance]:
        """Move each subgraph to the next mode until it reproduces the output on the full graph."""
        instances, inexact_indices = list(instances), list(range(len(instances)))
        for next_mode in self._subgraph_modes[1:]:
            try:
                outputs = self._compute_outputs([instances[index] for index in inexact_indices])
                is_exact = self.output_interpreter.are_close(outputs, references[inexact_indices]).tolist()
            except Exception:  # The model depends on the size of the graph.
                is_exact = [False] * len(inexact_indices)
            inexact_indices = [
                index for index, exact in zip(inexact_indices, is_exact, strict=True) if not exact
            ]
            for index in inexact_indices:
                instances[index] = self.extract_instance(instances[index].target, next_mode)
            if not inexact_indices:
                break
        return instances

    def _attach_predictions(self, instances: list[Instance], outputs: Tensor, labels: Any) -> list[Instance]:
        interpreter = self.output_interpreter
        labels = (
            interpreter.predict_labels(outputs)
            if labels is None
            else torch.tensor(labels, device=self.device)
        )
        scores = interpreter.compute_scores(outputs).gather(1, labels[:, None])[:, 0]
        for instance, *values in zip(instances, outputs, labels.tolist(), scores.tolist(), strict=True):
            instance.output, instance.label, instance.score = values
        return instances

    def _validate_target_type(self, target_type: Any) -> Any:
        if not self.graph.hetero or self.task == "graph":
            return EDGES if self.task == "link" else NODES
        node_types = self.graph.node_types
        if self.task == "node" and (
            target_type in node_types or (target_type is None and len(node_types) == 1)
        ):
            return target_type or next(iter(node_types))
        is_triple = isinstance(target_type, tuple) and len(target_type) == 3
        if self.task == "link" and is_triple and {*target_type[::2]} <= {*node_types}:
            return target_type
        example = next(iter(node_types if self.task == "node" else self.graph.edge_types))
        raise UnknownNameError(
            f"name the type of the targets, as in {self.task}s=({example!r}, [...]); "
            f"got {target_type!r}, and the node types are {', '.join(node_types)}"
        )
