"""The main job, `fit`, and its first stage, `embed_nodes`."""

from __future__ import annotations

import logging
import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from embinterp.api.graph_input import read_and_log
from embinterp.api.validation import check_dimension_count, check_memory
from embinterp.core.embedding import Embedding
from embinterp.core.graph import Graph
from embinterp.core.settings import (
    AutoencoderOptions,
    RuntimeOptions,
    Settings,
    WalkOptions,
    check_option_names,
    split_options,
)
from embinterp.errors import InputError, RunError, SettingsError
from embinterp.read.options import ReadOptions
from embinterp.storage.run_format import write_base
from embinterp.utils.atomic_write import create_directory_atomically
from embinterp.utils.background import submit_daemon_task
from embinterp.utils.formatting import format_names
from embinterp.utils.progress import ProgressCallback, ignore_progress

if TYPE_CHECKING:
    from embinterp.api.input_types import GraphLike
    from embinterp.api.run import AttributesLike, CommunitiesLike, EmbeddingLike, Run, StrPath
    from embinterp.autoencoder.warm_start import WarmStart
    from embinterp.core.communities import Communities

logger = logging.getLogger(__name__)

# Leiden takes 180 bytes per edge. On a larger graph it finishes before the vectors are allocated.
_MAX_CONCURRENT_DETECTION_EDGES = 4_000_000


class EmbedOptions(WalkOptions, RuntimeOptions, ReadOptions, total=False):
    """Keyword arguments of `embed_nodes`."""


class FitOptions(EmbedOptions, AutoencoderOptions, total=False):
    """Keyword arguments of `fit`."""


