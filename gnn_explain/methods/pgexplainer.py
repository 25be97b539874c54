"""PGExplainer: one network that scores the edges of any instance."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from embinterp.utils.progress import ProgressCallback
from gnn_explain.engine.batch import Batch
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.errors import InputError, UnsupportedError
from gnn_explain.methods._base import Amortized, declare_setting
from gnn_explain.methods._common.optimizer import create_adam
from gnn_explain.methods._common.value_function import create_prediction_loss
from gnn_explain.methods.occlusion import Occlusion
from gnn_explain.results.scores import Scores

_CLOSED_GATE = 0.01
_MIN_OPEN_FRACTION = 0.05


@dataclass(kw_only=True)
class PGExplainer(Amortized):
    r"""An MLP maps the frozen embeddings of an edge's endpoints, and of the target, to a logit `ω`.

    It is trained across instances, on gates `σ((log u - log(1 - u) + ω) / T)` with `u` uniform:

    .. math:: -\log p + \text{size} \sum \text{gate} + \text{entropy} \cdot \overline{H(\text{gate})}

    An edge's score is `σ(ω)`. A node's embedding is the standardized concatenation of all layers' outputs.

    If the model predicts the same without any edges, closing every gate minimizes this loss. Fitting detects
    such a collapse, warns, and starts again with `objective="deletion"`.

    Attributes
    ----------
    epochs, lr
        The number of passes over the training targets, and Adam's learning rate.
    size, entropy
        The weights of the two penalties.
    objective
        `mask` is the loss above. `deletion` is not in the paper: it fits the score, by cross-entropy, to the
        decrease in `p` from deleting the edge. It suits models on which soft masks fail, such as those that
        count neighbors, and it ignores the penalties and the temperature.
    see_target
        Whether the network is given the target's embedding. If not, an edge has one score for all targets.
    temperature, final_temperature
        `T` falls geometrically from one to the other.
    noise
        Whether the gates are random in training.
    batch_size
        Instances per step.
    tied
        Whether an edge's gate is the mean of both directions'. By default, it is if the graph is undirected.
    semantics
        `message`, as published, or `weight`, which renormalizes.

    References
    ----------
    Luo et al., Parameterized Explainer for Graph Neural Network, NeurIPS 2020.
    """

    name = "pgexplainer"
    epochs: int = declare_setting(30, low=1)
    lr: float = declare_setting(0.003, low=0)
    objective: str = declare_setting("mask", choices=("mask", "deletion"))
    see_target: bool = True
    size: float = declare_setting(0.05, low=0)
    entropy: float = declare_setting(1.0, low=0)
    temperature: float = declare_setting(5.0, low=1e-3)
    final_temperature: float = declare_setting(2.0, low=1e-3)
    noise: bool = True
    batch_size: int = declare_setting(32, low=1)
    tied: bool | None = None
    semantics: str = declare_setting("message", choices=("message", "weight"))

    def build_network(self, **shape: Any) -> nn.Module:
        return _EdgeScorer(**shape)

    def train(
        self, engine: Engine, instances: Sequence[Instance], seed: int, progress: ProgressCallback
    ) -> None:
        rng = np.random.default_rng(seed)
        shuffled = [instances[index] for index in rng.permutation(len(instances))]
        steps = [
            [
                _GateBatch(engine, batch, self.tied)
                for batch in engine.iterate_batches(shuffled[start : start + self.batch_size])
            ]
            for start in range(0, len(shuffled), self.batch_size)
        ]
        gate_batches = [gate_batch for step in steps for gate_batch in step]
        network = self.initialize_network(engine, seed, **self._get_shape(gate_batches[0]))
        network.fit_standardization(torch.cat([gate_batch.embeddings for gate_batch in gate_batches]))

        optimizer = create_adam(network.parameters(), self.lr)
        for epoch, temperature in enumerate(
            np.geomspace(self.temperature, self.final_temperature, self.epochs)
        ):
            progress("fitting", epoch / self.epochs)
            for index in rng.permutation(len(steps)):
                for gate_batch in steps[index]:
                    (self._compute_loss(gate_batch, temperature, rng) / self.batch_size).backward()
                optimizer.step()
                optimizer.zero_grad()

        if self.objective == "mask" and (symptom := self._detect_collapse(gate_batches)):
            warnings.warn(
                f"pgexplainer's mask collapsed: {symptom}. It is refitted with objective='deletion'",
                stacklevel=4,
            )
            self.objective = "deletion"
            self.train(engine, instances, seed, progress)

    @torch.no_grad()
    def _detect_collapse(self, gate_batches: list[_GateBatch]) -> str | None:
        """Return a description of the collapse if the gates carry no information, and otherwise None."""
        gates = [self.network_(gate_batch).sigmoid().mean(0) for gate_batch in gate_batches]
        open_count = instance_count = 0
        for gate_batch, values in zip(gate_batches, gates, strict=True):
            open_count += len(gate_batch.instance_index[values > _CLOSED_GATE].unique())
            instance_count += len(gate_batch.instance_index.unique())
        if open_count < _MIN_OPEN_FRACTION * instance_count:
            return (
                f"{instance_count - open_count:,} of {instance_count:,} targets have no gate above "
                f"{_CLOSED_GATE}, as happens if the model predicts the same without any edges"
            )
        values = torch.cat(gates)
        if len(values) > 1 and not values.max() - values.min() > 1e-6 * values.max():
            return f"every edge scores {float(values[0]):.3g}"
        return None

    def _get_shape(self, gate_batch: _GateBatch) -> dict[str, int]:
        return {
            "width": gate_batch.embeddings.shape[1],
            "centers": gate_batch.batch.centers.shape[1] * self.see_target,
        }

    def _compute_loss(self, gate_batch: _GateBatch, temperature: float, rng: np.random.Generator) -> Tensor:
        batch, logits = gate_batch.batch, self.network_(gate_batch)
        if self.objective == "deletion":
            return nn.functional.binary_cross_entropy_with_logits(
                logits.mean(0), gate_batch.deletion_effects, reduction="sum"
            )
        if self.noise:
            logits = logits + batch.to_tensor(rng.uniform(0.01, 0.99, logits.shape)).logit()
        gates = (logits / temperature).sigmoid().mean(0)
        output = batch.run(edge_mask=gate_batch.expand_gates(gates), semantics=self.semantics)
        clipped = 0.99 * gates + 0.005  # keeps the entropy's gradient finite
        entropy = -clipped * clipped.log() - (1 - clipped) * (1 - clipped).log()
        penalty = (
            self.size * gates @ gate_batch.edge_counts + self.entropy * entropy @ gate_batch.edge_fractions
        )
        return gate_batch.compute_prediction_loss(output).sum() + penalty

    @torch.no_grad()
    def attribute(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        for batch in engine.iterate_batches(instances):
            gate_batch = _GateBatch(engine, batch, self.tied)
            if self._get_shape(gate_batch) != self.shape_:
                raise InputError(
                    "this pgexplainer was fitted to a model of another shape, or to another task"
                )
            mask = gate_batch.expand_gates(self.network_(gate_batch).sigmoid().mean(0)) * batch.carries
            for edges in batch.split_edges(mask):
                yield Scores(edges=edges, semantics=self.semantics, tied=gate_batch.tied)


class _GateBatch:
    """A batch with the network's inputs, and one gate per edge or tied pair of its computation graphs."""

    def __init__(self, engine: Engine, batch: Batch, tied: bool | None) -> None:
        states = engine.compute_layer_states(batch.instances)
        if not states[0]:
            raise UnsupportedError("pgexplainer needs MessagePassing layers with a row per node; use shapley")
        self._engine, self.batch = engine, batch
        self.embeddings = torch.cat([torch.cat(layers, 1) for layers in states])
        self.compute_prediction_loss = create_prediction_loss(batch)
        self.tied = engine.graph.undirected if tied is None else tied
        self._gated_edges = batch.carries.nonzero()[:, 0]
        groups = batch.get_edge_groups(self.tied)[self._gated_edges].cpu().numpy()
        _, first_indices, gate_index, counts = np.unique_all(groups)
        self._gate_index, self._first_edges = (
            batch.to_tensor(gate_index),
            self._gated_edges[batch.to_tensor(first_indices)],
        )
        self.endpoints = batch.edge_index[:, self._first_edges]
        self.instance_index = batch.edge_instance_index[self._first_edges]
        self.edge_counts = batch.to_tensor(counts.astype(float))
        totals = batch.edge_instance_index[self._gated_edges].bincount(minlength=len(batch))
        self.edge_fractions = self.edge_counts / totals[self.instance_index]

    @cached_property
    def deletion_effects(self) -> Tensor:
        """The decrease in probability from deleting each gate's edges, or 0 for an increase.

        In regression, and where probabilities saturate, it is relative to the instance's largest effect.
        """
        effects = []
        for scores in Occlusion(tied=self.tied).attribute(self._engine, self.batch.instances, seed=0):
            values = np.abs(scores.edges) if scores.details["score"] == "output" else scores.edges.clip(min=0)
            effects.append(
                values if scores.details["score"] == "probability" else values / (values.max(initial=0) or 1)
            )
        return self.batch.to_tensor(np.concatenate(effects))[self._first_edges]

    def expand_gates(self, gates: Tensor) -> Tensor:
        """Return the batch's edge mask, with 1 for the edges that have no gate."""
        mask = gates.new_ones(self.batch.n_edges)
        return mask.index_copy(0, self._gated_edges, gates.index_select(0, self._gate_index))


