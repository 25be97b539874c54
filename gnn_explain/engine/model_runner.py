"""A cloned model with its adapter and hooks, and the properties that probing has measured."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, Protocol

import torch
from torch import Tensor, nn

from gnn_explain.data.graph import Graph
from gnn_explain.errors import UnsupportedError
from gnn_explain.model.adapter import Adapter, Forward
from gnn_explain.model.hooks import MessageHooks
from gnn_explain.model.output import OutputInterpreter
from gnn_explain.model.precision import NoHalfCasts
from gnn_explain.model.stored_tensors import StoredTensor

type MaskBackend = Literal["hooks", "input", "tracking"]
"""Where a soft edge mask is applied: in message hooks, in the model's input weights, or by `TrackedIndex`."""


class EdgeBehavior(Protocol):
    """How a model uses its edges. `EdgeProbe` measures each property on first access and documents it."""

    @property
    def uses_edges(self) -> bool: ...
    @property
    def bypasses_layers(self) -> bool: ...
    @property
    def layer_depths(self) -> list[int]: ...
    @property
    def deletion_error(self) -> str | None: ...
    @property
    def weight_backend(self) -> MaskBackend | None: ...


class ModelRunner:
    """The state that all batches of one engine share. `probe_model` fills in the measured attributes.

    Attributes
    ----------
    n_layers
        The number of rounds of message passing.
    width
        The largest known number of values per node or edge in a forward pass.
    untraced
        The reason why messages cannot be masked layer by layer, or None if they can.
    native_sparse
        Whether the model needs a sparse matrix, because an edge list changes its output.
    needs_batch_axis
        Whether the model needs a dense adjacency matrix and its features with a leading batch axis.
    modifies_inputs
        Whether the model modifies inputs other than `x` in place, so that each pass needs copies.
    lazy_features
        Whether subgraph features are passed as `LazyFeatures`.
    stored_tensors
        The model's attributes that depend on the nodes or edges of the batch.
    reference, states
        The output on the full graph, and each layer's output at its nodes.
    """

    output_interpreter: OutputInterpreter
    edge_behavior: EdgeBehavior
    reference: Tensor

    def __init__(
        self,
        model: nn.Module,
        graph: Graph,
        *,
        task: str,
        target_type: Any,
        forward: Forward | None,
        device: torch.device,
        dtype: torch.dtype,
        was_half: bool,
    ) -> None:
        self.task, self.device, self.dtype = task, device, dtype
        self.create_precision_context: Callable[[], AbstractContextManager[Any]] = (
            NoHalfCasts if was_half else nullcontext
        )
        self.hooks = MessageHooks(model)
        self.adapter = Adapter(model, graph, task, target_type, forward)
        self.n_layers, self.width = 0, 16
        self.untraced: str | None = None
        self.native_sparse = graph.adjacency is not None
        self.needs_batch_axis = self.modifies_inputs = self.lazy_features = False
        self.stored_tensors: list[StoredTensor] = []
        self.states: list[Tensor] = []

    def supports_edge_masks(self, semantics: str) -> bool:
        """Return whether a soft mask with `semantics` (`message` or `weight`) can be applied to the edges."""
        return self.edge_behavior.uses_edges and self._find_backend(semantics) is not None

    def resolve_semantics(self, semantics: str) -> str:
        """Return the effective semantics: `weight` replaces `message` if hooks miss a use of the edges."""
        if semantics != "message" or not (self.untraced or self.edge_behavior.bypasses_layers):
            return semantics
        return "message" if self.edge_behavior.weight_backend is None else "weight"

    def select_backend(self, semantics: str) -> MaskBackend:
        """Return the backend for a soft mask with `semantics`, or raise `UnsupportedError`."""
        self._check_uses_edges()
        if (backend := self._find_backend(semantics)) is None:
            alternative = ', or semantics="message"' if self._find_backend("message") else ""
            raise UnsupportedError(
                "an edge of weight 0 does not act as a deleted edge in this model, so a soft edge mask would "
                f"explain another function; use shapley or occlusion, which delete edges{alternative}"
            )
        return backend

    def check_layer_masks(self) -> None:
        """Raise `UnsupportedError` if messages cannot be masked or read layer by layer."""
        if self.untraced:
            raise UnsupportedError(self.untraced)

    def check_deletion(self) -> None:
        """Raise `UnsupportedError` if the model ignores its input edges, or fails when some are deleted."""
        self._check_uses_edges()
        if error := self.edge_behavior.deletion_error:
            raise UnsupportedError(
                f"the model fails when edges are deleted ({error}): pass each tensor that has one row per "
                "edge as an attribute of data"
            )

    def _check_uses_edges(self) -> None:
        if not self.edge_behavior.uses_edges:
            raise UnsupportedError(
                "the model's output is the same with every edge deleted, so there are no edge scores: "
                "explain its nodes or features, or make it compute from the edge_index that it receives"
            )

    def _find_backend(self, semantics: str) -> MaskBackend | None:
        if semantics == "message" and not self.untraced and not self.edge_behavior.bypasses_layers:
            return "hooks"
        if semantics == "message" and self.native_sparse:
            return "input"
        return self.edge_behavior.weight_backend
