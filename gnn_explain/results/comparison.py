"""The result of comparing explanation methods on one model."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gnn_explain.results.serialization import File


class Interval(NamedTuple):
    """A mean over targets with its 95% confidence interval. The bounds are NaN for a single target."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class MethodSummary:
    """One method's results.

    Attributes
    ----------
    removed
        What the metrics removed: `edges`, `nodes` or `features`. Only rows that agree in it are comparable.
    comprehensiveness, sufficiency
        The decrease in the class's probability when the explanation is removed (higher is better), and
        when only it is kept (lower is better).
    seed_agreement
        The mean overlap of the top five between two seeds, from 0 to 1, on up to 8 evenly spaced targets.
    seconds_per_target
        The wall time, including fitting.
    beats_random
        Whether comprehensiveness minus sufficiency exceeds that of `random` on the same targets, by a
        one-sided Wilcoxon signed-rank test at the 2.5% level.
    """

    name: str
    removed: str
    comprehensiveness: Interval
    sufficiency: Interval
    seed_agreement: float
    seconds_per_target: float
    beats_random: bool


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`. `print` shows it as a table.

    Attributes
    ----------
    task, target_count
        The kind of target (`node`, `link` or `graph`), and the number of targets.
    methods
        The methods that score edges, then those that score only nodes, then only features. Each group has
        its own `random` row, and is in descending order of comprehensiveness minus sufficiency.
    skipped
        The reason for each method that cannot explain this model, or exceeded its timeout.

    Examples
    --------
    >>> row = MethodSummary("shapley", "edges", Interval(0.4, 0.3, 0.5), Interval(0, 0, 0), 0.97, 0.1, True)
    >>> Comparison("node", 30, [row], {}).to_dict()["methods"][0]["comprehensiveness"]
    {'mean': 0.4, 'low': 0.3, 'high': 0.5}
    """

    task: str
    target_count: int
    methods: list[MethodSummary]
    skipped: dict[str, str]

    def to_dict(self) -> dict[str, Any]:
        """Return the comparison as JSON-serializable data, with None for NaN."""
        methods = [
            {name: _serialize_value(value) for name, value in vars(summary).items()}
            for summary in self.methods
        ]
        return vars(self) | {"methods": methods, "skipped": dict(self.skipped)}

    def plot(self, path: File | None = None) -> Figure:
        """Draw the ranking.

        Parameters
        ----------
        path
            A `.png`, `.svg` or `.pdf` file to save the figure in, if any.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from gnn_explain.plots.comparison import plot_comparison

        figure = plot_comparison(self.to_dict())
        if path is not None:
            figure.savefig(path, dpi=150)
        return figure

    def __str__(self) -> str:
        rows = [
            (
                "method",
                "removes",
                "comprehensiveness",
                "sufficiency",
                "seeds agree",
                "ms/target",
                "beats random",
            )
        ]
        rows += [
            (
                summary.name,
                summary.removed,
                _format_interval(summary.comprehensiveness),
                _format_interval(summary.sufficiency),
                f"{summary.seed_agreement:.2f}",
                f"{1_000 * summary.seconds_per_target:,.1f}",
                "-" if summary.name.startswith("random") else "yes" if summary.beats_random else "not shown",
            )
            for summary in self.methods
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        alignments = [str.ljust] * 2 + [str.rjust] * 5
        lines = [
            "  ".join(align(cell, width) for align, cell, width in zip(alignments, row, widths, strict=True))
            for row in rows
        ]
        caption = (
            f"Means over {self.target_count:,} {self.task}{'s' * (self.target_count != 1)} with 95% "
            "confidence intervals, best first. Higher comprehensiveness and lower sufficiency are better."
        )
        return "\n".join([caption, "", *lines])


def _serialize_value(value: Any) -> Any:
    if isinstance(value, Interval):
        return {name: _serialize_value(part) for name, part in value._asdict().items()}
    return None if isinstance(value, float) and math.isnan(value) else value


def _format_interval(interval: Interval) -> str:
    half_width = interval.high - interval.mean
    return f"{interval.mean:.3f}" + ("" if math.isnan(half_width) else f" ± {half_width:.3f}")
