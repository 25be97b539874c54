"""One forward pass over a disjoint union of instances, with masked edges or replaced features."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any, TypedDict, Unpack

import numpy as np
import torch
from torch import Tensor

from gnn_explain.data.graph import DENSE_DIAGONAL, DENSE_VALUES, EDGES, NODES, SPARSE_VALUES, match_edges
from gnn_explain.data.sparse_features import LazyFeatures, SparseFeatures
from gnn_explain.engine.disjoint_union import DisjointUnion
from gnn_explain.engine.instance import Instance
from gnn_explain.engine.model_runner import MaskBackend, ModelRunner
from gnn_explain.errors import InputError, SettingsError, UnsupportedError
from gnn_explain.model.adapter import Stores, build_dense_adjacency, build_sparse_adjacency
from gnn_explain.model.hooks import ForwardPassState
from gnn_explain.model.message_index import MessageIndex, TypedEdgeIndex
from gnn_explain.model.messages import Intercept
from gnn_explain.model.precision import promote_dtype
from gnn_explain.model.tracked_index import IndexTrace, SparseConstructorMode, TrackedIndex
from gnn_explain.torch_compat import was_mutated

SEMANTICS = ("message", "weight", "delete")
"""The effect of an edge mask.

`message` scales messages and leaves degrees unchanged, as PyG does. `delete` removes edges from the input.
`weight` scales messages and renormalizes, so that it is differentiable and 0 is equivalent to deletion.
"""


class InputChanges(TypedDict, total=False):
    """Modifications of one forward pass.

    Attributes
    ----------
    edge_mask
        Shape (n_edges,), or (n_layers, n_edges) with `message` semantics. With `delete`, True keeps an edge.
    semantics
        One of `SEMANTICS`; `message` by default.
    x, edge_attr
        Replacement features. `x` is a dense matrix or `SparseFeatures`.
    node_inputs
        Replacements for some of `Batch.node_inputs`.
    intercept
        Called with each layer's `Messages` after masking. It may return replacement messages.
    states
        A list to which each layer's output is appended. In a subgraph, only the rows that the target
        depends on are exact.
    """

    edge_mask: Tensor | None
    semantics: str
    x: Tensor | SparseFeatures | None
    edge_attr: Tensor | None
    node_inputs: Stores | None
    intercept: Intercept | None
    states: list[Tensor] | None


class Batch(DisjointUnion):
    """A disjoint union of instances, on which the model runs once per call."""

    def __init__(self, runner: ModelRunner, instances: Sequence[Instance], copies: int = 1) -> None:
        super().__init__(runner, instances, copies)
        self._message_indices: dict[bool, dict[int, MessageIndex]] = {False: {}, True: {}}
        self._feature_products: dict[int, Tensor] = {}

    @cached_property
    def labels(self) -> Tensor:
        """The explained class of each instance."""
        return self.concatenate_values(lambda instance: [instance.label])

    @cached_property
    def outputs(self) -> Tensor:
        """The unmasked outputs."""
        return self.concatenate_values(lambda instance: instance.output[None])

    def compute_score(self, output: Tensor) -> Tensor:
        """Return the probability of each instance's class; in regression, the value."""
        return self.runner.output_interpreter.compute_scores(output).gather(1, self.labels[:, None])[:, 0]

    def compute_raw_score(self, output: Tensor) -> Tensor:
        """Return the model's output for each instance's class, such as a logit."""
        if output.shape[1] == 1 and not self.runner.output_interpreter.regression:
            return output[:, 0] * (2 * self.labels - 1)
        return output.gather(1, self.labels[:, None])[:, 0]

    def compute_loss(self, output: Tensor) -> Tensor:
        """Return each instance's cross-entropy, or in regression its squared error from `outputs`."""
        if self.runner.output_interpreter.regression:
            return (output - self.outputs).square().mean(1)
        log_scores = self.runner.output_interpreter.compute_log_scores(output)
        return -log_scores.gather(1, self.labels[:, None])[:, 0]

    def keeps_class(self, output: Tensor) -> Tensor:
        """Return whether `output` predicts each instance's class."""
        return self.runner.output_interpreter.predict_labels(output) == self.labels

    def run(self, **changes: Unpack[InputChanges]) -> Tensor:
        """Return the differentiable output for each target, of shape (instances, columns)."""
        if changes.get("semantics") == "delete" and changes.get("edge_mask") is not None:
            self.runner.check_deletion()
        return self.run_unchecked(**changes)

    def run_unchecked(self, **changes: Unpack[InputChanges]) -> Tensor:
        """Return the result of `run` without checking that the model supports edge deletion."""
        task = self.runner.task
        output, _ = self.forward(links=self._target_links if task == "link" else None, **changes)
        return output[self._to_type_indices(self.centers[:, 0])] if task == "node" else output

    def forward(
        self,
        *,
        links: Tensor | None = None,
        backend: MaskBackend | None = None,
        index_trace: IndexTrace | None = None,
        is_probe: bool = False,
        **changes: Unpack[InputChanges],
    ) -> tuple[Tensor, ForwardPassState]:
        """Return the output for every node of the target type, for `links` or for every graph.

        The remaining parameters serve probing: `backend` overrides the runner's choice, `index_trace`
        records how the edges are used, and `is_probe` matches messages to edges and detects in-place writes.
        """
        runner = self.runner
        mask, semantics = changes.get("edge_mask"), changes.get("semantics", "message")
        intercept = changes.get("intercept")
        if semantics not in SEMANTICS:
            raise SettingsError(f"semantics must be one of {', '.join(SEMANTICS)}, got {semantics!r}")
        link_edges = None
        if links is not None and runner.adapter.link_output == "edges":
            is_cached = links is vars(self).get("_target_links")
            link_edges = self._target_edges if is_cached else self._find_edges(links)
            if mask is not None:  # Deleting the target edge would delete its output row.
                mask = mask.index_fill(-1, link_edges, 1)

        typed_edges = self._typed_edges
        if mask is not None and semantics == "delete":
            typed_edges, mask = {key: e.select_edges(mask.bool()) for key, e in typed_edges.items()}, None
        if intercept is not None or (mask is not None and mask.dim() > 1):
            runner.check_layer_masks()
            backend = "hooks"
        elif mask is not None and backend is None:
            backend, semantics = runner.select_backend(semantics), runner.resolve_semantics(semantics)
        mask = None if mask is None else mask.to(runner.dtype)
        padded_mask = None if mask is None else torch.nn.functional.pad(mask, (1, 0), value=1)
        if backend == "tracking":
            index_trace = IndexTrace(padded_mask)
        if index_trace is not None and not runner.native_sparse:
            typed_edges = {key: _track_edges(edges, index_trace) for key, edges in typed_edges.items()}

        hook_mask = padded_mask if backend == "hooks" else None
        needs_edges = hook_mask is not None or intercept is not None or is_probe
        state = ForwardPassState(
            list(typed_edges.values()),
            self._message_indices[needs_edges] if typed_edges is self._typed_edges else {},
            self._type_indices,
            last_live_layer=self._last_live_layer,
            mask=hook_mask,
            renormalize=semantics == "weight",
            intercept=intercept,
            states=changes.get("states"),
            n_nodes=self.n_nodes,
            identifies_edges=is_probe,
        )
        stores = self._build_stores(typed_edges, changes)
        if runner.native_sparse or backend == "input":
            self._apply_input_weights(stores, typed_edges, mask)
        if self._graph.dense_adjacency:
            self._add_dense_adjacency(stores, typed_edges[EDGES], mask if semantics == "weight" else None)
        input_copies = _copy_inputs(stores) if is_probe or runner.modifies_inputs else []
        tracking_mode = nullcontext() if index_trace is None else SparseConstructorMode()
        with runner.hooks.apply_state(state), runner.create_precision_context(), tracking_mode:
            output = runner.adapter(
                stores, self._constants, None if links is None else self._to_type_indices(links)
            )
        runner.modifies_inputs |= is_probe and any(map(was_mutated, input_copies))

        if links is not None and runner.adapter.link_output == "edges":
            positions = typed_edges[runner.adapter.target_type].positions
            self._check_row_count(output, len(positions))
            output = output[
                torch.searchsorted(positions, self._find_edges(links) if link_edges is None else link_edges)
            ]
        elif runner.task == "node":
            self._check_row_count(output, len(self._type_indices[runner.adapter.target_type]))
        else:
            self._check_row_count(output, len(self) if links is None else links.shape[1])
        return output.to(promote_dtype(output.dtype)), state

    def _check_row_count(self, output: Tensor, expected: int) -> None:
        if len(output) != expected:
            raise InputError(
                f"the model's output has shape {list(output.shape)}, not one row for each of {expected:,} "
                f"{self.runner.task}(s): choose nodes=, links= or graphs= to match what it predicts"
            )

    @cached_property
    def _target_links(self) -> Tensor:
        return self.centers.T

    @cached_property
    def _target_edges(self) -> Tensor:
        return self._find_edges(self._target_links)

    def _find_edges(self, links: Tensor) -> Tensor:
        """Return the batch index of the first edge of the target type between each pair in `links`."""
        positions = self._type_indices[self.runner.adapter.target_type]
        pairs, inverse = np.unique(links.cpu().numpy(), axis=1, return_inverse=True)
        rows = match_edges(pairs, self.edge_index[:, positions].cpu().numpy())[inverse.ravel()]
        if (rows < 0).any():
            link = tuple(self._to_type_indices(links[:, int(rows.argmin())]).tolist())
            raise UnsupportedError(
                f"link {link} is not an edge, and the model returns one row per input edge; "
                "explain, and fit methods on, existing edges"
            )
        return positions[self.to_tensor(rows)]

    def _build_stores(self, typed_edges: dict[Any, TypedEdgeIndex], changes: InputChanges) -> Stores:
        """Return the attributes of each type, and assign the tensors that the model stores."""
        stores = {key: dict(store) for key, store in self.node_inputs.items()}
        self._add_features(stores, changes.get("x"))
        for node_type, replacements in (changes.get("node_inputs") or {}).items():
            stores[node_type] |= replacements
        stores |= {
            key: {**edges.inputs, "num_edges": len(edges.positions)} for key, edges in typed_edges.items()
        }
        if (edge_attr := changes.get("edge_attr")) is not None:
            stores[EDGES]["edge_attr"] = edge_attr[typed_edges[EDGES].positions]
        for stored in self.runner.stored_tensors:
            store: dict[Any, Any] = stores[stored.item_type]
            if stored.item_type not in typed_edges:
                stored.set_value(self._stored_node_values[stored])
            else:
                stored.set_value(store["edge_index"] if stored.role == "edge_index" else store.pop(stored))
        return stores

    def _add_features(self, stores: Stores, x: Tensor | SparseFeatures | None) -> None:
        if self._graph.x is None:
            return
        if self._uses_lazy_features and not isinstance(x, Tensor):
            entries, products = (self.entries, self._feature_products) if x is None else (x, None)
            stores[NODES]["x"] = LazyFeatures.from_entries(entries, products)
            return
        # The clone protects the features from a model that modifies its input in place.
        matrix = x.to_dense() if isinstance(x, SparseFeatures) else (self.x if x is None else x).clone()
        for node_type, layout in self._graph.feature_layouts.items():
            rows = matrix[self._type_indices[node_type], layout.columns] if self._graph.hetero else matrix
            stores[node_type]["x"] = layout.restore_shape(rows)

    def _apply_input_weights(
        self, stores: Stores, typed_edges: dict[Any, TypedEdgeIndex], mask: Tensor | None
    ) -> None:
        """Multiply the values of the sparse adjacency matrix, or else `edge_weight`, by `mask`."""
        for edge_type, edges in typed_edges.items():
            store = stores[edge_type]
            factors = (
                self.to_tensor(torch.ones(len(edges.positions))) if mask is None else mask[edges.positions]
            )
            if self.runner.native_sparse:
                size, values = (
                    (len(edges.destinations), len(edges.sources)),
                    store.get(SPARSE_VALUES, 1) * factors,
                )
                store["edge_index"] = build_sparse_adjacency(
                    self._graph.adjacency, edges.edge_index, values, size
                )
            elif not self._graph.dense_adjacency:
                store["edge_weight"] = store.get("edge_weight", 1) * factors

    def _add_dense_adjacency(self, stores: Stores, edges: TypedEdgeIndex, mask: Tensor | None) -> None:
        """Build the dense matrix. Several instances get a leading batch axis, as from `DenseDataLoader`."""
        layout, node_store = self._graph.dense_adjacency, stores[NODES]
        assert layout is not None
        if len(set(self.node_counts)) > 1:
            raise InputError("dense adjacency matrices of different sizes cannot be stacked")
        values = stores[EDGES].pop(DENSE_VALUES)
        values = values if mask is None else values * mask.view(-1, *[1] * (values.dim() - 1))
        edge_index = self.edge_index[:, edges.positions]
        edge_index = edge_index.flip(0) if layout.is_transposed else edge_index
        matrices = build_dense_adjacency(edge_index, values, node_store.pop(DENSE_DIAGONAL), len(self))
        is_batched = len(self) > 1 or self.runner.needs_batch_axis
        stores[EDGES][layout.name] = matrices if is_batched or layout.has_batch_axis else matrices[0]
        for name, value in node_store.items():
            if is_batched and isinstance(value, Tensor) and name != "batch":
                node_store[name] = value.unflatten(0, (len(self), self.node_counts[0]))

    @cached_property
    def _uses_lazy_features(self) -> bool:
        """Lazy features are used only on subgraphs, where they were verified against the full graph."""
        return self.runner.lazy_features and all(instance.crop != "whole" for instance in self.instances)

    @cached_property
    def _last_live_layer(self) -> Tensor | None:
        if all(instance.last_live_layer is None for instance in self._distinct_instances):
            return None
        return self.concatenate_values(
            lambda i: (
                np.full(i.n_nodes, self.runner.n_layers) if i.last_live_layer is None else i.last_live_layer
            )
        )


def _track_edges(edges: TypedEdgeIndex, trace: IndexTrace) -> TypedEdgeIndex:
    edge_index = TrackedIndex.from_tensor(edges.edge_index, edges.positions + 1, trace)
    return replace(edges, inputs=edges.inputs | {"edge_index": edge_index}, normalization_cache={})


def _copy_inputs(stores: Stores) -> list[Tensor]:
    """Replace the attributes with copies that the model may modify in place. `x` is already a copy."""
    copies = []
    for store in stores.values():
        for name, value in store.items():
            if name not in ("x", "edge_index") and isinstance(value, Tensor):
                store[name] = value.clone()
                copies.append(store[name])
    return copies
