"""Layer-by-layer training of gates under a constraint on the change in the model's output."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from embinterp.utils.progress import ProgressCallback
from gnn_explain.data.graph import Ids
from gnn_explain.engine.batch import Batch
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.errors import InputError, UnsupportedError
from gnn_explain.methods._base import Amortized, declare_setting, sample_targets
from gnn_explain.methods._common.gate_network import ForwardTrace, GateNetwork
from gnn_explain.methods._common.labels import get_graph_labels, get_node_labels
from gnn_explain.methods._common.optimizer import create_adam
from gnn_explain.model.gradients import compute_gradients

_CHECKPOINTS_PER_LAYER = 10
"""The number of checkpoints evaluated while each layer is trained."""
_LOGIT_SHIFTS = (0, 0.5, 0.5, 1, 1, 1, 0.5)
"""Successive increments of a checkpoint's logits, applied while it exceeds `tolerance`."""
_TOLERANCE_DECAY = 0.8
_MAX_VALIDATION_TARGETS = 1024
_SAMPLE_ROWS = 4_000_000
"""The total number of nodes and edges in the subgraphs of the default training sample."""
_MAX_BATCH_EDGES = 8192
"""A training batch is closed once it has this many edges, which bounds the cost of a step."""
_MAX_CACHED_VALUES = 1 << 27
"""The number of trace values cached between steps. Further batches are traced again at each use."""


class Lagrangian:
    """The objective `cost + softplus(α)·excess`, with `α` starting at 0.55 and clamped to [0.55, 30].

    `excess` is nonnegative, so gradient ascent on it would increase the multiplier indefinitely. The
    multiplier follows the signed constraint violation instead.
    """

    def __init__(self, like: Tensor, lr: float) -> None:
        self.alpha = torch.full_like(like, 0.55)
        self._optimizer = torch.optim.RMSprop([self.alpha], lr, centered=True, maximize=True)

    def __call__(self, cost: Tensor, excess: Tensor, violation: Tensor) -> Tensor:
        """Return the objective of this step, and update the multiplier by `violation`."""
        objective = cost + functional.softplus(self.alpha) * excess
        self.alpha.grad = violation.detach()
        self._optimizer.step()
        self.alpha.clamp_(0.55, 30)
        return objective.sum()


class DivergenceEvaluator:
    """Compares a model's masked outputs with its own predictions."""

    def __init__(self, engine: Engine) -> None:
        self.output_interpreter, self.loss_scale = engine.output_interpreter, 1.0
        if self.output_interpreter.regression:
            outputs = torch.stack([instance.output for instance in _sample_instances(engine, 64)])
            varies = not self.output_interpreter.are_close(outputs, outputs[:1].expand_as(outputs)).all()
            self.loss_scale = float(outputs.var(0).mean() if varies else outputs.square().mean()) or 1.0

    def compute_divergence(self, batch: Batch, output: Tensor) -> Tensor:
        """Return the loss that masking adds; in regression, relative to the output variance."""
        return (batch.compute_loss(output) - batch.compute_loss(batch.outputs)) / self.loss_scale

    def compute_agreement(self, batch: Batch, output: Tensor) -> Tensor:
        """Return 1 where the class is unchanged, else 0; in regression, the fraction of variance retained."""
        if self.output_interpreter.regression:
            return 1 - self.compute_divergence(batch, output)
        return (
            self.output_interpreter.predict_labels(output)
            == self.output_interpreter.predict_labels(batch.outputs)
        ).to(output.dtype)


def compute_mean_weights(batch: Batch, live: Tensor) -> Tensor:
    """Return weights that average over each instance's `live` messages in each layer."""
    weights = live.to(batch.runner.dtype)
    counts = weights.new_zeros(len(live), len(batch)).index_add_(1, batch.edge_instance_index, weights)
    return weights / counts.clamp(min=1)[:, batch.edge_instance_index]


def sum_per_instance(batch: Batch, values: Tensor) -> Tensor:
    """Sum values of shape (n_layers, n_edges) within each instance."""
    return values.new_zeros(len(batch)).index_add(0, batch.edge_instance_index, values.sum(0))