class _EdgeScorer(nn.Module):
    """The MLP on `[zᵢ, zⱼ, z_target]`, with its first layer applied once per node rather than per edge."""

    mean: Tensor
    scale: Tensor

    def __init__(self, width: int, centers: int, hidden: int = 64) -> None:
        super().__init__()
        self.source, self.destination = nn.Linear(width, hidden), nn.Linear(width, hidden, bias=False)
        self.center = nn.Linear(width * centers, hidden, bias=False) if centers else None
        self.out = nn.Linear(hidden, 1)
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def fit_standardization(self, embeddings: Tensor) -> None:
        std, self.mean = torch.std_mean(embeddings, 0, correction=0)
        self.scale = 1 / (std + 1e-3 * std.mean()).clamp(min=1e-12)

    def forward(self, gate_batch: _GateBatch) -> Tensor:
        """Return the logits, with one row per direction."""
        z = (gate_batch.embeddings - self.mean) * self.scale
        source_terms, destination_terms = self.source(z), self.destination(z)
        if self.center is not None:
            destination_terms = (
                destination_terms
                + self.center(z[gate_batch.batch.centers].flatten(1))[gate_batch.batch.node_instance_index]
            )
        endpoints = gate_batch.endpoints
        sources, destinations = (
            (endpoints, endpoints.flip(0)) if gate_batch.tied else (endpoints[:1], endpoints[1:])
        )
        hidden = source_terms.index_select(0, sources.flatten()) + destination_terms.index_select(
            0, destinations.flatten()
        )
        return self.out(hidden.relu_()).view(sources.shape)
