"""Edges, nodes and feature columns as players that can be removed from one instance."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gnn_explain.data.graph import Ids
from gnn_explain.engine.batch import Batch
from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.errors import UnsupportedError
from gnn_explain.methods._common.input_masker import get_input_masker
from gnn_explain.methods._common.value_function import compute_log_odds, compute_values
from gnn_explain.model.gradients import compute_gradients
from gnn_explain.results.scores import reindex_values

type Coalitions = NDArray[np.bool_]
"""Shape (coalitions, players); true keeps a player."""

_GRADIENT_POINTS = (0.2, 0.6, 0.9)


class RemovalGame(ABC):
    """Runs the model on one instance with some players removed.

    Attributes
    ----------
    player_ids
        The sorted ids of the players: edge groups, node indices in the instance, or feature columns.
    """

    player_ids: Ids

    def __init__(self, engine: Engine, instance: Instance) -> None:
        self.engine, self.instance = engine, instance

    @property
    def player_count(self) -> int:
        return len(self.player_ids)

    @property
    def uninformative_output(self) -> float:
        """The value of all output columns that stands for a prediction that is undefined."""
        probabilities = {"probs": 1 / len(self.instance.output), "binary_probs": 0.5}
        return probabilities.get(self.engine.output_interpreter.kind, 0.0)

    @abstractmethod
    def expand_scores(self, scores: NDArray[np.float64]) -> Any:
        """Convert one score per player to the layout of the corresponding field of `Scores`."""

    @abstractmethod
    def run_batch(self, batch: Batch, keep: Tensor) -> Tensor:
        """Return the outputs for `keep` of shape (copies, players), boolean or soft."""

    def iterate_batches(self, count: int) -> Iterator[tuple[slice, Batch]]:
        """Yield batches that hold `count` copies of the instance in total, for runs without gradients."""
        return self.engine.iterate_variant_batches(self.instance, count)

    def compute_outputs(self, coalitions: Coalitions) -> Iterator[Tensor]:
        """Yield the model's outputs for consecutive batches of `coalitions`."""
        for span, batch in self.iterate_batches(len(coalitions)):
            yield self.run_batch(batch, batch.to_tensor(coalitions[span]))

    @torch.no_grad()
    def evaluate_coalitions(self, coalitions: Coalitions, score: str) -> NDArray[np.float64]:
        """Return the `score` of the explained class for each coalition."""
        outputs = torch.cat(list(self.compute_outputs(coalitions)))
        if (is_undefined := (outputs.isnan() | outputs.isposinf()).any(1)).any():
            warnings.warn(
                "the model's output is NaN or infinite after some removals (is a degree of 0 a divisor?); "
                "these outputs count as equal probabilities for all classes, or as 0 in regression",
                stacklevel=1,
            )
            outputs[is_undefined] = self.uninformative_output
        labels = torch.full((len(outputs),), self.instance.label, device=outputs.device)
        return compute_values(self.engine.output_interpreter, outputs, labels, score).cpu().numpy()

    def estimate_effects(self) -> NDArray[np.float64] | None:
        """Return each player's mean gradient of the log-odds, or None if the model gives no gradient."""
        effects = np.zeros(self.player_count)
        try:
            for span, batch in self.engine.iterate_copy_batches(self.instance, len(_GRADIENT_POINTS)):
                points = batch.to_tensor(np.array(_GRADIENT_POINTS[span]))
                keep = points[:, None].repeat(1, self.player_count).requires_grad_()
                with torch.enable_grad():
                    output = self.run_batch(batch, keep)
                    log_odds = compute_log_odds(self.engine.output_interpreter, output, batch.labels)
                    effects += compute_gradients(log_odds.sum(), [keep])[0].sum(0).cpu().numpy()
        except UnsupportedError, RuntimeError:  # torch raises the latter for operations without a derivative
            return None
        return effects / len(_GRADIENT_POINTS) if effects.any() and np.isfinite(effects).all() else None

    def find_players(self, ids: Ids) -> Tensor:
        """Return each id's column for `_select_columns`: 1 + its index among the players, or else 0."""
        columns = reindex_values(np.arange(1, self.player_count + 1), self.player_ids, ids)
        return torch.from_numpy(columns).to(self.engine.device)


