"""`split`: hold out edges of a graph for any tool's link prediction, and read such a split back."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from embinterp.api.graph_input import read_and_log
from embinterp.api.input_types import GraphLike
from embinterp.core.graph import Graph
from embinterp.core.settings import Settings
from embinterp.errors import InputError
from embinterp.model_selection.bipartite import find_sides
from embinterp.model_selection.edge_split import Split, check_fraction, hold_out_edges, remove_edges
from embinterp.model_selection.negative_sampling import (
    NON_EDGES_PER_EDGE,
    encode_pairs,
    isin_sorted,
    sample_non_edges,
)
from embinterp.read import read_graph
from embinterp.read.options import ReadOptions
from embinterp.storage.split_format import build_split_tables, get_split_path, write_split_tables
from embinterp.utils.atomic_write import create_directory_atomically
from embinterp.utils.formatting import format_names


def split(
    graph: GraphLike,
    output: str | os.PathLike[str] | None = None,
    *,
    fraction: float = 0.1,
    seed: int = 0,
    **read_options: Unpack[ReadOptions],
) -> dict[str, Any]:
    """Hold out a fraction of a graph's edges, keeping every component connected.

    Parameters
    ----------
    graph
        Anything that `read_graph` accepts.
    output
        A directory for `train.edgelist`, `held_out.edgelist` and `non_edges.edgelist`. By default, none.
    fraction
        The fraction of the edges to hold out. Five non-edges are drawn for each, across the sides if the
        graph is bipartite.
    seed
        The seed of all sampling.
    **read_options
        The options of `read_graph`.

    Returns
    -------
    dict
        `train`, `held_out` and `non_edges` are data frames with the columns `source` and `target`. `train`
        keeps any `weight`, and lists an isolated node as a self-loop. `graph` describes the input. `score`
        accepts the whole dictionary as `held_out`.

    Raises
    ------
    InputError
        If the graph cannot be read, has no cycle, or has no non-edge.
    SettingsError
        If `fraction` or `seed` is out of range.

    Examples
    --------
    >>> frames = split("karate")
    >>> len(frames["train"]), len(frames["held_out"]), len(frames["non_edges"])
    (70, 8, 40)
    """
    description, tables = split_to_tables(graph, output, fraction=fraction, seed=seed, **read_options)
    return {"graph": description} | {name: table.to_pandas() for name, table in tables.items()}


def split_to_tables(
    graph: GraphLike,
    output: str | os.PathLike[str] | None,
    *,
    fraction: float,
    seed: int = 0,
    **read_options: Unpack[ReadOptions],
) -> tuple[str, dict[str, pa.Table]]:
    """Run `split` with Arrow tables as the result. Importing pandas takes longer than a small split."""
    fraction, seed = check_fraction(fraction), Settings(seed=seed).seed
    with nullcontext() if output is None else create_directory_atomically(output, "split") as directory:
        full_graph = read_and_log(graph, dict(read_options))
        tables = build_split_tables(hold_out_edges(full_graph, fraction, seed))
        if directory is not None:
            write_split_tables(tables, full_graph.ids, directory)
    return full_graph.describe(), tables


def read_split(held_out: object, graph: Graph, *, seed: int = 0, encoding: str = "utf-8") -> Split:
    """Match a split with `graph`, which may still contain the held-out edges.

    `held_out` is the result of `split`, its directory, or one list of pairs in any form that `read_graph`
    accepts. In such a list, pairs of weight 0 are the non-edges. If there are none, non-edges are sampled.
    """
    read_rows = partial(_read_pair_rows, graph=graph, encoding=encoding)
    if isinstance(held_out, str | os.PathLike) and Path(held_out).is_dir():
        paths = [get_split_path(Path(held_out), name) for name in ("held_out", "non_edges")]
        edges, non_edges = (read_rows(path, format="edgelist") for path in paths)
    elif isinstance(held_out, Mapping) and {"held_out", "non_edges"} <= held_out.keys():
        edges, non_edges = read_rows(held_out["held_out"]), read_rows(held_out["non_edges"])
    else:
        source = list(held_out) if isinstance(held_out, Iterator) else held_out
        edges, pairs = read_rows(source), read_rows(source, weight="none")
        non_edges = pairs[~np.isin(encode_pairs(pairs, graph.n_nodes), encode_pairs(edges, graph.n_nodes))]

    train = remove_edges(graph, edges)
    if not train.n_edges:
        raise InputError("every edge of the graph is held out; give the training graph or the full graph")
    full_graph = Graph.from_edges(graph.ids, np.vstack([train.edges, edges]))
    is_edge = isin_sorted(
        encode_pairs(non_edges, graph.n_nodes), encode_pairs(full_graph.edges, graph.n_nodes)
    )
    if is_edge.any():
        example = " and ".join(repr(graph.ids[row]) for row in non_edges[is_edge][0])
        raise InputError(
            f"{is_edge.sum():,} of the non-edges are edges, such as {example}; is it this graph's split?"
        )
    non_edges = _drop_same_side_pairs(full_graph, non_edges)
    if not len(non_edges):
        non_edges = sample_non_edges(full_graph, NON_EDGES_PER_EDGE * len(edges), np.random.default_rng(seed))
    return Split(train, edges, non_edges)


def _read_pair_rows(pair_list: object, graph: Graph, **read_options: Unpack[ReadOptions]) -> NDArray[np.intp]:
    pairs = read_graph(pair_list, like=replace(graph, weight_option=None), **read_options)
    rows = graph.find(pairs.ids)
    if unknown_ids := [pairs.ids[row] for row in np.flatnonzero((rows < 0) & (pairs.degrees > 0))]:
        raise InputError(
            f"the split has nodes that the graph or the embedding lacks: {format_names(unknown_ids)}"
        )
    return rows[pairs.edges]


def _drop_same_side_pairs(graph: Graph, non_edges: NDArray[np.intp]) -> NDArray[np.intp]:
    """Remove the pairs that cannot be edges of a bipartite graph. They would inflate every link metric."""
    if (sides := find_sides(graph)) is None:
        return non_edges
    sources, targets = non_edges.T
    is_same_side = sides[sources] == sides[targets]
    if not graph.sides:  # without named sides, those of different components are not comparable
        is_same_side &= graph.components[sources] == graph.components[targets]
    if is_same_side.any():
        message = f"{is_same_side.sum():,} non-edges lie within one side of a bipartite graph and are ignored"
        warnings.warn(message, stacklevel=4)
    return non_edges[~is_same_side]
