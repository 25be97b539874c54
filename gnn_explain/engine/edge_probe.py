"""Experiments on a small graph that measure how a model uses its edges."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.autograd.graph import Node

from gnn_explain.data.graph import Graph
from gnn_explain.engine.batch import Batch
from gnn_explain.engine.model_runner import MaskBackend, ModelRunner
from gnn_explain.engine.subgraph import sample_subgraph, select_probe_links, wrap_full_graph
from gnn_explain.model.gradients import count_marked_ancestors, enable_full_precision_grad
from gnn_explain.model.messages import Messages
from gnn_explain.model.tracked_index import IndexTrace

_TOLERANCE_FACTOR = 10  # Renormalization rounds more than a repeated forward pass does.


class EdgeProbe:
    """The `EdgeBehavior` of a runner's model. The results depend on the graph, never on the targets.

    A model may raise any exception on a modified graph, so each experiment treats one as a negative result.
    """

    def __init__(self, runner: ModelRunner, get_graph: Callable[[], Graph]) -> None:
        self._runner, self._get_graph = runner, get_graph

    @cached_property
    def uses_edges(self) -> bool:
        """False if no deletion changes the output, and that cannot be a coincidence of this graph."""
        batch, graph = self._batch, self._batch.instances[0].graph
        if not graph.has_edge_input:
            return False
        no_edges = self._try_forward(edge_mask=torch.zeros_like(self._masks[0]), semantics="delete")
        for output in (no_edges, *self._deletion_outputs):
            if isinstance(output, Exception) or not output.equal(self._output):
                return True
        was_read, _ = self._usage
        if not (batch.edge_index[0] != batch.edge_index[1]).any():
            return was_read or graph.adjacency is not None or graph.dense_adjacency is not None
        # Edges that are read have no effect if all nodes have the same state, or if none reaches a target.
        is_constant = bool((self._output == self._output[0]).all())
        return was_read and (self._runner.task != "node" or graph.hetero or is_constant)

    @cached_property
    def bypasses_layers(self) -> bool:
        """Whether edges also propagate values outside `MessagePassing` layers, as with `to_dense_adj`."""
        dense, names = self._batch.instances[0].graph.dense_adjacency, self._runner.adapter.names
        return self._usage[1] or (dense is not None and (names is None or dense.name in names))

    @cached_property
    def layer_depths(self) -> list[int]:
        """For each round of message passing, the longest chain of rounds that ends with it.

        Parallel branches, or a layer applied to each time step, add rounds but no hops. The chains are read
        from the autograd graph; if it does not contain every round, the rounds count as sequential.
        """
        sequential = list(range(1, self._runner.n_layers + 1))
        if len(sequential) < 2 or self._runner.untraced:
            return sequential
        markers: dict[Node, int] = {}

        def mark_messages(messages: Messages) -> Tensor:
            values = messages.values * messages.values.new_ones((), requires_grad=True)
            markers[cast(Node, values.grad_fn)] = messages.layer
            return values

        with enable_full_precision_grad():
            output = self._try_forward(intercept=mark_messages, requires_grad=True)
        if isinstance(output, Exception) or output.grad_fn is None:
            return sequential
        node_depths = count_marked_ancestors(output.grad_fn, markers.keys())
        depths_by_layer: list[list[int]] = [[] for _ in sequential]
        for node in markers.keys() & node_depths.keys():
            depths_by_layer[markers[node]].append(node_depths[node])
        is_ambiguous = any(len(set(depths)) != 1 for depths in depths_by_layer)
        return sequential if is_ambiguous else [depths[0] for depths in depths_by_layer]

    @cached_property
    def deletion_error(self) -> str | None:
        """The exception that the model raises when half of the edges are deleted, or None."""
        output = self._deletion_outputs[0]
        return f"{type(output).__name__}: {output}" if isinstance(output, Exception) else None

    @cached_property
    def weight_backend(self) -> MaskBackend | None:
        """The fastest backend with which a binary mask reproduces deletion, or None."""
        runner = self._runner
        takes_matrix = runner.native_sparse or self._batch.instances[0].graph.dense_adjacency is not None
        backends: dict[MaskBackend, bool] = {
            "hooks": not runner.untraced,
            "input": takes_matrix or (bool(runner.untraced) and runner.adapter.takes_weights),
            "tracking": not runner.native_sparse,
        }
        return next(
            (name for name, applies in backends.items() if applies and self._matches_deletion(name)), None
        )

    def _matches_deletion(self, backend: MaskBackend) -> bool:
        cases = [
            *zip(self._masks, self._deletion_outputs, strict=True),
            (torch.ones_like(self._masks[0]), self._output),
        ]
        for mask, expected in cases:
            if isinstance(expected, Exception):
                continue
            actual = self._try_forward(edge_mask=mask, semantics="weight", backend=backend)
            if isinstance(actual, Exception):
                return False
            is_close = self._runner.output_interpreter.are_close(actual, expected, _TOLERANCE_FACTOR)
            if not (is_close | ~expected.isfinite().all(1)).all():
                return False
        return True

    @cached_property
    def _batch(self) -> Batch:
        """A small subgraph if the model runs on one, otherwise the full graph."""
        graph = self._get_graph()
        if self._runner.task != "graph":
            batch = Batch(self._runner, [sample_subgraph(graph)])
            if not isinstance(self._try_forward(batch), Exception):
                return batch
        return Batch(self._runner, [wrap_full_graph(graph, (0,))])

    @cached_property
    def _output(self) -> Tensor:
        if isinstance(output := self._try_forward(), Exception):
            raise output
        return output

    @cached_property
    def _masks(self) -> list[Tensor]:
        """A random half of the edges, and its complement."""
        mask = self._batch.to_tensor(np.random.default_rng(0).permutation(self._batch.n_edges) % 2 == 0)
        return [mask, ~mask]

    @cached_property
    def _deletion_outputs(self) -> list[Tensor | Exception]:
        return [self._try_forward(edge_mask=mask, semantics="delete") for mask in self._masks]

    @cached_property
    def _usage(self) -> tuple[bool, bool]:
        """Whether the model reads the edges, and whether it reduces over them outside its layers."""
        outputs: list[Tensor] = []
        hooks = self._runner.hooks
        trace = IndexTrace(
            on_reduction=lambda output: None if hooks.is_inside_layer else outputs.append(output)
        )
        failed = isinstance(self._try_forward(index_trace=trace), Exception)
        degree_shapes = [(store["num_nodes"],) for store in self._batch.node_inputs.values()]
        return trace.was_read or failed, any(output.shape not in degree_shapes for output in outputs)

    def _try_forward(
        self, batch: Batch | None = None, requires_grad: bool = False, **arguments: Any
    ) -> Tensor | Exception:
        batch, links = batch or self._batch, None
        if self._runner.task == "link":
            links = batch.to_tensor(select_probe_links(batch.instances[0], self._runner.adapter.target_type))
        try:
            with torch.set_grad_enabled(requires_grad):
                return batch.forward(links=links, **arguments)[0]
        except Exception as error:
            return error
