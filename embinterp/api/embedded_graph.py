"""The graph and vectors that `score` and `probe` take: a run, or any graph with any embedding."""

import os
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from embinterp.api.graph_input import read_and_log
from embinterp.api.reference import resolve_reference_communities
from embinterp.api.run import Run
from embinterp.core.communities import Communities
from embinterp.core.embedding import Embedding
from embinterp.core.graph import Graph
from embinterp.core.settings import MAX_DIMS, check_option_names
from embinterp.errors import InputError, SettingsError
from embinterp.model_selection.edge_split import extract_subgraph
from embinterp.read import read_embedding
from embinterp.read.datasets import is_builtin
from embinterp.read.options import ReadOptions
from embinterp.storage.run_format import read_run
from embinterp.storage.run_record import RunRecord
from embinterp.utils.batching import iterate_batch_slices
from embinterp.utils.formatting import format_names


@dataclass(frozen=True, eq=False)
class EmbeddedGraph:
    """A graph matched with an embedding by node id.

    Attributes
    ----------
    source
        The caller's `graph` argument.
    full_graph, graph
        The graph as read, and its subgraph of the nodes that have a vector.
    rows
        The rows of `full_graph` that are in `graph`.
    vectors
        The finite vectors, in the row order of `graph`.
    graph_run, embedding_run
        The runs that supplied the graph and the vectors, if any.
    notes
        The nodes and vectors that were not matched.
    """

    source: object
    full_graph: Graph
    graph: Graph
    rows: NDArray[np.intp]
    vectors: NDArray[np.floating]
    graph_run: Run | RunRecord | None
    embedding_run: Run | RunRecord | None
    notes: list[str]

    def resolve_communities(self, communities: object, train: Graph, seed: int, encoding: str) -> Communities:
        """Return the reference of `graph`. If every node has a vector, a detector sees `train`."""
        is_complete = self.graph is self.full_graph
        if self.graph_run and communities is None:
            reference = self.graph_run.communities
        else:
            graph = train if is_complete else self.full_graph
            reference = resolve_reference_communities(
                self.source, graph, communities, seed=seed, encoding=encoding
            )
        return reference if is_complete else replace(reference, membership=reference.membership[self.rows])


def read_embedded_graph(graph: object, embedding: object, read_options: ReadOptions) -> EmbeddedGraph:
    """Read `graph` and `embedding`, either of which may be a run. Nodes without a vector are excluded."""
    graph_run = _open_run(graph)
    if graph_run and (unused := [name for name in read_options if name != "encoding"]):
        check_option_names("the graph reader", unused, ReadOptions.__optional_keys__)
        warnings.warn(f"{unused[0]} has no effect, because a run contains its graph", stacklevel=3)
    if graph_run is None and embedding is None:
        raise SettingsError("no vectors were given: add --embedding, or give a run in place of the graph")
    full_graph = read_and_log(graph_run.graph, {}) if graph_run else read_and_log(graph, dict(read_options))
    embedding_run = graph_run if embedding is None else _open_run(embedding)
    if embedding_run:
        vectors = embedding_run.embedding
    else:
        vectors = read_embedding(embedding, encoding=read_options.get("encoding", "utf-8"))
    subgraph, rows, notes = _match_nodes(full_graph, vectors)
    aligned = align_vectors(vectors, subgraph)
    return EmbeddedGraph(graph, full_graph, subgraph, rows, aligned, graph_run, embedding_run, notes)


def align_vectors(embedding: Embedding, graph: Graph) -> NDArray[np.floating]:
    """Return the vectors in the row order of `graph`, or raise `InputError` if they cannot be scored."""
    if not 2 <= embedding.n_dims <= MAX_DIMS:
        raise InputError(
            f"the embedding must have 2 to {MAX_DIMS:,} dimensions, but has {embedding.n_dims:,}"
        )
    vectors = np.asarray(embedding.reindex(graph.ids).vectors)
    is_finite = np.concatenate(
        [np.isfinite(vectors[rows]).all(axis=1) for rows in iterate_batch_slices(*vectors.shape)]
    )
    if invalid_ids := [graph.ids[row] for row in np.flatnonzero(~is_finite)]:
        raise InputError(f"the vectors of {format_names(invalid_ids)} are not finite")
    return vectors


def _open_run(source: object) -> Run | RunRecord | None:
    if isinstance(source, str | os.PathLike) and not is_builtin(source):
        path = Path(source).expanduser()
        return read_run(path) if (path / "embedding.npy").is_file() else None
    return source if isinstance(source, Run | RunRecord) else None


def _match_nodes(graph: Graph, embedding: Embedding) -> tuple[Graph, NDArray[np.intp], list[str]]:
    """Return the subgraph of the nodes that have a vector, its rows, and notes on unmatched ids."""
    if graph.ids == embedding.ids:
        return graph, np.arange(graph.n_nodes), []
    has_vector, has_node = embedding.find(graph.ids) >= 0, graph.find(embedding.ids) >= 0
    unmatched = {
        "nodes without a vector, excluded": [graph.ids[row] for row in np.flatnonzero(~has_vector)],
        "vectors of no node, ignored": [embedding.ids[row] for row in np.flatnonzero(~has_node)],
    }
    notes = [f"{kind}: {len(ids):,} ({format_names(ids)})" for kind, ids in unmatched.items() if ids]
    rows = np.flatnonzero(has_vector)
    subgraph = graph if has_vector.all() else extract_subgraph(graph, rows)
    if not subgraph.n_edges:
        raise InputError("; ".join(["no edge has a vector at both endpoints", *notes]))
    return subgraph, rows, notes
