"""The bar charts of `probe`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from embinterp.core.node_ids import build_unknown_name_error
from embinterp.present.figure_file import NotebookFigure, save_figure
from embinterp.utils import palette
from embinterp.utils.escaping import escape_control_characters

if TYPE_CHECKING:
    from pandas import DataFrame

_TITLES = {
    "predictability": "Predictability from the vectors (R² or κ)",
    "variance_explained": "Fraction of the vectors' variance explained",
}
_MAX_PROPERTIES = 25
_MAX_LABEL_LENGTH = 32
_BAR_GROUP_HEIGHT = 0.75


def plot_probe(results: DataFrame, measure: str = "predictability", *, ax: Axes | None = None) -> Axes:
    """Draw one bar per property and set of vectors, with a tick at its shuffled control.

    Parameters
    ----------
    results
        The result of `embinterp.probe`, or several concatenated with distinct `vectors`. Of more than 25
        properties, the most predictable attributes are drawn.
    measure
        `predictability` or `variance_explained`.
    ax
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes

    Raises
    ------
    UnknownNameError
        If `measure` is neither of these.

    Examples
    --------
    >>> import embinterp
    >>> results = embinterp.probe("karate", embinterp.embed_nodes("karate"))
    >>> len(plot_probe(results).patches)
    5
    """
    if measure not in _TITLES:
        raise build_unknown_name_error("measure", measure, list(_TITLES))
    if ax is None:
        ax = NotebookFigure(layout="constrained").subplots()
    properties, groups = _select_properties(results), results.groupby("vectors", sort=False)
    height = _BAR_GROUP_HEIGHT / len(groups)
    for index, (name, rows) in enumerate(groups):
        rows = rows.set_index("property").reindex(properties)
        positions = np.arange(len(properties)) + (index + 0.5) * height - _BAR_GROUP_HEIGHT / 2
        color = palette.CATEGORIES[index % len(palette.CATEGORIES)]
        ax.barh(positions, rows[measure].fillna(0), height * 0.9, color=color, label=name)
        controls = rows[f"{measure}_shuffled"]
        label = "shuffled" if index == 0 else ""
        ax.vlines(controls, positions - height / 2, positions + height / 2, color=palette.INK, label=label)
    labels = [escape_control_characters(name)[:_MAX_LABEL_LENGTH] for name in properties]
    ax.set_yticks(range(len(properties)), labels, parse_math=False)
    ax.set(xlim=(max(min(ax.get_xlim()[0], -0.03), -0.3), 1), ylim=(len(properties) - 0.5, -0.5))
    ax.grid(axis="x", color=palette.FAINT, linewidth=0.6)
    ax.set_axisbelow(True)
    ax.tick_params(axis="y", length=0)
    ax.set_title(_TITLES[measure], loc="left", fontsize=11, color=palette.INK)
    ax.spines[["top", "right", "left"]].set_visible(False)
    return ax


def save_probe_figure(results: DataFrame, path: Path, overwrite: bool = False) -> None:
    """Write both measures of `results`, side by side, to a PNG, SVG or PDF file."""
    n_bars = len(_select_properties(results)) * (1 + results["vectors"].nunique())
    figure = Figure(figsize=(10, 1.2 + 0.16 * n_bars), layout="constrained")
    for measure, ax in zip(_TITLES, figure.subplots(1, 2, sharey=True), strict=True):
        plot_probe(results, measure, ax=ax)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    save_figure(figure, path, overwrite)


def _select_properties(results: DataFrame) -> list[str]:
    """Return the structural properties, the communities and the most predictable attributes."""
    best = results.groupby("property", sort=False)["predictability"].max().fillna(-np.inf)
    best[~best.index.str.startswith("attribute ")] = np.inf
    return list(best.index[best.rank(ascending=False, method="first") <= _MAX_PROPERTIES])
