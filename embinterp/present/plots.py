"""Single Matplotlib panels. Each function draws on `ax`, or on a new figure, and returns the axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgba_array
from matplotlib.lines import Line2D
from numpy.typing import NDArray
from scipy import sparse

from embinterp.analysis.run_analysis import RunAnalysis, Side
from embinterp.analysis.summaries import Row, build_heatmap
from embinterp.analysis.top_k import find_top_indices
from embinterp.errors import SettingsError
from embinterp.present.plot_data import PlotData, get_plot_data
from embinterp.utils import palette
from embinterp.utils.formatting import format_community_name, truncate_text
from embinterp.utils.stress_layout import Points

IMPORTANCE_COLORS = LinearSegmentedColormap.from_list("importance", palette.IMPORTANCE_RAMP)
MATCH_COLORS = LinearSegmentedColormap.from_list("match", palette.MATCH_RAMP)
HEATMAP_ROWS, HEATMAP_COLUMNS = 30, 40
NAME_LENGTH = 28
LITERAL_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""The properties of every text that contains a user's names."""

_MAX_LABELED_DISCS = 40
_MAX_LABELED_NODES = 80
_MAX_EDGES_ABOVE_DISCS = 300  # more edges between discs would hide them, so they are drawn below
_MAX_VECTOR_EDGES = 10_000  # more edges are rasterized, or SVG and PDF files would be slow to open


def plot_graph(
    analysis: RunAnalysis, color: str = "community", *, legend: bool = True, ax: Axes | None = None
) -> Axes:
    """Draw the graph, with nodes colored by `community` or by their strongest `dimension`."""
    if color == "community":
        labels, names, sizes = (
            analysis.communities.labels(),
            analysis.communities.names,
            analysis.communities.sizes,
        )
    elif color == "dimension":
        labels, names = analysis.assignments, analysis.get_dimension_names()
        sizes = np.bincount(labels, minlength=len(names))
    else:
        raise SettingsError(f"color must be community or dimension, but got {color!r}")
    ax, plot_data = _resolve_axes(ax), get_plot_data(analysis)
    colors = to_rgba_array([*palette.CATEGORIES, palette.NO_GROUP])[
        [*palette.assign_category_indices(sizes), -1]
    ]
    labels = labels[plot_data.nodes]
    source_labels, target_labels = labels[plot_data.edges].T
    edge_colors = colors[np.where(source_labels == target_labels, source_labels, -1)]
    is_crossing = np.not_equal(*plot_data.groups[plot_data.edges].T)
    is_below = is_crossing & (is_crossing.sum() > _MAX_EDGES_ABOVE_DISCS)

    _draw_discs(ax, analysis, plot_data)
    line_width = _compute_line_width(ax, plot_data)
    for mask, zorder in ((is_below, 0), (~is_below, 2)):
        _draw_edges(ax, plot_data, mask, edge_colors[mask], 0.6, linewidths=line_width, zorder=zorder)
    _draw_nodes(ax, plot_data, colors[labels], 1)
    if color == "dimension":
        _label_discs(ax, plot_data, names)
    if analysis.graph.n_nodes <= _MAX_LABELED_NODES and _compute_node_spacing(ax, plot_data) > 18:
        _label_nodes(ax, plot_data, analysis.graph.ids)
    if legend and color == "community":
        shown = find_top_indices(sizes, len(palette.CATEGORIES))
        handles = [Line2D([], [], marker="o", linestyle="", color=colors[index]) for index in shown]
        title = (
            f"largest {len(shown)} of {len(names):,}\n(colors repeat)" if len(shown) < len(names) else None
        )
        style: dict[str, Any] = {"frameon": False, "fontsize": 9, "title_fontsize": 9, "handletextpad": 0.1}
        box = ax.legend(
            handles, ["-"] * len(handles), title=title, loc="center left", bbox_to_anchor=(1, 0.5), **style
        )
        for text, index in zip(box.get_texts(), shown, strict=True):
            text.set(text=format_community_name(names[index], NAME_LENGTH), **LITERAL_TEXT)
    return ax


