"""The result of explaining one target."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, fields, replace
from itertools import islice
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np

from gnn_explain.errors import InputError, SettingsError, UnsupportedError
from gnn_explain.plots.options import PlotOptions
from gnn_explain.results import converters
from gnn_explain.results.record import Array, ExplanationRecord, Prediction, locate_index
from gnn_explain.results.serialization import File, read_versioned_archive, write_archive

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.figure import Figure
    from torch_geometric import explain as pyg
    from torch_geometric.data import Data, HeteroData

FORMAT_VERSION = 2


class ScoredEdge(namedtuple("ScoredEdge", ["source", "target", "score"])):
    """The tuple `(source, target, score)`. In a heterogeneous graph, each endpoint is `(node_type, index)`.

    Attributes
    ----------
    edge_type
        The edge type in a heterogeneous graph, the edge's value in `data.edge_type`, or None.
    """

    edge_type: Any = None

    def _asdict(self) -> dict[str, Any]:
        return super()._asdict() | ({} if self.edge_type is None else {"edge_type": self.edge_type})

    def __repr__(self) -> str:
        return f"ScoredEdge({', '.join(f'{name}={value!r}' for name, value in self._asdict().items())})"


class Explanation(ExplanationRecord):
    """Scores for the subgraph that one prediction depends on.

    Only that subgraph is stored. The `*_mask` properties expand it to the full graph with zeros elsewhere,
    and are None if the method gives no such scores. In a heterogeneous graph, nodes, edges and feature
    columns are numbered type after type, and the `*_dict` properties split them by type.

    Attributes
    ----------
    method, settings, seed
        How the explanation was computed.
    task
        `node`, `link` or `graph`.
    target, target_type
        A node, a pair of nodes or a graph index; and its type in a heterogeneous graph.
    prediction
        The explained `Prediction`.
    semantics
        The effect of masking an edge: `message`, `weight` or `delete`.
    tied
        Whether an edge and its reverse were scored as one.
    partial
        Whether the method exhausted its budget.
    node_types, edge_types, widths
        The number of nodes, edges and feature columns of each type in the full graph.
    nodes, edges, edge_index, centers
        The ids of the stored nodes and edges, the endpoints of those edges, and the target's node ids.
    carries
        Which stored edges are in the computation graph.
    node_classes, edge_relations
        The true class of each stored node, and the `edge_type` value of each stored edge.
    edge_scores, node_scores, feature_scores
        One score per stored edge, stored node and feature column.
    layer_scores, edge_feature_scores
        Shapes (layers, stored edges) and (stored edges, edge features).
    edge_errors, node_errors, feature_errors
        The standard errors of those scores, if the method estimates them by sampling.
    feature_entries
        Node ids, columns and scores of individual feature values.
    feature_shapes
        The shape of one node's features, for each node type whose `x` has more than two dimensions.
    details
        Method-specific results.

    Examples
    --------
    >>> import torch
    >>> from torch_geometric.data import Data
    >>> from torch_geometric.nn import SimpleConv
    >>> from gnn_explain import explain
    >>> data = Data(x=torch.tensor([[0.0], [2.0], [5.0]]), edge_index=torch.tensor([[1, 2], [0, 0]]))
    >>> [explanation] = explain(SimpleConv(), data, "occlusion", nodes=[0], output="regression")
    >>> explanation.top_edges(1)
    [ScoredEdge(source=2, target=0, score=5.0)]
    >>> explanation.hard(top_k=1).edge_mask
    tensor([0., 1.])
    """

    def top_edges(self, k: int = 10) -> list[ScoredEdge]:
        """Return the `k` highest-scoring edges in descending order. Tied directions count once.

        Parameters
        ----------
        k
            The maximum number of edges.

        Returns
        -------
        list of ScoredEdge
            Tuples `(source, target, score)` with an `edge_type` attribute.

        Raises
        ------
        UnsupportedError
            If the explanation has no edge scores.
        """
        scores = self._require_scores(self.edge_scores, "edges")
        rows = (row for row in _rank_scores(scores, k, 2) if not self._is_second_direction(row))
        edges = []
        for row in islice(rows, k):
            source, target = map(self.get_node_name, self.edge_index[:, row])
            edges.append(ScoredEdge(source, target, float(scores[row])))
            edges[-1].edge_type = self.get_edge_type(row)
        return edges

    def top_nodes(self, k: int = 10) -> list[tuple[Any, float]]:
        """Return the `k` highest-scoring nodes in descending order.

        Parameters
        ----------
        k
            The maximum number of nodes.

        Returns
        -------
        list of (node, score)
            In a heterogeneous graph, a node is `(node_type, index)`.

        Raises
        ------
        UnsupportedError
            If the explanation has no node scores.
        """
        scores = self._require_scores(self.node_scores, "nodes")
        return [(self.get_node_name(self.nodes[row]), float(scores[row])) for row in _rank_scores(scores, k)]

    def top_features(
        self,
        k: int = 10,
        names: Sequence[str] | Mapping[str, Sequence[str]] | None = None,
        *,
        negative: bool = False,
    ) -> list[tuple[Any, float]]:
        """Return the `k` highest-scoring features.

        Parameters
        ----------
        k
            The number of features.
        names
            One name per column of `feature_mask`, or a mapping from node type to the names of its columns.
        negative
            Whether to return the lowest-scoring features instead.

        Returns
        -------
        list of (feature, score)
            A feature is its name, or else its index into one node's `x`. In a heterogeneous graph it is
            `(node_type, name or index)`.

        Raises
        ------
        UnsupportedError
            If the explanation has no feature scores.
        SettingsError
            If the number of `names` differs from the number of columns.
        """
        scores = self._require_scores(self.feature_mask, "features").numpy()
        expected_counts = self.widths if isinstance(names, Mapping) else {"": len(scores)}
        for node_type, type_names in (names if isinstance(names, Mapping) else {"": names}).items():
            count = expected_counts.get(node_type, 0)
            if type_names is not None and len(type_names) != count:
                suffix = f" of type {node_type!r}" if node_type else ""
                raise SettingsError(f"there are {count:,} features{suffix}, but {len(type_names):,} names")
        columns = _rank_scores(-scores if negative else scores, k)
        return [(self._get_feature_name(column, names), float(scores[column])) for column in columns]

    def hard(self, *, top_k: int | None = None, threshold: float | None = None) -> Self:
        """Return a copy with a binary edge mask.

        Parameters
        ----------
        top_k
            Select this many of the highest-scoring edges. Tied directions count once.
        threshold
            Select the edges whose score exceeds this value.

        Returns
        -------
        Explanation
            A copy whose edge scores are 1 for the selected edges, and otherwise 0.

        Raises
        ------
        SettingsError
            Unless exactly one of `top_k` and `threshold` is given.
        """
        scores = self._require_scores(self.edge_scores, "edges")
        if (top_k is None) == (threshold is None):
            raise SettingsError("pass either top_k or threshold")
        if top_k is None:
            is_selected = scores > threshold
        else:
            keys = np.sort(self.edge_index, axis=0) if self.tied else self.edges[None]
            groups = np.unique(keys, axis=1, return_inverse=True)[1].ravel()
            top_groups = list(dict.fromkeys(groups[_rank_scores(scores, top_k, 2)].tolist()))[:top_k]
            is_selected = np.isin(groups, top_groups)
        return replace(self, edge_scores=is_selected.astype(scores.dtype), edge_errors=None)

    def plot(self, path: File | None = None, **options: Unpack[PlotOptions]) -> Figure:
        """Draw the scores around the target.

        Parameters
        ----------
        path
            The image file to write, if any.
        **options
            The `PlotOptions`, as for `gnn_explain.plots.ego.plot_ego_graph`.

        Returns
        -------
        matplotlib.figure.Figure
            The figure.
        """
        from gnn_explain.plots.ego import plot_ego_graph

        figure = plot_ego_graph(self, **options)
        if path is not None:
            figure.savefig(path, dpi=150)
        return figure

    def to_networkx(self) -> nx.DiGraph:
        """Return the stored nodes and edges with their `score`; a `MultiDiGraph` if edges are parallel."""
        return converters.to_networkx(self)

    def to_pyg(self, data: Data | HeteroData | None = None) -> pyg.Explanation | pyg.HeteroExplanation:
        """Convert to PyG's explanation type.

        Parameters
        ----------
        data
            The explained graph, whose attributes are then included in the result.

        Returns
        -------
        torch_geometric.explain.Explanation or HeteroExplanation
            With `edge_mask` and the finest available `node_mask`.

        Raises
        ------
        InputError
            If `data` does not have the explained edges in the same order.
        """
        return converters.to_pyg(self, data)

    def save(self, path: File) -> None:
        """Write this explanation to a file.

        Parameters
        ----------
        path
            As for `gnn_explain.save`.

        Raises
        ------
        InputError
            If `path` is a file of another kind.
        """
        save([self], path)

    @staticmethod
    def load(path: File) -> Explanation:
        """Read a file with exactly one explanation.

        Parameters
        ----------
        path
            As for `gnn_explain.load`.

        Returns
        -------
        Explanation
            The stored explanation.

        Raises
        ------
        InputError
            If `path` is unreadable or damaged, or does not hold exactly one explanation.
        """
        explanations = load(path)
        if len(explanations) != 1:
            raise InputError(
                f"{path} holds {len(explanations):,} explanations: read it with gnn_explain.load"
            )
        return explanations[0]

    def __repr__(self) -> str:
        prediction = self.prediction.describe() + "".join(f", with {name}" for name in self.optional_inputs)
        size = f"{len(self.nodes):,} nodes, {len(self.edges):,} edges{', partial' * self.partial}"
        return f"<Explanation of {self.task} {self.target} ({prediction}) by {self.method}: {size}>"

    def _require_scores(self, scores: Any, subject: str) -> Any:
        if scores is None:
            raise UnsupportedError(f"this {self.method} explanation has no scores for {subject}")
        return scores

    def _get_feature_name(
        self, column: int, names: Sequence[str] | Mapping[str, Sequence[str]] | None
    ) -> Any:
        node_type, index = locate_index(column, self.widths)
        name: Any = index
        if isinstance(names, Mapping) and node_type in names:
            name = names[node_type][index]
        elif names is not None and not isinstance(names, Mapping):
            name = names[column]
        elif node_type in self.feature_shapes:
            name = tuple(map(int, np.unravel_index(index, self.feature_shapes[node_type])))
        return (node_type, name) if self.hetero else name

    def _is_second_direction(self, row: int) -> bool:
        """Return whether the reverse of the stored edge `row` precedes it and shares its score."""
        source, target = self.edge_index[:, row]
        sources, targets = self.edge_index[:, :row]
        return self.tied and source != target and bool(((sources == target) & (targets == source)).any())


def save(explanations: Iterable[Explanation] | Explanation, path: File) -> None:
    """Write explanations to one file, atomically.

    Parameters
    ----------
    explanations
        One explanation or several.
    path
        The file to write. An existing file of explanations is replaced.

    Raises
    ------
    InputError
        If `path` is a file of another kind.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     save([], f"{directory}/explanations.npz")
    ...     load(f"{directory}/explanations.npz")
    []
    """
    records = [
        {field.name: getattr(explanation, field.name) for field in fields(explanation)}
        | {"prediction": asdict(explanation.prediction)}
        for explanation in ([explanations] if isinstance(explanations, Explanation) else explanations)
    ]
    write_archive(path, "explanations", records, FORMAT_VERSION)


def load(path: File) -> list[Explanation]:
    """Read the explanations that `save` wrote, in this release or an earlier one.

    Parameters
    ----------
    path
        The file to read. Nothing in it is unpickled.

    Returns
    -------
    list of Explanation
        In the order in which they were saved.

    Raises
    ------
    InputError
        If `path` is unreadable, damaged, of another kind, or of a newer format version.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     save([], f"{directory}/explanations.npz")
    ...     load(f"{directory}/explanations.npz")
    []
    """
    records, version = read_versioned_archive(path, "explanations", FORMAT_VERSION)
    explanations = [
        Explanation(**record | {"prediction": Prediction(**record["prediction"])}) for record in records
    ]
    return explanations if version > 1 else [_separate_feature_columns(item) for item in explanations]


def _separate_feature_columns(explanation: Explanation) -> Explanation:
    """Convert from format version 1, in which the feature columns of every node type start at 0."""
    scores, entries, widths = explanation.feature_scores, explanation.feature_entries, explanation.widths
    if scores is not None:
        scores = np.concatenate([scores[:width] for width in widths.values()])
    if entries is not None:
        type_widths = np.array([widths.get(node_type, 0) for node_type in explanation.node_types])
        types = np.cumsum(list(explanation.node_types.values())).searchsorted(entries[0], side="right")
        rows, columns, values = entries
        columns, is_valid = (
            columns + (type_widths.cumsum() - type_widths)[types],
            columns < type_widths[types],
        )
        entries = rows[is_valid], columns[is_valid], values[is_valid]
    return replace(explanation, feature_scores=scores, feature_entries=entries)


def _rank_scores(scores: Array, k: int, factor: int = 1) -> list[int]:
    """Return the indices of the `k * factor` highest scores in descending order."""
    if not isinstance(k, int | np.integer) or k < 0:
        raise SettingsError(f"k must be a non-negative integer, got {k!r}")
    return np.argsort(-scores, kind="stable")[: k * factor].tolist()
