"""Explanations as text and as JSON-serializable data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from embinterp.utils.escaping import escape_control_characters

if TYPE_CHECKING:
    from gnn_explain.results.explanation import Explanation

_COMPONENTS = ("edges", "nodes", "features")


def summarize_explanation(explanation: Explanation, top: int) -> dict[str, Any]:
    """Return the prediction and the `top` edges, nodes and features that have non-zero scores."""
    prediction = explanation.prediction
    summary = {name: getattr(explanation, name) for name in ("task", "target", "method", "seed", "partial")}
    summary |= {"settings": explanation.settings, "semantics": explanation.semantics}
    summary["prediction"] = {"kind": prediction.kind, "label": prediction.label, "score": prediction.score}
    summary["optional_inputs"] = list(explanation.optional_inputs)
    if explanation.edge_scores is not None:
        summary["edges"] = [edge._asdict() for edge in explanation.top_edges(top)]
    if explanation.node_scores is not None:
        summary["nodes"] = [{"node": node, "score": score} for node, score in explanation.top_nodes(top)]
    if explanation.feature_mask is not None:
        summary["features"] = [
            {"feature": name, "score": score} for name, score in explanation.top_features(top)
        ]
    for component in summary.keys() & _COMPONENTS:
        summary[component] = [item for item in summary[component] if item["score"]]
        scores, errors = (getattr(explanation, f"{component[:-1]}_{name}") for name in ("scores", "errors"))
        for item in summary[component] if errors is not None else ():
            item["standard_error"] = float(errors[scores == item["score"]].max())
    summary["details"] = {
        name: None if isinstance(value, float) and math.isnan(value) else value
        for name, value in explanation.details.items()
        if isinstance(value, str | int | float)
    }
    return summary


def format_explanation(explanation: Explanation, top: int, class_names: Sequence[str] | None = None) -> str:
    """Return `summarize_explanation` as lines of text."""
    summary, prediction = (
        summarize_explanation(explanation, top),
        explanation.prediction.describe(class_names),
    )
    partial = ", partial" * explanation.partial
    lines = [f"{explanation.task} {explanation.target}: {prediction} ({explanation.method}{partial})"]
    rows = {
        component: ", ".join(_format_item(item, explanation.tied) for item in summary[component]) or "none"
        for component in _COMPONENTS
        if component in summary
    }
    rows["inputs"] = ", ".join(f"{name} from the data" for name in summary["optional_inputs"])
    rows["details"] = ", ".join(
        f"{name} {value:.3g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in summary["details"].items()
    )
    lines += [f"  {name + ':':<10}{escape_control_characters(text)}" for name, text in rows.items() if text]
    return "\n".join(lines)


def _format_item(item: dict[str, Any], tied: bool) -> str:
    names = [_format_name(item[key]) for key in ("source", "target", "node", "feature") if key in item]
    text = ("-" if tied else "->").join(names)
    if (edge_type := item.get("edge_type")) is not None:
        text += f" [{edge_type[1] if isinstance(edge_type, tuple) else f'type {edge_type}'}]"
    error = f" ± {item['standard_error']:.1g}" if item.get("standard_error") else ""
    return f"{text} ({item['score']:.3g}{error})"


def _format_name(name: Any) -> str:
    return " ".join(map(str, name)) if isinstance(name, tuple) else str(name)
