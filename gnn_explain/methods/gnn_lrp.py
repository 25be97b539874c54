"""GNN-LRP: a decomposition of the class logit over message-passing walks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np
import torch
from torch import Tensor

from gnn_explain.engine.batch import Batch
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.errors import SettingsError, UnsupportedError
from gnn_explain.methods._base import Method, declare_setting
from gnn_explain.methods._common.budget import Budget
from gnn_explain.methods._common.lrp_rules import RelevancePropagator, is_supported
from gnn_explain.model.gradients import compute_gradients
from gnn_explain.results.scores import Scores

_DEFAULT_WORK = 2**28


@dataclass(kw_only=True)
class GNNLRP(Method):
    """Propagate the class logit backward through one node per layer, by the γ-rule.

    A walk has one node for the input and one per layer. It repeats a node where relevance follows a
    self-loop, a root weight or a skip connection. An edge's score in a layer is the sum over the walks that
    use it there, and a node's score is the sum over the walks that start at it. These scores take one
    backward pass and are always complete. `details` holds the most relevant `walks`, their `walk_scores`, the
    `logit`, and the part of it `absorbed` by biases. Without biases, the walk scores sum to the logit.

    The supported layers are `GCNConv`, `GINConv`, `GraphConv` and `SAGEConv`.

    Attributes
    ----------
    gamma
        The extra weight of contributions that have the sign of their sum: one value, or one per layer
        starting at the input, of which the last applies to all further layers. 0 gives gradient times input.
    walks
        The number of walks to return, by magnitude. 0 skips the enumeration, which is much faster.
    budget
        The maximum number of model evaluations per target, one per walk suffix; by default, inversely
        proportional to the subgraph size. Beyond it, only the most relevant suffixes are extended.

    References
    ----------
    Schnake et al., Higher-order explanations of graph neural networks via relevant walks, TPAMI, 2022.
    """

    name = "gnn_lrp"
    tasks = ("node", "graph")
    needs = ("features", "homogeneous", "messages")
    gamma: float | Sequence[float] = (2.0, 1.0)
    walks: int = declare_setting(100, low=0)
    budget: int | None = declare_setting(None, low=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self._gammas or not all(
            isinstance(gamma, Real) and 0 <= gamma < np.inf for gamma in self._gammas
        ):
            raise SettingsError(
                f"gnn_lrp: gamma must be one or more finite, nonnegative numbers, got {self.gamma!r}"
            )

    @property
    def _gammas(self) -> list[float]:
        return np.ravel(self.gamma).tolist()

    def check_support(self, engine: Engine) -> None:
        super().check_support(engine)
        for layer in engine.runner.hooks.layers:
            if not is_supported(layer.module):
                raise UnsupportedError(f"gnn_lrp has no rule for {layer.name}; use integrated_gradients")

    def attribute(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        propagator, width = RelevancePropagator(engine, self._gammas), 4 * instances[0].x.shape[1]
        for batch in engine.iterate_batches(instances, width):
            x = batch.x.clone().requires_grad_()
            mask = x.new_ones(engine.n_layers, batch.n_edges, requires_grad=True)
            logits = propagator.compute_logits(batch, x=x, edge_mask=mask)
            input_gradients, message_gradients = compute_gradients(logits.sum(), [x, mask])
            per_instance_values = (
                batch.split_nodes(input_gradients * batch.x),
                batch.split_edges(message_gradients, 1),
                logits.tolist(),
            )
            for instance, entries, layers, logit in zip(batch.instances, *per_instance_values, strict=True):
                budget = Budget(engine, instance, self.budget, _DEFAULT_WORK, width)
                details = {"logit": logit, "absorbed": logit - float(entries.sum())}
                if self.walks:
                    walks, scores = _enumerate_walks(engine, instance, propagator, budget, width)
                    top_indices = np.argsort(-np.abs(scores), kind="stable")[: self.walks]
                    details |= {
                        "walks": instance.nodes[walks[top_indices]],
                        "walk_scores": scores[top_indices],
                    }
                yield Scores(
                    edges=layers.sum(0),
                    layers=layers,
                    entries=entries,
                    semantics="message",
                    partial=budget.ran_out,
                    details=details | {"runs": budget.spent},
                )


def _enumerate_walks(
    engine: Engine, instance: Instance, propagator: RelevancePropagator, budget: Budget, width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the walks with nonzero relevance and their scores, extending suffixes from the last layer."""
    walks, scores = np.empty((1, 0), np.int64), np.ones(1)
    trace: _LayerwiseTrace | None = None
    if (
        instance.last_live_layer is not None
    ):  # the subgraph check proved that the output reads only the target's state
        walks = instance.centers[None]
    for remaining_layers in range(engine.n_layers + 1 - walks.shape[1], 0, -1):
        max_walks = max(budget.left // remaining_layers, 1)
        if len(walks) > max_walks:
            walks, budget.ran_out = walks[np.argsort(-np.abs(scores), kind="stable")[:max_walks]], True
        extended_walks, values = [np.empty((0, walks.shape[1] + 1), np.int64)], [np.empty(0)]
        for span, batch in engine.iterate_copy_batches(instance, len(walks), width):
            if budget.try_spend(len(batch)):
                trace = trace if trace and trace.batch is batch else _LayerwiseTrace(batch, propagator)
                relevances = trace.compute_predecessor_relevance(walks[span]).cpu().numpy()
                rows, nodes = relevances.nonzero()
                extended_walks.append(np.column_stack([nodes, walks[span][rows]]))
                values.append(relevances[rows, nodes])
        walks, scores = np.vstack(extended_walks), np.concatenate(values)
    return walks, scores


class _LayerwiseTrace:
    """One forward pass over instance copies, detached after each layer for repeated backward passes."""

    def __init__(self, batch: Batch, propagator: RelevancePropagator) -> None:
        self.batch = batch
        self._states, self._outputs = [batch.x.detach().requires_grad_()], list[Tensor]()
        logits = propagator.compute_logits(batch, self._detach_output, x=self._states[0].clone())
        self._gradients = self._compute_state_gradients(logits.sum(), len(self._states))

    def compute_predecessor_relevance(self, walk_suffixes: np.ndarray) -> Tensor:
        """Return, for the walk suffix of each copy, the relevance of every node as its predecessor."""
        batch, gradients = self.batch, self._gradients
        # Gradients are kept for every layer's output, since a skip connection bypasses layers.
        for nodes, output in zip(walk_suffixes.T[::-1], reversed(self._outputs), strict=False):
            node_mask = batch.to_tensor(np.arange(batch.n_nodes // len(batch)) == nodes[:, None]).view(-1, 1)
            layer_gradients = self._compute_state_gradients(
                (output * gradients[-1] * node_mask).sum(), len(gradients) - 1
            )
            gradients = [
                gradient.addcmul(skip_gradient, node_mask)
                for skip_gradient, gradient in zip(gradients, layer_gradients, strict=False)
            ]
        relevances = [
            (state.detach() * gradient).sum(1)
            for state, gradient in zip(self._states, gradients, strict=False)
        ]
        return torch.stack(relevances).sum(0).view(len(batch), -1)

    def _detach_output(self, output: Tensor) -> Tensor:
        self._outputs.append(output)
        self._states.append(output.detach().requires_grad_())
        return self._states[-1].clone()

    def _compute_state_gradients(self, scalar: Tensor, count: int) -> list[Tensor]:
        """Return the gradients of `scalar` with respect to the first `count` states."""
        states = self._states[:count]
        return list(torch.autograd.grad(scalar, states, retain_graph=True, materialize_grads=True))
