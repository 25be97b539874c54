"""An alluvial diagram of the node flows between the dimensions of two runs."""

from collections import Counter
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from embinterp.analysis.comparison import RunDifference
from embinterp.present.figure_file import NotebookFigure, save_figure
from embinterp.utils import palette
from embinterp.utils.formatting import truncate_text

_MAX_DIMENSIONS = 30
_MAX_NAME_LENGTH = 32
_BAR_WIDTH = 0.02
_OTHER = ""  # not a valid dimension name
_COLORS = dict(
    zip(("persisted", "split", "merged", "appeared", "vanished"), palette.CATEGORIES, strict=False)
)


def draw_comparison(difference: RunDifference, path: Path | None, overwrite: bool) -> Figure:
    """Draw the 30 largest dimensions of each run as bars, joined by one band per flow of common nodes."""
    flows = _aggregate_flows(difference)
    sizes_before: Counter[str] = Counter()
    sizes_after: Counter[str] = Counter()
    for (before, after, _), count in flows.items():
        sizes_before[before] += count
        sizes_after[after] += count
    for event in difference.events:  # dimensions without common nodes still get a label
        if event["event"] == "appeared" and len(sizes_after) <= _MAX_DIMENSIONS:
            sizes_after[event["after"][0]] += 0
        if event["event"] == "vanished" and len(sizes_before) <= _MAX_DIMENSIONS:
            sizes_before[event["before"][0]] += 0

    order_before = sorted(sizes_before, key=lambda name: (name == _OTHER, -sizes_before[name]))
    order_after = _order_by_main_partner(sizes_after, order_before, flows, 1)
    order_before = _order_by_main_partner(sizes_before, order_after, flows, 0)

    n_bars = max(len(order_before), len(order_after))
    figure = NotebookFigure(figsize=(9, 2.6 + 0.26 * n_bars), layout="constrained")
    ax = figure.subplots()
    gap = flows.total() / max(25, 1.25 * n_bars)
    offsets_before = _draw_bars(ax, difference, "before", order_before, sizes_before, gap)
    offsets_after = _draw_bars(ax, difference, "after", order_after, sizes_after, gap)
    x = np.linspace(0, 1, 50)
    smoothstep = x * x * (3 - 2 * x)
    for flow in sorted(flows, key=lambda flow: (order_before.index(flow[0]), order_after.index(flow[1]))):
        before, after, event_name = flow
        top = offsets_before[before] + (offsets_after[after] - offsets_before[before]) * smoothstep
        color = _COLORS.get(event_name, palette.NO_GROUP)
        ax.fill_between(x, top, top + flows[flow], color=color, alpha=0.5, linewidth=0)
        offsets_before[before] += flows[flow]
        offsets_after[after] += flows[flow]

    ax.invert_yaxis()
    ax.set_xlim(-_BAR_WIDTH, 1 + _BAR_WIDTH)
    ax.margins(y=0.02)
    ax.set_axis_off()
    ax.set_title("Run A", loc="left", fontsize=10, color=palette.INK)
    ax.set_title("Run B", loc="right", fontsize=10, color=palette.INK)
    handles = [
        Patch(color=_COLORS[name], label=f"{name} ({count:,})") for name, count in difference.counts.items()
    ]
    handles.append(Patch(color=palette.NO_GROUP, label=f"moved nodes ({len(difference.moved):,})"))
    figure.legend(
        handles=handles, loc="outside lower center", ncols=6, frameon=False, fontsize=9, columnspacing=1
    )
    n_nodes = difference.n_common_nodes
    subject = (
        "Dimensions of the" if flows.total() == n_nodes else f"Largest dimensions: {flows.total():,} of the"
    )
    figure.suptitle(f"{subject} {n_nodes:,} nodes in both runs", color=palette.INK)
    if path is not None:
        save_figure(figure, path, overwrite)
    return figure


def _order_by_main_partner(
    sizes: Counter[str], partner_order: list[str], flows: Counter[tuple[str, str, str]], side_index: int
) -> list[str]:
    """Order one run's dimensions by the position of their largest flow's other end, to limit crossings."""
    positions = {
        flow[side_index]: partner_order.index(flow[1 - side_index])
        for flow, _ in reversed(flows.most_common())
    }
    return sorted(
        sizes, key=lambda name: (name == _OTHER, positions.get(name, len(partner_order)), -sizes[name])
    )


def _aggregate_flows(difference: RunDifference) -> Counter[tuple[str, str, str]]:
    """Count the nodes by (dimension before, dimension after, event), with small dimensions as `_OTHER`.

    Flows between two small dimensions are omitted, since they would dwarf the others in a large run.
    """
    visible_names = {}
    for side in ("before", "after"):
        sizes: Counter[str] = Counter()
        for flow in difference.flows:
            sizes[flow[side]] += flow["nodes"]
        visible_names[side] = {name: name for name, _ in sizes.most_common(_MAX_DIMENSIONS)}
    event_names = {
        (before, after): event["event"]
        for event in difference.events
        for before in event["before"]
        for after in event["after"]
    }
    flows: Counter[tuple[str, str, str]] = Counter()
    for flow in difference.flows:
        before, after = (visible_names[side].get(flow[side], _OTHER) for side in ("before", "after"))
        if before == after == _OTHER:
            continue
        default = "moved" if flow["moved"] else "persisted"
        flows[before, after, event_names.get((flow["before"], flow["after"]), default)] += flow["nodes"]
    return flows


def _draw_bars(
    ax: Axes, difference: RunDifference, side: str, names: list[str], sizes: Counter[str], gap: float
) -> dict[str, float]:
    """Draw one labeled bar per dimension of `side`, and return the vertical offset of each."""
    event_names = {name: event["event"] for event in difference.events for name in event[side]}
    left, text_x, alignment = (-_BAR_WIDTH, -0.03, "right") if side == "before" else (1, 1.03, "left")
    offsets, offset = {}, 0.0
    for name in names:
        color = _COLORS.get(event_names.get(name, ""), palette.MUTED)
        ax.bar(left, sizes[name], _BAR_WIDTH, offset, align="edge", color=color, edgecolor=color)
        text = "other dimensions" if name == _OTHER else truncate_text(name, _MAX_NAME_LENGTH)
        ax.text(
            text_x,
            offset + sizes[name] / 2,
            f"{text} ({sizes[name]:,})",
            ha=alignment,
            va="center",
            fontsize=8,
            color=palette.INK,
            parse_math=False,
        )
        offsets[name] = offset
        offset += sizes[name] + gap
    return offsets
