"""The scores that every fit stores and prints."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from embinterp.community.significance import assess_community_structure
from embinterp.core.communities import Communities
from embinterp.core.dimension import Dimension
from embinterp.core.embedding import Embedding
from embinterp.core.graph import Graph
from embinterp.metrics.alignment import Matches, compute_alignment, compute_community_f1
from embinterp.metrics.community_encoding import assess_community_encoding
from embinterp.metrics.edge_groups import build_edge_groups
from embinterp.metrics.edge_importance import EdgeMasks, compute_edge_products
from embinterp.metrics.fidelity import compute_fidelity
from embinterp.metrics.link_prediction import compute_agreement
from embinterp.metrics.sparsity import Matrix, compress_if_sparse, get_row_cost
from embinterp.model_selection.negative_sampling import NON_EDGES_PER_EDGE, sample_non_edges
from embinterp.utils.batching import iterate_batch_slices

_MAX_AGREEMENT_EDGES = 5_000
_MAX_SCORE_FRACTION_EDGES = 100_000


def compute_fit_scores(
    graph: Graph,
    base: Embedding,
    embedding: Embedding,
    communities: Communities,
    *,
    dimensions: Sequence[Dimension] | None = None,
    seed: int = 0,
    threads: int = 1,
) -> tuple[dict[str, Any], dict[str, Matches]]:
    """Score the input and output of a fit on its training graph.

    `dimensions` describes the columns of `embedding`. Without it, every column counts as named.

    Returns
    -------
    scores
        JSON-serializable, with None for undefined scores. `input` and `output` each hold the scores of
        `compute_alignment`, and `structure` those of `assess_community_structure`. The other keys are
        `named_f1`, `named_score_fraction`, `explained_variance`, `neighbor_recall`, `agreement`,
        `agreement_chance`, `input_encodes_communities` and `input_community_test`.
    matches
        The edge counts behind the scores of `input` and `output`.
    """
    base_vectors, output_vectors = base.reindex(graph.ids).vectors, embedding.reindex(graph.ids).vectors
    output = compress_if_sparse(output_vectors)
    groups = build_edge_groups(graph, communities)
    scores: dict[str, Any] = {}
    matches = {}
    for side, vectors in {"input": base_vectors, "output": output}.items():
        scores[side], matches[side] = compute_alignment(EdgeMasks(vectors, graph.edges, threads), groups)
    scores |= compute_named_scores(graph, output, matches["output"], dimensions)
    scores |= compute_fidelity(graph.ids, output, base_vectors, threads)
    scores |= compute_sampled_agreement(graph, output, base_vectors, seed)
    scores |= assess_community_encoding(base_vectors, communities, seed)
    scores["structure"] = assess_community_structure(graph, communities, seed, output_vectors)
    return scores, matches


def compute_named_scores(
    graph: Graph, vectors: Matrix, matches: Matches, dimensions: Sequence[Dimension] | None
) -> dict[str, float | None]:
    """Return `community_f1` over the named dimensions, and their fraction of the summed edge scores.

    All dimensions but the background and residual ones are named. Above 100,000 edges the fraction is
    computed on a sample. It is None unless the summed score is positive.
    """
    is_named: NDArray[np.bool_] = np.ones(vectors.shape[1], dtype=bool)
    if dimensions is not None:
        is_named = np.array([dimension.is_named for dimension in dimensions])
    edges = _sample_edges(graph, _MAX_SCORE_FRACTION_EDGES, np.random.default_rng(0))
    batches = iterate_batch_slices(len(edges), get_row_cost(vectors))
    sums = np.sum([compute_edge_products(vectors, edges[batch]).sum(axis=0) for batch in batches], axis=0)
    return {
        "named_f1": compute_community_f1(matches, is_named),
        "named_score_fraction": float(sums[is_named].sum() / sums.sum()) if sums.sum() > 0 else None,
    }


def compute_sampled_agreement(graph: Graph, output: Matrix, base: Matrix, seed: int = 0) -> dict[str, float]:
    """Return agreement on the top sixth of a sample of edges and five times as many non-edges."""
    rng = np.random.default_rng(seed)
    edges = _sample_edges(graph, _MAX_AGREEMENT_EDGES, rng)
    pairs = np.vstack([edges, sample_non_edges(graph, NON_EDGES_PER_EDGE * len(edges), rng)])
    return compute_agreement(output, base, pairs, max(len(pairs) // (NON_EDGES_PER_EDGE + 1), 1))


def _sample_edges(graph: Graph, max_count: int, rng: np.random.Generator) -> NDArray[np.integer]:
    return rng.choice(graph.edges, min(graph.n_edges, max_count), replace=False)
