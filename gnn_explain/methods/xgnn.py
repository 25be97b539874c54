"""XGNN: generate a small graph that the model assigns to a given class."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from torch_geometric.data import Data

from embinterp.utils.progress import ProgressCallback, ignore_progress
from gnn_explain.data.graph import Ids
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.errors import UnsupportedError
from gnn_explain.methods._base import Method, declare_setting
from gnn_explain.methods._common.activations import (
    compute_edge_scores_from_nodes,
    compute_last_layer_states,
    infer_node_types,
    normalize_rows,
)
from gnn_explain.methods._common.graph_generation import (
    GraphPolicy,
    GraphVocabulary,
    build_vocabulary,
    sample_graphs,
)
from gnn_explain.results.explanation import Array
from gnn_explain.results.scores import Scores

_MAX_STALLED_EPOCHS = 8
"""The search stops after this many epochs without a smaller graph that reaches `probability`."""


@dataclass(frozen=True, eq=False)
class Generated:
    """A generated graph.

    Attributes
    ----------
    graph, label, probability
        The graph, the requested class, and the probability that the model gives it.
    partial
        Whether the search exhausted `budget`, or ended below the target probability.
    tried
        The number of graphs that the model evaluated.
    """

    graph: Data
    label: int
    probability: float
    partial: bool
    tried: int

    def to_dict(self, feature_names: Sequence[str] | None = None) -> dict[str, Any]:
        """Return a JSON-serializable summary, with each edge once, and node `types` if `x` is one-hot."""
        endpoints = self.graph.edge_index
        return {
            "class": self.label,
            "probability": self.probability,
            "partial": self.partial,
            "nodes": self.graph.num_nodes,
            "types": infer_node_types(self.graph.x, feature_names),
            "edges": endpoints[:, endpoints[0] < endpoints[1]].T.tolist(),
        }


@dataclass(kw_only=True)
class XGNN(Method):
    """Train a GCN policy by policy gradient to generate a small graph that the model assigns to a class.

    This explains the class, not the target. `details` holds the generated `graph` and its `probability`. A
    node of the target scores above 0.5 if its last-layer state has a higher cosine similarity to a node of
    that graph than to any node of the runner-up class's graph. `gnn_explain.generate` returns only the
    graphs.

    Each epoch samples `rollouts` graphs and evaluates all their prefixes in one batch. An action's reward is
    the highest log-odds that its graph reaches afterwards, ranked among the rollouts. Invalid actions are
    masked, and the best prefix is returned.

    Attributes
    ----------
    probability
        The target probability. The result is the smallest graph that reaches it, or else the most probable.
    min_nodes, max_nodes, steps
        The range of the node count, and the maximum edge count. The other two take precedence over
        `min_nodes`.
    max_degree
        The maximum node degree. By default, the maximum of the node's type in the data.
    epochs, rollouts
        The maximum number of epochs, and the number of graphs per epoch.
    budget
        The maximum number of graphs that the model evaluates per class.
    lr
        The learning rate of the policy.

    References
    ----------
    Yuan et al., XGNN, KDD 2020.
    """

    name = "xgnn"
    tasks = ("graph",)
    needs = ("classes", "homogeneous")
    probability: float = declare_setting(0.95, low=0.01, high=0.999999)
    min_nodes: int = declare_setting(6, low=2, high=200)
    max_nodes: int = declare_setting(25, low=2, high=200)
    steps: int = declare_setting(30, low=1, high=1000)
    max_degree: int | None = declare_setting(None, low=1)
    epochs: int = declare_setting(100, low=1)
    rollouts: int = declare_setting(16, low=2, high=1024)
    budget: int = declare_setting(20_000, low=1)
    lr: float = declare_setting(0.03, low=0)
    _generated_graphs: dict[Any, Generated] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def prepare_for_engine(
        self, engine: Engine, seed: int, progress: ProgressCallback = ignore_progress
    ) -> Self:
        """Return a copy, which caches each class's graph for one `explain` call."""
        self.check_support(engine)
        return replace(self)

    def attribute(self, engine: Engine, instances: Sequence[Instance], seed: int) -> Iterator[Scores]:
        runner_up_classes = [_find_runner_up_class(engine, instance) for instance in instances]
        for label in sorted(
            {*runner_up_classes, *(instance.label for instance in instances)} - set(self._generated_graphs)
        ):
            self._generated_graphs[label] = self.generate_graph(engine, label, seed)
        generated_states = compute_last_layer_states(
            engine,
            engine.create_graph_instances([generated.graph for generated in self._generated_graphs.values()]),
        )
        states_by_class = dict(
            zip(self._generated_graphs, map(normalize_rows, generated_states), strict=True)
        )
        for instance, runner_up, states in zip(
            instances, runner_up_classes, compute_last_layer_states(engine, instances), strict=True
        ):
            generated = self._generated_graphs[instance.label]
            similarity, runner_up_similarity = (
                (normalize_rows(states) @ states_by_class[label].T).max(axis=1)
                for label in (instance.label, runner_up)
            )
            node_scores = 0.5 + (similarity - runner_up_similarity) / 4
            graph = {
                name: value.cpu().numpy()
                for name, value in generated.graph
                if isinstance(value, torch.Tensor)
            }
            yield Scores(
                nodes=node_scores,
                edges=compute_edge_scores_from_nodes(instance, node_scores),
                tied=instance.is_tied(None),
                partial=generated.partial,
                details={"graph": graph, "probability": generated.probability, "tried": generated.tried},
            )

    @torch.enable_grad()
    def generate_graph(self, engine: Engine, label: int, seed: int) -> Generated:
        """Generate a graph for class `label`. The result depends on `label` and `seed`, not on any target."""
        vocabulary, rng = build_vocabulary(engine, self.max_degree), np.random.default_rng([seed, label])
        policy = GraphPolicy(len(vocabulary.max_degrees), rng)
        optimizer = torch.optim.Adam(policy.parameters(), self.lr)
        min_nodes = min(self.min_nodes, self.max_nodes, self.steps + 1)
        cache = _LogOddsCache(engine, vocabulary, label, self.budget, min_nodes)
        target_log_odds, steps = math.log(self.probability / (1 - self.probability)), self.steps
        best_graph, best_value, stalled_epochs = None, -math.inf, 0
        for epoch in range(self.epochs):
            fraction_done = max(epoch / self.epochs, cache.evaluation_count / self.budget)
            engine.progress(f"generating a graph of class {label}", fraction_done)
            types, pairs, log_probabilities = sample_graphs(
                policy, vocabulary, self.rollouts, self.max_nodes, steps, rng
            )
            log_odds = cache(types, pairs)
            values = np.where(
                log_odds >= target_log_odds, target_log_odds + self.steps - np.arange(steps), log_odds
            )  # prefer fewer edges
            row, step = np.unravel_index(values.argmax(), values.shape)
            if values[row, step] > best_value:
                best_graph, best_value, stalled_epochs = (
                    cache.build_graph(types[row], pairs[row, : step + 1]),
                    values[row, step],
                    0,
                )
                best_log_odds = log_odds[row, step]
                steps = int(step) + 1 if best_log_odds >= target_log_odds else steps
            elif best_value >= target_log_odds:
                stalled_epochs += 1
            if stalled_epochs == _MAX_STALLED_EPOCHS or cache.evaluation_count >= self.budget:
                break
            optimizer.zero_grad()
            (-log_probabilities * torch.from_numpy(_compute_advantages(values))).mean().backward()
            optimizer.step()
        if best_graph is None:
            raise UnsupportedError(
                f"xgnn generated no graph of {min_nodes} nodes within the data's node types and degrees: "
                "lower min_nodes, raise max_degree, or use occlusion"
            )
        probability = float(torch.tensor(best_log_odds).sigmoid())
        return Generated(
            best_graph,
            label,
            probability,
            bool(best_log_odds < target_log_odds) or cache.evaluation_count >= self.budget,
            cache.evaluation_count,
        )


