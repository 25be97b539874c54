"""The figure of a benchmark result."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from embinterp.utils.formatting import truncate_text
from embinterp.utils.palette import CATEGORIES, FAINT, INK, MUTED, NO_GROUP

_TITLES = {
    "auc": "Planted edges, AUC ↑",
    "f1": "F1 ↑",
    "precision": "Precision ↑",
    "recall": "Recall ↑",
    "rdt_fidelity": "RDT-fidelity ↑",
    "comprehensiveness": "Comprehensiveness ↑",
    "sufficiency": "Sufficiency ↓",
    "sparsity": "Sparsity ↓",
    "seconds": "Seconds ↓",
}


def bench_plot(result: Mapping[str, Any]) -> Figure:
    """Draw one panel for each metric of a `bench` result, with the methods ranked by the first.

    Bars are means, and whiskers are standard deviations. The dashed line is `random`. Tuned rows are orange.

    Parameters
    ----------
    result
        The return value of `bench`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from gnn_explain import bench
    >>> bench_plot(bench("ba-2motifs", ["saliency"])).savefig("bench.png")  # doctest: +SKIP
    """
    rows = result["methods"]
    measured = {name for row in rows.values() for name in row if _get_mean_and_std(row, name)[0] is not None}
    metrics = [name for name in _TITLES if name in measured] + sorted(measured - set(_TITLES))
    labels = sorted(
        rows, key=lambda label: (label == "random", -(_get_mean_and_std(rows[label], metrics[0])[0] or 0))
    )
    colors = [NO_GROUP if label == "random" else CATEGORIES[rows[label]["tuned"]] for label in labels]

    figure = Figure(figsize=(2 + 1.9 * len(metrics), 1.6 + 0.3 * len(labels)), layout="constrained")
    axes = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
    for ax, metric in zip(axes, metrics, strict=True):
        means, deviations = np.array([_get_mean_and_std(rows[label], metric) for label in labels], float).T
        _draw_panel(ax, metric, means, deviations, colors)
        if labels[-1] == "random" and metric != "seconds":
            ax.axvline(means[-1], color=MUTED, lw=0.8, ls="--", zorder=0)
    axes[0].set_yticks(range(len(labels)), [truncate_text(label, 40) for label in labels], parse_math=False)
    axes[0].set_ylim(len(labels) - 0.5, -0.5)

    accuracy, seeds = result["model"]["accuracy"]["mean"], len(result["seeds"])
    title = f"{result['benchmark']}: {result['targets']:,} targets, model accuracy {accuracy:.2f}"
    figure.suptitle(title, color=INK, parse_math=False)
    notes = [
        f"Whiskers: standard deviation over {f'{seeds} seeds' if seeds > 1 else 'targets'}",
        "Dashed: random",
    ]
    notes += ["Orange: tuned for this benchmark"] * any(row["tuned"] for row in rows.values())
    notes += ["Sparsity is a fraction for hard masks, and an entropy for soft ones"] * (
        "sparsity" in measured
    )
    figure.supxlabel(". ".join(notes) + ".", size=8, color=MUTED, wrap=True)
    return figure


def _get_mean_and_std(row: Mapping[str, Any], metric: str) -> tuple[float | None, float | None]:
    summary = row.get(metric)
    return (summary.get("mean"), summary.get("std")) if isinstance(summary, Mapping) else (None, None)


def _draw_panel(ax: Axes, metric: str, means: np.ndarray, deviations: np.ndarray, colors: list[str]) -> None:
    positions = np.arange(len(means))
    if metric == "seconds":  # bars have no baseline on a logarithmic scale
        ax.scatter(means, positions, color=colors)
        ax.set_xscale("log")
        ax.minorticks_off()
    else:
        ax.barh(positions, means, 0.65, color=colors, xerr=deviations, error_kw={"ecolor": INK, "lw": 0.7})
    ax.margins(x=0.3)
    for position, (mean, end) in enumerate(
        zip(means, np.fmax(means + deviations * (metric != "seconds"), 0), strict=True)
    ):
        if not np.isnan(mean):
            text = f"{mean:.2f}" if abs(mean) < 100 else f"{mean:,.0f}"
            text_box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
            ax.annotate(
                text, (end, position), (5, 0), textcoords="offset points", va="center", size=8, bbox=text_box
            )
    ax.set_title(_TITLES.get(metric, metric.replace("_", " ")), size=9.5, loc="left", color=INK)
    ax.spines[["top", "right", "left"]].set_visible(False)
    ax.spines["bottom"].set_color(FAINT)
    ax.tick_params(axis="x", labelsize=8, colors=MUTED)
    ax.tick_params(axis="y", length=0)
