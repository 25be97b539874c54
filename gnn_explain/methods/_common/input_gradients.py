"""Gradients with respect to edge weights and features, shared by saliency and integrated gradients."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from scipy.special import roots_legendre
from torch import Tensor

from gnn_explain.engine.batch import Batch
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.errors import SettingsError
from gnn_explain.methods._base import declare_setting
from gnn_explain.methods._common.budget import report_hub_progress
from gnn_explain.methods._common.input_masker import InputMasker
from gnn_explain.methods._common.scored_method import ScoredMethod
from gnn_explain.methods._common.value_function import compute_values
from gnn_explain.model.gradients import compute_gradients
from gnn_explain.results.scores import Scores

type Inputs = dict[str, Tensor]
"""Tensors by name: `edges`, `edge_features`, `node_gates`, and `entries` or the dense matrix `x`."""


@dataclass(kw_only=True)
class GradientMethod(ScoredMethod):
    """The settings of both gradient methods.

    Attributes
    ----------
    edges, features, edge_features
        What to score. A node's score is the sum over its features, including integer features and `pos`.
    semantics
        `weight` renormalizes as an edge's weight falls, so that scores predict deletion; `message` is PyG's.
    tied
        Whether an edge and its reverse each get half of their total. By default, they do if the graph is
        undirected.
    absolute
        Whether to return absolute values.
    """

    edges: bool = True
    features: bool = True
    edge_features: bool = False
    semantics: str = declare_setting("weight", choices=("weight", "message"))
    tied: bool | None = None
    absolute: bool = False

    def configure_masks(self, edges: bool, nodes: str | None) -> Self:
        return replace(self, edges=edges, features=nodes is not None)

    def get_input_names(self, engine: Engine, masker: InputMasker) -> list[str]:
        """Return the keys of `Inputs` that are enabled and that the model has."""
        enabled = {
            "edges": self.edges and engine.uses_edges,
            "entries": self.features and engine.graph.x is not None,
            "node_gates": self.features and masker.has_node_gates,
            "edge_features": self.edge_features,
        }
        if not any(enabled.values()):
            raise SettingsError(
                f"{self.name} has no input to score: enable edges or features that the model reads"
            )
        return [name for name, is_enabled in enabled.items() if is_enabled]

    def compute_value(self, batch: Batch, output: Tensor) -> Tensor:
        """Return each instance's score, in float64."""
        return compute_values(batch.runner.output_interpreter, output, batch.labels, self.score)

    def get_inputs(self, batch: Batch, masker: InputMasker, names: list[str]) -> Inputs:
        """Return the unmasked value of each input in `names`."""
        sizes = {"edges": batch.n_edges, "node_gates": batch.n_nodes}
        inputs = {name: batch.to_tensor(np.ones(size)) for name, size in sizes.items() if name in names}
        if "entries" in names:
            inputs["entries"] = masker.stack_entries(batch).values
        if "edge_features" in names:
            if batch.edge_attr is None:
                raise SettingsError(
                    "edge_features=True requires a floating-point edge_attr that the model reads"
                )
            inputs["edge_features"] = batch.edge_attr
        return inputs

    def get_baselines(self, batch: Batch, masker: InputMasker, inputs: Inputs) -> Inputs:
        """Return the fully masked value of each of `inputs`."""
        return {
            name: masker.get_baseline(masker.stack_entries(batch))
            if name == "entries"
            else torch.zeros_like(value)
            for name, value in inputs.items()
        }

    def evaluate_inputs(self, batch: Batch, masker: InputMasker, inputs: Inputs) -> Tensor:
        """Return each instance's score at `inputs`."""
        output = masker.run_batch(
            batch,
            inputs.get("node_gates"),
            x=masker.stack_entries(batch).with_values(inputs["entries"])
            if "entries" in inputs
            else inputs.get("x"),
            edge_mask=inputs.get("edges"),
            edge_attr=inputs.get("edge_features"),
            semantics=self.semantics,
        )
        return self.compute_value(batch, output)

    def integrate_gradients(
        self, engine: Engine, batch: Batch, masker: InputMasker, start: Inputs, end: Inputs, steps: int
    ) -> Inputs:
        """Return `end - start` times the mean gradient between them, by Gauss-Legendre quadrature."""
        roots, root_weights = roots_legendre(steps)
        points, weights = batch.to_tensor((roots + 1) / 2), batch.to_tensor(root_weights / 2)
        totals = {name: torch.zeros_like(value) for name, value in end.items()}
        for span, copies in engine.iterate_repeated_batches(batch.instances, steps):
            report_hub_progress(engine, batch.instances, "integrating", span.start / steps)
            inputs = {
                name: start[name].lerp(value, points[span].view(-1, *[1] * value.dim())).requires_grad_()
                for name, value in end.items()
            }
            flat_inputs = {name: value.flatten(0, 1) for name, value in inputs.items()}
            total = self.evaluate_inputs(copies, masker, flat_inputs).sum()
            for name, gradient in zip(inputs, compute_gradients(total, list(inputs.values())), strict=True):
                totals[name] += torch.tensordot(weights[span], gradient, 1)
        return {name: (end[name] - start[name]) * total for name, total in totals.items()}

    def split_attributions(self, batch: Batch, masker: InputMasker, attributions: Inputs) -> Iterator[Scores]:
        """Yield each instance's part of the batch's `attributions`."""
        parts: dict[str, Any] = {}
        for name, values in attributions.items():
            if name == "entries":
                layouts = [masker.get_entries(instance) for instance in batch.instances]
                pieces = values.split([len(entries.values) for entries in layouts])
                parts[name] = [
                    entries.with_values(piece) for entries, piece in zip(layouts, pieces, strict=True)
                ]
            elif name == "x":
                parts["entries"] = batch.split_nodes(values)
            elif name == "node_gates":
                parts["nodes"] = batch.split_nodes(values + _sum_feature_rows(batch, masker, attributions))
            else:
                parts[name] = batch.split_edges(values)
        for index, instance in enumerate(batch.instances):
            fields = {name: part[index] for name, part in parts.items()}
            tied = "edges" in fields and instance.is_tied(self.tied)
            if tied:
                fields["edges"] = _average_directions(instance, fields["edges"])
            if self.absolute:
                fields = {name: abs(values) for name, values in fields.items()}
            yield Scores(**fields, semantics=self.semantics if "edges" in fields else None, tied=tied)


def _sum_feature_rows(batch: Batch, masker: InputMasker, attributions: Inputs) -> Tensor:
    totals = torch.zeros_like(attributions["node_gates"])
    if "entries" in attributions:
        return totals.index_add_(0, masker.stack_entries(batch).rows, attributions["entries"])
    return attributions["x"].sum(1) if "x" in attributions else totals


def _average_directions(instance: Instance, scores: Tensor) -> np.ndarray:
    """Split the total of each edge and its reverse evenly between them."""
    groups = instance.get_edge_groups(True)
    direction_counts = 1 + (instance.graph.reverse[instance.edges] != instance.edges)
    return np.bincount(groups, scores.cpu().numpy())[groups] / direction_counts
