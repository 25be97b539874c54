"""The view of one layer's messages that methods read and replace."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from torch import Tensor
from torch_geometric.nn import MessagePassing

from gnn_explain.errors import UnsupportedError
from gnn_explain.model.message_index import MessageIndex, TypedEdgeIndex


@dataclass(eq=False)
class Messages:
    """The messages that one layer sends along input edges and that can reach a target.

    A layer with several relations or edge types produces several `Messages` with the same `layer`.
    Self-loops that a layer adds are neither included nor masked.

    Attributes
    ----------
    layer
        The round of message passing, from 0.
    module
        The layer, in the engine's clone of the model.
    """

    layer: int
    module: MessagePassing
    _index: MessageIndex
    _typed_edges: TypedEdgeIndex
    _values: Tensor
    _states: Any
    _attention: Tensor | None

    @cached_property
    def edges(self) -> Tensor:
        """The batch index of each message's edge."""
        assert self._index.edges is not None
        return self._index.edges[self._index.visible_rows]

    @cached_property
    def values(self) -> Tensor:
        """The messages, of shape (messages, width), with attention heads concatenated."""
        values = self._values.index_select(0, self._index.visible_rows)
        return values.flatten(1) if values.dim() > 1 else values[:, None]

    @property
    def source_states(self) -> Tensor:
        """The layer's input at the sender of each message."""
        return self._get_states(0).index_select(0, self._index.senders[self._index.visible_rows])

    @property
    def target_states(self) -> Tensor:
        """The layer's input at the receiver of each message."""
        return self._get_states(1).index_select(0, self._index.receivers[self._index.visible_rows])

    @property
    def attention(self) -> Tensor | None:
        """Attention weights of shape (messages, heads), or None if the layer has none."""
        return None if self._attention is None else self._attention[self._index.visible_rows]

    @property
    def loop_attention(self) -> tuple[Tensor, Tensor]:
        """The nodes to which the layer added a self-loop, and the attention weights of those loops."""
        index = self._index
        assert self._attention is not None and index.edges is not None
        is_loop = index.edges < 0 if index.is_live is None else (index.edges < 0) & index.is_live
        return self._typed_edges.destinations[index.receivers[is_loop]], self._attention[is_loop]

    def _get_states(self, side: int) -> Tensor:
        states = self._states[side] if isinstance(self._states, tuple | list) else self._states
        if not isinstance(states, Tensor) or not states.is_floating_point():
            name = type(self.module).__name__
            raise UnsupportedError(f"{name} receives no floating-point node states; use shapley or occlusion")
        if states.dim() > 2:  # Such as [stacks, nodes, channels].
            states = states.movedim(self.module.node_dim, 0)
        return states.flatten(1) if states.dim() > 1 else states[:, None]


Intercept = Callable[[Messages], Tensor | None]
"""Receives each layer's messages, and may return replacements in the shape of `Messages.values`."""
