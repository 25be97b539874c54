"""Agreement of explanations across models of similar accuracy."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from torch import nn

from embinterp.utils.progress import ProgressCallback, ignore_progress
from gnn_explain.api import explain
from gnn_explain.arguments import resolve_engine_and_targets
from gnn_explain.data.aliases import GraphData, TargetSelection
from gnn_explain.engine.options import EngineOptions
from gnn_explain.errors import SettingsError
from gnn_explain.methods import get_method
from gnn_explain.methods._base import Method
from gnn_explain.metrics import pooled_auc
from gnn_explain.metrics.masks import get_edge_scores
from gnn_explain.results.explanation import Explanation

METHODS = ("shapley", "saliency", "integrated_gradients", "occlusion", "gnnexplainer")


def consistency(
    models: Sequence[nn.Module],
    data: GraphData,
    methods: Sequence[str | Method] = METHODS,
    *,
    nodes: TargetSelection | None = None,
    links: TargetSelection | None = None,
    graphs: TargetSelection | None = None,
    truth: ArrayLike | Sequence[ArrayLike] | None = None,
    seed: int = 0,
    progress: ProgressCallback = ignore_progress,
    **options: Unpack[EngineOptions],
) -> dict[str, dict[str, Any]]:
    """Explain the same targets under several models, and measure how well the explanations agree.

    Each model is explained with a different seed, so that shared sampling noise does not inflate agreement.

    Parameters
    ----------
    models
        Two or more models of the same data.
    data, nodes, links, graphs, seed, progress, **options
        As for `explain`.
    methods
        Method names or objects. `random` is always added.
    truth
        The ground-truth edge mask, as for `evaluate`.

    Returns
    -------
    dict
        One row per method. `agreement` is the Spearman correlation of two models' edge scores, averaged over
        targets and model pairs. With `truth`, `auc` and `spread` are the mean and standard deviation of the
        models' ROC-AUC values, which `by_model` lists.

    Raises
    ------
    SettingsError
        If there are fewer than two models, or `methods` repeats a name.

    References
    ----------
    Sanchez-Lengeling et al., Evaluating Attribution for Graph Neural Networks, NeurIPS 2020.

    Examples
    --------
    >>> from torch_geometric.nn import GCN
    >>> from gnn_explain.benchmarks.motifs import generate_tree_cycles
    >>> models = [GCN(10, 8, 2, 2) for _ in range(2)]
    >>> list(consistency(models, generate_tree_cycles(), ["occlusion"], nodes=[511]))
    ['occlusion', 'random']
    """
    if isinstance(models, nn.Module) or len(models) < 2:
        raise SettingsError("models must be a sequence of two or more models")
    methods_by_name = resolve_methods(methods)
    engines = [
        resolve_engine_and_targets(model, data, nodes, links, graphs, **options)[0] for model in models
    ]
    rows = {}
    for name, method in methods_by_name.items():
        runs = []
        for index, engine in enumerate(engines):
            progress(name, index / len(engines))
            runs.append(
                explain(engine, method=method, nodes=nodes, links=links, graphs=graphs, seed=seed + index)
            )
        pairs = [pair for first, second in combinations(runs, 2) for pair in zip(first, second, strict=True)]
        row: dict[str, Any] = {}
        if truth is not None:
            aucs = [pooled_auc(explanations, truth) for explanations in runs]
            is_defined = not np.isnan(aucs).any()
            row = {"auc": float(np.mean(aucs)), "spread": float(np.std(aucs)), "by_model": aucs}
            row = row if is_defined else dict.fromkeys(row)
        correlations = [value for pair in pairs if not math.isnan(value := _correlate_edge_scores(*pair))]
        rows[name] = {"agreement": float(np.mean(correlations)) if correlations else None, **row}
    return rows


def resolve_methods(methods: Sequence[str | Method]) -> dict[str, Method]:
    """Return the method objects by name, with `random` added."""
    method_list = [methods] if isinstance(methods, str | Method) else methods
    methods_by_name = {method.name: method for method in map(get_method, method_list)}
    if len(methods_by_name) < len(method_list):
        raise SettingsError("methods must not repeat a method name; compare its settings in separate calls")
    return methods_by_name | {"random": methods_by_name.get("random") or get_method("random")}


def _correlate_edge_scores(first: Explanation, second: Explanation) -> float:
    """Return the Spearman correlation over the edges that are in both computation graphs."""
    scores = get_edge_scores(first), get_edge_scores(second)
    if scores[0] is None or scores[1] is None:
        return math.nan
    _, first_indices, second_indices = np.intersect1d(
        first.edges[first.carries], second.edges[second.carries], return_indices=True
    )
    ranks = rankdata(
        [scores[0][first.carries][first_indices], scores[1][second.carries][second_indices]], axis=1
    )
    return float(np.corrcoef(ranks)[0, 1]) if len(first_indices) and np.ptp(ranks, axis=1).all() else math.nan
