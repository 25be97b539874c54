"""The JSON data of the report. Its size per target is bounded, except that a molecule is drawn whole."""

import math
from typing import Any

import numpy as np

from embinterp.utils.escaping import escape_control_characters
from gnn_explain.plots.labels import find_type_indices, get_category_index
from gnn_explain.plots.layout import compute_layout
from gnn_explain.plots.protocols import Array
from gnn_explain.plots.subgraph import DrawnSubgraph, select_subgraph
from gnn_explain.reporting.evidence import Evidence, format_feature
from gnn_explain.reporting.sentences import format_evidence_sentence, format_path
from gnn_explain.results.comparison import Comparison, Interval

_MAX_NODES = 30
_MAX_GRAPH_NODES = 60
_LIST_LENGTH = 5


def build_target_payload(evidence: Evidence, curves: dict[str, Array] | None) -> dict[str, Any]:
    """Return the data of one target. Nodes are indices into its `nodes`."""
    explanation, labeler = evidence.explanation, evidence.labeler
    prediction = explanation.prediction
    rows = np.concatenate([evidence.supporting_rows, evidence.opposing_rows])
    max_nodes = _MAX_GRAPH_NODES if explanation.task == "graph" else _MAX_NODES
    if evidence.structure is not None:
        max_nodes = len(evidence.structure.points)
    required_nodes = explanation.edge_index[:, rows].ravel().tolist()
    subgraph = select_subgraph(evidence.edge_explanation, None, max_nodes, required_nodes)
    is_regression = prediction.kind == "regression"

    def format_output(value: float) -> str:
        return f"{value:.4g}" if is_regression else f"{value:.3f}"

    top_nodes: Any = (
        []
        if explanation.node_scores is None
        else np.argsort(-explanation.node_scores, kind="stable")[:_LIST_LENGTH]
    )
    return {
        "name": labeler.format_target() if evidence.structure is None else f"Molecule {explanation.target}",
        "prediction": labeler.format_prediction().replace("p = ", "p\xa0=\xa0"),
        "score": format_output(prediction.score),
        "quantity": ("Predicted " if is_regression else "Probability of ") + labeler.format_predicted_class(),
        "isRegression": is_regression,
        "method": explanation.method,
        "isPartial": explanation.partial,
        "scoreUnit": str(explanation.details.get("score", "")).replace("_", " "),
        "hasDerivedEdgeScores": evidence.edge_explanation is not explanation,
        "sentence": format_evidence_sentence(evidence),
        "supporting": [_build_edge(evidence, subgraph, row) for row in evidence.supporting_rows.tolist()],
        "opposing": [_build_edge(evidence, subgraph, row) for row in evidence.opposing_rows.tolist()],
        "paths": [
            {"nodes": path, "text": format_path(evidence, subgraph.nodes[path].tolist())}
            for path in subgraph.paths
        ],
        "features": [
            {"name": format_feature(feature), "score": _round_score(score)}
            for feature, score in evidence.features[:_LIST_LENGTH]
        ],
        "topNodes": [
            {"name": evidence.format_node(int(explanation.nodes[index])), "score": _round_score(score)}
            for index in top_nodes
            if explanation.node_scores is not None and (score := explanation.node_scores[index]) > 0
        ],
        "curves": curves and {name: list(map(format_output, values)) for name, values in curves.items()},
        **_build_drawing(evidence, subgraph),
    }


def build_comparison_payload(comparison: Comparison) -> dict[str, Any]:
    def round_interval(interval: Interval) -> list[float | None]:
        return [_round_decimal(value) for value in (interval.mean, interval.low, interval.high)]

    methods = [
        {
            "name": escape_control_characters(method.name),
            "removed": method.removed,
            "comprehensiveness": round_interval(method.comprehensiveness),
            "sufficiency": round_interval(method.sufficiency),
            "seedAgreement": _round_decimal(method.seed_agreement),
            "seconds": _round_score(method.seconds_per_target),
            "beatsRandom": bool(method.beats_random),
        }
        for method in comparison.methods
    ]
    return {"targetCount": comparison.target_count, "methods": methods, "skipped": comparison.skipped}


def _build_edge(evidence: Evidence, subgraph: DrawnSubgraph, row: int) -> dict[str, Any]:
    explanation = evidence.edge_explanation
    return {
        "name": evidence.format_edge(row),
        "endpoints": subgraph.nodes.searchsorted(explanation.edge_index[:, row]).tolist(),
        "isDirected": not explanation.tied,
        "score": _round_score(evidence.edge_scores[row]),
        "error": None if explanation.edge_errors is None else _round_score(explanation.edge_errors[row], 2),
    }


def _build_drawing(evidence: Evidence, subgraph: DrawnSubgraph) -> dict[str, Any]:
    explanation, structure = evidence.explanation, evidence.structure
    if explanation.hetero:
        groups = find_type_indices(explanation.node_types, subgraph.nodes)
        group_names = dict(enumerate(map(escape_control_characters, explanation.node_types)))
    else:
        groups = subgraph.node_classes
        group_names = {label: evidence.format_true_class(label) for label in groups.tolist()}
    drawing = {
        "nodes": list(map(evidence.format_node, subgraph.nodes.tolist())),
        "points": _flatten_points(compute_layout(subgraph) if structure is None else structure.points),
        "endpoints": subgraph.endpoints.T.ravel().tolist(),
        "centers": subgraph.centers.tolist(),
        "candidateCount": subgraph.candidate_count,
        "groups": groups.tolist(),
        "groupNames": {group: group_names[group] for group in np.unique(groups).tolist()},
        "groupColors": {group: get_category_index(group) for group in group_names if group >= 0},
        "isHeterogeneous": explanation.hetero,
    }
    if structure is not None:
        drawing["structure"] = {
            "elements": structure.elements,
            "labels": structure.labels,
            "solidLines": _flatten_points(structure.lines[~structure.is_dashed]),
            "dashedLines": _flatten_points(structure.lines[structure.is_dashed]),
        }
    return drawing


def _flatten_points(points: Array) -> list[float]:
    """Return alternating x and y, with y pointing down as on a canvas."""
    return np.stack([points.real, -points.imag], axis=-1).astype(float).round(3).ravel().tolist()


def _round_score(value: float, digits: int = 3) -> float | None:
    return float(f"{value:.{digits}g}") if math.isfinite(value) else None


def _round_decimal(value: float | None) -> float | None:
    return round(float(value), 3) if value is not None and math.isfinite(value) else None
