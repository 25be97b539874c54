"""Output vectors for nodes that a fitted run does not have."""

import warnings
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from embinterp.api.graph_input import read_and_log
from embinterp.core.embedding import Embedding
from embinterp.errors import InputError
from embinterp.read.options import ReadOptions
from embinterp.storage.run_record import RunRecord
from embinterp.utils.formatting import format_names


@dataclass(frozen=True, eq=False, repr=False)
class TransformResult(Embedding):
    """The vectors of new nodes. `unplaced` lists the nodes that have no known neighbor, and so no row."""

    unplaced: tuple[str, ...] = ()


def transform_new_nodes(
    run: RunRecord, edges: object, **read_options: Unpack[ReadOptions]
) -> TransformResult:
    """Give each new node in `edges` the weighted mean of its known neighbors' output vectors."""
    graph = read_and_log(edges, {**read_options, "like": run.graph})
    run_rows = run.embedding.find(graph.ids)
    new_rows, known_rows = np.flatnonzero(run_rows < 0), np.flatnonzero(run_rows >= 0)
    if not len(new_rows):
        raise InputError("the run already has every node of these edges, so there is none to place")
    weights = graph.adjacency[new_rows][:, known_rows]
    has_neighbor = np.diff(weights.indptr) > 0
    unplaced = [graph.ids[row] for row in new_rows[~has_neighbor]]
    if not has_neighbor.any():
        raise InputError(
            f"no new node has a neighbor in the run: {format_names(unplaced)}; "
            f"the run's ids look like {format_names(run.graph.ids, 3)}"
        )
    if unplaced:
        warnings.warn(
            f"{len(unplaced):,} new nodes have no known neighbor and no vector: {format_names(unplaced)}",
            stacklevel=3,
        )
    weights = weights[has_neighbor]
    weights.data /= np.repeat(weights.sum(axis=1), np.diff(weights.indptr))
    vectors = weights.astype(np.float32) @ run.embedding.vectors[run_rows[known_rows]]
    return TransformResult([graph.ids[row] for row in new_rows[has_neighbor]], vectors, tuple(unplaced))
