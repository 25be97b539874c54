"""Figures of the analyses of per-layer masks. Each function takes an analysis's table and optional axes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from embinterp.utils.formatting import truncate_text
from embinterp.utils.palette import CATEGORIES, FAINT, INK, MATCH_RAMP, MUTED, NO_GROUP


def plot_retention(table: pd.DataFrame, ax: Axes | None = None, *, top: int = 16) -> Figure:
    """Draw the fraction of messages retained, by layer and edge type.

    Parameters
    ----------
    table
        The result of `retention`.
    ax
        The axes to draw on. By default, those of a new figure.
    top
        The number of edge types, most frequent first.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> table = pd.DataFrame({"layer": [0], "type": ["cites"], "messages": [10], "share": [0.3]})
    >>> figure = plot_retention(table)
    """
    figure, ax = _prepare_axes(ax, "Messages retained")
    common_types = table.groupby("type", observed=True)["messages"].sum().nlargest(top).index
    grid = table[table["type"].isin(common_types)].pivot(index="type", columns="layer", values="share")
    ax.imshow(grid, cmap=LinearSegmentedColormap.from_list("", MATCH_RAMP), vmin=0, vmax=1, aspect="auto")
    for (row, column), fraction in np.ndenumerate(grid.to_numpy()):
        text, color = "–" if np.isnan(fraction) else f"{fraction:.1%}", "white" if fraction > 0.45 else INK
        ax.text(column, row, text, ha="center", va="center", size=8, color=color)
    ax.set_xticks(range(grid.shape[1]), map(_format_layer, grid.columns))
    ax.set_yticks(range(len(grid)), [truncate_text(str(name), 32) for name in grid.index], parse_math=False)
    ax.spines[:].set_visible(False)
    return figure


def plot_path_types(table: pd.DataFrame, ax: Axes | None = None, *, top: int = 8) -> Figure:
    """Draw the most frequent sequences of edge types.

    Parameters
    ----------
    table
        The result of `path_types`.
    ax
        The axes to draw on. By default, those of a new figure.
    top
        The number of sequences.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> table = pd.DataFrame({"path": [("writes", "cites")], "share": [1.0]})
    >>> figure = plot_path_types(table)
    """
    figure, ax = _prepare_axes(ax, "Retained paths, bottom layer first")
    rows = table.head(top)
    bars = ax.barh(range(len(rows)), rows["share"], 0.65, color=CATEGORIES[0])
    ax.bar_label(bars, [f"{fraction:.0%}" for fraction in rows["share"]], padding=3, size=8, color=INK)
    labels = [" › ".join(truncate_text(name, 16) for name in path) for path in rows["path"]]
    ax.set_yticks(range(len(rows)), labels, parse_math=False)
    ax.set_ylim(max(len(rows), 4) - 0.5, -0.5)
    ax.margins(x=0.15)
    ax.xaxis.set_major_formatter(PercentFormatter(1, 0))
    return figure


def plot_path_shares(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Draw each layer's fraction of retained edges that are on a path from the sources.

    Parameters
    ----------
    table
        The result of `path_shares`.
    ax
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> table = pd.DataFrame({"layer": [0], "share": [0.8], "chance": [0.4]})
    >>> figure = plot_path_shares(table)
    """
    return _plot_with_baseline(table, "share", ax, "On a path from the sources", ("retained", "all edges"))


