"""The model's score as retained or discarded messages of a per-layer mask are dropped."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any, Unpack

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from gnn_explain.analysis.layer_masks import get_layer_scores
from gnn_explain.arguments import check_same_graph, resolve_engine
from gnn_explain.data.aliases import GraphData
from gnn_explain.engine.batch import Batch
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.options import EngineOptions
from gnn_explain.methods._base import validate_seed
from gnn_explain.methods._common.gate_network import run_with_baselines
from gnn_explain.methods._common.lagrangian import DivergenceEvaluator
from gnn_explain.results.explanation import Explanation
from gnn_explain.results.scores import reindex_values

CURVES = ("retained", "discarded", "retained_alone")
FRACTIONS = (0.0, 0.25, 0.5, 0.75, 1.0)


@torch.no_grad()
def dropping_curves(
    model: nn.Module | Engine,
    data: GraphData | None = None,
    explanations: Sequence[Explanation] = (),
    *,
    score: Callable[[Tensor], float] | None = None,
    threshold: float = 0.5,
    seed: int = 0,
    **options: Unpack[EngineOptions],
) -> pd.DataFrame:
    """Score the predictions as a growing random fraction of retained, or of discarded, messages is dropped.

    A dropped message is replaced by the explanation's baseline, or by zeros if it has none.

    Parameters
    ----------
    model, data, seed, **options
        As for `explain`.
    explanations
        Explanations with `layer_masks`.
    score
        Maps the outputs, one row per explanation, to a number. By default, the fraction of unchanged
        predictions; in regression, the fraction of variance retained.
    threshold
        A message is retained if its score exceeds this value.

    Returns
    -------
    DataFrame
        One row per dropped fraction `share`. `retained` and `discarded` start at the unmasked score, and only
        `retained` should fall. `discarded` ends at the score under the mask. `retained_alone` starts there,
        and falls even if the model has redundant paths.

    Raises
    ------
    UnsupportedError
        If an explanation has no `layer_masks`.
    InputError
        If the explanations are of another graph or model.

    Examples
    --------
    >>> from torch_geometric.nn import GCN
    >>> from gnn_explain import explain
    >>> from gnn_explain.benchmarks.motifs import generate_tree_cycles
    >>> model, data = GCN(10, 8, 2, 2), generate_tree_cycles()
    >>> explanations = explain(model, data, "graphmask", nodes=[511], amortized=False, steps=0)
    >>> dropping_curves(model, data, explanations)["discarded"].tolist()
    [1.0, 1.0, 1.0, 1.0, 1.0]
    """
    engine, ids = resolve_engine(explanations, model, data, **options), [item.target for item in explanations]

    evaluator, remaining, results = DivergenceEvaluator(engine), iter(explanations), defaultdict(list)
    for batch in (
        batch for chunk in engine.iterate_instance_chunks(ids) for batch in engine.iterate_batches(chunk)
    ):
        batch_explanations = list(islice(remaining, len(batch)))
        kept = batch.to_tensor(
            np.hstack(list(map(_align_layer_scores, batch_explanations, batch.instances, strict=False)))
            > threshold
        )
        draws = [
            item.create_rng(validate_seed(seed)).random((len(kept), item.n_edges)) for item in batch.instances
        ]
        sampling_keys, baselines = (
            batch.to_tensor(np.hstack(draws)),
            _stack_baselines(batch, batch_explanations),
        )
        for fraction in FRACTIONS:
            is_not_dropped = sampling_keys > fraction
            for name, gates in zip(
                CURVES, (is_not_dropped | ~kept, is_not_dropped | kept, is_not_dropped & kept), strict=True
            ):
                output = run_with_baselines(batch, gates, baselines)
                results[name, fraction].append(
                    output if score else evaluator.compute_agreement(batch, output)
                )
    curves = {
        name: [float((score or torch.mean)(torch.cat(results[name, fraction]))) for fraction in FRACTIONS]
        for name in CURVES
    }
    return pd.DataFrame({"share": FRACTIONS, **curves})


def _align_layer_scores(explanation: Explanation, instance: Any) -> np.ndarray:
    check_same_graph(explanation, instance)
    return reindex_values(get_layer_scores(explanation).T, explanation.edges, instance.edges).T


def _stack_baselines(batch: Batch, explanations: list[Explanation]) -> dict[str, Tensor]:
    baselines: dict[str, Tensor] = defaultdict(lambda: batch.to_tensor([0.0]))
    for key in explanations[0].details.get("baselines", ()):
        baselines[key] = batch.to_tensor(
            np.stack([explanation.details["baselines"][key] for explanation in explanations])
        )
    return baselines
