"""The stored fields of an explanation, and the full-graph masks derived from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from embinterp.utils.escaping import escape_control_characters

Array = NDArray[Any]


@dataclass(frozen=True)
class Prediction:
    """The prediction that was explained.

    Attributes
    ----------
    kind
        The output type, such as `logits` or `regression`.
    output
        The model's output for the target.
    label
        The explained class; in regression, the output column.
    score
        The probability of `label`; in regression, the value of that column.
    """

    kind: str
    output: Array
    label: int
    score: float

    def describe(self, class_names: Sequence[str] | None = None) -> str:
        """Return the class and its probability, or the regression value, as one line of text."""
        if self.kind == "regression":
            return f"value {self.score:.4g}"
        name = f"class {self.label}" if class_names is None else str(class_names[self.label])
        return f"{escape_control_characters(name)}, p = {self.score:.3f}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExplanationRecord:
    """The data of an `Explanation`, which documents the fields."""

    method: str
    settings: dict[str, Any]
    seed: int
    task: str
    target: Any
    target_type: Any
    prediction: Prediction
    semantics: str | None
    tied: bool
    partial: bool
    node_types: dict[str, int]
    edge_types: dict[tuple[str, str, str], int]
    widths: dict[str, int]
    nodes: Array
    edges: Array
    edge_index: Array
    centers: Array
    carries: Array
    node_classes: Array | None = None
    edge_relations: Array | None = None
    feature_shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    edge_scores: Array | None = None
    node_scores: Array | None = None
    layer_scores: Array | None = None
    feature_scores: Array | None = None
    feature_entries: tuple[Array, Array, Array] | None = None
    edge_feature_scores: Array | None = None
    edge_errors: Array | None = None
    node_errors: Array | None = None
    feature_errors: Array | None = None
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def n_nodes(self) -> int:
        """The number of nodes in the full graph."""
        return sum(self.node_types.values())

    @property
    def n_edges(self) -> int:
        """The number of edges in the full graph."""
        return sum(self.edge_types.values())

    @property
    def n_features(self) -> int:
        """The number of feature columns, summed over node types."""
        return sum(self.widths.values())

    @property
    def optional_inputs(self) -> list[str]:
        """The optional arguments of the model, such as `edge_weight`, that were filled from the data."""
        return self.details.get("optional_inputs", [])

    @property
    def hetero(self) -> bool:
        """Whether the graph is heterogeneous."""
        return "" not in self.node_types

    @property
    def edge_mask(self) -> Tensor | None:
        """One score per input edge, in input order."""
        return _scatter_rows(self.edge_scores, self.edges, self.n_edges)

    @property
    def node_mask(self) -> Tensor | None:
        """One score per node."""
        return _scatter_rows(self.node_scores, self.nodes, self.n_nodes)

    @property
    def layer_masks(self) -> Tensor | None:
        """Scores of shape (layers, edges)."""
        scores = None if self.layer_scores is None else self.layer_scores.T
        mask = _scatter_rows(scores, self.edges, self.n_edges)
        return None if mask is None else mask.T

    @property
    def edge_feature_mask(self) -> Tensor | None:
        """Scores of shape (edges, edge features)."""
        return _scatter_rows(self.edge_feature_scores, self.edges, self.n_edges)

    @property
    def feature_mask(self) -> Tensor | None:
        """One score per feature column."""
        if self.feature_scores is not None or self.feature_entries is None:
            return None if self.feature_scores is None else torch.tensor(self.feature_scores)
        _, columns, scores = self.feature_entries
        return torch.tensor(np.bincount(columns, scores, self.n_features).astype(scores.dtype))

    @property
    def node_feature_mask(self) -> Tensor | None:
        """Scores of shape (nodes, feature columns)."""
        if self.feature_entries is None:
            return None
        rows, columns, scores = self.feature_entries
        mask = np.zeros((self.n_nodes, self.n_features), scores.dtype)
        mask[rows, columns] = scores
        return torch.from_numpy(mask)

    @property
    def edge_mask_dict(self) -> dict[Any, Tensor] | None:
        """`edge_mask` by edge type."""
        return _split_by_type(self.edge_mask, self.edge_types)

    @property
    def node_mask_dict(self) -> dict[Any, Tensor] | None:
        """`node_mask` by node type."""
        return _split_by_type(self.node_mask, self.node_types)

    @property
    def feature_mask_dict(self) -> dict[Any, Tensor] | None:
        """`feature_mask` by node type."""
        return _split_by_type(self.feature_mask, self.widths)

    @property
    def node_feature_mask_dict(self) -> dict[Any, Tensor] | None:
        """`node_feature_mask` by node type, with only the columns of that type."""
        row_blocks = _split_by_type(self.node_feature_mask, self.node_types)
        if row_blocks is None:
            return None
        widths = list(self.widths.values())
        return {name: row_blocks[name].split(widths, 1)[index] for index, name in enumerate(self.widths)}

    def get_node_name(self, node: int) -> Any:
        """Convert a node id to the numbering of the input data.

        Parameters
        ----------
        node
            An id, as in `nodes`.

        Returns
        -------
        int or (str, int)
            The index, or `(node_type, index)` in a heterogeneous graph.
        """
        node_type, index = locate_index(node, self.node_types)
        return (node_type, index) if self.hetero else index

    def get_edge_type(self, row: int) -> Any:
        """Return the relation of a stored edge.

        Parameters
        ----------
        row
            An index into `edges`.

        Returns
        -------
        tuple, int or None
            The edge type in a heterogeneous graph, or else the value in `data.edge_type`, if any.
        """
        if self.hetero:
            return locate_index(self.edges[row], self.edge_types)[0]
        return None if self.edge_relations is None else int(self.edge_relations[row])


def locate_index[Key](index: int, counts: dict[Key, int]) -> tuple[Key, int]:
    """Return the type that contains the global `index`, and the index within that type."""
    for key, count in counts.items():
        if index < count:
            return key, int(index)
        index -= count
    raise IndexError(index)


def _scatter_rows(scores: Array | None, ids: Array, size: int) -> Tensor | None:
    if scores is None:
        return None
    mask = np.zeros((size, *scores.shape[1:]), scores.dtype)
    mask[ids] = scores
    return torch.from_numpy(mask)


def _split_by_type(mask: Tensor | None, counts: dict[Any, int]) -> dict[Any, Tensor] | None:
    return None if mask is None else dict(zip(counts, mask.split(list(counts.values())), strict=True))
