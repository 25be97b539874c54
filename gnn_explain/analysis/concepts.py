"""Discovery, evaluation and naming of the concepts that a model has learned."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from torch import nn

from embinterp.utils.progress import ProgressCallback, ignore_progress
from gnn_explain.analysis.predicates import Predicates, build_node_predicates
from gnn_explain.analysis.rules import compute_held_out_accuracy, extract_graph_rules, extract_node_rules
from gnn_explain.arguments import resolve_engine_and_targets
from gnn_explain.data.aliases import GraphData, TargetSelection
from gnn_explain.data.graph import Ids
from gnn_explain.data.targets import read_ids
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.options import EngineOptions
from gnn_explain.errors import SettingsError
from gnn_explain.methods._base import validate_seed
from gnn_explain.methods._common.activations import (
    NodeActivations,
    collect_activations,
    infer_node_types,
    normalize_rows,
)
from gnn_explain.methods._common.labels import get_graph_labels, get_node_labels
from gnn_explain.methods.concepts import Concepts, sample_ids
from gnn_explain.metrics.purity import compute_purity
from gnn_explain.results.explanation import Array
from gnn_explain.results.serialization import File

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EXAMPLE_COUNT = 4
_MAX_EXAMPLE_NODES = 40
_MAX_ROWS = 20_000
"""Concept names and completeness are computed on a sample of at most this many nodes or targets."""


@dataclass(frozen=True, eq=False)
class Example:
    """The neighborhood of a node near its concept's cluster center. That node is first in `nodes`.

    Attributes
    ----------
    graph
        The graph index, in a graph task.
    concepts, node_types
        Each node's concept index and, if the features are one-hot, its type name.
    complete
        False if the neighborhood was truncated to its nearest nodes.
    """

    graph: int | None
    nodes: Ids
    adjacency: Array
    concepts: Ids
    node_types: list[str] | None
    complete: bool


@dataclass(frozen=True, eq=False)
class Concept:
    """One cluster of nodes.

    Attributes
    ----------
    number, size
        The concept's index and node count.
    name, iou
        The best-matching formula, and the intersection over union of its nodes with the concept's.
    label, share
        The most frequent predicted class of its nodes (or their graphs), and the fraction with that class.
    purity
        The mean graph edit distance from the first example to the others; NaN if they are too large.
    """

    number: int
    size: int
    name: str
    iou: float
    label: int
    share: float
    purity: float
    examples: list[Example]


@dataclass(frozen=True, eq=False, repr=False)
class ConceptSet:
    """The result of `discover_concepts`.

    Attributes
    ----------
    assignments
        The concept index of every node; in a graph task, concatenated over the graphs.
    completeness, baseline
        The cross-validated accuracy of a decision tree from concepts to true labels, and the frequency of the
        majority label. NaN without labels.
    fidelity
        As `completeness`, with the model's predictions as labels.
    rules
        Rules from concepts to predicted classes, each with the number of targets that it covers (`support`).
    method
        The fitted method, which `explain` accepts and which can be saved.
    """

    concepts: list[Concept]
    assignments: Ids
    completeness: float
    baseline: float
    fidelity: float
    rules: list[dict[str, Any]]
    method: Concepts
    _predicates: Predicates
    _states: Array

    def name_neurons(self, quantile: float = 0.8) -> list[dict[str, Any]]:
        """Name each last-layer unit by a formula for where it exceeds `quantile`, by decreasing IoU."""
        if not 0 < quantile < 1:
            raise SettingsError(f"quantile must be between 0 and 1, got {quantile!r}")
        active = self._states > np.quantile(self._states, quantile, axis=0)
        formulas = [
            (neuron, self._predicates.find_formula(nodes))
            for neuron, nodes in enumerate(active.T)
            if nodes.any()
        ]
        rows = [{"neuron": index, "iou": formula.iou, "name": formula.text} for index, formula in formulas]
        return sorted(rows, key=lambda row: -row["iou"])

    def to_dict(self) -> dict[str, Any]:
        """Return the metrics, concepts and rules as JSON-serializable data, with None in place of NaN."""
        metrics = {
            name: _replace_nan(getattr(self, name)) for name in ("completeness", "baseline", "fidelity")
        }
        concepts = [
            {
                "concept": f"c{concept.number}",
                "size": concept.size,
                "class": concept.label,
                "share": concept.share,
            }
            | {"purity": _replace_nan(concept.purity), "iou": concept.iou, "name": concept.name}
            for concept in self.concepts
        ]
        return metrics | {"concepts": concepts, "rules": self.rules}

    def plot(self, path: File | None = None) -> Figure:
        """Plot each concept's example neighborhoods, and save the figure to `path` if given."""
        from gnn_explain.plots.gallery import plot_concept_gallery

        figure = plot_concept_gallery(self.concepts, self.completeness)
        if path is not None:
            figure.savefig(path, dpi=110)
        return figure

    def __repr__(self) -> str:
        metrics = f"completeness {self.completeness:.3f}, fidelity {self.fidelity:.3f}"
        return f"<{len(self.concepts)} concepts: {metrics}>"