def plot_importance(
    analysis: RunAnalysis, column: int, side: Side = "output", *, ax: Axes | None = None
) -> Axes:
    """Draw the graph, with the edges that one dimension reconstructs colored by their importance."""
    ax, plot_data = _resolve_axes(ax), get_plot_data(analysis)
    matrix: Any = plot_data.compute_importance(side)[:, [column]]
    importance = (matrix.toarray() if sparse.issparse(matrix) else matrix).ravel()
    positive_edges = np.argsort(importance)[np.count_nonzero(importance <= 0) :]
    max_importance = np.quantile(importance[positive_edges], 0.9) if len(positive_edges) else 1
    colors = IMPORTANCE_COLORS(Normalize(0, max_importance, clip=True)(importance[positive_edges]))
    is_small = len(plot_data.nodes) < 500

    _draw_discs(ax, analysis, plot_data)
    line_width = _compute_line_width(ax, plot_data)
    _draw_edges(ax, plot_data, importance <= 0, palette.FAINT, 1.5, linewidths=line_width)
    _draw_edges(
        ax, plot_data, positive_edges, colors, 1.5, linewidths=1.4 * line_width, zorder=2 if is_small else 4
    )
    _draw_nodes(ax, plot_data, palette.INK if is_small else palette.FAINT, 0.45)
    name = truncate_text(analysis.get_dimension_names(side)[column], NAME_LENGTH - 8)
    ax.set_xlabel(name, fontsize=10, color=palette.MUTED, **LITERAL_TEXT)
    return ax


def plot_heatmap(analysis: RunAnalysis, side: Side = "output", *, ax: Axes | None = None) -> Axes:
    """Draw the F1 of the largest communities against the dimensions that match them best."""
    rows, columns, f1 = build_heatmap(analysis, side, HEATMAP_ROWS, HEATMAP_COLUMNS)
    ax, names, community_names = (
        _resolve_axes(ax),
        analysis.get_dimension_names(side),
        analysis.communities.names,
    )
    ax.pcolormesh(f1, cmap=MATCH_COLORS, vmin=0, vmax=1, edgecolors="white", linewidth=0.6)
    ax.set_ylim(max(len(rows), 1), 0)
    column_labels = [truncate_text(names[column], 16) for column in columns]
    is_crowded = len(columns) > 8 or len("".join(column_labels)) > 50
    ax.set_xticks(np.arange(len(columns)) + 0.5, column_labels, rotation=90 * is_crowded, **LITERAL_TEXT)
    row_labels = [truncate_text(community_names[row], NAME_LENGTH) for row in rows]
    ax.set_yticks(np.arange(len(rows)) + 0.5, row_labels, **LITERAL_TEXT)
    style: dict[str, Any] = {"color": palette.MUTED, "fontsize": 9}
    ax.set_xlabel(_format_axis_label("dimension", "best", len(columns), len(names)), **style)
    ax.set_ylabel(_format_axis_label("community", "largest", len(rows), len(community_names)), **style)
    ax.tick_params(length=0, labelsize=7 if max(f1.shape) > 20 else 9, labelcolor=palette.INK)
    ax.spines[:].set_visible(False)
    ax.set_title(side.capitalize(), fontsize=11, color=palette.INK)
    return ax


def plot_input_weights(description: Row, *, ax: Axes | None = None) -> Axes:
    """Draw an input dimension's weight in the output dimensions, from `describe_input_dimension`."""
    ax, rows = _resolve_axes(ax), description["feeds"]
    weights = [row["weight"] for row in rows]
    colors = [palette.POSITIVE if weight > 0 else palette.NEGATIVE for weight in weights]
    bars = ax.barh(range(len(rows)), weights, 0.65, color=colors)
    ax.bar_label(bars, fmt="%.3f", padding=3, size=8, color=palette.INK)
    labels = [
        truncate_text(row["dimension"], 20)
        + (f" ({format_community_name(row['community'], 22)})" if row["community"] else "")
        for row in rows
    ]
    ax.set_yticks(range(len(rows)), labels, **LITERAL_TEXT)
    limit = 1.5 * max(map(abs, weights), default=1)
    ax.set(xlim=(-limit, limit), ylim=(max(len(rows), 4) - 0.5, -0.5), xticks=[], frame_on=False)
    ax.axvline(0, color=palette.MUTED, linewidth=0.8)
    ax.tick_params(length=0, labelsize=9, labelcolor=palette.INK)
    ax.set_xlabel("weight in the dimension's unit direction", fontsize=10, color=palette.MUTED)
    ax.set_title(f"Output dimensions that {description['dimension']} feeds", fontsize=11, color=palette.INK)
    return ax


def _resolve_axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _format_axis_label(noun: str, criterion: str, n_shown: int, n_total: int) -> str:
    return noun if n_shown == n_total else f"{noun} ({criterion} {n_shown} of {n_total:,})"


