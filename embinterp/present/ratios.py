"""The ratio curves of `evaluate`: output ÷ input over the number of dimensions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from embinterp.analysis.statements import describe_structure
from embinterp.core.node_ids import build_unknown_name_error
from embinterp.utils import palette

if TYPE_CHECKING:
    from pandas import DataFrame

_TITLES = {
    "community_f1": "Community F1",
    "dimension_f1": "Dimension F1",
    "accuracy": "Label accuracy",
    "auc": "Link AUC, inner product",
    "auc_cosine": "Link AUC, cosine",
    "ap": "Average precision, inner product",
    "ap_cosine": "Average precision, cosine",
}
_STYLES = {"default": (palette.CATEGORIES[0], "o", 0.98), "published": (palette.CATEGORIES[1], "s", 1.02)}


def plot_ratios(results: DataFrame, measure: str = "community_f1", *, ax: Axes | None = None) -> Axes:
    """Draw each objective's `measure` ÷ the input's by dimension count, with one standard deviation.

    Parameters
    ----------
    results
        The result of `embinterp.evaluate`.
    measure
        A score that has a `_ratio` column in `results`.
    ax
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    Axes

    Raises
    ------
    UnknownNameError
        If `measure` has no ratio.

    Examples
    --------
    >>> import embinterp
    >>> plot_ratios(embinterp.evaluate("ring-of-cliques:4x8", dims=4, repeats=1), "auc").get_xlabel()
    'dimensions'
    """
    if measure not in _TITLES:
        raise build_unknown_name_error("measure", measure, list(_TITLES))
    if ax is None:
        ax = Figure(layout="constrained").subplots()
    ax.axhline(1, color=palette.MUTED, linewidth=1, linestyle="--", label="input")
    ticks: dict[float, str] = {}
    for method, (color, marker, x_offset) in _STYLES.items():
        by_width = results[results["method"] == method].groupby("dims", sort=False)
        widths = by_width["width"].mean().sort_values()
        ratios = by_width[f"{measure}_ratio"].agg(["mean", "std"]).loc[widths.index]
        ax.errorbar(
            widths * x_offset,  # separates the two error bars
            ratios["mean"],
            ratios["std"].fillna(0),
            color=color,
            marker=marker,
            capsize=3,
            label=method,
        )
        ticks |= {
            width: f"auto ({width:.0f})" if dims == "auto" else str(dims) for dims, width in widths.items()
        }
    ax.set_xscale("log", base=2)
    ax.set_xticks(list(ticks), list(ticks.values()))
    ax.set_xlim(min(ticks) / 1.4, max(ticks) * 1.4)
    ax.minorticks_off()
    ax.set(xlabel="dimensions", ylabel="output ÷ input")
    ax.set_title(_TITLES[measure], loc="left", fontsize=11, color=palette.INK)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def draw_ratio_figure(results: DataFrame) -> Figure:
    """Draw a panel for each measure of interpretability and of link prediction, and for label accuracy."""
    figure = Figure(figsize=(14, 7), layout="constrained")
    axes = figure.subplots(2, 4)
    axes_by_measure = dict(zip(_TITLES, [*axes[0, :3], *axes[1]], strict=True))
    for measure, ax in axes_by_measure.items():
        if results[f"{measure}_ratio"].notna().any():
            plot_ratios(results, measure, ax=ax)
        else:
            ax.set_axis_off()
    axes[0, 3].set_axis_off()
    axes[0, 3].legend(*axes_by_measure["auc"].get_legend_handles_labels(), loc="center left", frameon=False)
    if (structure := results.attrs.get("structure")) and not structure["significant"]:
        figure.suptitle(describe_structure(structure))
    return figure