def plot_inverse_agreement(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Draw how often opposite edges get the same decision, with the chance level.

    Parameters
    ----------
    table
        The result of `inverse_agreement`.
    ax
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> table = pd.DataFrame({"layer": [0], "agreement": [0.8], "chance": [0.5]})
    >>> figure = plot_inverse_agreement(table)
    """
    return _plot_with_baseline(table, "agreement", ax, "Opposite edges agree", ("observed", "chance"))


def plot_stability(table: pd.DataFrame, ax: Axes | None = None) -> Figure:
    """Draw Fleiss' κ of each layer. It is undefined if every run retains all messages or none.

    Parameters
    ----------
    table
        The result of `stability`.
    ax
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> table = pd.DataFrame({"layer": [0, "all"], "kappa": [0.7, 0.7]})
    >>> figure = plot_stability(table)
    """
    figure, ax = _prepare_axes(ax, "Stability over seeds, Fleiss' κ")
    bars = ax.bar(
        list(map(_format_layer, table["layer"])), table["kappa"].fillna(0), 0.6, color=CATEGORIES[0]
    )
    ax.bar_label(bars, ["–" if np.isnan(k) else f"{k:.2f}" for k in table["kappa"]], size=8, color=INK)
    ax.set_ylim(min(table["kappa"].fillna(0).min(), 0) - 0.08, 1.1)
    return figure


def plot_dropping(table: pd.DataFrame, ax: Axes | None = None, *, score: str = "Predictions kept") -> Figure:
    """Draw the dropping curves.

    Parameters
    ----------
    table
        The result of `dropping_curves`.
    ax
        The axes to draw on. By default, those of a new figure.
    score
        The label of the vertical axis.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> table = pd.DataFrame({"share": [0, 1], "retained": [1, 0], "discarded": 1, "retained_alone": 0})
    >>> figure = plot_dropping(table)
    """
    figure, ax = _prepare_axes(ax, "Dropping messages")
    ax.plot(table["share"], table["retained_alone"], "o--", color=NO_GROUP, label="retained, from the mask")
    for name, color in {"retained": CATEGORIES[0], "discarded": CATEGORIES[1]}.items():
        ax.plot(table["share"], table[name], "o-", color=color, label=name)
    ax.set_xticks(table["share"], [f"{fraction:.0%}" for fraction in table["share"]])
    ax.set_xlabel("Fraction dropped", size=9, color=MUTED)
    ax.set_ylabel(score, size=9, color=MUTED, parse_math=False)
    ax.legend(frameon=False, fontsize=8)
    return figure


PANELS = {
    "retention": plot_retention,
    "path_types": plot_path_types,
    "path_shares": plot_path_shares,
    "inverse_agreement": plot_inverse_agreement,
    "dropping": plot_dropping,
    "stability": plot_stability,
}


def overview_plot(tables: Mapping[str, pd.DataFrame], title: str = "") -> Figure:
    """Draw one panel for each table.

    Parameters
    ----------
    tables
        The results of analyses, with any of the keys `retention`, `path_types`, `path_shares`,
        `inverse_agreement`, `dropping` and `stability`.
    title
        The figure's title.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> len(overview_plot({"stability": pd.DataFrame({"layer": [0], "kappa": [0.7]})}).axes)
    1
    """
    columns = min(len(tables), 3)
    rows = -(-len(tables) // columns)
    figure = Figure(figsize=(4.8 * columns, 3.7 * rows + 0.3), layout="constrained")
    panels = figure.subfigures(rows, columns, squeeze=False).flat
    for panel, (name, table) in zip(panels, tables.items(), strict=False):
        plot_table: Any = PANELS[name]
        plot_table(table, panel.subplots())
    figure.suptitle(title, color=INK, parse_math=False)
    return figure


def _plot_with_baseline(
    table: pd.DataFrame, column: str, ax: Axes | None, title: str, labels: tuple[str, str]
) -> Figure:
    figure, ax = _prepare_axes(ax, title)
    positions = np.arange(len(table))
    for offset, name, color, label in zip(
        (-0.19, 0.19), (column, "chance"), (CATEGORIES[0], NO_GROUP), labels, strict=True
    ):
        bars = ax.bar(positions + offset, table[name].fillna(0), 0.36, color=color, label=label)
        ax.bar_label(bars, ["–" if np.isnan(v) else f"{v:.0%}" for v in table[name]], size=8, color=INK)
    ax.set_xticks(positions, map(_format_layer, table["layer"]))
    ax.set_yticks(np.linspace(0, 1, 5))
    ax.set_ylim(0, 1.22)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, fontsize=8, ncols=2, loc="upper left")
    return figure


def _prepare_axes(ax: Axes | None, title: str) -> tuple[Figure, Axes]:
    ax = ax or Figure(figsize=(5.5, 3.8), layout="constrained").add_subplot()
    ax.set_title(title, size=10, loc="left", color=INK)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(FAINT)
    ax.tick_params(labelsize=8, length=0, labelcolor=INK)
    figure = ax.figure.figure
    assert isinstance(figure, Figure)
    return figure, ax


def _format_layer(layer: Any) -> str:
    return layer if isinstance(layer, str) else f"layer {layer}"