def _to_coordinates(points: Points) -> NDArray[np.floating]:
    return np.stack([points.real, points.imag], axis=-1)


def _draw_discs(ax: Axes, analysis: RunAnalysis, plot_data: PlotData) -> None:
    """Draw the discs and, if the nodes are a sample, the links between discs. Set the axis limits."""
    centers, diameters = _to_coordinates(plot_data.centers), 2.04 * plot_data.radii
    if len(plot_data.nodes) < analysis.graph.n_nodes and len(plot_data.disc_links):
        widths = 2.5 * np.sqrt(plot_data.disc_link_counts / plot_data.disc_link_counts.max())
        segments: Any = centers[plot_data.disc_links]
        ax.add_collection(
            LineCollection(segments, linewidths=widths, colors=palette.FAINT, alpha=0.4, zorder=0)
        )
    style: dict[str, Any] = {"units": "xy", "facecolors": palette.DISC, "alpha": 0.85, "zorder": 1}
    ax.add_collection(
        EllipseCollection(diameters, diameters, 0, offsets=centers, offset_transform=ax.transData, **style)
    )
    low = (centers - diameters[:, None] / 2).min(axis=0) - 0.02
    high = (centers + diameters[:, None] / 2).max(axis=0) + 0.02
    ax.set(
        xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal", xticks=[], yticks=[], frame_on=False
    )


def _draw_edges(
    ax: Axes, plot_data: PlotData, selection: NDArray, colors: Any, opacity_scale: float, **style: Any
) -> None:
    """Draw the edges in `selection`. Opacity falls with their number and length, to limit overplotting."""
    endpoints = plot_data.points[plot_data.edges[selection]]
    if not len(endpoints):
        return
    lengths = np.abs(endpoints[:, 0] - endpoints[:, 1]) / plot_data.radii.max()
    opacity = np.clip(opacity_scale * 25 / np.sqrt(len(endpoints)) / np.maximum(lengths, 0.5), 0.02, 1)
    segments: Any = _to_coordinates(endpoints)
    style["rasterized"] = len(plot_data.edges) > _MAX_VECTOR_EDGES
    rgb = np.broadcast_to(to_rgba_array(colors)[:, :3], (len(endpoints), 3))
    ax.add_collection(
        LineCollection(segments, colors=np.column_stack([rgb, opacity]), **style), autolim=False
    )


def _draw_nodes(ax: Axes, plot_data: PlotData, color: Any, scale: float) -> None:
    area = (scale * min(0.62 * _compute_node_spacing(ax, plot_data), 12)) ** 2
    rasterized = len(plot_data.edges) > _MAX_VECTOR_EDGES
    x, y = _to_coordinates(plot_data.points).T
    ax.scatter(x, y, s=area, color=color, linewidths=0, zorder=3, rasterized=rasterized)


def _label_discs(ax: Axes, plot_data: PlotData, names: list[str]) -> None:
    box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "linewidth": 0, "alpha": 0.85}
    for disc in find_top_indices(plot_data.radii, _MAX_LABELED_DISCS):
        if plot_data.columns[disc] >= 0:
            x, y = _to_coordinates(plot_data.centers[disc])
            name = truncate_text(names[plot_data.columns[disc]], 20)
            ax.text(
                x,
                y,
                name,
                ha="center",
                va="center",
                fontsize=8,
                color=palette.INK,
                bbox=box,
                zorder=5,
                **LITERAL_TEXT,
            )


def _label_nodes(ax: Axes, plot_data: PlotData, ids: list[str]) -> None:
    style: dict[str, Any] = {"ha": "center", "fontsize": 6.5, "color": palette.INK, **LITERAL_TEXT}
    for node, (x, y) in zip(ids, _to_coordinates(plot_data.points), strict=True):
        ax.annotate(truncate_text(node, 14), (x, y), (0, 7), textcoords="offset points", zorder=5, **style)


def _compute_node_spacing(ax: Axes, plot_data: PlotData) -> float:
    """Return the typical distance between adjacent markers on `ax`, in points."""
    points_per_unit = min(ax.bbox.width, ax.bbox.height) / ax.figure.dpi * 72 / 2
    return points_per_unit * float(np.sqrt(np.pi * (plot_data.radii**2).sum() / len(plot_data.nodes)))


def _compute_line_width(ax: Axes, plot_data: PlotData) -> float:
    return float(np.clip(0.07 * _compute_node_spacing(ax, plot_data), 0.25, 1))
