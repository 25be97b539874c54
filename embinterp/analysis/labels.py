"""Construction and validation of the labels that a run stores for its dimensions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from embinterp.analysis.run_analysis import is_input_name
from embinterp.core.dimension import Dimension
from embinterp.core.node_ids import normalize_id
from embinterp.errors import SettingsError
from embinterp.utils.escaping import escape_control_characters

MAX_LABEL_ATTRIBUTES = 3
_MAX_ATTRIBUTE_CHARACTERS = 32
_RESERVED_LABELS = ("node", "community", "dimension", "background", "none")


def build_attribute_labels(
    dimensions: Sequence[Dimension], enrichment: list[list[dict[str, Any]]]
) -> dict[int, str]:
    """Return a label such as `d0 genetic/fitness` for each column that has an enriched attribute.

    A label has the dimension's name, which makes it unique, and as many attributes as fit in 32 characters,
    but at least one.
    """
    labels = {}
    for column, (dimension, rows) in enumerate(zip(dimensions, enrichment, strict=True)):
        names = [row["attribute"] for row in rows]
        while len(names) > 1 and len("/".join(names)) > _MAX_ATTRIBUTE_CHARACTERS:
            names.pop()
        if names:
            labels[column] = escape_control_characters(f"{dimension.name} {'/'.join(names)}").strip()
    return labels


def apply_labels(dimensions: Sequence[Dimension], labels: Mapping[int, str | None]) -> list[Dimension]:
    """Return `dimensions` with new `labels` by column. None, or the dimension's own name, removes a label.

    Raises
    ------
    SettingsError
        If a label is blank, has a control character, or is ambiguous.
    """
    result = list(dimensions)
    for column, label in labels.items():
        if label == result[column].name:
            label = None
        if label is not None:
            _check_label(label, result[column].name)
        result[column] = replace(result[column], label=label)
    counts = Counter(normalize_id(dimension.display_name) for dimension in result)
    if duplicates := [name for name, count in counts.items() if count > 1]:
        raise SettingsError(f"names must be unique, but {duplicates[0]!r} would name several dimensions")
    return result


def _check_label(label: object, name: str) -> None:
    if not isinstance(label, str) or not label.strip() or label != escape_control_characters(label):
        raise SettingsError(
            f"the new name of {name} must be a non-blank string without control characters, got {label!r}"
        )
    if label in _RESERVED_LABELS or label.removeprefix("d").isdecimal() or is_input_name(label):
        raise SettingsError(
            f"the new name of {name} must not be a number, a default name such as d1 or x1, "
            f"or one of {', '.join(_RESERVED_LABELS)}, got {label!r}"
        )