@dataclass(kw_only=True)
class GatedMethod(Amortized):
    """Base class of methods that fit a `GateNetwork` under a Lagrangian. Subclasses implement `run_masked`.

    Attributes
    ----------
    steps
        The number of optimizer steps per layer. Training starts with the last layer and adds one at a time.
    lr, multiplier_lr
        The learning rates of the gates (Adam) and of the multiplier (RMSprop).
    batch_size
        The maximum number of targets per step.
    scale
        The weight of the sparsity cost. A higher value gives sparser masks.
    allowance
        The increase in a target's loss that is not penalized.
    tolerance
        The maximum validation error of a checkpoint, as defined by `criterion`.
    criterion
        `agreement` defines the error as the fraction of predictions that change; in regression, of their
        variance. `accuracy`, the criterion of the GraphMask paper, defines it as the relative change in
        accuracy, which gives sparser masks. It reads the labels `y` of the validation targets, except those
        in `test_mask`.
    gate, hidden
        The gate architecture and its hidden size. `mlp` takes a message and both endpoint states; `bilinear`
        is faster and takes only the endpoint states.
    """

    needs: ClassVar[tuple[str, ...]] = ("messages",)
    steps: int = declare_setting(300, low=0)
    lr: float = declare_setting(0.01, low=0)
    multiplier_lr: float = declare_setting(0.03, low=0)
    batch_size: int = declare_setting(64, low=1)
    scale: float = declare_setting(2.0, low=0)
    allowance: float = declare_setting(0.03, low=0)
    tolerance: float = declare_setting(0.05, low=0, high=1)
    criterion: str = declare_setting("agreement", choices=("agreement", "accuracy"))
    gate: str = declare_setting("mlp", choices=("mlp", "bilinear"))
    hidden: int = declare_setting(32, low=4)

    @abstractmethod
    def run_masked(
        self, trace: ForwardTrace, first_layer: int, rng: np.random.Generator, training: bool
    ) -> tuple[Tensor, Tensor]:
        """Return the output with layers from `first_layer` on gated, and the cost of each gate."""

    def check_support(self, engine: Engine) -> None:
        super().check_support(engine)
        if self.criterion == "accuracy" and (engine.task == "link" or engine.output_interpreter.regression):
            raise UnsupportedError(
                f"{self.name} with criterion='accuracy' requires node or graph classification; "
                "use criterion='agreement'"
            )

    def get_sample_size(self, engine: Engine) -> int:
        mean_size = np.mean(
            [instance.n_nodes + instance.n_edges for instance in _sample_instances(engine, 16)]
        )
        return int(np.clip(_SAMPLE_ROWS / mean_size, 64, 2048))

    def build_network(self, **shape: Any) -> GateNetwork:
        return GateNetwork(shape["sites"], self.hidden, self.gate == "bilinear")

    def train(
        self, engine: Engine, instances: Sequence[Instance], seed: int, progress: ProgressCallback
    ) -> None:
        rng, evaluator = np.random.default_rng(seed), DivergenceEvaluator(engine)
        shuffled = [instances[index] for index in rng.permutation(len(instances))]
        validation_count = min(len(shuffled) // 4, _MAX_VALIDATION_TARGETS) if len(shuffled) >= 40 else 0
        validation_traces = self._trace_validation_batches(engine, shuffled[:validation_count] or shuffled)
        training_traces = _cycle_traces(self._iterate_batches(engine, shuffled[validation_count:]))
        labels = _get_validation_labels(engine, validation_traces) if self.criterion == "accuracy" else None
        network = self.initialize_network(engine, seed, sites=GateNetwork.infer_shape(validation_traces))
        network.fit_message_statistics(validation_traces)

        parameters = list(network.parameters())
        optimizer = create_adam(parameters, self.lr)
        lagrangian = Lagrangian(parameters[0].new_zeros(()), self.multiplier_lr)
        best = np.inf, deepcopy(network.state_dict())
        # The fraction of training predictions that may change. Each checkpoint adjusts it.
        allowed_change = self.tolerance
        max_allowed_change = self.tolerance if labels is None else 1.0
        for step, (first_layer, is_checkpoint) in enumerate(self.iterate_schedule(engine.n_layers)):
            trace = next(training_traces)
            batch = trace.batch
            output, costs = self.run_masked(trace, first_layer, rng, True)
            cost = (costs * compute_mean_weights(batch, trace.live))[first_layer:].sum() / len(batch)
            excess = (evaluator.compute_divergence(batch, output) - self.allowance).relu().mean()
            violation = 1 - allowed_change - evaluator.compute_agreement(batch, output).mean()
            objective = lagrangian(self.scale * cost, excess, violation)
            for parameter, gradient in zip(parameters, compute_gradients(objective, parameters), strict=True):
                parameter.grad = gradient
            optimizer.param_groups[0]["lr"] = self.lr * min(2.1 - 2 * (step % self.steps) / self.steps, 1)
            optimizer.step()
            if is_checkpoint:
                best, passed = self._evaluate_checkpoint(
                    best, validation_traces, labels, evaluator, first_layer, seed
                )
                allowed_change = (
                    allowed_change / _TOLERANCE_DECAY if passed else allowed_change * _TOLERANCE_DECAY
                )
                allowed_change = min(allowed_change, max_allowed_change)
            progress(f"fitting {self.name}", (step + 1) / (self.steps * engine.n_layers))
        optimizer.zero_grad()
        network.load_state_dict(best[1])

    def iterate_schedule(self, n_layers: int) -> Iterator[tuple[int, bool]]:
        """Yield, for each step, the first trained layer and whether a checkpoint follows."""
        interval = max(self.steps // _CHECKPOINTS_PER_LAYER, 1)
        for first_layer in reversed(range(n_layers)):
            for remaining_steps in reversed(range(self.steps)):
                yield first_layer, remaining_steps % interval == 0

    def _iterate_batches(self, engine: Engine, instances: Sequence[Instance]) -> Iterator[Batch]:
        start, edge_count = 0, 0
        for stop, instance in enumerate(instances, start=1):
            edge_count += int(instance.carries.sum())
            if stop - start == self.batch_size or edge_count >= _MAX_BATCH_EDGES or stop == len(instances):
                yield from engine.iterate_batches(instances[start:stop])
                start, edge_count = stop, 0

    def _trace_validation_batches(self, engine: Engine, instances: Sequence[Instance]) -> list[ForwardTrace]:
        """Trace at most 32 batches, so that checkpoints cost less than the steps between them."""
        traces, value_count = [], 0
        for batch in islice(self._iterate_batches(engine, instances), 32):
            traces.append(ForwardTrace.from_batch(batch))
            if (value_count := value_count + traces[-1].value_count) > _MAX_CACHED_VALUES:
                break
        return traces

    @torch.no_grad()
    def _evaluate_checkpoint(
        self,
        best: tuple[float, Any],
        validation_traces: list[ForwardTrace],
        labels: Ids | None,
        evaluator: DivergenceEvaluator,
        first_layer: int,
        seed: int,
    ) -> tuple[tuple[float, Any], bool]:
        """Return the better of `best` and the current network, and whether the latter satisfies `tolerance`.

        The network's logits are shifted up until it satisfies `tolerance`. Checkpoints are ranked by the sum
        of their mask density and their error.
        """
        state = deepcopy(self.network_.state_dict())
        for shift in _LOGIT_SHIFTS:
            self.network_.shift_logits(shift)
            error, density = self._validate_gates(validation_traces, labels, evaluator, first_layer, seed)
            if error <= self.tolerance and density + error <= best[0]:
                best = density + error, deepcopy(self.network_.state_dict())
            if error <= self.tolerance or density > best[0]:
                break
        self.network_.load_state_dict(state)
        return best, not shift and error <= self.tolerance

    def _validate_gates(
        self,
        traces: list[ForwardTrace],
        labels: Ids | None,
        evaluator: DivergenceEvaluator,
        first_layer: int,
        seed: int,
    ) -> tuple[float, float]:
        """Return the error under `criterion` and the mean gate cost of the current network on `traces`."""
        rng, outputs, total_cost = np.random.default_rng(seed), [], 0.0
        for trace in traces:
            output, costs = self.run_masked(trace, first_layer, rng, False)
            outputs.append(output)
            total_cost += float((costs * compute_mean_weights(trace.batch, trace.live)).sum()) / len(costs)
        batches = [trace.batch for trace in traces]
        density = total_cost / sum(map(len, batches))
        if labels is None:
            agreement = torch.cat(list(map(evaluator.compute_agreement, batches, outputs, strict=True)))
            return 1 - float(agreement.mean()), density
        unmasked_count, masked_count = (
            int((evaluator.output_interpreter.predict_labels(torch.cat(rows)).cpu().numpy() == labels).sum())
            for rows in ([batch.outputs for batch in batches], outputs)
        )
        return abs(masked_count - unmasked_count) / max(unmasked_count, 1), density


def _get_validation_labels(engine: Engine, traces: Sequence[ForwardTrace]) -> Ids:
    """Return the true class of each target in `traces`, or -1 if it is unknown or in `test_mask`."""
    instances = [instance for trace in traces for instance in trace.batch.instances]
    if engine.task == "graph":
        labels = get_graph_labels([instance.graph for instance in instances])
    else:
        nodes = np.array([instance.target[0] for instance in instances]) - engine.starts[0]
        labels = get_node_labels(engine, nodes)
        if (test_mask := engine.graph.attributes[engine.target_type].get("test_mask")) is not None:
            labels[test_mask.reshape(len(test_mask), -1).any(1).cpu().numpy()[nodes]] = -1
    if (labels < 0).all():
        raise InputError(
            "criterion='accuracy' requires class labels in y for the fitted targets outside test_mask, "
            "and found none; use criterion='agreement'"
        )
    return labels


def _sample_instances(engine: Engine, count: int) -> list[Instance]:
    """Return a fixed uniform sample of `count` targets. An edge classifier's targets are existing edges."""
    if engine.classifies_edges:
        return engine.create_instances(sample_targets(engine, count, 0))
    return engine.create_instances(
        np.random.default_rng(0).integers(engine.limits, size=(count, len(engine.limits)))
    )


def _cycle_traces(batches: Iterator[Batch]) -> Iterator[ForwardTrace]:
    """Yield the trace of each batch, cyclically."""
    cache: list[ForwardTrace | Batch] = []
    value_count = 0
    for batch in batches:
        trace = ForwardTrace.from_batch(batch)
        value_count += trace.value_count
        cache.append(trace if value_count < _MAX_CACHED_VALUES else Batch(batch.runner, batch.instances))
        yield trace
    for entry in cycle(cache):
        yield (
            entry
            if isinstance(entry, ForwardTrace)
            else ForwardTrace.from_batch(Batch(entry.runner, entry.instances))
        )
