"""Display names of the nodes, classes and targets of an explanation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from embinterp.utils.escaping import escape_control_characters
from embinterp.utils.palette import UNSIGNED_CATEGORY_INDICES
from gnn_explain.errors import SettingsError
from gnn_explain.plots.options import Names
from gnn_explain.plots.protocols import Array, ExplanationLike


def find_type_indices(counts: Mapping, ids: Array) -> Array:
    """Return the index in `counts` of the type of each of `ids`, which are numbered type after type."""
    return np.cumsum(list(counts.values())).searchsorted(ids, "right")


def split_node_id(node_types: Mapping[str, int], node: int) -> tuple[str, int]:
    """Return the type of `node` and its index within that type. The type is "" in a homogeneous graph."""
    for node_type, count in node_types.items():
        if node < count:
            return node_type, node
        node -= count
    raise IndexError(node)


def get_category_index(group: int) -> int:
    """Return the index into the palette's categories of the color of a class or node type."""
    return UNSIGNED_CATEGORY_INDICES[group % len(UNSIGNED_CATEGORY_INDICES)]


@dataclass(frozen=True)
class Labeler:
    """Formats names for one explanation. All results have their control characters escaped."""

    explanation: ExplanationLike
    class_names: Sequence[str] | None = None
    node_names: Names | None = None

    def __post_init__(self) -> None:
        counts = self.explanation.node_types
        if isinstance(self.node_names, Mapping):
            for node_type, names in self.node_names.items():
                if node_type not in counts:
                    raise SettingsError(f"the keys of node_names must be node types, but got {node_type!r}")
                _check_length(f"node_names[{node_type!r}]", names, counts[node_type])
        elif self.node_names is not None:
            _check_length("node_names", self.node_names, sum(counts.values()))
        label = self.explanation.prediction.label
        if self.class_names is not None and label >= len(self.class_names):
            raise SettingsError(
                f"class_names has {len(self.class_names)} names, but class {label} is explained"
            )

    def format_node(self, node: int) -> str:
        node_type, index = split_node_id(self.explanation.node_types, node)
        if isinstance(self.node_names, Mapping) and node_type in self.node_names:
            name = str(self.node_names[node_type][index])
        elif self.node_names is None or isinstance(self.node_names, Mapping):
            name = f"{node_type} {index}".lstrip()
        else:
            name = str(self.node_names[node])
        return escape_control_characters(name)

    def format_class(self, label: int) -> str:
        if self.class_names is None or label >= len(self.class_names):
            return f"class {label}"
        return escape_control_characters(str(self.class_names[label]))

    def format_predicted_class(self) -> str:
        """Return the name of the explained class, or in regression of the explained output column."""
        prediction = self.explanation.prediction
        if self.class_names is None:
            if prediction.kind == "regression":
                return "value" if prediction.output.size == 1 else f"output {prediction.label}"
            if self.explanation.task == "link" and prediction.output.size == 1:
                return "link" if prediction.label else "no link"
        return self.format_class(prediction.label)

    def format_prediction(self) -> str:
        prediction, name = self.explanation.prediction, self.format_predicted_class()
        if prediction.kind == "regression":
            return f"{name} {prediction.score:.4g}"
        return f"{name}, p = {prediction.score:.3f}"

    def format_target(self) -> str:
        explanation = self.explanation
        if explanation.task == "graph":
            return f"Graph {explanation.target}"
        names = " → ".join(map(self.format_node, explanation.centers.tolist()))
        is_named = self.node_names is not None or "" not in explanation.node_types
        return names if is_named else f"{explanation.task.capitalize()} {names}"


def _check_length(parameter: str, names: Sequence[str], node_count: int) -> None:
    if len(names) < node_count:
        raise SettingsError(f"{parameter} has {len(names):,} names, but there are {node_count:,} nodes")
