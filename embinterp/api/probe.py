"""`probe`: which node properties an embedding encodes."""

from collections import defaultdict
from os import PathLike
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from embinterp.api.embedded_graph import EmbeddedGraph, align_vectors, read_embedded_graph
from embinterp.api.input_types import GraphLike
from embinterp.api.run import AttributesLike, CommunitiesLike, EmbeddingLike, Run
from embinterp.core.attributes import Attributes
from embinterp.core.settings import Settings
from embinterp.metrics.node_properties import compute_clustering, compute_core_numbers, compute_pagerank
from embinterp.metrics.probing import NodeProperty, probe_properties
from embinterp.read import read_attributes
from embinterp.read.options import ReadOptions
from embinterp.utils.progress import ProgressCallback, ignore_progress

_MAX_NODES = 10_000
_MAX_CLASSES = 64
_MAX_ATTRIBUTES = 200


def probe(
    graph: GraphLike | Run,
    embedding: EmbeddingLike | Run | None = None,
    *,
    communities: CommunitiesLike | None = None,
    attributes: AttributesLike | None = None,
    plot: str | PathLike[str] | None = None,
    overwrite: bool = False,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
    **read_options: Unpack[ReadOptions],
) -> pd.DataFrame:
    """Measure which node properties an embedding encodes, each against a shuffled control.

    The properties are degree, PageRank, clustering coefficient, core number, communities, and each column of
    `attributes`. Each is probed on a sample of up to 10,000 nodes.

    Parameters
    ----------
    graph
        Anything that `read_graph` accepts. A run, or its directory, also supplies the defaults of `embedding`
        and `communities`.
    embedding
        Anything that `read_embedding` accepts, or a run, whose input and output are then both probed. Rows
        are matched by id, and nodes without a vector are excluded.
    communities
        `leiden`, `louvain` or labels. By default a built-in graph's own labels, else Leiden's partition.
    attributes
        A table of node attributes or words. Only the 200 most frequent columns or words are probed.
    plot
        A PNG, SVG or PDF file to draw the result to.
    overwrite
        Replace a file at `plot` that is not a figure of this package.
    seed
        The seed of the sample, the folds and the shuffle.
    progress
        Called with the name of each stage and the fraction of the work that is done.
    **read_options
        The options of `read_graph`.

    Returns
    -------
    DataFrame
        One row per `property` and set of `vectors` (`input` and `output` for a run, else `embedding`).
        `predictability` is the cross-validated `metric` of a linear probe, `r2` or `kappa`.
        `variance_explained` is the fraction of the vectors' variance that the property predicts. Both have a
        `_shuffled` control. `nodes` is the sample size. `attrs` describes the graph and the reference.

    Raises
    ------
    InputError
        If an input cannot be read, or a vector is not finite.
    SettingsError
        If there is no embedding, or an option is out of range.

    Examples
    --------
    >>> from embinterp import embed_nodes
    >>> results = probe("ring-of-cliques", embed_nodes("ring-of-cliques")).set_index("property")
    >>> float(results.loc["communities", "predictability"])
    1.0
    """
    seed, encoding = Settings(seed=seed).seed, read_options.get("encoding", "utf-8")
    if plot is not None:
        from embinterp.present.figure_file import check_figure_path

        check_figure_path(Path(plot))
    inputs = read_embedded_graph(graph, embedding, read_options)
    reference = inputs.resolve_communities(communities, inputs.graph, seed, encoding)
    table = None if attributes is None else read_attributes(attributes, inputs.full_graph, encoding=encoding)
    notes = [*inputs.notes, *reference.notes]

    progress("Computing node properties", 0.1)
    rng = np.random.default_rng(seed)
    order = rng.permutation(inputs.graph.n_nodes)
    properties = _build_structural_properties(inputs, order[:_MAX_NODES])
    properties.append(_build_categorical_property("communities", reference.membership, order, rng))
    if table is not None:
        attribute_properties, attribute_notes = _build_attribute_properties(table, inputs.rows, order, rng)
        properties += attribute_properties
        notes += attribute_notes

    progress("Probing", 0.4)
    vector_sets = {"embedding": inputs.vectors}
    if run := inputs.embedding_run:
        vector_sets = {"input": align_vectors(run.base, inputs.graph), "output": inputs.vectors}
    rows = [
        {
            "vectors": name,
            "property": node_property.name,
            "nodes": len(node_property.rows),
            "metric": "kappa" if node_property.is_categorical else "r2",
            **{key: np.nan if value is None else value for key, value in scores.items()},
        }
        for name, vectors in vector_sets.items()
        for node_property, scores in zip(properties, probe_properties(vectors, properties, seed), strict=True)
    ]
    results = pd.DataFrame(rows)
    results.attrs = {"graph": inputs.full_graph.describe(), "communities": reference.source, "notes": notes}
    if plot is not None:
        from embinterp.present.probe import save_probe_figure

        save_probe_figure(results, Path(plot), overwrite)
    return results


