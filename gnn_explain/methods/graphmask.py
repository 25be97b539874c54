"""GraphMask: a per-layer mask of the messages that cannot be replaced by a learned baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, Unpack

import numpy as np
import torch
from torch import Tensor, nn

from embinterp.utils.progress import ProgressCallback, ignore_progress
from gnn_explain.arguments import resolve_engine_and_targets
from gnn_explain.data.aliases import GraphData, TargetSelection
from gnn_explain.data.targets import read_ids
from gnn_explain.engine.batch import Batch
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.engine.options import EngineOptions
from gnn_explain.engine.subgraph import wrap_full_graph
from gnn_explain.errors import SettingsError
from gnn_explain.methods._base import declare_setting
from gnn_explain.methods._common import hard_concrete
from gnn_explain.methods._common.gate_network import (
    INITIAL_LOGIT,
    ForwardTrace,
    compute_message_statistics,
    create_gating_hook,
    run_with_baselines,
)
from gnn_explain.methods._common.lagrangian import (
    DivergenceEvaluator,
    GatedMethod,
    Lagrangian,
    compute_mean_weights,
    sum_per_instance,
)
from gnn_explain.methods._common.optimizer import create_adam
from gnn_explain.model.gradients import compute_gradients
from gnn_explain.results.scores import Scores

_LOGIT_LR_FACTOR = 10
"""The learning rate of per-target logits relative to `lr`. In a network, many weights move each logit."""
_NOISE_BLOCK_STEPS = 25
_REPAIR_ROUNDS = 16
"""The number of geometrically growing gate subsets that repair tests."""


@dataclass(kw_only=True)
class GraphMask(GatedMethod):
    r"""Replace each message `m` of layer `k` by `z·m + (1 − z)·b_k`, with binary gate `z` and baseline `b`.

    .. math:: \min \; s \sum_k \overline{L_0(z_k)} + \mathrm{softplus}(\alpha)\,\overline{\max(D - a, 0)}

    `s` is `scale`, `a` is `allowance`, `α` is a Lagrange multiplier, and `D` is the loss that masking adds,
    relative to the model's own prediction. `layer_masks` holds one subgraph per layer, and an edge scores 1
    if any layer keeps it. The other settings are those of `GatedMethod`.

    `details` holds the `masked_output`, whether the prediction is `preserved`, the number of gates
    `reopened`, and the `baselines`.

    Attributes
    ----------
    amortized
        Whether one fitted network sets the gates of every target. If False, logits and baselines are
        optimized per target, which has hindsight bias: it drops evidence that the model used.
    leak
        The fraction of training targets on which random closed gates are forced open. Without leaks, the
        network can read the prediction from the unmasked states and encode it in the mask.
    repair
        Whether to reopen gates, by decreasing logit, where the mask would change a prediction.
    soft
        Whether `edge_mask` holds gate probabilities, for ranking. `layer_masks` is always binary.

    References
    ----------
    Schlichtkrull, De Cao and Titov, Interpreting Graph Neural Networks for NLP With Differentiable Edge
    Masking, ICLR 2021.
    """

    name = "graphmask"
    amortized: bool = True
    leak: float = declare_setting(0.5, low=0, high=1)
    repair: bool = True
    soft: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.criterion == "accuracy" and not self.amortized:
            raise SettingsError("graphmask: criterion='accuracy' requires amortized=True")

    def fit(
        self,
        model: nn.Module | Engine,
        data: GraphData | None = None,
        *,
        nodes: TargetSelection | None = None,
        links: TargetSelection | None = None,
        graphs: TargetSelection | None = None,
        seed: int = 0,
        progress: ProgressCallback = ignore_progress,
        **options: Unpack[EngineOptions],
    ) -> Self:
        """Fit the gate network on the model's own predictions. Does nothing unless `amortized`.

        Parameters
        ----------
        model, data, nodes, links, graphs, seed, progress, **options
            As for `explain`.

        Returns
        -------
        GraphMask
            This method, fitted. Pass it to `explain`, or store it with `save`.

        Raises
        ------
        SettingsError
            If there are no targets.
        UnsupportedError
            If the method cannot explain this model.
        """
        if not self.amortized:
            return self
        return super().fit(
            model, data, nodes=nodes, links=links, graphs=graphs, seed=seed, progress=progress, **options
        )

    def prepare_for_engine(
        self, engine: Engine, seed: int, progress: ProgressCallback = ignore_progress
    ) -> Self:
        self.check_support(engine)
        return super().prepare_for_engine(engine, seed, progress) if self.amortized else self

    def run_masked(
        self, trace: ForwardTrace, first_layer: int, rng: np.random.Generator, training: bool
    ) -> tuple[Tensor, Tensor]:
        batch, logits = trace.batch, self.network_(trace, first_layer)
        if training:
            gates = _sample_layer_gates(
                logits, batch.to_tensor(hard_concrete.sample_logistic_noise(rng, logits.shape)), first_layer
            )
            gates = gates.masked_fill(_sample_leak_mask(batch, rng, self.leak), 1)
            costs = hard_concrete.compute_expected_l0(logits) + hard_concrete.compute_saturation_penalty(
                logits
            )
            return run_with_baselines(batch, gates, self._get_baselines()), costs
        gates = _close_unreachable_gates(batch, logits > hard_concrete.THRESHOLD)
        return run_with_baselines(batch, gates, self._get_baselines()), gates

    def attribute(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        evaluator = DivergenceEvaluator(engine)
        width = engine.graph.n_features if self.amortized else 0
        for batch in engine.iterate_batches(instances, width):
            if self.amortized:
                with torch.no_grad():
                    trace = ForwardTrace.from_batch(batch)
                    logits, live, baselines = self.network_(trace), trace.live, self._get_baselines()
            else:
                logits, live, baselines = self._optimize_per_instance(batch, evaluator, seed, engine.progress)
            yield from self._build_scores(batch, logits.masked_fill(~live, -torch.inf), baselines, evaluator)

    @torch.no_grad()
    def mask_graph(
        self,
        model: nn.Module | Engine,
        data: GraphData | None = None,
        *,
        nodes: TargetSelection | None = None,
        links: TargetSelection | None = None,
        **options: Unpack[EngineOptions],
    ) -> tuple[Tensor, Tensor]:
        """Gate every message of the full graph in one pass. A fitted gate does not depend on the target.

        No gate is repaired.

        Parameters
        ----------
        model, data, nodes, links, **options
            As for `explain`. One of `nodes` and `links` is required.

        Returns
        -------
        mask
            The boolean mask, of shape (n_layers, n_edges).
        outputs
            The model's outputs for the targets under the mask.

        Raises
        ------
        SettingsError
            If the method is not fitted, or no targets are given.
        """
        if self.network_ is None or (nodes is None and links is None):
            raise SettingsError(
                "mask_graph requires a fitted graphmask with amortized=True, and nodes= or links="
            )
        engine, targets = resolve_engine_and_targets(model, data, nodes, links, None, **options)
        ids = read_ids(targets, engine.task, engine.limits)
        batch = engine.create_batch([wrap_full_graph(engine.graph, (0,), engine.starts)])
        trace, baselines = ForwardTrace.from_batch(batch), self.prepare_for_engine(engine, 0)._get_baselines()
        mask = (self.network_(trace) > hard_concrete.THRESHOLD) & trace.live
        intercept = create_gating_hook(batch, mask.to(engine.dtype), lambda key, _: baselines[key])
        if engine.task == "link":
            return mask, batch.forward(links=batch.to_tensor((ids + engine.starts).T), intercept=intercept)[0]
        return mask, batch.forward(intercept=intercept)[0][batch.to_tensor(ids[:, 0])]

    def _get_baselines(self) -> dict[str, Tensor]:
        return {key: gate.baseline for key, gate in self.network_.gates.items()}

    def _optimize_per_instance(
        self, batch: Batch, evaluator: DivergenceEvaluator, seed: int, progress: ProgressCallback
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """Optimize logits and baselines per instance, and return the sparsest that keep its prediction."""
        live, message_rms = compute_message_statistics(batch)
        weights = compute_mean_weights(batch, live)
        logits = torch.full_like(weights, INITIAL_LOGIT).requires_grad_()
        offsets = {key: torch.zeros_like(size).requires_grad_() for key, size in message_rms.items()}
        parameters = [logits, *offsets.values()]
        optimizer = create_adam(offsets.values(), self.lr)
        optimizer.add_param_group({"params": [logits], "lr": self.lr * _LOGIT_LR_FACTOR})
        best_density = weights.new_full((len(batch),), torch.inf)
        lagrangian = Lagrangian(best_density, self.multiplier_lr)
        best = [parameter.detach().clone() for parameter in parameters]

        def scale_baselines(values: Any) -> dict[str, Tensor]:
            return {key: value * message_rms[key] for key, value in zip(message_rms, values, strict=True)}

        noise_stream = _iterate_noise(batch, live, seed)
        for step, (first_layer, is_checkpoint) in enumerate(self.iterate_schedule(len(live))):
            progress("optimizing gates", step / (self.steps * len(live)))
            noise = next(noise_stream)
            output = run_with_baselines(
                batch, _sample_layer_gates(logits, noise, first_layer), scale_baselines(offsets.values())
            )
            cost = sum_per_instance(
                batch, (hard_concrete.compute_expected_l0(logits) * weights)[first_layer:]
            )
            excess = (evaluator.compute_divergence(batch, output) - self.allowance).relu()
            objective = lagrangian(
                self.scale * cost, excess, 1 - self.tolerance - evaluator.compute_agreement(batch, output)
            )
            for parameter, gradient in zip(parameters, compute_gradients(objective, parameters), strict=True):
                parameter.grad = gradient
            optimizer.step()
            if not is_checkpoint:
                continue
            with torch.no_grad():
                gates = logits > hard_concrete.THRESHOLD
                output = run_with_baselines(batch, gates, scale_baselines(offsets.values()))
                size = sum_per_instance(batch, gates * weights)
                is_improved = (evaluator.compute_agreement(batch, output) >= 1 - self.tolerance) & (
                    size <= best_density
                )
                best_density = size.where(is_improved, best_density)
                update_masks = [
                    is_improved[batch.edge_instance_index],
                    *[is_improved[:, None]] * len(offsets),
                ]
                best = list(map(torch.where, update_masks, parameters, best, strict=False))
        return best[0], live, scale_baselines(best[1:])

    @torch.no_grad()
    def _build_scores(
        self, batch: Batch, logits: Tensor, baselines: dict[str, Tensor], evaluator: DivergenceEvaluator
    ) -> list[Scores]:
        gates = logits > hard_concrete.THRESHOLD
        gates = _close_unreachable_gates(batch, gates) if self.amortized else gates
        output = run_with_baselines(batch, gates, baselines)
        preserved = evaluator.compute_agreement(batch, output) >= 1 - self.tolerance
        initial_counts = sum_per_instance(batch, gates.long())
        if self.amortized and self.repair and not preserved.all():
            self._reopen_gates(batch, logits, gates, output, preserved, evaluator)
        reopened = (sum_per_instance(batch, gates.long()) - initial_counts).tolist()

        baseline_arrays = {key: baseline.cpu().numpy() for key, baseline in baselines.items()}
        edges = logits.amax(0).sigmoid() if self.soft else gates.any(0)
        per_instance_values = zip(
            batch.split_edges(edges), batch.split_edges(gates, 1), preserved.tolist(), strict=True
        )
        scores, outputs = [], output.cpu().numpy()
        for index, (edge_scores, layers, is_preserved) in enumerate(per_instance_values):
            details = {
                "masked_output": outputs[index],
                "preserved": is_preserved,
                "reopened": reopened[index],
            }
            details["baselines"] = (
                baseline_arrays
                if self.amortized
                else {key: baseline[index] for key, baseline in baseline_arrays.items()}
            )
            scores.append(Scores(edges=edge_scores, layers=layers, semantics="message", details=details))
        return scores

    def _reopen_gates(
        self,
        batch: Batch,
        logits: Tensor,
        gates: Tensor,
        output: Tensor,
        preserved: Tensor,
        evaluator: DivergenceEvaluator,
    ) -> None:
        """Open the closed gates of unpreserved instances by decreasing logit, in place."""
        failed = (~preserved).nonzero()[:, 0]
        failed_batch = Batch(batch.runner, [batch.instances[index] for index in failed.tolist()])
        columns = (~preserved)[batch.edge_instance_index].nonzero()[:, 0]
        logits, baselines = logits[:, columns], self._get_baselines()
        thresholds = []
        for instance_logits in failed_batch.split_edges(logits, 1):
            closed = (
                instance_logits[instance_logits.isfinite() & (instance_logits <= hard_concrete.THRESHOLD)]
                .sort(descending=True)
                .values
            )
            closed = torch.cat([closed, closed.new_tensor([torch.finfo(closed.dtype).min])])
            thresholds.append(closed[np.geomspace(1, len(closed), _REPAIR_ROUNDS).round().astype(int) - 1])
        for threshold in torch.stack(thresholds, 1):
            min_logits = (
                threshold[failed_batch.edge_instance_index] - 1e-4
            )  # equal logits may differ by rounding
            candidate_gates = _close_unreachable_gates(failed_batch, logits >= min_logits)
            candidate_output, is_pending = (
                run_with_baselines(failed_batch, candidate_gates, baselines),
                ~preserved[failed],
            )
            gates[:, columns] = candidate_gates.where(
                is_pending[failed_batch.edge_instance_index], gates[:, columns]
            )
            output[failed] = candidate_output.where(is_pending[:, None], output[failed])
            preserved[failed] |= (
                evaluator.compute_agreement(failed_batch, candidate_output) >= 1 - self.tolerance
            )
            if preserved.all():
                return


def _sample_layer_gates(logits: Tensor, noise: Tensor, first_layer: int) -> Tensor:
    """Sample gates for the layers from `first_layer` on. Earlier layers are open."""
    return nn.functional.pad(
        hard_concrete.sample_gates(logits[first_layer:], noise[first_layer:]), (0, 0, first_layer, 0), value=1
    )


def _sample_leak_mask(batch: Batch, rng: np.random.Generator, leak_fraction: float) -> Tensor:
    """Sample gates to force open: in `leak_fraction` of the instances, each layer leaks at a random rate."""
    n_layers = batch.runner.n_layers
    rates = rng.uniform(-0.5, 1.5, (n_layers, len(batch))) * (rng.random(len(batch)) < leak_fraction)
    return batch.to_tensor(rng.random((n_layers, batch.n_edges)) < rates.repeat(batch.edge_counts, 1))


def _close_unreachable_gates(batch: Batch, gates: Tensor) -> Tensor:
    """Close the gates whose messages cannot reach the target through the open gates of later layers."""
    reaches_target = batch.concatenate_values(
        lambda instance: np.full(instance.n_nodes, instance.last_live_layer is None)
    )
    reaches_target[batch.centers] = True
    (sources, targets), gates = batch.edge_index, gates.clone()
    for row in reversed(gates.unbind()):
        row &= reaches_target[targets]
        reaches_target[sources[row]] = True
    return gates


def _iterate_noise(batch: Batch, live: Tensor, seed: int) -> Iterator[Tensor]:
    """Yield logistic noise for each step, from each instance's own random stream."""
    rngs = [instance.create_rng(seed) for instance in batch.instances]
    counts = sum_per_instance(batch, live.long()).tolist()
    edges, layers = live.T.nonzero().T
    while True:
        blocks = [
            hard_concrete.sample_logistic_noise(rng, (_NOISE_BLOCK_STEPS, count))
            for rng, count in zip(rngs, counts, strict=True)
        ]
        for row in batch.to_tensor(np.concatenate(blocks, axis=1)):
            yield row.new_zeros(live.shape).index_put_((layers, edges), row)
