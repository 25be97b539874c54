"""An audit of how much released feature explanations reveal about a graph's edges."""

import math
from collections.abc import Sequence
from functools import partial
from numbers import Real
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import normalize
from torch import nn

from embinterp.utils.progress import ProgressCallback, ignore_progress
from gnn_explain.analysis.consistency import resolve_methods
from gnn_explain.api import explain
from gnn_explain.arguments import resolve_engine_and_targets
from gnn_explain.data.aliases import GraphData
from gnn_explain.data.graph import Graph, Ids, match_edges
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.options import EngineOptions
from gnn_explain.errors import InputError, SettingsError, UnsupportedError
from gnn_explain.methods._base import Method, validate_seed
from gnn_explain.results.explanation import Array

METHODS = ("shapley", "saliency", "integrated_gradients", "gnnexplainer")


def audit_privacy(
    model: nn.Module | Engine,
    data: GraphData | None = None,
    methods: Sequence[str | Method] = METHODS,
    *,
    pairs: int = 200,
    share: float = 0.05,
    epsilon: float = 1.0,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
    **options: Unpack[EngineOptions],
) -> dict[str, Any]:
    """Measure how well the cosine similarity of two nodes' feature explanations predicts an edge.

    A stronger attack may do better, so a low AUC is no guarantee of privacy.

    Parameters
    ----------
    model, data, seed, progress, **options
        A node classifier and its graph, as for `explain`.
    methods
        Names or objects of methods that score features. `random` is always added.
    pairs
        The number of edges to sample. As many non-edges are sampled among their endpoints.
    share
        The fraction of features that a hard mask keeps.
    epsilon
        As for `flip_bits`.

    Returns
    -------
    dict
        ROC-AUC values, where 0.5 is chance level. `features` is that of the raw features. Each row of
        `methods` has that of the scores (`soft`), of the top features (`hard`), and of those after
        `flip_bits` (`flipped`).

    Raises
    ------
    UnsupportedError
        If the graph is heterogeneous or has no floating-point features, or a method does not score features.
    SettingsError
        If `pairs`, `share` or `epsilon` is out of range.

    References
    ----------
    Olatunji et al., Private Graph Extraction via Feature Explanations, PETS 2023.

    Examples
    --------
    >>> from torch_geometric.nn import GCN
    >>> from gnn_explain.benchmarks.motifs import generate_ba_community
    >>> audit = audit_privacy(GCN(10, 8, 2, 8), generate_ba_community(), ["saliency"], pairs=5)
    >>> list(audit["methods"]["saliency"])
    ['soft', 'hard', 'flipped']
    """
    methods_by_name, seed = resolve_methods(methods), validate_seed(seed)
    if not isinstance(pairs, int) or pairs < 1 or not 0 < share <= 1:
        raise SettingsError(
            f"pairs must be a positive integer and share in (0, 1], got {pairs!r} and {share!r}"
        )
    _compute_flip_probability(epsilon)
    engine, _ = resolve_engine_and_targets(model, data, [], None, None, **options)
    graph = engine.graph
    if graph.x is None or graph.hetero:
        raise UnsupportedError("audit_privacy requires a homogeneous graph with floating-point node features")
    edges, non_edges = _sample_node_pairs(graph, pairs, np.random.default_rng(seed))
    nodes, indices = np.unique(np.hstack([edges, non_edges]), return_inverse=True)
    indices, is_edge = indices.reshape(2, -1), np.repeat([True, False], [edges.shape[1], non_edges.shape[1]])

    def compute_attack_auc(vectors: Array) -> float:
        unit_vectors = normalize(vectors.astype(float))
        return float(
            roc_auc_score(
                is_edge, (unit_vectors[indices[0]] * unit_vectors[indices[1]]).sum(axis=1).round(12)
            )
        )

    rows: dict[str, dict[str, float]] = {}
    for name, method in methods_by_name.items():
        explanations = explain(
            engine, method=method, nodes=nodes, seed=seed, progress=partial(_report_progress, progress, name)
        )
        masks = [explanation.feature_mask for explanation in explanations]
        if any(mask is None for mask in masks):
            raise UnsupportedError(f"{name} does not score features with these settings; use shapley")
        soft = np.stack([np.asarray(mask) for mask in masks])
        hard = _select_top_features(soft, share)
        rows[name] = {
            "soft": compute_attack_auc(soft),
            "hard": compute_attack_auc(hard),
            "flipped": compute_attack_auc(flip_bits(hard, epsilon, seed)),
        }
    return {
        "edges": edges.shape[1],
        "non_edges": non_edges.shape[1],
        "share": share,
        "epsilon": epsilon,
        "features": compute_attack_auc(graph.x[nodes].float().cpu().numpy()),
        "methods": rows,
    }


