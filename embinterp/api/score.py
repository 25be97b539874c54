"""`score`: every metric of any embedding, from any tool."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

from numpy.typing import NDArray

from embinterp.api.embedded_graph import align_vectors, read_embedded_graph
from embinterp.api.input_types import GraphLike
from embinterp.api.reference import DETECTORS
from embinterp.api.run import CommunitiesLike, EmbeddingLike, Run
from embinterp.api.split import read_split
from embinterp.community.significance import assess_community_structure
from embinterp.core.communities import Communities
from embinterp.core.dimension import Dimension
from embinterp.core.graph import Graph
from embinterp.core.settings import Settings
from embinterp.errors import InputError
from embinterp.metrics.alignment import compute_alignment
from embinterp.metrics.community_encoding import assess_community_encoding
from embinterp.metrics.disene import compute_disene_scores
from embinterp.metrics.edge_groups import build_edge_groups
from embinterp.metrics.edge_importance import EdgeMasks
from embinterp.metrics.fidelity import compute_fidelity
from embinterp.metrics.intrusion import compute_dist_ratio
from embinterp.metrics.link_prediction import compute_agreement, compute_link_metrics
from embinterp.metrics.retrieval import check_top, compute_retrieval_metrics, make_inner_product_scorer
from embinterp.metrics.sparsity import compress_if_sparse
from embinterp.metrics.summary import compute_named_scores, compute_sampled_agreement
from embinterp.model_selection.edge_split import Split
from embinterp.model_selection.negative_sampling import encode_pairs, isin_sorted
from embinterp.read import read_embedding
from embinterp.read.options import ReadOptions
from embinterp.utils.progress import ProgressCallback, ignore_progress


def score(
    graph: GraphLike | Run,
    embedding: EmbeddingLike | Run | None = None,
    *,
    communities: CommunitiesLike | None = None,
    held_out: Mapping[str, Any] | GraphLike | None = None,
    base: EmbeddingLike | None = None,
    top: int = 10,
    seed: int = 0,
    threads: int | None = None,
    progress: ProgressCallback = ignore_progress,
    **read_options: Unpack[ReadOptions],
) -> dict[str, Any]:
    """Measure the interpretability of an embedding and, given held-out edges, its link prediction.

    Parameters
    ----------
    graph
        Anything that `read_graph` accepts. A run, or its directory, also supplies the defaults of
        `embedding`, `communities` and `base`.
    embedding
        Anything that `read_embedding` accepts, or a run. Rows are matched by id. Nodes without a vector are
        excluded, and listed in `notes`.
    communities
        `leiden`, `louvain` or labels. By default a built-in graph's own labels, else Leiden's partition.
    held_out
        Edges that the embedding was not trained on: the result of `split`, its directory, or an edge list.
    base
        The vectors that `embedding` was derived from, for the fidelity metrics.
    top
        The k of `recall_at_k`.
    seed, threads
        The seed of all sampling, and the thread count. By default, all cores.
    progress
        Called with the name of each stage and the fraction of the work that is done.
    **read_options
        The options of `read_graph`.

    Returns
    -------
    dict
        JSON-serializable scores, with None for undefined ones. Link metrics and `plausibility` require
        `held_out`, fidelity metrics require `base`, and `named_f1` and `named_score_fraction` require a run.

    Raises
    ------
    InputError
        If an input cannot be read, a vector is not finite, or a run was trained on the held-out edges.
    SettingsError
        If there is no embedding, or an option is out of range.

    Examples
    --------
    >>> factions = {node: [node < 5, node >= 5] for node in range(10)}
    >>> score("ring-of-cliques:2x5", factions)["community_f1"]
    1.0
    """
    settings, top = Settings(seed=seed, threads=threads), check_top(top)
    seed, threads, encoding = settings.seed, settings.n_threads, read_options.get("encoding", "utf-8")
    inputs = read_embedded_graph(graph, embedding, read_options)
    run, vectors = inputs.embedding_run, inputs.vectors
    if base is None and run:
        base = run.base

    split = None if held_out is None else read_split(held_out, inputs.graph, seed=seed, encoding=encoding)
    if split and run:
        _check_no_leak(run.graph, split)
    elif split and isinstance(embedding, str | os.PathLike):
        _check_training_edge_count(Path(embedding), split)
    train = split.train if split else inputs.graph
    reference = inputs.resolve_communities(communities, train, seed, encoding)
    base_vectors = None if base is None else align_vectors(read_embedding(base, encoding=encoding), train)

    scores = {
        "graph": inputs.full_graph.describe(),
        "communities": reference.source,
        "notes": [*inputs.notes, *reference.notes],
        **_score_interpretability(
            train, vectors, reference, run.dimensions if run else None, settings, progress
        ),
        **assess_community_encoding(vectors if base_vectors is None else base_vectors, reference, seed),
    }
    matrix = compress_if_sparse(vectors)
    if split:
        from embinterp.metrics.plausibility import compute_plausibility  # imports scikit-learn

        progress("Predicting links", 0.9)
        scores["plausibility"] = compute_plausibility(split, vectors, reference, seed=seed, threads=threads)
        scores |= compute_link_metrics(matrix, split.pairs, len(split.held_out))
        scores |= compute_retrieval_metrics(make_inner_product_scorer(matrix), split, top, seed)
    if base_vectors is None:
        return scores

    scores |= compute_fidelity(train.ids, matrix, base_vectors, threads)
    if split is None:
        return scores | compute_sampled_agreement(train, matrix, base_vectors, seed)
    base_scores = compute_link_metrics(base_vectors, split.pairs, len(split.held_out))
    scores["fidelity"] = {
        name: scores[name] / value if value else None for name, value in base_scores.items()
    }
    return scores | compute_agreement(matrix, base_vectors, split.pairs, len(split.held_out))


def _score_interpretability(
    graph: Graph,
    vectors: NDArray,
    reference: Communities,
    dimensions: list[Dimension] | None,
    settings: Settings,
    progress: ProgressCallback,
) -> dict[str, Any]:
    seed, threads = settings.seed, settings.n_threads
    progress("Matching dimensions with communities", 0.1)
    groups, masks = build_edge_groups(graph, reference), EdgeMasks(vectors, graph.edges, threads)
    scores, matches = compute_alignment(masks, groups)
    if dimensions is not None:
        scores |= compute_named_scores(graph, masks.vectors, matches, dimensions)
    scores["structure"] = assess_community_structure(graph, reference, seed, vectors)
    progress("Measuring each dimension's subgraph", 0.3)
    scores |= compute_disene_scores(graph, vectors, groups, seed=seed, threads=threads)
    scores |= {"dist_ratio": compute_dist_ratio(vectors, seed), "accuracy": None}
    if reference.source not in DETECTORS:
        from embinterp.metrics.node_classification import compute_label_accuracy  # imports scikit-learn

        progress("Classifying labels", 0.8)
        scores["accuracy"] = compute_label_accuracy(vectors, reference, seed, threads)
    return scores


def _check_no_leak(fitted_graph: Graph, split: Split) -> None:
    """Raise `InputError` if `fitted_graph` contains a held-out edge."""
    n_nodes, pairs = fitted_graph.n_nodes, fitted_graph.find(split.train.ids)[split.held_out]
    if n_leaked := isin_sorted(encode_pairs(pairs, n_nodes), encode_pairs(fitted_graph.edges, n_nodes)).sum():
        raise InputError(
            f"the run was fitted on {n_leaked:,} of the held-out edges; fit the split's train.edgelist"
        )


def _check_training_edge_count(path: Path, split: Split) -> None:
    """Raise `InputError` if `embed` trained `path` on all edges. Its directory stores only their count."""
    metadata_path = (path.parent if path.name in ("base.npy", "embedding.npy") else path) / "run.json"
    try:
        n_edges = json.loads(metadata_path.read_bytes())["n_edges"]
    except OSError, ValueError, LookupError, TypeError:
        return  # vectors from other tools have no such metadata
    if n_edges == split.train.n_edges + len(split.held_out):
        raise InputError(
            f"{path} was trained on all {n_edges:,} edges, including the held-out ones; "
            "use the split's train.edgelist"
        )