def discover_concepts(
    model: nn.Module | Engine,
    data: GraphData | None = None,
    *,
    nodes: TargetSelection | None = None,
    graphs: TargetSelection | None = None,
    k: int = 10,
    radius: int = 2,
    predicates: Mapping[str, ArrayLike] | None = None,
    feature_names: Sequence[str] | None = None,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
    **options: Unpack[EngineOptions],
) -> ConceptSet:
    """Cluster nodes by their last-layer activations, and name and evaluate the clusters.

    True labels are used only to measure completeness.

    Parameters
    ----------
    model, data, **options
        As for `explain`.
    nodes, graphs
        The targets to fit on. By default, all nodes of a single graph, or all graphs of a collection.
    k
        The maximum number of concepts.
    radius
        The radius of the example neighborhoods, in hops.
    predicates
        Additional predicates for concept names: a boolean node mask per name, concatenated over the graphs.
        Degrees, triangle membership, features, and adjacency to any predicate are always candidates.
    feature_names
        One name per feature column.
    seed
        The seed of the clustering, sampling and cross-validation.
    progress
        Called with a stage name and the fraction done.

    Returns
    -------
    ConceptSet

    Raises
    ------
    UnsupportedError
        For regression, heterogeneous graphs, and models without `MessagePassing` layers.
    InputError
        If a predicate or `feature_names` has the wrong length.

    Examples
    --------
    >>> from torch_geometric.nn import GCN
    >>> from gnn_explain.benchmarks.motifs import generate_tree_cycles
    >>> concepts = discover_concepts(GCN(10, 8, 2, 2), generate_tree_cycles(), k=3, radius=1)
    >>> concepts.assignments.shape
    (871,)
    """
    method, seed = Concepts(k=k), validate_seed(seed)
    if not isinstance(radius, int) or radius < 1:
        raise SettingsError(f"radius must be a positive integer, got {radius!r}")
    uses_all_targets = nodes is None and graphs is None
    if uses_all_targets and (model.task == "node" if isinstance(model, Engine) else _is_single_graph(data)):
        nodes = []
    engine, targets = resolve_engine_and_targets(model, data, nodes, None, graphs, **options)
    method.check_support(engine)
    ids = (
        np.arange(engine.limits[0])
        if uses_all_targets
        else read_ids(targets, engine.task, engine.limits)[:, 0]
    )
    if not len(ids):
        raise SettingsError("discover_concepts requires at least one target in nodes or graphs")

    progress("clustering", 0)
    activations = collect_activations(engine, ids)
    assignments = method.fit_activations(engine, activations, seed).assign_concepts(activations.states)
    rows = sample_ids(activations.members, _MAX_ROWS, seed)
    node_predicates = build_node_predicates(activations, rows, predicates or {}, feature_names)
    member_concepts, predicted = assignments[activations.members], activations.predicted
    concepts = []
    for index, center in enumerate(method.centers):
        progress("naming", index / len(method.centers))
        members = activations.members[member_concepts == index]
        if not len(members):
            continue
        distances = np.linalg.norm(normalize_rows(activations.states[members]) - center, axis=1)
        central_nodes = members[np.argsort(distances, kind="stable")[:_EXAMPLE_COUNT]]
        examples = [
            _extract_example(engine, activations, assignments, node, radius, feature_names)
            for node in central_nodes
        ]
        class_counts = np.bincount(predicted[activations.target_indices[member_concepts == index]])
        name, iou = node_predicates.find_formula(assignments[rows] == index)
        label, label_fraction = int(class_counts.argmax()), float(class_counts.max() / len(members))
        mean_edit_distance = compute_purity([example.adjacency for example in examples])
        concepts.append(
            Concept(index, len(members), name, iou, label, label_fraction, mean_edit_distance, examples)
        )

    counts = np.zeros((len(ids), len(method.centers)), np.float32)
    np.add.at(counts, (activations.target_indices, member_concepts), 1)
    labels = get_node_labels(engine, ids) if engine.task == "node" else get_graph_labels(activations.graphs)
    sampled_rows, labeled_rows = (
        sample_ids(np.flatnonzero(column >= 0), _MAX_ROWS, seed) for column in (predicted, labels)
    )
    return ConceptSet(
        concepts,
        assignments,
        completeness=compute_held_out_accuracy(counts[labeled_rows], labels[labeled_rows], seed),
        baseline=float(np.bincount(labels[labeled_rows]).max() / len(labeled_rows))
        if len(labeled_rows)
        else math.nan,
        fidelity=compute_held_out_accuracy(counts[sampled_rows], predicted[sampled_rows], seed),
        rules=extract_node_rules(member_concepts, predicted)
        if engine.task == "node"
        else extract_graph_rules(counts > 0, predicted),
        method=method,
        _predicates=node_predicates,
        _states=activations.states[rows],
    )


def _is_single_graph(data: Any) -> bool:
    return hasattr(data, "stores") and getattr(data, "batch", None) is None


def _extract_example(
    engine: Engine,
    activations: NodeActivations,
    concepts: Ids,
    node: int,
    radius: int,
    names: Sequence[str] | None,
) -> Example:
    neighbors, nodes = activations.neighbors, np.array([node])
    for _ in range(radius):
        if len(nodes) <= _MAX_EXAMPLE_NODES:
            reached = [
                neighbors.indices[neighbors.indptr[node] : neighbors.indptr[node + 1]] for node in nodes
            ]
            nodes = np.append(nodes, np.setdiff1d(np.concatenate(reached), nodes))
    complete, nodes = len(nodes) <= _MAX_EXAMPLE_NODES, nodes[:_MAX_EXAMPLE_NODES]
    graph_index = int(activations.node_offsets.searchsorted(node, "right")) - 1
    local_nodes, x = nodes - activations.node_offsets[graph_index], activations.graphs[graph_index].x
    node_types = infer_node_types(None if x is None else x[local_nodes], names)
    graph_id = int(activations.targets[graph_index]) if engine.task == "graph" else None
    return Example(
        graph_id, local_nodes, neighbors[nodes][:, nodes].toarray(), concepts[nodes], node_types, complete
    )


def _replace_nan(value: float) -> float | None:
    return None if math.isnan(value) else value
