"""Integrated gradients: the path integral of the prediction's gradient from a baseline to the input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gnn_explain.engine.batch import Batch
from gnn_explain.engine.edge_insertion import filter_absent_edges, insert_edges
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.methods._base import declare_setting
from gnn_explain.methods._common.input_gradients import GradientMethod, Inputs
from gnn_explain.methods._common.input_masker import InputMasker, get_input_masker
from gnn_explain.results.scores import Scores


@dataclass(kw_only=True)
class IntegratedGradients(GradientMethod):
    r"""Attributions that add up to the change in the prediction from zero features or zero edge weights.

    .. math:: (x - x') \int_0^1 \nabla p(x' + \alpha (x - x'))\,d\alpha

    The baseline of an integer feature is a zero embedding, and that of `pos` is the graph's centroid.
    `details["change"]` is `p(x) - p(x')` for each path, and `details["gap"]` is the attributions' sum minus
    that change. More `steps` reduce the gap, unless the model is invariant to the scale of its input.

    Attributes
    ----------
    steps
        The number of quadrature points on each path.
    joint
        Whether edges and features share one path, as in Captum. By default, each has its own.
    absent
        Also score edges that the graph lacks: a list of pairs, or True for those from every non-neighbor to
        the target. `details["absent_edges"]` lists them in descending order of `absent_scores`; a positive
        score means that inserting the edge raises `p`. `absent_gains` holds the changes from real insertion.
    chunk
        The number of absent edges that share a path.
    rescore
        The number of top absent edges that are really inserted.

    References
    ----------
    Sundararajan et al., Axiomatic Attribution for Deep Networks, ICML 2017.
    """

    name = "integrated_gradients"
    steps: int = declare_setting(20, low=1, high=2_000)
    joint: bool = False
    absent: Any = field(default=False, repr=False)
    chunk: int = declare_setting(8, low=1)
    rescore: int = declare_setting(10, low=0)

    def compute_scores(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        masker = get_input_masker(engine, instances[0])
        paths: dict[str, list[str]] = {}
        for name in self.get_input_names(engine, masker):
            path = "features" if name in ("entries", "node_gates") else name
            paths.setdefault("joint" if self.joint else path, []).append(name)
        for batch in engine.iterate_batches(instances):
            attributions: Inputs = {}
            changes, gaps = {}, {}
            for path, names in paths.items():
                end = self.get_inputs(batch, masker, names)
                start = self.get_baselines(batch, masker, end)
                attributions |= self.integrate_gradients(engine, batch, masker, start, end, self.steps)
                with torch.no_grad():
                    change = self.compute_value(batch, batch.outputs) - self.evaluate_inputs(
                        batch, masker, start
                    )
                total = sum(_sum_by_instance(batch, masker, name, attributions[name]) for name in names)
                changes[path], gaps[path] = change.tolist(), (total - change).tolist()
            for index, scores in enumerate(self.split_attributions(batch, masker, attributions)):
                scores.details = {
                    "change": {path: values[index] for path, values in changes.items()},
                    "gap": {path: values[index] for path, values in gaps.items()},
                }
                if self.absent is not False and self.absent is not None:
                    scores.details |= self._score_absent_edges(engine, masker, batch.instances[index])
                yield scores

    def _score_absent_edges(self, engine: Engine, masker: InputMasker, instance: Instance) -> dict[str, Any]:
        pairs = filter_absent_edges(engine, instance, None if self.absent is True else self.absent)
        chunks = [pairs[start : start + self.chunk] for start in range(0, len(pairs), self.chunk)]
        scores = np.zeros(len(pairs))
        edge_count = instance.graph.n_edges
        for batch in engine.iterate_batches(insert_edges(engine, instance, chunks)):
            start = {
                "edges": batch.concatenate_values(
                    lambda extended: (extended.edges < edge_count).astype(float)
                )
            }
            end = self.get_inputs(batch, masker, ["edges"])
            attributions = self.integrate_gradients(engine, batch, masker, start, end, self.steps)["edges"]
            for extended, values in zip(batch.instances, batch.split_edges(attributions.cpu()), strict=True):
                is_inserted = extended.edges >= edge_count
                pair_indices = (extended.edges[is_inserted] - edge_count) // (1 + instance.graph.undirected)
                np.add.at(scores, pair_indices, values.numpy()[is_inserted])
        order = np.argsort(-scores, kind="stable")
        top_insertions = insert_edges(engine, instance, [pairs[[index]] for index in order[: self.rescore]])
        gains = [
            gain
            for batch in engine.iterate_batches(top_insertions)
            for gain in (
                self.compute_value(batch, batch.run()) - self.compute_value(batch, batch.outputs)
            ).tolist()
        ]
        return {"absent_edges": pairs[order], "absent_scores": scores[order], "absent_gains": np.array(gains)}


def _sum_by_instance(batch: Batch, masker: InputMasker, name: str, values: Tensor) -> Tensor:
    if name == "entries":
        owners = batch.node_instance_index[masker.stack_entries(batch).rows]
    else:
        owners = batch.node_instance_index if name == "node_gates" else batch.edge_instance_index
    return values.new_zeros(len(batch)).index_add_(
        0, owners, values.flatten(1).sum(1) if values.dim() > 1 else values
    )