class _LogOddsCache:
    """The model's log-odds for the prefixes of generated graphs. Each distinct prefix is evaluated once."""

    def __init__(
        self, engine: Engine, vocabulary: GraphVocabulary, label: int, budget: int, min_nodes: int
    ) -> None:
        self.engine, self.vocabulary, self.label = engine, vocabulary, label
        self.budget, self.min_nodes = budget, min_nodes
        self._log_odds_by_key: dict[bytes, float] = {}

    @property
    def evaluation_count(self) -> int:
        return len(self._log_odds_by_key)

    def build_graph(self, types: Ids, pairs: Ids) -> Data:
        return self.vocabulary.build_graph(types[: pairs.max() + 1], pairs)

    def __call__(self, types: Ids, pairs: Ids) -> Array:
        """Return log-odds of shape (graphs, steps); -inf below `min_nodes` or beyond the budget."""
        sizes = np.maximum.accumulate(pairs.max(axis=2), axis=1) + 1
        indices = np.argwhere((sizes >= self.min_nodes) & (pairs[:, :, 0] >= 0)).tolist()
        keys: list[bytes] = []
        uncached_graphs: dict[bytes, Data] = {}
        for row, step in indices:
            prefix = types[row, : sizes[row, step]], pairs[row, : step + 1]
            keys.append(key := prefix[0].tobytes() + b"|" + prefix[1].tobytes())
            if (
                key not in self._log_odds_by_key
                and key not in uncached_graphs
                and self.evaluation_count + len(uncached_graphs) < self.budget
            ):
                uncached_graphs[key] = self.build_graph(*prefix)
        if uncached_graphs:
            outputs = torch.stack(
                [
                    instance.output
                    for instance in self.engine.create_graph_instances(
                        list(uncached_graphs.values()), self.label
                    )
                ]
            )
            self._log_odds_by_key.update(
                zip(uncached_graphs, self._compute_log_odds(outputs).tolist(), strict=True)
            )
        log_odds = np.full(sizes.shape, -np.inf)
        for (row, step), key in zip(indices, keys, strict=True):
            log_odds[row, step] = self._log_odds_by_key.get(key, -np.inf)
        return log_odds

    def _compute_log_odds(self, outputs: torch.Tensor) -> torch.Tensor:
        log_p = self.engine.output_interpreter.compute_log_scores(outputs.double())[:, self.label]
        return (log_p - (-log_p.expm1()).clamp(min=1e-15).log()).nan_to_num(-math.inf)


def _find_runner_up_class(engine: Engine, instance: Instance) -> int:
    """Return the most probable class other than the explained one."""
    ranked = (
        engine.output_interpreter.compute_log_scores(instance.output[None])[0]
        .argsort(descending=True, stable=True)
        .tolist()
    )
    return next(label for label in ranked if label != instance.label)


def _compute_advantages(values: Array) -> Array:
    """Return the rank of each action's return among the rollouts, scaled to [-1, 1]."""
    returns = np.maximum.accumulate(values[:, ::-1], axis=1)[:, ::-1]
    is_higher = returns[:, None] > returns[None]
    return (is_higher.mean(axis=1) - is_higher.mean(axis=0)).astype(np.float32)
