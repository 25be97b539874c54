"""Comparison of two runs."""

from __future__ import annotations

from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from embinterp.analysis.comparison import RunDifference, compare_runs
from embinterp.api.run import Run, load
from embinterp.errors import SettingsError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Comparison(RunDifference):
    """The result of `compare`. Dimensions are given by display name.

    Attributes
    ----------
    scale
        The scale whose dimensions were compared.
    events
        One dictionary per change: `event` (`persisted`, `split`, `merged`, `appeared` or `vanished`), the
        dimensions `before` and `after`, `size_before`, `size_after` and the `jaccard` index of their nodes.
    moved
        The nodes whose dimensions `before` and `after` are not related by an event.
    flows
        The number of common `nodes` for each pair of a dimension `before` and a dimension `after`.
    appeared, vanished
        The dimensions of those events.
    added_nodes, removed_nodes
        The ids that are only in the second run, and only in the first.
    n_common_nodes
        The number of nodes in both runs.
    same_name_fraction
        The fraction of the common nodes whose dimension has the same default name in both runs.
    counts, summary
        The number of events of each type, and a sentence with those and the node counts.

    Examples
    --------
    >>> import embinterp
    >>> run = embinterp.fit("ring-of-cliques")
    >>> embinterp.compare(run, run).moved
    []
    """

    def to_dict(self) -> dict[str, Any]:
        """Return the comparison as JSON-serializable data, as `embinterp compare --json` prints it."""
        return {"counts": self.counts} | {field.name: getattr(self, field.name) for field in fields(self)}

    def plot(self, path: str | PathLike[str] | None = None, *, overwrite: bool = False) -> Figure:
        """Draw the flows of nodes between the largest dimensions of the two runs.

        Parameters
        ----------
        path
            A PNG, SVG or PDF file to save the figure to.
        overwrite
            Replace a file at `path` even if it is not a figure written by embinterp.

        Returns
        -------
        matplotlib.figure.Figure

        Raises
        ------
        SettingsError
            If `path` has another suffix.
        RunError
            If `path` cannot be written or replaced.
        """
        from embinterp.present.comparison import draw_comparison

        return draw_comparison(self, None if path is None else Path(path), overwrite)

    def __repr__(self) -> str:
        return f"<Comparison: {self.summary}>"


def compare(
    run_a: Run | str | PathLike[str], run_b: Run | str | PathLike[str], *, scale: str | None = None
) -> Comparison:
    """Match the dimensions of two runs by their nodes, and report what changed.

    Nodes are matched by id, and each counts for its strongest dimension. A dimension **split** if two or more
    dimensions of `run_b` each take most of their nodes from it, and together most of its nodes; **merged** is
    the converse. Otherwise it **persisted** if it and one dimension of `run_b` share most of the common nodes
    of each. Any other dimension **vanished** or **appeared**. The background takes part in no event.

    Parameters
    ----------
    run_a, run_b
        The earlier and the later run, or their directories.
    scale
        The scale to compare, such as `coarse` or `fine`. The default is `community`.

    Returns
    -------
    Comparison

    Raises
    ------
    InputError
        If the runs have no node in common.
    SettingsError
        If either run lacks `scale`.

    Examples
    --------
    >>> import embinterp
    >>> run = embinterp.fit("ring-of-cliques")
    >>> compare(run, run).counts
    {'persisted': 4, 'split': 0, 'merged': 0, 'appeared': 0, 'vanished': 0}
    """
    analyses = []
    for run in (run_a, run_b):
        if not isinstance(run, Run | str | PathLike):
            raise SettingsError(f"compare takes two runs or run directories, got {type(run).__name__}")
        analyses.append((run if isinstance(run, Run) else load(run))._analysis)
    return Comparison(**vars(compare_runs(analyses[0], analyses[1], scale)))