def _build_structural_properties(inputs: EmbeddedGraph, rows: NDArray[np.intp]) -> list[NodeProperty]:
    """Return properties in the full graph. The heavy-tailed ones are on a log scale."""
    graph, full_rows = inputs.full_graph, inputs.rows[rows]
    values = {
        "degree": np.log1p(np.diff(graph.adjacency.indptr)[full_rows]),
        "pagerank": np.log(compute_pagerank(graph)[full_rows]),
        "clustering": compute_clustering(graph, full_rows),
        "core number": np.log1p(compute_core_numbers(graph)[full_rows]),
    }
    # Rounding keeps a constant property constant: its rounding errors would otherwise be probed.
    return [NodeProperty(name, rows, column.round(9)) for name, column in values.items()]


def _build_categorical_property(
    name: str, membership: sparse.csr_array, order: NDArray[np.intp], rng: np.random.Generator
) -> NodeProperty:
    """Return one class, drawn at random, of the first nodes of `order` in the 64 largest classes."""
    membership = membership[:, np.argsort(-membership.sum(axis=0), kind="stable")[:_MAX_CLASSES]]
    class_counts = np.diff(membership.indptr)
    if membership.shape[1] == 1:  # a single class is contrasted with all other nodes
        return NodeProperty(name, order[:_MAX_NODES], class_counts[order[:_MAX_NODES]], is_categorical=True)
    rows = order[class_counts[order] > 0][:_MAX_NODES]
    classes = membership.indices[membership.indptr[rows] + rng.integers(class_counts[rows])]
    return NodeProperty(name, rows, classes, is_categorical=True)


def _build_attribute_properties(
    table: Attributes, full_rows: NDArray[np.intp], order: NDArray[np.intp], rng: np.random.Generator
) -> tuple[list[NodeProperty], list[str]]:
    """Return one property per numeric column, word, or set of `column=value` indicators, and notes."""
    values, notes = table.values[full_rows].tocsc(), list(table.notes)
    rows = (order if table.known is None else order[table.known[full_rows][order]])[:_MAX_NODES]
    is_indicator = np.asarray((values != 0).sum(axis=0) == (values == 1).sum(axis=0))
    columns_by_name = defaultdict(list)
    for column, name in enumerate(table.names):
        columns_by_name[name.partition("=")[0] if is_indicator[column] else name].append(column)

    names = list(columns_by_name)
    if len(names) > _MAX_ATTRIBUTES:
        notes.append(f"only the {_MAX_ATTRIBUTES} most frequent of {len(names):,} attributes are probed")
        nonzero_counts = np.diff(values.indptr)
        names = sorted(names, key=lambda name: -nonzero_counts[columns_by_name[name]].sum())[:_MAX_ATTRIBUTES]
    properties = []
    for name in names:
        block = values[:, columns_by_name[name]].tocsr()
        if block.shape[1] > 1:
            properties.append(_build_categorical_property(f"attribute {name}", block, order, rng))
        else:
            properties.append(NodeProperty(f"attribute {name}", rows, block[rows].toarray().ravel()))
    return properties, notes