def fit(
    graph: GraphLike,
    output: StrPath | None = None,
    *,
    embedding: EmbeddingLike | None = None,
    communities: CommunitiesLike | None = None,
    attributes: AttributesLike | None = None,
    warm_start: Run | StrPath | None = None,
    report: bool = True,
    progress: ProgressCallback = ignore_progress,
    **options: Unpack[FitOptions],
) -> Run:
    """Learn vectors whose dimensions are the communities of `graph`, and score them.

    Parameters
    ----------
    graph
        A path, a built-in name, a NetworkX graph, a SciPy sparse matrix, a PyG `Data`, a data frame or pairs.
    output
        A directory for the run. It is checked before training, and written atomically.
    embedding
        Input vectors trained elsewhere, as `read_embedding` takes them. By default they are trained here.
    communities
        The reference for scoring: labels, `leiden` or `louvain`. Fitting never sees it. By default, a
        built-in graph's own labels, else Leiden's communities.
    attributes
        Node attributes, words or gene sets. Each dimension is named after those that are enriched in it.
    warm_start
        An earlier run, or its directory. Its dimensions keep their names and columns, and new communities
        are appended. Its settings are the defaults, and `dims`, `objective` and `resolution` cannot change.
    report
        Whether `output` gets `report.html`.
    progress
        Called with each stage's name and its completed fraction.
    **options
        The fields of `Settings`, such as `dims`, `resolution` and `seed`, and the options of `read_graph`.

    Returns
    -------
    Run
        The input and output vectors, the encoder and the scores.

    Raises
    ------
    EmbinterpError
        If an input cannot be read, an option is unknown, unused or out of range, the job would exceed the
        available memory, or `output` cannot be written.

    Examples
    --------
    >>> fit("ring-of-cliques", dims=4).embedding
    <Embedding: 40 nodes, 4 dimensions>
    """
    from embinterp.api.run import Run, load, write_run_files
    from embinterp.metrics.summary import compute_fit_scores
    from embinterp.storage.run_record import RunRecord

    check_option_names("fit", options, FitOptions.__optional_keys__)
    values, read_options = split_options(options)
    encoding = read_options.get("encoding", "utf-8")
    if embedding is not None and (
        unused := [name for name in values if name in WalkOptions.__optional_keys__]
    ):
        raise SettingsError(f"{unused[0]} sets how input vectors are trained, but an embedding was given")
    previous = load(warm_start) if isinstance(warm_start, str | PathLike) else warm_start
    settings = _create_settings(
        values if previous is None else _inherit_settings(previous, values, embedding is None)
    )
    start = None if previous is None else _create_warm_start(previous)

    with _create_output_directory(output) as directory:
        source, graph = graph, read_and_log(graph, read_options)
        base = None
        if embedding is not None:
            from embinterp.read import read_embedding

            base = match_vectors(read_embedding(embedding, encoding=encoding), graph)
        if start is None:
            check_dimension_count(graph, settings)
        elif not (start.graph.find(graph.ids)[graph.degrees > 0] >= 0).any():
            raise InputError(
                f"warm_start shares no node with the graph: its ids look like "
                f"{format_names(start.graph.ids, 3)}, and the graph's like {format_names(graph.ids, 3)}"
            )
        check_memory(graph, settings.base_dims if base is None else base.n_dims, settings.dims)
        if attributes is not None:
            from embinterp.read import read_attributes

            attributes = read_attributes(attributes, graph, encoding=encoding)
        resolve_reference = partial(_resolve_reference, source, graph, communities, settings.seed, encoding)
        start_detection = cache(partial(submit_daemon_task, resolve_reference))
        reference = None
        if communities is not None or graph.n_edges > _MAX_CONCURRENT_DETECTION_EDGES:
            reference = resolve_reference()  # errors in the labels must precede training
        elif settings.device != "cpu":
            start_detection()

        if base is None:
            can_continue = (
                previous and previous.settings.method and previous.base.n_dims == settings.base_dims
            )
            base, settings = _train_base(
                graph, settings, progress, start.base if start and can_continue else None
            )
        from embinterp.autoencoder.train import train_autoencoder

        if reference is None and settings.n_threads > 1:
            start_detection()  # Leiden and the start of the autoencoder are both single-threaded
        vectors, dimensions, encoder = train_autoencoder(graph, base, settings, progress, warm_start=start)
        progress("Scoring", 0.0)
        if reference is None:
            reference = start_detection().result()
        scores, matches = compute_fit_scores(
            graph,
            base,
            vectors,
            reference,
            dimensions=dimensions,
            seed=settings.seed,
            threads=settings.n_threads,
        )
        name = Path(source).name if isinstance(source, str | PathLike) and source != "-" else None
        run = Run(
            RunRecord(graph, base, vectors, dimensions, reference, settings, scores, matches, encoder, name)
        )
        if previous is not None and any(dimension.label for dimension in dimensions):
            from embinterp.api.compare import compare

            vanished = compare(previous, run).vanished  # their columns may now hold unrelated nodes
            run.rename(
                {dimension.name: None for dimension in dimensions if dimension.display_name in vanished}
            )
        if attributes is not None:
            run.rename(attributes=attributes)
        if directory:
            progress("Writing", 0.0)
            write_run_files(run, directory, report=report)
    return run


def embed_nodes(
    graph: GraphLike,
    output: StrPath | None = None,
    *,
    progress: ProgressCallback = ignore_progress,
    **options: Unpack[EmbedOptions],
) -> Embedding:
    """Train DeepWalk or Node2Vec vectors, without the autoencoder.

    Parameters
    ----------
    graph, output, progress
        As for `fit`.
    **options
        The walk options, `seed`, `threads`, `device`, and the options of `read_graph`. The number of
        dimensions is `base_dims`.

    Returns
    -------
    Embedding
        One vector per node.

    Raises
    ------
    EmbinterpError
        As for `fit`.

    Examples
    --------
    >>> embed_nodes("karate", base_dims=8)
    <Embedding: 34 nodes, 8 dimensions>
    """
    check_option_names("embed_nodes", options, EmbedOptions.__optional_keys__)
    values, read_options = split_options(options)
    settings = _create_settings(values)
    if output is not None and Path(output, "embedding.npy").expanduser().exists():
        raise RunError(
            f"{output} holds a fitted run, which input vectors cannot replace; choose another output"
        )
    with _create_output_directory(output) as directory:
        graph = read_and_log(graph, read_options)
        check_memory(graph, settings.base_dims, None)
        base, settings = _train_base(graph, settings, progress)
        if directory:
            write_base(graph, base, settings, directory)
    return base


