"""The information bottleneck: replace messages by Gaussian noise as far as the prediction allows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.methods._common.gate_network import ForwardTrace, create_gating_hook
from gnn_explain.methods._common.lagrangian import GatedMethod
from gnn_explain.model.messages import Messages
from gnn_explain.results.scores import Scores


@dataclass(kw_only=True)
class InformationBottleneck(GatedMethod):
    r"""Send `λ·m + (1 − λ)·ε` in place of each message `m`, and score the message by `λ`.

    `λ` is a sigmoid of GraphMask's gate network, and `ε` is Gaussian, with the mean `μ` and standard
    deviation `σ` of the validation messages. A gate costs the KL divergence of its output from `ε`, per
    dimension:

    .. math:: -\log(1 - \lambda) + \frac{(1 - \lambda)^2 + \lambda^2 (m - \mu)^2 / \sigma^2 - 1}{2}

    An edge scores its largest `λ` in any layer. The settings are those of `GatedMethod`.

    References
    ----------
    Schulz et al., Restricting the Flow, ICLR 2020; on messages, Schlichtkrull et al., ICLR 2021.
    """

    name = "information_bottleneck"

    def run_masked(
        self, trace: ForwardTrace, first_layer: int, rng: np.random.Generator, training: bool
    ) -> tuple[Tensor, Tensor]:
        batch, logits = trace.batch, self.network_(trace, first_layer)
        distances = torch.zeros_like(logits)

        def sample_noise(key: str, messages: Messages) -> Tensor:
            gate, values = self.network_[key], messages.values
            distances[messages.layer, messages.edges] = ((values - gate.mean) / gate.spread).square().mean(1)
            draws = batch.to_tensor(rng.standard_normal(values.shape, np.float32))
            return torch.addcmul(gate.mean, gate.spread, draws)

        gates = functional.pad(logits[first_layer:].sigmoid(), (0, 0, first_layer, 0), value=1)
        output = batch.run(intercept=create_gating_hook(batch, gates, sample_noise))
        return output, compute_noise_divergence(logits, distances)

    def attribute(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        for batch in engine.iterate_batches(instances, engine.graph.n_features):
            with torch.no_grad():
                trace = ForwardTrace.from_batch(batch)
                gates = self.network_(trace).sigmoid() * trace.live
            yield from (
                Scores(layers=layer_gates, semantics="message") for layer_gates in batch.split_edges(gates, 1)
            )


def compute_noise_divergence(logits: Tensor, distances: Tensor) -> Tensor:
    """Return each gate's KL divergence. `distances` is the mean squared z-score of its message."""
    gates = logits.sigmoid()
    return functional.softplus(logits) + ((1 - gates).square() + gates.square() * distances - 1) / 2