class EdgeGame(RemovalGame):
    """The players are the computation graph's edges, or pairs of opposite edges if they are `tied`.

    Parameters
    ----------
    semantics
        `delete` removes edges from the input; `message` zeroes their messages.
    degree_edges
        Whether the edges that only change a degree in the computation graph are players too.
    """

    def __init__(
        self,
        engine: Engine,
        instance: Instance,
        tied: bool | None = None,
        semantics: str = "delete",
        degree_edges: bool = False,
    ) -> None:
        super().__init__(engine, instance)
        self.groups, self._semantics = instance.get_edge_groups(tied), semantics
        self.player_ids = np.unique(self.groups if degree_edges else self.groups[instance.carries])
        self._columns = self.find_players(self.groups)

    def expand_scores(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        return reindex_values(scores, self.player_ids, self.groups)

    def run_batch(self, batch: Batch, keep: Tensor) -> Tensor:
        semantics = "weight" if keep.is_floating_point() and self._semantics == "delete" else self._semantics
        return batch.run(edge_mask=_select_columns(keep, self._columns), semantics=semantics)


class FeatureGame(RemovalGame):
    """The players are the columns of `x` with a non-zero entry. A removed column is zero in all nodes."""

    axis = 1

    def __init__(self, engine: Engine, instance: Instance) -> None:
        super().__init__(engine, instance)
        entry_ids = (instance.entries.rows, instance.entries.cols)[self.axis].cpu().numpy()
        self.player_ids = np.unique(entry_ids)
        self._columns = self.find_players(entry_ids)

    def expand_scores(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        return reindex_values(scores, self.player_ids, np.arange(self.instance.entries.shape[self.axis]))

    def run_batch(self, batch: Batch, keep: Tensor) -> Tensor:
        return batch.run(x=batch.entries.scale_entries(_select_columns(keep, self._columns)))


class NodeFeatureGame(FeatureGame):
    """The players are the rows of `x` with a non-zero entry. A removed node keeps its edges."""

    axis = 0


class NodeGame(RemovalGame):
    """The players are the computation graph's nodes. A removed node is deleted with its edges.

    The target node and a link's endpoints must exist, so they lose their features and keep their edges.
    A graph without nodes has no prediction: it counts as equal probabilities for all classes, or as 0. If
    the model needs every row, as with several node types, a removed node stays without edges and features.
    """

    def __init__(self, engine: Engine, instance: Instance) -> None:
        super().__init__(engine, instance)
        self.player_ids = get_computation_graph_nodes(engine, instance)

    def expand_scores(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        return reindex_values(scores, self.player_ids, np.arange(self.instance.n_nodes))

    def iterate_batches(self, count: int) -> Iterator[tuple[slice, Batch]]:
        if self.instance.graph.x is None and get_input_masker(self.engine, self.instance).has_node_gates:
            return self.engine.iterate_copy_batches(self.instance, count)
        return super().iterate_batches(count)

    def run_batch(self, batch: Batch, keep: Tensor) -> Tensor:
        arguments: dict[str, Any] = {}
        if self.engine.uses_edges:
            sources, destinations = (_select_columns(keep, columns) for columns in self._endpoint_columns)
            arguments["edge_mask"] = sources * destinations
            arguments["semantics"] = "weight" if keep.is_floating_point() else "delete"
        if self.instance.graph.x is not None:
            arguments["x"] = batch.entries.scale_entries(_select_columns(keep, self._entry_columns))
            return batch.run(**arguments)
        masker = get_input_masker(self.engine, self.instance)
        gates = _select_columns(keep, self.find_players(np.arange(self.instance.n_nodes)))
        return masker.run_batch(batch, gates if masker.has_node_gates else None, **arguments)

    def compute_outputs(self, coalitions: Coalitions) -> Iterator[Tensor]:
        if not self._deletes_rows:
            yield from super().compute_outputs(coalitions)
            return
        coalitions = coalitions.copy()
        coalitions[:, self.instance.centers] = True
        output = self.instance.output
        outputs = output.new_full((len(coalitions), len(output)), self.uninformative_output)
        rows = np.flatnonzero(coalitions.any(1))
        subgraphs = [self._extract_induced_subgraph(coalitions[row]) for row in rows]
        if subgraphs:
            outputs[rows] = torch.cat([batch.run() for batch in self.engine.iterate_batches(subgraphs)])
        yield outputs

    @cached_property
    def _deletes_rows(self) -> bool:
        """Whether isolated nodes would still affect the output, and the model can run without their rows."""
        instance = self.instance
        if instance.graph.hetero or (self.engine.task != "graph" and self.engine.uses_edges):
            return False
        keep = np.isin(np.arange(instance.n_nodes), instance.centers if len(instance.centers) else 0)
        try:
            return bool(
                self.engine.create_batch([self._extract_induced_subgraph(keep)]).run().isfinite().all()
            )
        except Exception:  # The model's own code may raise anything if it expects a fixed node count.
            return False

    def _extract_induced_subgraph(self, keep: NDArray[np.bool_]) -> Instance:
        instance = self.instance
        edges, new_indices = keep[instance.edge_index].all(0), keep.cumsum() - 1
        return replace(
            instance,
            nodes=instance.nodes[keep],
            edges=instance.edges[edges],
            edge_index=new_indices[instance.edge_index[:, edges]],
            centers=new_indices[instance.centers],
            last_live_layer=None,
            receptive_field=None,
        )

    @cached_property
    def _endpoint_columns(self) -> list[Tensor]:
        instance = self.instance
        columns = self.find_players(np.arange(instance.n_nodes)).cpu().numpy().copy()
        columns[instance.centers] = 0
        endpoints = instance.graph.edge_index[:, instance.edges]  # degree edges are rewired in the instance
        return [
            torch.from_numpy(reindex_values(columns, instance.nodes, ids)).to(self.engine.device)
            for ids in endpoints
        ]

    @cached_property
    def _entry_columns(self) -> Tensor:
        return self.find_players(self.instance.entries.rows.cpu().numpy())


def get_computation_graph_nodes(engine: Engine, instance: Instance) -> Ids:
    """Return the sorted indices of the instance's nodes whose features can reach the target."""
    if engine.task == "graph" or not engine.uses_edges:
        return np.arange(instance.n_nodes)
    return np.union1d(instance.edge_index[:, instance.carries].ravel(), instance.centers)


def _select_columns(keep: Tensor, columns: Tensor) -> Tensor:
    """Return the flattened mask of the items whose players `columns` gives; column 0 is always kept."""
    return torch.nn.functional.pad(keep, (1, 0), value=1).index_select(1, columns).flatten()
