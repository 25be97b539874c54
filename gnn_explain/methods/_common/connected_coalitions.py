"""Connected node sets and their Shapley values."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import comb

from gnn_explain.engine.engine import Engine
from gnn_explain.engine.instance import Instance
from gnn_explain.model.gradients import compute_gradients

_BLOCK_SIZE = 1 << 24


class CoalitionGame:
    """A cooperative game whose players are an instance's nodes and whose payoff is its class score.

    A node set is a boolean row with one entry per node.

    Parameters
    ----------
    absent
        How to remove a node outside the coalition: `zero` its features, or `cut` its edges.
    """

    def __init__(self, engine: Engine, instance: Instance, absent: str, rng: np.random.Generator) -> None:
        self.engine, self.instance, self.absent, self._rng = engine, instance, absent, rng
        endpoints = instance.edge_index[:, instance.carries]
        endpoints = np.hstack([endpoints, endpoints[::-1]])[:, np.tile(endpoints[0] != endpoints[1], 2)]
        ones = np.ones(endpoints.shape[1], bool)
        self._adjacency = sparse.csr_array((ones, tuple(endpoints)), (instance.n_nodes,) * 2).astype(np.int32)
        self._endpoints = np.array(self._adjacency.nonzero())
        self._predecessor_cache: dict[int, np.ndarray] = {}
        self._payoff_cache: dict[bytes, float] = {}

    def count_neighbors(self, members: np.ndarray) -> np.ndarray:
        """Count each node's neighbors in `members`."""
        return self._adjacency @ members.astype(np.int32)

    def label_components(self, node_sets: np.ndarray) -> np.ndarray:
        """Label the connected components of the subgraph that each node set induces."""
        rows, edges = (node_sets[:, self._endpoints[0]] & node_sets[:, self._endpoints[1]]).nonzero()
        sources, destinations = (
            endpoints[edges] + rows * node_sets.shape[1] for endpoints in self._endpoints
        )
        row_offsets = sources.searchsorted(np.arange(node_sets.size + 1))
        graph = sparse.csr_array((np.ones(len(rows)), destinations, row_offsets), (node_sets.size,) * 2)
        return connected_components(graph, connection="strong")[1].reshape(node_sets.shape)

    def select_main_component(self, node_sets: np.ndarray) -> np.ndarray:
        """Reduce each node set to the component of the target; in a graph task, to its largest component."""
        component_labels = self.label_components(node_sets)
        if len(self.instance.centers):
            selected_labels = component_labels[:, self.instance.centers]
        else:
            sizes = np.bincount(component_labels.ravel(), node_sets.ravel())[component_labels]
            selected_labels = np.take_along_axis(component_labels, sizes.argmax(1)[:, None], 1)
        return (component_labels[:, :, None] == selected_labels[:, None]).any(2)

    def grow_greedy_subset(self, members: np.ndarray, size: int) -> np.ndarray:
        """Grow a connected subset of `size` nodes from the target, in order of decreasing gradient."""
        selected = np.zeros_like(members)
        selected[self.instance.centers] = True
        while selected.sum() < size:
            candidates = (
                members & ~selected & (self.count_neighbors(selected) > 0 if selected.any() else True)
            )
            selected[np.where(candidates, self._node_gradients, -np.inf).argmax()] = True
        return selected

    @cached_property
    def _node_gradients(self) -> np.ndarray:
        """The gradient of the score with respect to a node mask of 0.5. All zeros if `absent` is `cut`."""
        if self.absent != "zero":
            return np.zeros(self.instance.n_nodes)
        batch = self.engine.create_batch([self.instance])
        mask = batch.to_tensor(np.full(batch.n_nodes, 0.5)).requires_grad_()
        output = batch.run(x=batch.entries.scale_entries(mask[batch.entries.rows]))
        gradients = compute_gradients(batch.compute_raw_score(output).sum(), [mask])[0].cpu().numpy()
        return np.abs(gradients) if self.engine.output_interpreter.regression else gradients

    def compute_shapley_values(self, node_sets: np.ndarray, samples: int) -> np.ndarray:
        """Return each set's Shapley value as a single player, using at most `2 · samples` model evaluations.

        The value is exact if there are at most `samples` coalitions. Otherwise all sets share the same random
        permutations, which reduces the variance of their differences.
        """
        values: list[np.ndarray] = []
        block_count = min(node_sets.size * samples // _BLOCK_SIZE + 1, len(node_sets))
        for block in np.array_split(node_sets, block_count):
            if block_count > 1:
                self.engine.progress("evaluating coalitions", len(values) / block_count)
            coalitions, weights = zip(*self._iterate_coalitions(block, samples), strict=True)
            set_indices = np.repeat(np.arange(len(block)), [len(set_weights) for set_weights in weights])
            baseline_coalitions = np.vstack(coalitions)
            scores = self._get_payoffs(
                np.vstack([baseline_coalitions | block[set_indices], baseline_coalitions])
            ).reshape(2, -1)
            values.append(np.bincount(set_indices, (scores[0] - scores[1]) * np.concatenate(weights)))
        return np.concatenate(values)

    def _iterate_coalitions(
        self, node_sets: np.ndarray, samples: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield each set's coalitions and their Shapley weights. Non-player nodes are always present."""
        for members, is_nearby in zip(node_sets, self._find_players(node_sets), strict=True):
            players = is_nearby & ~members
            player_count = int(players.sum())
            if player_count < samples.bit_length():
                is_present = np.tile(~is_nearby, (2**player_count, 1))
                is_present[:, players] = np.arange(2**player_count)[:, None] >> np.arange(player_count) & 1
                yield is_present, 1 / ((player_count + 1) * comb(player_count, is_present[:, players].sum(1)))
            else:
                yield (
                    ~is_nearby | (players & self._sample_predecessors(samples)),
                    np.full(samples, 1 / samples),
                )

    def _sample_predecessors(self, samples: int) -> np.ndarray:
        """Sample which nodes precede the set in a random permutation, stratified by arrival time."""
        if samples not in self._predecessor_cache:
            arrival_times = self._rng.random((samples, self.instance.n_nodes + 1)).argsort(0) + 0.0
            arrival_times += self._rng.random(arrival_times.shape)
            self._predecessor_cache[samples] = arrival_times[:, 1:] < arrival_times[:, :1]
        return self._predecessor_cache[samples]

    def _find_players(self, node_sets: np.ndarray) -> np.ndarray:
        """Return all nodes of the subgraph; in a graph task, those within `n_layers` hops of each set."""
        if len(self.instance.centers) or not self.engine.n_layers:
            return np.ones_like(node_sets)
        for _ in range(self.engine.n_layers):
            node_sets = node_sets | (self.count_neighbors(node_sets.T).T > 0)
        return node_sets

    def _get_payoffs(self, present: np.ndarray) -> np.ndarray:
        """Return each coalition's payoff. Payoffs are cached, since a set shares most with its parent."""
        keys = [row.tobytes() for row in np.packbits(present, axis=1)]
        if uncached_rows := {key: row for row, key in enumerate(keys) if key not in self._payoff_cache}:
            self._payoff_cache.update(
                zip(uncached_rows, self._compute_payoffs(present[list(uncached_rows.values())]), strict=True)
            )
        return np.array([self._payoff_cache[key] for key in keys])

    def _compute_payoffs(self, present: np.ndarray) -> list[float]:
        engine, instance = self.engine, self.instance
        if self.absent == "zero":
            outputs = engine.variants(instance, node_mask=present)
        else:
            sources, destinations = instance.edge_index
            outputs = engine.variants(instance, edge_mask=present[:, sources] & present[:, destinations])
        return engine.output_interpreter.compute_scores(outputs)[:, instance.label].tolist()
