"""The plot of one explanation on the subgraph around its target."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke

from embinterp.utils import palette
from embinterp.utils.escaping import escape_control_characters
from embinterp.utils.formatting import truncate_text
from gnn_explain.errors import SettingsError
from gnn_explain.plots.labels import Labeler, find_type_indices, get_category_index
from gnn_explain.plots.layout import compute_layout, read_positions
from gnn_explain.plots.molecule_plot import create_legend_handles, draw_structure
from gnn_explain.plots.molecules import compute_structure
from gnn_explain.plots.options import MoleculeLike, Names, Positions
from gnn_explain.plots.protocols import Array, ExplanationLike
from gnn_explain.plots.subgraph import DrawnSubgraph, normalize_scores, select_subgraph

_TYPE_MARKERS = "os^DvhP"
_MIN_RELATIVE_SCORE = 0.02
_MAX_LEGEND_GROUPS = 12
_AXES_RECTANGLE = (0.03, 0.13, 0.94, 0.77)  # fixed, since an automatic layout doubles the drawing time


def plot_ego_graph(
    explanation: ExplanationLike,
    *,
    hops: int | None = None,
    max_nodes: int = 40,
    class_names: Sequence[str] | None = None,
    node_names: Names | None = None,
    pos: Positions | None = None,
    molecule: MoleculeLike | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the scores of an explanation on its computation graph.

    Red edges support the prediction and blue edges oppose it, with widths that follow their scores. Both
    directions are drawn as one line, and an edge that exists in one direction only has an arrow. Node areas
    follow the absolute node scores, and a blue outline marks a node that opposes the prediction. The fill is
    the true class. In a heterogeneous graph, the shape and the fill are the node type. A link is drawn as a
    dashed line, with its highest-scoring paths shaded.

    Parameters
    ----------
    explanation
        The explanation to draw.
    hops, max_nodes, class_names, node_names, pos, molecule, ax
        See `PlotOptions`.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    SettingsError
        If `hops` or `max_nodes` is out of range, or `pos` or a list of names is incomplete.
    InputError
        If `molecule` does not match the graph.
    """
    if max_nodes < 2:
        raise SettingsError(f"max_nodes must be 2 or more, but got {max_nodes}")
    if hops is not None and hops < 0:
        raise SettingsError(f"hops must be 0 or more, but got {hops}")
    labeler = Labeler(explanation, class_names, node_names)
    if ax is None:
        ax = Figure(figsize=(9, 7)).add_axes(_AXES_RECTANGLE)
    notes = [explanation.method, *["partial"] * explanation.partial]
    handles: list[Any]
    if molecule is not None:
        atoms = np.arange(sum(explanation.node_types.values()))
        atom_points = None if pos is None else read_positions(pos, atoms, explanation.node_types)
        draw_structure(ax, explanation, compute_structure(molecule, explanation, atom_points))
        handles = create_legend_handles()
    else:
        subgraph = select_subgraph(explanation, hops, max_nodes)
        points = (
            compute_layout(subgraph)
            if pos is None
            else read_positions(pos, subgraph.nodes, explanation.node_types)
        )
        coordinates = np.column_stack([points.real, points.imag])
        handles = _draw_edges(ax, subgraph, coordinates)
        if explanation.task == "link":
            handles += _draw_link(ax, subgraph, coordinates)
        handles += _draw_nodes(ax, labeler, subgraph, coordinates)
        if len(subgraph.nodes) < subgraph.candidate_count:
            notes.append(f"{len(subgraph.nodes)} of {subgraph.candidate_count:,} nodes")
        ax.set_axis_off()
        ax.margins(0.08)
        if pos is not None:
            ax.set_aspect("equal", "datalim")

    title = truncate_text(f"{labeler.format_target()}: {labeler.format_prediction()}", 90)
    ax.set_title(f"{title}\n{', '.join(notes)}", color=palette.INK, parse_math=False)
    if handles:
        legend = ax.legend(
            handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=5, frameon=False, fontsize=9
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    return ax.get_figure(root=True)  # type: ignore[return-value]


def _draw_edges(ax: Axes, subgraph: DrawnSubgraph, coordinates: Array) -> list[Line2D]:
    """Draw the edges, the strongest last, and return their legend handles."""
    order = np.argsort(np.abs(subgraph.edge_scores), kind="stable")
    scores, segments = normalize_scores(subgraph.edge_scores[order]), coordinates[subgraph.endpoints.T[order]]
    colors = np.select(
        [scores >= _MIN_RELATIVE_SCORE, scores <= -_MIN_RELATIVE_SCORE],
        [palette.POSITIVE, palette.NEGATIVE],
        palette.FAINT,
    ).tolist()
    ax.add_collection(
        LineCollection(list(segments), colors=colors, lw=0.6 + 6 * abs(scores), alpha=0.8, zorder=1)
    )
    for index in np.flatnonzero(subgraph.is_directed[order]):
        start, end = segments[index]
        middle, size = (start + end) / 2, 20 + 22 * abs(scores[index])
        style = {
            "arrowstyle": "-|>",
            "color": colors[index],
            "lw": 0,
            "mutation_scale": size,
            "shrinkA": 0,
            "shrinkB": 0,
        }
        ax.annotate("", middle + (end - start) / 20, middle, arrowprops=style, zorder=1)
    labels = {palette.POSITIVE: "supporting edge", palette.NEGATIVE: "opposing edge"}
    return [
        Line2D([], [], color=color, lw=3, label=label) for color, label in labels.items() if color in colors
    ]


def _draw_link(ax: Axes, subgraph: DrawnSubgraph, coordinates: Array) -> list[Line2D]:
    """Draw the explained link and shade its paths, and return their legend handles."""
    handles = ax.plot(
        *coordinates[subgraph.centers].T, color=palette.INK, lw=2, ls="--", zorder=1.5, label="explained link"
    )
    if segments := [coordinates[list(pair)] for path in subgraph.paths for pair in pairwise(path)]:
        ax.add_collection(LineCollection(segments, colors="#fde7b0", lw=16, capstyle="round", zorder=0))
        handles.append(Line2D([], [], color="#fde7b0", lw=9, label="strongest paths"))
    return handles


def _draw_nodes(ax: Axes, labeler: Labeler, subgraph: DrawnSubgraph, coordinates: Array) -> list[Line2D]:
    """Draw and label the nodes, and return their legend handles."""
    node_types = labeler.explanation.node_types
    is_heterogeneous = "" not in node_types
    groups = find_type_indices(node_types, subgraph.nodes) if is_heterogeneous else subgraph.node_classes
    is_center = np.isin(np.arange(len(groups)), subgraph.centers)
    # The endpoints of a link are its subject, not evidence about it.
    scores = normalize_scores(subgraph.node_scores * ~(is_center & (labeler.explanation.task == "link")))
    areas = np.maximum(
        70 + 500 * abs(scores) if scores.any() else np.full(len(scores), 140.0), 330 * is_center
    )
    is_opposing = (scores <= -_MIN_RELATIVE_SCORE) & ~is_center
    outlines = np.select([is_center, is_opposing], [palette.INK, palette.NEGATIVE], "white")
    outline_widths = np.where(is_center | is_opposing, 2.5, 0.8)

    handles: list[Line2D] = []
    for group in np.unique(groups).tolist():
        marker = _TYPE_MARKERS[group % len(_TYPE_MARKERS)] if is_heterogeneous else "o"
        color = palette.NO_GROUP if group < 0 else palette.CATEGORIES[get_category_index(group)]
        rows = groups == group
        x, y = coordinates[rows].T
        ax.scatter(
            x,
            y,
            areas[rows],
            fc=(color, 1),
            marker=marker,
            ec=outlines[rows],
            lw=outline_widths[rows],
            zorder=2,
        )
        if group >= 0 and len(handles) < _MAX_LEGEND_GROUPS:
            name = (
                escape_control_characters(list(node_types)[group])
                if is_heterogeneous
                else labeler.format_class(group)
            )
            handles.append(
                Line2D([], [], ls="", marker=marker, ms=9, color=color, label=truncate_text(name, 22))
            )
    for is_present, color, label in (
        (is_center.any(), palette.INK, "target"),
        (is_opposing.any(), palette.NEGATIVE, "opposing node"),
    ):
        if is_present:
            handles.append(
                Line2D([], [], ls="", marker="o", ms=9, mfc="white", mec=color, mew=2.5, label=label)
            )

    is_emphasized = is_center | np.isin(
        np.arange(len(groups)), [node for path in subgraph.paths for node in path]
    )
    for node, point, area, is_bold in zip(
        subgraph.nodes.tolist(), coordinates, areas, is_emphasized, strict=True
    ):
        ax.annotate(
            truncate_text(labeler.format_node(node), 32),
            point,
            (0, np.sqrt(area) / 2 + 4),
            textcoords="offset points",
            ha="center",
            color=palette.INK,
            size=9.5 if is_bold else 7.5,
            weight="bold" if is_bold else "normal",
            zorder=4 if is_bold else 3,
            path_effects=[withStroke(linewidth=2.5, foreground="white")] if is_bold else None,
            parse_math=False,
        )
    return handles
