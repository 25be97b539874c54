"""The mapping from messages to input edges, after a layer has added, dropped or reordered edges."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from gnn_explain.data.graph import match_edges


@dataclass(eq=False)
class TypedEdgeIndex:
    """The edges of one type, as the model receives them.

    Attributes
    ----------
    inputs
        `edge_index` and the edge attributes.
    positions
        Each edge's index in the batch.
    sources, destinations
        The batch index of each node that the two rows of `edge_index` can refer to.
    normalization_cache
        Normalized edge weights that layers share.
    """

    inputs: dict[Any, Tensor]
    positions: Tensor
    sources: Tensor
    destinations: Tensor
    normalization_cache: dict[Any, Any] = field(default_factory=dict)

    @property
    def edge_index(self) -> Tensor:
        return self.inputs["edge_index"]

    def select_edges(self, keep: Tensor) -> TypedEdgeIndex:
        """Return a copy without the edges whose batch index is False in `keep`."""
        is_only_type = len(keep) == len(self.positions)
        rows = (keep if is_only_type else keep[self.positions]).nonzero()[:, 0]
        inputs = {
            name: take_edges(value, rows) if name == "edge_index" else value.index_select(0, rows)
            for name, value in self.inputs.items()
        }
        positions = rows if is_only_type else self.positions.index_select(0, rows)
        return TypedEdgeIndex(inputs, positions, self.sources, self.destinations)

    def identify_edges(self, edge_index: Tensor, match_counts: Counter[int]) -> Tensor | None:
        """Return the batch index of each of a layer's edges, with -1 for a self-loop that it added.

        The result is None if they are not input edges. `match_counts` records how often each relation has
        matched, which distinguishes relations with identical edges.
        """
        if edge_index is self.edge_index:
            return self.positions
        relations = [key for key, (edges, _) in self._relations.items() if edges.equal(edge_index)]
        if relations:
            relation = min(relations, key=match_counts.__getitem__)
            match_counts[relation] += 1
            return self._relations[relation][1]

        n_nodes = min(len(self.sources), len(self.destinations))
        loops = torch.arange(n_nodes, device=edge_index.device).expand(2, -1)
        if not edge_index[:, -n_nodes:].equal(loops):
            return self._find_edges(edge_index)
        positions = self._find_edges(edge_index[:, :-n_nodes])
        return None if positions is None else torch.cat([positions, positions.new_full((n_nodes,), -1)])

    def _find_edges(self, queries: Tensor) -> Tensor | None:
        edge_index = self.edge_index
        if queries.equal(edge_index):
            return self.positions
        is_not_loop = edge_index[0] != edge_index[1]
        for oriented in (queries, queries.flip(0)):
            for subset in (slice(None), is_not_loop):
                if oriented.equal(edge_index[:, subset]):
                    return self.positions[subset]
        for oriented in (queries, queries.flip(0)):
            rows = edge_index.new_tensor(match_edges(oriented.cpu().numpy(), edge_index.cpu().numpy()))
            if ((rows >= 0) | (oriented[0] == oriented[1])).all():
                return torch.cat([self.positions, rows.new_tensor([-1])])[rows]
        return None

    @cached_property
    def _relations(self) -> dict[int, tuple[Tensor, Tensor]]:
        """The edges and batch indices of each value of `edge_type`."""
        types = self.inputs.get("edge_type")
        if types is None or types.dim() != 1:
            return {}
        masks = {relation: types == relation for relation in types.unique().tolist()}
        return {key: (self.edge_index[:, mask], self.positions[mask]) for key, mask in masks.items()}


def merge_edge_types(parts: Sequence[TypedEdgeIndex], edge_index: Tensor) -> TypedEdgeIndex | None:
    """Describe `edge_index` as the concatenation of `parts` with node offsets; None if it is not."""
    counts = [len(part.positions) for part in parts]
    if not parts or sum(counts) != edge_index.shape[1]:
        return None
    size = int(edge_index.max()) + 1 if edge_index.numel() else 0
    nodes = edge_index.new_zeros(2, size)
    for part, segment in zip(parts, edge_index.split(counts, 1), strict=True):
        offsets = segment - part.edge_index
        if (offsets != offsets[:, :1]).any():
            return None
        nodes[0, segment[0]] = part.sources[part.edge_index[0]]
        nodes[1, segment[1]] = part.destinations[part.edge_index[1]]
    return TypedEdgeIndex({"edge_index": edge_index}, torch.cat([part.positions for part in parts]), *nodes)


def take_edges(edge_index: Tensor, columns: Tensor) -> Tensor:
    """Return `edge_index[:, columns]`; `gather` is faster than indexing."""
    return edge_index.gather(1, columns.expand(2, -1))


@dataclass(eq=False)
class MessageIndex:
    """The messages of one `propagate` call, without those that cannot reach a target.

    Attributes
    ----------
    original
        The edges that the layer passed to `propagate`.
    kept
        The columns of `original` that are sent, or None for all.
    edge_index, senders, receivers
        The endpoints of the sent messages, in the layer's numbering.
    edges
        Their batch indices, with -1 for a self-loop that the layer added. None if they are unknown.
    is_live
        Which of them can reach a target, or None for all.
    use_count
        The number of forward passes that have used this index.
    """

    original: Tensor
    kept: Tensor | None
    edge_index: Tensor
    senders: Tensor
    receivers: Tensor
    edges: Tensor | None
    is_live: Tensor | None
    use_count: int = 0
    _bags: tuple[Tensor, Tensor] | None = None

    def aggregate_messages(self, messages: Tensor, n_nodes: int, mode: str) -> Tensor:
        """Return each node's `sum` or `mean` of `messages`; faster than a scatter once they are sorted."""
        if self._bags is None or len(self._bags[1]) != n_nodes:
            counts = self.receivers.bincount(minlength=n_nodes)
            self._bags = self.receivers.argsort(stable=True), counts.cumsum(0) - counts
        return functional.embedding_bag(self._bags[0], messages, self._bags[1], mode=mode)

    @cached_property
    def visible_rows(self) -> Tensor:
        """The messages that belong to input edges and can reach a target."""
        assert self.edges is not None
        is_input = self.edges >= 0
        return (is_input if self.is_live is None else is_input & self.is_live).nonzero()[:, 0]

    @cached_property
    def mask_rows(self) -> Tensor:
        """Each message's index in an edge mask that is padded with a leading 1."""
        assert self.edges is not None
        return self.edges + 1