def match_vectors(embedding: Embedding, graph: Graph) -> Embedding:
    """Return the rows of `embedding` in the order of `graph`, and warn of nodes that only one of them has.

    Tools often drop isolated or rare nodes. Those get a zero vector, which the autoencoder imputes.
    """
    rows = embedding.find(graph.ids)
    missing = [graph.ids[row] for row in np.flatnonzero(rows < 0)]
    message = (
        f"{len(missing):,} of the graph's {graph.n_nodes:,} nodes have no vector: {format_names(missing)}"
    )
    if (rows[graph.degrees > 0] < 0).mean() > 0.5:
        raise InputError(f"{message}; the embedding's ids look like {format_names(embedding.ids, 3)}")
    if missing:
        warnings.warn(f"{message}; they get the mean of their neighbors' vectors", stacklevel=3)
    if extra := [embedding.ids[row] for row in np.flatnonzero(graph.find(embedding.ids) < 0)]:
        warnings.warn(
            f"{len(extra):,} vectors belong to no node of the graph: {format_names(extra)}", stacklevel=3
        )
    vectors = np.asarray(embedding.vectors[rows])
    vectors[rows < 0] = 0
    return Embedding(graph.ids, vectors)


def _create_settings(values: dict[str, Any]) -> Settings:
    """Validate `values` and the device, before any input is read."""
    settings = Settings(**values)
    if settings.device != "cpu":
        from embinterp.utils.device import resolve_device

        resolve_device(settings.device)
    return replace(settings, threads=settings.n_threads)


def _inherit_settings(previous: Run, values: dict[str, Any], trains_base: bool) -> dict[str, Any]:
    stored = asdict(previous.settings)
    for name in AutoencoderOptions.__optional_keys__:
        if values.get(name, stored[name]) != stored[name]:
            raise SettingsError(f"{name} must be {stored[name]!r}, as in warm_start, got {values[name]!r}")
    names = AutoencoderOptions.__optional_keys__ | (
        WalkOptions.__optional_keys__ - {"method"} if trains_base else set()
    )
    return {name: stored[name] for name in names} | values


def _create_warm_start(previous: Run) -> WarmStart:
    from embinterp.autoencoder.warm_start import WarmStart

    if previous.settings.objective == "published":
        raise SettingsError("warm_start requires a run with the objective edge or rotation, got published")
    return WarmStart(previous.graph, previous.base, previous._analysis.get_encoder(), previous.dimensions)


def _resolve_reference(
    source: object, graph: Graph, communities: object, seed: int, encoding: str
) -> Communities:
    from embinterp.api.reference import resolve_reference_communities

    reference = resolve_reference_communities(source, graph, communities, seed=seed, encoding=encoding)
    for note in reference.notes:
        logger.info("Communities: %s", note)
    return reference


def _create_output_directory(output: StrPath | None) -> AbstractContextManager[Path | None]:
    return nullcontext() if output is None else create_directory_atomically(output, "run")


def _train_base(
    graph: Graph, settings: Settings, progress: ProgressCallback, initial: Embedding | None = None
) -> tuple[Embedding, Settings]:
    """Train the input vectors, and return the settings with their defaults resolved, for the record."""
    from embinterp.skipgram.schedule import get_default_walk_count
    from embinterp.skipgram.train import embed_graph

    settings = replace(
        settings,
        method=settings.method or ("node2vec" if settings.biased else "deepwalk"),
        walks=settings.walks or get_default_walk_count(graph.n_nodes, settings.length),
    )
    return embed_graph(graph, settings, progress, initial=initial), settings
