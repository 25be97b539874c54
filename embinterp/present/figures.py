"""Multi-panel figures, composed of the panels in `plots`. None modifies the state of pyplot."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap
from matplotlib.figure import Figure, FigureBase

from embinterp.analysis.inspection import describe_input_dimension
from embinterp.analysis.run_analysis import SIDES, RunAnalysis
from embinterp.analysis.statements import list_caveats
from embinterp.analysis.summaries import build_match_row, find_best_communities, sort_communities_by_size
from embinterp.analysis.top_k import find_top_indices
from embinterp.errors import SettingsError
from embinterp.present import plots
from embinterp.present.figure_file import NotebookFigure, check_figure_path, save_figure
from embinterp.present.plot_data import describe_sample
from embinterp.utils import palette
from embinterp.utils.formatting import format_community_name

KINDS = ("overview", "importance", "heatmap", "graph")

_DEFAULT_PANELS = 5
_MAX_PANELS = 12
_FED_DIMENSIONS = 10
_FED_PANELS = 2


def draw_figure(
    analysis: RunAnalysis,
    kind: str,
    path: Path | None,
    dims: Sequence[int | str],
    color: str,
    overwrite: bool,
) -> Figure:
    """Implement `Run.plot`, which documents the parameters."""
    if kind not in KINDS:
        raise SettingsError(f"kind must be one of {', '.join(KINDS)}, but got {kind!r}")
    if path:
        check_figure_path(path)
    if len(dims) > _MAX_PANELS:
        raise SettingsError(f"dims may name at most {_MAX_PANELS} dimensions, but got {len(dims)}")
    dimensions = [analysis.find_dimension(dim) for dim in dims]
    sides, columns = {side for side, _ in dimensions}, [column for _, column in dimensions]
    if len(sides) > 1:
        raise SettingsError(f"dims must be all input or all output dimensions, but got {list(dims)}")

    if "input" in sides and kind in ("overview", "importance"):
        figure = _draw_input_figure(analysis, columns)
    else:
        figure = _draw_output_figure(analysis, kind, columns, color)
    notes = [
        *list_caveats(analysis, with_labels=False),
        None if kind == "heatmap" else describe_sample(analysis),
    ]
    if any(notes):
        figure.supxlabel("\n".join(filter(None, notes)), fontsize=9, color=palette.MUTED, wrap=True)
    if path:
        save_figure(figure, path, overwrite)
    return figure


def _draw_output_figure(analysis: RunAnalysis, kind: str, columns: list[int], color: str) -> Figure:
    columns = columns or _select_default_columns(analysis)
    heatmap_height = 2 + 0.13 * min(len(analysis.communities.names), plots.HEATMAP_ROWS)
    sizes = {
        "overview": (13, 11.5 + heatmap_height),
        "importance": (1.4 + 2.4 * len(columns), 5),
        "heatmap": (13, heatmap_height),
        "graph": (10, 7.5),
    }
    figure = NotebookFigure(figsize=sizes[kind], layout="compressed" if kind == "graph" else "constrained")
    parts: dict[str, FigureBase] = {kind: figure}
    if kind == "overview":
        subfigures = figure.subfigures(
            3, 1, squeeze=False, height_ratios=[6.5, 5, heatmap_height], hspace=0.03
        )
        parts = dict(zip(("graph", "importance", "heatmap"), np.ravel(subfigures), strict=True))
    if "graph" in parts:
        plots.plot_graph(analysis, color, ax=parts["graph"].subplots())
    if "importance" in parts:
        _draw_importance_grid(parts["importance"], analysis, columns)
    if "heatmap" in parts:
        _draw_heatmaps(parts["heatmap"], analysis)
    return figure


def _draw_input_figure(analysis: RunAnalysis, input_columns: list[int]) -> Figure:
    """Draw a row per input dimension: its edges, its weights, and the edges of the dimensions it feeds."""
    descriptions = [describe_input_dimension(analysis, column, _FED_DIMENSIONS) for column in input_columns]
    figure = NotebookFigure(figsize=(14, 0.3 + 3.3 * len(descriptions)), layout="constrained")
    axes = figure.subplots(len(descriptions), 2 + _FED_PANELS, squeeze=False)
    for (input_ax, weights_ax, *output_axes), description in zip(axes, descriptions, strict=True):
        plots.plot_importance(analysis, description["column"], "input", ax=input_ax)
        input_ax.set_title("Input", fontsize=11, color=palette.INK)
        plots.plot_input_weights(description, ax=weights_ax)
        for ax, row in zip(output_axes, description["feeds"], strict=False):
            plots.plot_importance(analysis, row["column"], "output", ax=ax)
            ax.set_title(f"Output, weight {row['weight']:.3f}", fontsize=11, color=palette.INK)
        for ax in output_axes[len(description["feeds"]) :]:
            ax.set_axis_off()
    _add_colorbar(figure, axes, plots.IMPORTANCE_COLORS, "edge importance", ["low", "high"])
    return figure


def _select_default_columns(analysis: RunAnalysis) -> list[int]:
    """Return the best dimensions of the largest communities, then the dimensions with the most nodes."""
    best_columns = analysis.get_dimension_sets().best_columns[sort_communities_by_size(analysis)].tolist()
    sizes = analysis.dimension_sizes * analysis.is_named
    largest_columns = [
        column for column in find_top_indices(sizes, _DEFAULT_PANELS).tolist() if sizes[column]
    ]
    return list(dict.fromkeys(best_columns + largest_columns))[:_DEFAULT_PANELS] or [0]


def _draw_importance_grid(figure: FigureBase, analysis: RunAnalysis, columns: list[int]) -> None:
    """Draw each output dimension below the input dimension that best matches the same community."""
    axes = figure.subplots(2, len(columns), squeeze=False)
    n_input_dims = analysis.base.n_dims
    # If there are enough panels for all input dimensions, unused ones take precedence.
    unused_bonus = np.full(n_input_dims, n_input_dims <= len(columns))
    communities = find_best_communities(analysis, columns)
    for (input_ax, output_ax), column, community in zip(axes.T, columns, communities, strict=True):
        plots.plot_importance(analysis, column, "output", ax=output_ax)
        if community is None:
            plots.plot_importance(analysis, column % n_input_dims, "input", ax=input_ax)
            continue
        input_column = int((analysis.get_matches("input").f1[community] + unused_bonus).argmax())
        unused_bonus[input_column] = False
        plots.plot_importance(analysis, input_column, "input", ax=input_ax)
        name = format_community_name(analysis.communities.names[community], plots.NAME_LENGTH - 4)
        input_ax.set_title(name, fontsize=11, color=palette.INK, **plots.LITERAL_TEXT)
        for ax, side, side_column in zip((input_ax, output_ax), SIDES, (input_column, column), strict=True):
            f1 = build_match_row(analysis, community, side_column, side)["f1"]
            ax.xaxis.label.set_text(f"{ax.get_xlabel()} · F1 {f1:.2f}")
    for ax, side in zip(axes[:, 0], SIDES, strict=True):
        ax.set_ylabel(side.capitalize(), fontsize=12, color=palette.INK, weight="bold", labelpad=8)
    _add_colorbar(figure, axes, plots.IMPORTANCE_COLORS, "edge importance", ["low", "high"])


def _draw_heatmaps(figure: FigureBase, analysis: RunAnalysis) -> None:
    axes = figure.subplots(1, 2)
    for ax, side in zip(axes, SIDES, strict=True):
        plots.plot_heatmap(analysis, side, ax=ax)
    axes[1].set(yticks=[], ylabel="")
    _add_colorbar(figure, axes, plots.MATCH_COLORS, "F1", ["0", "1"])


def _add_colorbar(
    figure: FigureBase, axes: np.ndarray, colormap: Colormap, label: str, tick_labels: list[str]
) -> None:
    bar = figure.colorbar(
        ScalarMappable(cmap=colormap), ax=axes, shrink=0.5, aspect=22, pad=0.02, panchor=False
    )
    bar.set_ticks([0, 1], labels=tick_labels, fontsize=9, color=palette.MUTED)
    bar.set_label(label, fontsize=9, color=palette.MUTED, labelpad=2 - 4 * len(tick_labels[1]))
    bar.ax.tick_params(length=0)
    bar.ax.spines[:].set_visible(False)
