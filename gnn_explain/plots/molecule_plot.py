"""Explanations of molecules, drawn on their structural formulas."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from embinterp.utils import palette
from embinterp.utils.formatting import truncate_text
from gnn_explain.errors import SettingsError
from gnn_explain.plots.labels import Labeler
from gnn_explain.plots.molecules import Structure, compute_structure
from gnn_explain.plots.options import MoleculeLike
from gnn_explain.plots.protocols import Array, ExplanationLike
from gnn_explain.plots.subgraph import normalize_scores, select_subgraph

_MAX_GRID_SIZE = 60
_CELL_INCHES = 3.0


def plot_molecule_grid(
    explanations: Sequence[ExplanationLike],
    molecules: Sequence[MoleculeLike] | Mapping[int, MoleculeLike],
    *,
    class_names: Sequence[str] | None = None,
    n_columns: int = 4,
) -> Figure:
    """Draw up to 60 graph explanations as a grid of structural formulas, each with its own color scale.

    Parameters
    ----------
    explanations
        Explanations of graphs.
    molecules
        A SMILES string or an RDKit molecule for each graph of the data set, indexed like the targets.
    class_names
        The name of each class.
    n_columns
        The maximum number of molecules in a row.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    SettingsError
        If the number of explanations or `n_columns` is out of range.
    InputError
        If a molecule does not match its graph.

    Examples
    --------
    >>> figure = plot_molecule_grid(explanations, ["CCO", "c1ccccc1"])  # doctest: +SKIP
    """
    if not 1 <= len(explanations) <= _MAX_GRID_SIZE or n_columns < 1:
        raise SettingsError(
            f"a grid takes 1 to {_MAX_GRID_SIZE} explanations and n_columns of 1 or more, "
            f"but got {len(explanations):,} and {n_columns}"
        )
    n_columns = min(n_columns, len(explanations))
    n_rows = -(-len(explanations) // n_columns)
    height = _CELL_INCHES * n_rows + 0.8
    figure = Figure(figsize=(_CELL_INCHES * n_columns, height))
    cells = figure.add_gridspec(
        n_rows, n_columns, left=0.01, right=0.99, bottom=0.45 / height, top=1 - 0.35 / height, wspace=0.04
    )
    for index, explanation in enumerate(explanations):
        ax, labeler = figure.add_subplot(cells[index]), Labeler(explanation, class_names)
        draw_structure(ax, explanation, compute_structure(molecules[explanation.target], explanation))
        title = truncate_text(f"{labeler.format_target()}: {labeler.format_prediction()}", 42)
        ax.set_title(title, size=9, color=palette.INK, parse_math=False)
    figure.legend(handles=create_legend_handles(), loc="lower center", ncols=2, frameon=False)
    return figure


def draw_structure(ax: Axes, explanation: ExplanationLike, structure: Structure) -> None:
    """Draw `structure` over highlights of the edge scores, or of the node scores if there are no others."""
    points = structure.points
    box = ax.get_window_extent()
    extent = np.array([np.ptp(points.real), np.ptp(points.imag)]) + 1.4
    size_in_points = np.array([box.width, box.height]) * 72 / ax.figure.dpi
    bond_length = min((size_in_points / extent).min(), 60)
    center = np.array([points.real.min() + points.real.max(), points.imag.min() + points.imag.max()]) / 2
    x_limits, y_limits = (center + np.outer([-0.5, 0.5], size_in_points / bond_length)).T
    ax.set(xlim=x_limits, ylim=y_limits, aspect="equal")
    ax.set_axis_off()

    subgraph = select_subgraph(explanation, None, len(points))
    if explanation.edge_scores is not None:
        scores = normalize_scores(subgraph.edge_scores)
        order = np.argsort(np.abs(scores))
        segments = _to_coordinates(points[subgraph.nodes[subgraph.endpoints.T[order]]])
        colors = _compute_highlight_colors(scores[order])
        ax.add_collection(
            LineCollection(list(segments), colors=colors, lw=0.42 * bond_length, capstyle="round")
        )
    else:
        offsets = _to_coordinates(points[subgraph.nodes])
        colors = _compute_highlight_colors(normalize_scores(subgraph.node_scores))
        ax.add_collection(
            EllipseCollection(
                0.8, 0.8, 0, units="xy", offsets=offsets, offset_transform=ax.transData, fc=colors
            )
        )
    for is_dashed, linestyle in ((False, "-"), (True, (0, (2, 2)))):
        lines = list(_to_coordinates(structure.lines[structure.is_dashed == is_dashed]))
        ax.add_collection(
            LineCollection(
                lines, colors=palette.INK, lw=0.4 + bond_length / 45, ls=linestyle, capstyle="round", zorder=3
            )
        )
    for point, element, label in zip(points, structure.elements, structure.labels, strict=True):
        if label:
            color = palette.ELEMENTS.get(element, (palette.INK,))[0]
            ax.text(
                point.real,
                point.imag,
                label,
                color=color,
                size=0.4 * bond_length,
                weight="bold",
                ha="center",
                va="center_baseline",
            )
    for point in points[explanation.centers]:
        ax.scatter(
            point.real, point.imag, (0.75 * bond_length) ** 2, fc="none", ec=palette.INK, lw=1.5, zorder=4
        )


def create_legend_handles() -> list[Patch]:
    colors = _compute_highlight_colors(np.array([1, -1]))
    labels = ("supports the prediction", "opposes it")
    return [Patch(color=color, label=label) for color, label in zip(colors, labels, strict=True)]


def _compute_highlight_colors(scores: Array) -> Array:
    """Return opaque tints, since overlapping translucent highlights would darken at shared atoms."""
    colors = to_rgba_array([palette.NEGATIVE, palette.POSITIVE])[(scores > 0).astype(int)]
    return 1 - 0.5 * np.abs(scores)[:, None] * (1 - colors)


def _to_coordinates(points: Array) -> Array:
    return np.stack([points.real, points.imag], axis=-1)
