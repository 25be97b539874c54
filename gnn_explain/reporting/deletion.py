"""The model's predictions with only the top edges of an explanation, and without them."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from gnn_explain.arguments import check_same_graph
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.plots.protocols import Array
from gnn_explain.reporting.evidence import Evidence
from gnn_explain.results.scores import reindex_values

RANDOM_DRAWS = 8
_RANDOM_STREAM = 2_000  # distinct from the streams of methods and metrics, so `random` is not its own control


def compute_deletion_curves(
    engine: Engine, evidence: Sequence[Evidence], seed: int
) -> Iterator[dict[str, Array] | None]:
    """Yield, for each explanation, the explained score as a function of the number k of top edges.

    Item k - 1 of `only` is the score when all other edges of the computation graph are deleted, and of
    `without` when the top k are. `randomOnly` and `randomWithout` are means over `RANDOM_DRAWS` random sets
    of the same size. In an undirected graph, both directions are deleted together, as `evaluate` does.
    An explanation without supporting edges yields None.
    """
    targets = [item.explanation.target for item in evidence]
    labels = [item.explanation.prediction.label for item in evidence]
    instances = chain.from_iterable(engine.iterate_instance_chunks(targets, labels))
    for item, instance in zip(evidence, instances, strict=True):
        check_same_graph(item.explanation, instance)
        yield _compute_curves(engine, instance, item, seed) if len(item.supporting_rows) else None


def _compute_curves(engine: Engine, instance: Instance, evidence: Evidence, seed: int) -> dict[str, Array]:
    explanation, edge_count = evidence.explanation, len(evidence.supporting_rows)
    groups = instance.get_edge_groups()
    stored_ranks = np.zeros(len(explanation.edges), int)
    stored_ranks[evidence.supporting_rows] = np.arange(1, edge_count + 1)
    edge_ranks = reindex_values(stored_ranks, explanation.edges, instance.edges)
    if evidence.edge_explanation.tied:  # the listed direction may lie outside the computation subgraph
        reverse_ranks = reindex_values(
            stored_ranks, explanation.edges, instance.graph.reverse[instance.edges]
        )
        edge_ranks = np.maximum(edge_ranks, reverse_ranks)
    group_ranks = np.full(groups.max(initial=0) + 1, edge_count + 1)
    np.minimum.at(group_ranks, groups[edge_ranks > 0], edge_ranks[edge_ranks > 0])
    is_deletable = np.zeros(len(group_ranks), bool)
    is_deletable[groups[instance.carries | (edge_ranks > 0)]] = True

    rng, curves = instance.create_rng(seed, _RANDOM_STREAM), []
    for _ in range(1 + RANDOM_DRAWS):
        is_selected = group_ranks <= np.arange(1, edge_count + 1)[:, None]
        masks = np.vstack([is_selected | ~is_deletable, ~is_selected])[:, groups]
        scores = engine.output_interpreter.compute_scores(engine.variants(instance, edge_mask=masks))
        curves.append(scores[:, instance.label].cpu().numpy().reshape(2, -1))
        group_ranks[is_deletable] = rng.permutation(group_ranks[is_deletable])
    (only, without), (random_only, random_without) = curves[0], np.mean(curves[1:], axis=0)
    return {"only": only, "without": without, "randomOnly": random_only, "randomWithout": random_without}
