"""`evaluate`: compare methods on held-out edges, over dimension counts and seeds."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import closing
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from embinterp.api.checkpoints import Checkpoints
from embinterp.api.graph_input import read_and_log
from embinterp.api.input_types import GraphLike
from embinterp.api.reference import DETECTORS, resolve_reference_communities
from embinterp.api.run import CommunitiesLike
from embinterp.api.trial import RATIOS, Experiment, TrialParameters, run_trial
from embinterp.community.detection import detect_leiden
from embinterp.community.significance import assess_community_structure
from embinterp.core.settings import RuntimeOptions, Settings, WalkOptions, check_option_names, split_options
from embinterp.errors import SettingsError
from embinterp.metrics.retrieval import check_top
from embinterp.model_selection.edge_split import check_fraction
from embinterp.read.datasets import is_builtin
from embinterp.read.options import ReadOptions
from embinterp.utils.atomic_write import create_directory_atomically
from embinterp.utils.parallel import map_jobs
from embinterp.utils.progress import ProgressCallback, ignore_progress

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from distributed import Client

_MAX_REPEATS = 1_000
_SCORE_COLUMNS = [
    *("dead", "community_f1", "dimension_f1", "effective_f1", "purity", "sparsity", "overlap"),
    *("auc", "auc_cosine", "ap", "ap_cosine", "agreement", "accuracy"),
    *(f"{name}_ratio" for name in RATIOS),
    *("recall_at_k", "mrr", "agreement_chance", "explained_variance", "neighbor_recall"),
    *("named_f1", "named_score_fraction", "stability"),
]


class EvaluateOptions(WalkOptions, RuntimeOptions, ReadOptions, total=False):
    """The keyword arguments that `evaluate` shares with `fit`."""

    resolution: float


def evaluate(
    graph: GraphLike,
    output: str | PathLike[str] | None = None,
    *,
    dims: int | str | Iterable[int | str] = "auto",
    repeats: int = 3,
    fraction: float = 0.1,
    top: int = 10,
    communities: CommunitiesLike | None = None,
    executor: Executor | Client | None = None,
    progress: ProgressCallback = ignore_progress,
    **options: Unpack[EvaluateOptions],
) -> pd.DataFrame:
    """Compare the input, the published objective, the default objective and baselines on held-out edges.

    Parameters
    ----------
    graph
        Anything that `read_graph` accepts.
    output
        A directory for `results.csv` and `ratios.png`. If it is given, a repeated call resumes an interrupted
        sweep from its finished trials.
    dims
        The output's dimension count, `auto`, or several of those.
    repeats
        The number of splits. Each has its own seed.
    fraction
        The fraction of the edges to hold out.
    top
        The k of `recall_at_k`.
    communities
        `leiden`, `louvain` or labels. By default a built-in graph's own labels, else Leiden's partition.
    executor
        A `concurrent.futures.Executor` or a Dask client that runs the trials. The results are the same.
    progress
        Called with the name of each stage and the fraction of it that is done.
    **options
        The settings of `fit` other than `objective`, and the options of `read_graph`. `base_dims` defaults to
        the output's dimension count, and to 128 at `auto`.

    Returns
    -------
    DataFrame
        One row per dimension count, repeat and method. A `_ratio` column is the score divided by that of the
        input with as many dimensions. `attrs` describes the graph, the reference and their significance.

    Raises
    ------
    InputError
        If the graph cannot be read, has no cycle, or has no non-edge.
    SettingsError
        If an option is unknown or out of range.

    Examples
    --------
    >>> results = evaluate("ring-of-cliques:4x8", dims=4, repeats=1).set_index("method")
    >>> bool(results.loc["default", "community_f1"] > results.loc["input", "community_f1"])
    True
    """
    check_option_names("evaluate", options, EvaluateOptions.__optional_keys__)
    fit_options, read_options = split_options(options)
    base_dims = fit_options.pop("base_dims", None)
    settings = Settings(**fit_options, base_dims=Settings.base_dims if base_dims is None else base_dims)
    settings = replace(settings, threads=settings.n_threads)  # the core counts of workers may differ
    trials, fraction, top = _list_trials(dims, repeats), check_fraction(fraction), check_top(top)

    full_graph = read_and_log(graph, read_options)
    reference: Any = "leiden" if communities is None and not is_builtin(graph) else communities
    if isinstance(reference, str) and reference.lower() in DETECTORS:
        reference = reference.lower()
    else:
        encoding = read_options.get("encoding", "utf-8")
        reference = resolve_reference_communities(graph, full_graph, communities, encoding=encoding)
    experiment = Experiment(full_graph, reference, settings, fraction, base_dims and settings.base_dims, top)
    if output is None:
        return _run_sweep(experiment, trials, executor, None, progress)

    from embinterp.present.ratios import draw_ratio_figure

    checkpoints = Checkpoints(Path(output), experiment)
    with create_directory_atomically(output, "evaluation") as directory:
        results = _run_sweep(experiment, trials, executor, checkpoints, progress)
        results.to_csv(directory / "results.csv", index=False)
        draw_ratio_figure(results).savefig(directory / "ratios.png", dpi=150)
    checkpoints.clear()
    return results


def aggregate_repeats(results: pd.DataFrame) -> list[dict[str, Any]]:
    """Return each score's `mean` and `std` per dimension count and method, as JSON-serializable data."""
    entries = []
    for _, rows in results.groupby(["dims", "method"], sort=False, dropna=False):
        statistics = rows.drop(columns=["dims", "repeat", "method"]).agg(["mean", "std"])
        scores = statistics.astype(object).where(statistics.notna(), None).to_dict()
        entries.append({"dims": rows["dims"].iloc[0], "method": rows["method"].iloc[0], **scores})
    return entries