def flip_bits(mask: ArrayLike, epsilon: float = 1.0, seed: int | None = None) -> Array:
    """Apply randomized response: flip each entry of a hard mask with probability `1 / (1 + exp(epsilon))`.

    This reduces what a mask reveals, but is no guarantee of privacy.

    Parameters
    ----------
    mask
        An array of zeros and ones.
    epsilon
        The privacy parameter per entry. 0 gives uniformly random output.
    seed
        Leave it unset for a mask that you release: the seed is enough to undo the flips.

    Returns
    -------
    ndarray of bool, in the shape of `mask`

    Raises
    ------
    InputError
        If `mask` has other values than 0 and 1.
    SettingsError
        If `epsilon` is negative or not finite.

    Examples
    --------
    >>> flip_bits([1, 0, 1], epsilon=20, seed=0).tolist()
    [True, False, True]
    """
    bits = np.asarray(mask)
    if not np.isin(bits, (0, 1)).all():
        raise InputError("mask must be a hard mask, with values 0 and 1 only")
    return bits.astype(bool) ^ (
        np.random.default_rng(seed).random(bits.shape) < _compute_flip_probability(epsilon)
    )


def _report_progress(progress: ProgressCallback, method_name: str, stage: str, fraction: float) -> None:
    progress(f"{method_name}: {stage}", fraction)


def _compute_flip_probability(epsilon: float) -> float:
    if not isinstance(epsilon, Real) or not 0 <= epsilon < math.inf:
        raise SettingsError(f"epsilon must be a finite, nonnegative number, got {epsilon!r}")
    return float(expit(-epsilon))


def _select_top_features(scores: Array, fraction: float) -> Array:
    """Mark the top `fraction` of each row's scores, excluding those that are not positive."""
    thresholds = np.sort(scores, axis=1)[:, [-math.ceil(fraction * scores.shape[1])]]
    return (scores >= thresholds) & (scores > 0)


def _sample_node_pairs(graph: Graph, count: int, rng: np.random.Generator) -> tuple[Ids, Ids]:
    """Sample edges, and non-edges among their endpoints, so that degree does not separate the two."""
    entries = np.ones(graph.n_edges, bool), np.sort(graph.edge_index, axis=0)
    links = np.array(
        sparse.triu(sparse.csr_array(entries, shape=(graph.n_nodes,) * 2), 1).nonzero(), np.int64
    )
    edges = links[:, rng.choice(links.shape[1], min(count, links.shape[1]), replace=False)]
    sampled_pairs = np.unique(np.sort(rng.choice(edges.ravel(), (2, 10 * edges.size)), axis=0), axis=1)
    non_edges = sampled_pairs[
        :, (sampled_pairs[0] != sampled_pairs[1]) & (match_edges(sampled_pairs, links) < 0)
    ]
    if not non_edges.size:
        raise InputError("audit_privacy requires a graph with both edges and non-edges")
    return edges, rng.permutation(non_edges, axis=1)[:, : edges.shape[1]]
