"""Grids of small graphs: the examples of each concept, and the graphs generated for each class."""

import math
import re
from collections.abc import Sequence

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from embinterp.utils.formatting import truncate_text
from embinterp.utils.palette import CATEGORIES, INK, MUTED, NO_GROUP
from gnn_explain.plots.protocols import Array, ConceptLike, GeneratedLike

_MAX_CONCEPTS = 40
_MAX_FULL_SIZE_NODES = 14
_CAPTION_WIDTH = 2.5
"""The width of a concept's caption, in grid cells."""


def plot_concept_gallery(concepts: Sequence[ConceptLike], completeness: float = math.nan) -> Figure:
    """Draw a row for each of the 40 largest concepts: its name and scores, then its most central examples."""
    shown = concepts[:_MAX_CONCEPTS]
    n_rows, row_width = -(-len(shown) // 2), _CAPTION_WIDTH + max(len(concept.examples) for concept in shown)
    title = f"{len(concepts)} concepts" + (f", the largest {len(shown)} shown" * (len(shown) < len(concepts)))
    title += "" if math.isnan(completeness) else f", completeness {completeness:.2f}"
    figure, ax = _create_grid_axes(2 * row_width + 0.2, 1.1 * n_rows, 1.1, title)
    for index, concept in enumerate(shown):
        left, top = index // n_rows * (row_width + 0.2), -1.1 * (index % n_rows)
        purity = "" if math.isnan(concept.purity) else f", purity {concept.purity:.1f}"
        scores = f"class {concept.label} ({concept.share:.0%}), IoU {concept.iou:.2f}{purity}"
        caption = f"c{concept.number}: {concept.size:,} nodes"
        ax.text(left, top - 0.2, caption, color=_get_color(concept.number), weight="bold", size=11)
        terms = re.split(" (?=AND |OR )", concept.name, maxsplit=2)
        name = "\n".join(truncate_text(term, 40) for term in terms)
        ax.text(left, top - 0.48, name, color=INK, size=8.5, va="top", parse_math=False)
        ax.text(left, top - 0.39, scores, color=MUTED, size=8)
        for column, example in enumerate(concept.examples):
            center = np.array([left + _CAPTION_WIDTH + column + 0.5, top - 0.5])
            colors = [_get_color(concept_index) for concept_index in example.concepts]
            _draw_graph(
                ax, example.adjacency, center, colors, example.node_types, node_area=45, mark_first=True
            )
            if not example.complete:
                ax.text(center[0], top - 1.03, "truncated", color=MUTED, size=7, ha="center")
    note = "Each drawing surrounds the outlined node. Colors are concepts. Purity 0: identical examples."
    figure.text(0.5, 0.1 / figure.get_figheight(), note, ha="center", color=MUTED, size=8.5)
    return figure


def plot_generated_graphs(
    results: Sequence[GeneratedLike], feature_names: Sequence[str] | None = None
) -> Figure:
    """Draw each generated graph with its class and probability. Nodes with equal features share a color."""
    n_columns = min(len(results), 4)
    n_rows = -(-len(results) // n_columns)
    figure, ax = _create_grid_axes(n_columns, 1.1 * n_rows, 3, "Generated graph of each class")
    color_indices: dict[bytes, int] = {}
    for index, result in enumerate(results):
        graph, center = result.graph, np.array([index % n_columns + 0.5, -1.1 * (index // n_columns) - 0.5])
        adjacency = np.zeros((graph.num_nodes,) * 2)
        adjacency[tuple(graph.edge_index.numpy())] = 1
        rows = np.zeros(len(adjacency)) if graph.x is None else graph.x.double().numpy()
        colors = [_get_color(color_indices.setdefault(row.tobytes(), len(color_indices))) for row in rows]
        node_types = result.to_dict(feature_names)["types"]
        _draw_graph(ax, adjacency, center, colors, node_types, node_area=420, mark_first=False)
        caption = f"class {result.label}, p = {result.probability:.3f}" + " (partial)" * result.partial
        ax.text(center[0], center[1] - 0.58, caption, color=INK, ha="center")
    return figure


def _create_grid_axes(width: float, height: float, cell_inches: float, title: str) -> tuple[Figure, Axes]:
    """Create one axes for a grid of `width` by `height` cells, which draws faster than one axes per cell."""
    figure_width, figure_height = max(width * cell_inches + 0.4, 4.2), height * cell_inches + 0.8
    figure = Figure(figsize=(figure_width, figure_height))
    fraction = width * cell_inches / figure_width
    ax = figure.add_axes(((1 - fraction) / 2, 0.3 / figure_height, fraction, 1 - 0.8 / figure_height))
    ax.set(xlim=(0, width), ylim=(-height, 0))
    ax.set_axis_off()
    figure.suptitle(title, y=1 - 0.15 / figure_height, color=INK)
    return figure, ax


def _draw_graph(
    ax: Axes,
    adjacency: Array,
    center: Array,
    colors: list[str],
    node_types: list[str] | None,
    node_area: float,
    mark_first: bool,
) -> None:
    """Draw a graph in the cell around `center`. `mark_first` enlarges and outlines node 0."""
    layout = nx.kamada_kawai_layout(nx.from_numpy_array(adjacency))
    points = np.array(list(layout.values()))
    points -= (points.max(axis=0) + points.min(axis=0)) / 2
    points = center + 0.37 * points / (np.abs(points).max() or 1)
    ax.add_collection(LineCollection(list(points[np.argwhere(np.triu(adjacency))]), colors=NO_GROUP, lw=1))
    is_small = len(points) <= _MAX_FULL_SIZE_NODES
    areas = np.full(
        len(points),
        node_area * (1 + (mark_first and node_types is not None)) if is_small else node_area / 2.5,
    )
    areas[0] *= 1 + 0.7 * mark_first
    outlines = [INK if mark_first else "white", *["white"] * (len(points) - 1)]
    x, y = points[::-1].T  # node 0 is drawn last
    ax.scatter(x, y, areas[::-1], colors[::-1], edgecolors=outlines[::-1], linewidths=0.9, zorder=2)
    if node_types and (is_small or not mark_first):
        for (x, y), node_type in zip(points, node_types, strict=True):
            ax.text(
                x,
                y,
                truncate_text(node_type, 4),
                color="white",
                weight="bold",
                ha="center",
                va="center_baseline",
                size=5.5 if mark_first else 9,
                parse_math=False,
            )


def _get_color(index: int) -> str:
    return CATEGORIES[index % len(CATEGORIES)]