def _list_trials(dims: Any, repeats: int) -> list[TrialParameters]:
    if not isinstance(repeats, Integral) or not 1 <= repeats <= _MAX_REPEATS:
        raise SettingsError(f"repeats must be an integer from 1 to {_MAX_REPEATS:,}, got {repeats!r}")
    requested = dims if isinstance(dims, Iterable) and not isinstance(dims, str) else [dims]
    dimension_counts = list(dict.fromkeys(Settings(dims=count).dims for count in requested))
    if not dimension_counts:
        raise SettingsError("dims must contain at least one dimension count")
    return [
        TrialParameters(repeat, count) for count in [*dimension_counts, None] for repeat in range(repeats)
    ]


def _run_sweep(
    experiment: Experiment,
    trials: list[TrialParameters],
    executor: Executor | Client | None,
    checkpoints: Checkpoints | None,
    progress: ProgressCallback,
) -> pd.DataFrame:
    finished = {trial: rows for trial in trials if checkpoints and (rows := checkpoints.load(trial))}
    stage = (
        f"Resuming after {len(finished)} of {len(trials)} trials"
        if finished
        else f"Evaluating {len(trials)} trials"
    )
    progress(stage, len(finished) / len(trials))
    # Largest first: a dimension count that exceeds the graph is rejected early, and workers finish together.
    pending = [trial for trial in trials if trial not in finished]
    pending.sort(key=lambda trial: (trial.repeat, -trial.dims if isinstance(trial.dims, int) else 0))
    with closing(map_jobs(run_trial, experiment, pending, executor)) as completions:
        for index, rows in completions:
            finished[pending[index]] = rows
            if checkpoints:
                checkpoints.save(pending[index], rows)
            progress(stage, len(finished) / len(trials))

    dtypes = {"dims": object, "repeat": int, "method": str, "width": int} | dict.fromkeys(
        _SCORE_COLUMNS, float
    )
    all_rows = [row for trial in trials for row in finished[trial]]
    results = pd.DataFrame(all_rows, columns=list(dtypes), dtype=object).astype(dtypes)
    graph, reference, seed = experiment.graph, experiment.reference, experiment.settings.seed
    communities = detect_leiden(graph, seed) if isinstance(reference, str) else reference
    results.attrs = {
        "graph": graph.describe(),
        "communities": reference if isinstance(reference, str) else reference.source,
        "notes": list(communities.notes),
        "top": experiment.top,
        "structure": assess_community_structure(graph, communities, seed),
    }
    return results
