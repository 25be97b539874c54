"""Global recourse: the edits that recur among the counterfactuals of many graphs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch_geometric.data import Data

from gnn_explain.errors import InputError, SettingsError, UnsupportedError
from gnn_explain.results.explanation import Explanation

TypeFunction = Callable[[Data], Any]
"""A function that returns one type per node, or per edge, of a graph."""


@dataclass(frozen=True)
class RecourseRule:
    """An edit that changes several graphs from class `label` to `new_label`.

    Attributes
    ----------
    edit
        The deleted edge types, each with its count.
    graphs
        The indices of the graphs that have this counterfactual.
    share
        Their fraction of the explained graphs of class `label`.
    """

    label: int
    new_label: int
    edit: tuple[tuple[str, int], ...]
    graphs: tuple[int, ...]
    share: float

    def __str__(self) -> str:
        edit = " and ".join(f"{count} × {edge_type}" for edge_type, count in self.edit)
        support = f"{len(self.graphs):,} graph{'s' * (len(self.graphs) != 1)}, {self.share:.0%}"
        return f"class {self.label} → {self.new_label}: delete {edit} ({support})"


def recourse_rules(
    data: Sequence[Data],
    explanations: Sequence[Explanation],
    *,
    node_kinds: Sequence[str] | TypeFunction | None = None,
    edge_kinds: Sequence[str] | TypeFunction | None = None,
    min_graphs: int = 2,
) -> list[RecourseRule]:
    """Group graph counterfactuals by the types of the edges that they delete.

    A rule states that deleting some edges of these types changes the class of its graphs, not that any do.

    Parameters
    ----------
    data, explanations
        The graphs, and the result of `explain(model, data, "counterfactual")`.
    node_kinds, edge_kinds
        The column names of a one-hot `x` or `edge_attr`, or a function that returns the types of a graph. By
        default, a node's type is its column if `x` is one-hot, and otherwise its degree.
    min_graphs
        The minimum number of graphs per rule.

    Returns
    -------
    list of RecourseRule
        Sorted by decreasing number of graphs.

    Raises
    ------
    InputError
        If `explanations` are not graph counterfactuals of `data`.
    SettingsError
        If a list of names does not match a one-hot attribute.
    UnsupportedError
        For heterogeneous graphs.

    Examples
    --------
    >>> from gnn_explain import explain
    >>> from gnn_explain.benchmarks.models import MotifNet
    >>> from gnn_explain.benchmarks.motifs import ba_2motifs
    >>> graphs = ba_2motifs(count=4)
    >>> explanations = explain(MotifNet(10, 2, pooled=True), graphs, "counterfactual", max_edges=1)
    >>> all(len(rule.graphs) >= 2 for rule in recourse_rules(graphs, explanations))
    True
    """
    if any(
        (explanation.method, explanation.task) != ("counterfactual", "graph") for explanation in explanations
    ):
        raise InputError("explanations must be the result of explain(model, graphs, 'counterfactual')")
    if any(explanation.hetero for explanation in explanations):
        raise UnsupportedError("recourse_rules does not support heterogeneous graphs")
    graphs = [data[explanation.target] for explanation in explanations]
    if any(
        graph.num_edges != explanation.n_edges
        for graph, explanation in zip(graphs, explanations, strict=True)
    ):
        raise InputError("data must be the graphs that were explained, in the same order")
    get_node_types = _resolve_type_function(graphs, "x", node_kinds) or _format_degrees
    get_edge_types = _resolve_type_function(graphs, "edge_attr", edge_kinds)

    graphs_by_edit: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for graph, explanation in zip(graphs, explanations, strict=True):
        if explanation.details["found"]:
            edit = _summarize_edit(
                explanation,
                _to_strings(get_node_types(graph)),
                _to_strings(get_edge_types(graph)) if get_edge_types else None,
            )
            graphs_by_edit[explanation.prediction.label, explanation.details["new_label"], edit].append(
                explanation.target
            )
    class_sizes = Counter(explanation.prediction.label for explanation in explanations)
    rules = [
        RecourseRule(label, new_label, edit, tuple(graph_indices), len(graph_indices) / class_sizes[label])
        for (label, new_label, edit), graph_indices in graphs_by_edit.items()
        if len(graph_indices) >= min_graphs
    ]
    return sorted(rules, key=lambda rule: -len(rule.graphs))


def _summarize_edit(
    explanation: Explanation, node_types: list[str], edge_types: list[str] | None
) -> tuple[tuple[str, int], ...]:
    deleted_types = []
    for edge, (source, destination) in zip(
        explanation.details["edge_ids"], explanation.details["edges"], strict=True
    ):
        endpoint_types = [node_types[source], node_types[destination]]
        pair_name = "–".join(sorted(endpoint_types)) if explanation.tied else "→".join(endpoint_types)
        deleted_types.append(pair_name if edge_types is None else f"{pair_name} [{edge_types[edge]}]")
    return tuple(sorted(Counter(deleted_types).items()))


def _resolve_type_function(
    graphs: list[Data], attribute: str, types: Sequence[str] | TypeFunction | None
) -> TypeFunction | None:
    """Return a function that gives a graph's node or edge types, or None if `attribute` defines none."""
    if callable(types):
        return types
    if not graphs or not all(_is_one_hot(getattr(graph, attribute, None)) for graph in graphs):
        if graphs and types is not None:
            raise SettingsError(
                f"{attribute} is not one-hot, so its types must be a function, not a list of names"
            )
        return None
    width = graphs[0][attribute].shape[1]
    names = [f"type {column}" for column in range(width)] if types is None else list(types)
    if len(names) != width:
        raise SettingsError(f"{attribute} has {width:,} columns, but there are {len(names):,} names")
    return lambda graph: [names[column] for column in graph[attribute].float().argmax(1).tolist()]


def _is_one_hot(values: Any) -> bool:
    if not isinstance(values, Tensor) or values.dim() != 2 or values.shape[1] < 2:
        return False
    return bool(((values == 0) | (values == 1)).all() and (values.sum(1) == 1).all())


def _format_degrees(graph: Data) -> list[str]:
    return [f"degree {count}" for count in graph.edge_index[1].bincount(minlength=graph.num_nodes).tolist()]


def _to_strings(values: Any) -> list[str]:
    return [str(value) for value in (values.tolist() if hasattr(values, "tolist") else values)]
