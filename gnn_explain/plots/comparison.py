"""The ranking of explanation methods as a figure."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator

from embinterp.utils.palette import CATEGORIES, FAINT, INK, MUTED

_PANEL_TITLES = {
    "comprehensiveness": "Comprehensiveness\nhigher is better",
    "sufficiency": "Sufficiency\nlower is better",
    "seed_agreement": "Top five shared\nbetween seeds",
    "seconds_per_target": "Milliseconds\nper target",
}
_COLORS = {"better than random": CATEGORIES[0], "not shown to be better": CATEGORIES[1], "random": MUTED}


def plot_comparison(comparison: Mapping[str, Any]) -> Figure:
    """Draw `Comparison.to_dict()`: a panel per metric, and a row of panels per kind of removal."""
    groups: dict[str, list[Mapping[str, Any]]] = {}
    for summary in comparison["methods"]:
        groups.setdefault(summary["removed"], []).append(summary)
    heights = [len(summaries) + 0.4 for summaries in groups.values()]
    figure = Figure(figsize=(10, 1.5 + 0.28 * sum(heights)), layout="constrained")
    grid = figure.subplots(
        len(groups),
        4,
        sharex="col",
        sharey="row",
        squeeze=False,
        height_ratios=heights,
        width_ratios=[3, 3, 2, 2],
    )
    for axes, (removed, summaries) in zip(grid, groups.items(), strict=True):
        for ax, metric in zip(axes, _PANEL_TITLES, strict=True):
            _draw_panel(ax, metric, summaries)
        axes[0].set_yticks(
            range(len(summaries)), [summary["name"] for summary in summaries], parse_math=False
        )
        axes[0].set_ylim(len(summaries) - 0.3, -0.7)
        axes[-1].set_ylabel(removed, color=MUTED, rotation=0, ha="left", va="center")
        axes[-1].yaxis.set_label_position("right")
    for ax, title in zip(grid[0], _PANEL_TITLES.values(), strict=True):
        ax.set_title(title, size=9.5, loc="left", color=INK)

    count, task = comparison["target_count"], comparison["task"]
    figure.suptitle(
        f"Faithfulness on {count:,} {task}{'s' * (count != 1)}, with 95% confidence intervals", color=INK
    )
    handles = [
        Line2D([], [], marker="o", ls="", color=color, label=label) for label, color in _COLORS.items()
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=3, frameon=False, fontsize=9)
    return figure


def _draw_panel(ax: Axes, metric: str, summaries: Sequence[Mapping[str, Any]]) -> None:
    for row, summary in enumerate(summaries):
        is_baseline = summary["name"].startswith("random")
        color = list(_COLORS.values())[2 if is_baseline else int(not summary["beats_random"])]
        value = summary[metric]
        if isinstance(value, Mapping):
            ax.plot(np.array([value["low"], value["high"]], float), [row, row], color=color, lw=1.5)
            value = value["mean"]
            if is_baseline:
                ax.axvline(value, color=MUTED, lw=0.8, ls="--", zorder=1)
        ax.plot(value * (1_000 if metric == "seconds_per_target" else 1), row, "o", color=color, ms=6)
    if metric == "seed_agreement":
        ax.set_xlim(-0.06, 1.06)
    elif metric == "seconds_per_target":
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(numticks=6))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.minorticks_off()
        ax.margins(x=0.15)
    ax.grid(axis="y", color=FAINT, lw=0.5)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(FAINT)
    ax.tick_params(axis="x", labelsize=8, colors=MUTED)
    ax.tick_params(axis="y", length=0)
