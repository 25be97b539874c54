"""Matching of the dimensions of two runs by the nodes that they share."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from embinterp.analysis.run_analysis import RunAnalysis
from embinterp.core.dimension import Dimension
from embinterp.errors import InputError, SettingsError
from embinterp.utils.formatting import format_names

EVENTS = ("persisted", "split", "merged", "appeared", "vanished")
_UNASSIGNED = Dimension("none", "background")  # the last column, for nodes that are zero at the scale

type _Event = tuple[str, list[int], list[int]]


@dataclass(frozen=True, eq=False, repr=False)
class RunDifference:
    """The changes from run A to run B. Dimensions are given by display name.

    Attributes
    ----------
    scale
        The scale whose dimensions were compared.
    events
        One dictionary per change: `event`, the dimensions `before` and `after`, their node counts
        `size_before` and `size_after`, and the `jaccard` index of their nodes among those in both runs.
    moved
        The nodes whose dimensions `before` and `after` are not related by an event.
    flows
        The number of `nodes` for each pair of a dimension `before` and a dimension `after`, in descending
        order, and whether they `moved`.
    added_nodes, removed_nodes
        The ids that are only in run B, and only in run A.
    n_common_nodes
        The number of nodes in both runs.
    same_name_fraction
        The fraction of those whose strongest dimension has the same `Dimension.name` in both runs.
    """

    scale: str
    events: list[dict[str, Any]]
    moved: list[dict[str, str]]
    flows: list[dict[str, Any]]
    added_nodes: list[str]
    removed_nodes: list[str]
    n_common_nodes: int
    same_name_fraction: float

    @property
    def appeared(self) -> list[str]:
        """The dimensions of run B that have no counterpart in run A."""
        return [event["after"][0] for event in self.events if event["event"] == "appeared"]

    @property
    def vanished(self) -> list[str]:
        """The dimensions of run A that have no counterpart in run B."""
        return [event["before"][0] for event in self.events if event["event"] == "vanished"]

    @property
    def counts(self) -> dict[str, int]:
        """The number of events of each type."""
        counter = Counter(event["event"] for event in self.events)
        return {name: counter[name] for name in EVENTS}

    @property
    def summary(self) -> str:
        """The event counts and the node counts, as text."""
        counts = ", ".join(f"{count:,} {name}" for name, count in self.counts.items())
        return (
            f"Dimensions: {counts}. Of {self.n_common_nodes:,} common nodes, {len(self.moved):,} moved, "
            f"and {self.same_name_fraction:.1%} kept their dimension's name."
        )


def compare_runs(before: RunAnalysis, after: RunAnalysis, scale: str | None = None) -> RunDifference:
    """Compare the nodes' strongest dimensions at `scale`, or at each run's primary scale."""
    if scale is not None and not (scale in before.scales and scale in after.scales):
        common_scales = [name for name in before.scales if name in after.scales]
        raise SettingsError(f"scale must be a scale of both runs {common_scales}, got {scale!r}")
    rows_after = after.graph.find(before.graph.ids)
    rows_before = np.flatnonzero(rows_after >= 0)
    if not len(rows_before):
        raise InputError(
            f"the runs have no node id in common: the first has {format_names(before.graph.ids, 3)}, "
            f"and the second has {format_names(after.graph.ids, 3)}"
        )
    dimensions_a, dimensions_b = ([*run.dimensions, _UNASSIGNED] for run in (before, after))
    shape = len(dimensions_a), len(dimensions_b)
    all_sources = before.assignments_by_scale[scale or before.primary_scale] % shape[0]
    all_targets = after.assignments_by_scale[scale or after.primary_scale] % shape[1]
    sources, targets = all_sources[rows_before], all_targets[rows_after[rows_before]]
    overlaps = sparse.coo_array((np.ones(len(sources), dtype=np.int64), (sources, targets)), shape=shape)
    overlaps.sum_duplicates()
    sizes_before = np.bincount(all_sources, minlength=shape[0]) * [d.is_named for d in dimensions_a]
    sizes_after = np.bincount(all_targets, minlength=shape[1]) * [d.is_named for d in dimensions_b]
    events = _classify_events(overlaps, sizes_before, sizes_after)

    names_before, names_after = ([d.display_name for d in dims] for dims in (dimensions_a, dimensions_b))
    pair_counts = dict(
        zip(
            zip(overlaps.row.tolist(), overlaps.col.tolist(), strict=True),
            overlaps.data.tolist(),
            strict=True,
        )
    )
    related_pairs = {(a, b) for _, columns_a, columns_b in events for a in columns_a for b in columns_b}
    related_pairs |= {(a, b) for a, b in pair_counts if not (sizes_before[a] or sizes_after[b])}
    common_before, common_after = overlaps.sum(axis=1), overlaps.sum(axis=0)

    def build_event_row(name: str, columns_a: list[int], columns_b: list[int]) -> dict[str, Any]:
        n_shared = sum(pair_counts[a, b] for a in columns_a for b in columns_b)
        n_union = int(common_before[columns_a].sum() + common_after[columns_b].sum()) - n_shared
        return {
            "event": name,
            "before": [names_before[a] for a in columns_a],
            "after": [names_after[b] for b in columns_b],
            "size_before": int(sizes_before[columns_a].sum()),
            "size_after": int(sizes_after[columns_b].sum()),
            "jaccard": n_shared / n_union if n_shared else None,
        }

    event_rows = [build_event_row(*event) for event in events]
    event_rows.sort(key=lambda row: (EVENTS.index(row["event"]), -row["size_before"], -row["size_after"]))
    n_same_name = sum(
        count for (a, b), count in pair_counts.items() if dimensions_a[a].name == dimensions_b[b].name
    )
    return RunDifference(
        scale=scale or before.primary_scale,
        events=event_rows,
        moved=[
            {"node": before.graph.ids[row], "before": names_before[a], "after": names_after[b]}
            for row, a, b in zip(rows_before.tolist(), sources.tolist(), targets.tolist(), strict=True)
            if (a, b) not in related_pairs
        ],
        flows=[
            {
                "before": names_before[a],
                "after": names_after[b],
                "nodes": count,
                "moved": (a, b) not in related_pairs,
            }
            for (a, b), count in Counter(pair_counts).most_common()
        ],
        added_nodes=[after.graph.ids[row] for row in np.setdiff1d(np.arange(len(all_targets)), rows_after)],
        removed_nodes=[before.graph.ids[row] for row in np.flatnonzero(rows_after < 0)],
        n_common_nodes=len(rows_before),
        same_name_fraction=n_same_name / len(rows_before),
    )


def _classify_events(
    overlaps: sparse.coo_array, sizes_before: NDArray[np.intp], sizes_after: NDArray[np.intp]
) -> list[_Event]:
    """Return the events for the contingency table of the common nodes. Dimensions of size 0 are ignored."""
    common_before, common_after = overlaps.sum(axis=1), overlaps.sum(axis=0)
    order = np.argsort(-overlaps.data, kind="stable")
    order = order[(sizes_before[overlaps.row[order]] > 0) & (sizes_after[overlaps.col[order]] > 0)]
    sources, targets, counts = overlaps.row[order], overlaps.col[order], overlaps.data[order]

    splits = _group_parts(sources, targets, counts, common_before, sizes_after)
    merges = _group_parts(targets, sources, counts, common_after, sizes_before)
    events: list[_Event] = [("split", [source], parts) for source, parts in splits.items()]
    events += [("merged", parts, [target]) for target, parts in merges.items()]

    grouped_pairs = {(a, b) for _, columns_a, columns_b in events for a in columns_a for b in columns_b}
    is_mutual = 2 * counts > np.maximum(common_before[sources], common_after[targets])
    mutual_pairs = zip(sources[is_mutual].tolist(), targets[is_mutual].tolist(), strict=True)
    events += [("persisted", [a], [b]) for a, b in mutual_pairs if (a, b) not in grouped_pairs]

    matched_before = {a for _, columns_a, _ in events for a in columns_a}
    matched_after = {b for _, _, columns_b in events for b in columns_b}
    events += [
        ("vanished", [a], []) for a in np.flatnonzero(sizes_before).tolist() if a not in matched_before
    ]
    events += [("appeared", [], [b]) for b in np.flatnonzero(sizes_after).tolist() if b not in matched_after]
    return events


def _group_parts(
    supersets: NDArray, parts: NDArray, counts: NDArray, superset_sizes: NDArray, part_sizes: NDArray
) -> dict[int, list[int]]:
    """Return the dimensions that two or more parts cover by a majority, where a part lies mostly in one."""
    is_part = 2 * counts > part_sizes[parts]
    covered_counts = np.bincount(supersets[is_part], counts[is_part], len(superset_sizes))
    groups: dict[int, list[int]] = {}
    for superset, part in zip(supersets[is_part].tolist(), parts[is_part].tolist(), strict=True):
        groups.setdefault(superset, []).append(part)
    return {
        superset: group
        for superset, group in groups.items()
        if len(group) > 1 and 2 * covered_counts[superset] > superset_sizes[superset]
    }
