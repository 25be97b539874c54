"""First- and second-order random walks in torch, on any device. All walks advance by one step at a time.

The transition probabilities are those of `random_walks`. A biased step is sampled by rejection. The walks
that remain after `_ATTEMPT_COUNTS` proposals weight every neighbor instead, so the result is always exact.
"""

import numpy as np
import torch
from torch import Tensor

from embinterp.core.graph import Graph
from embinterp.skipgram.transitions import END, Bias, compute_bias, get_transition_matrix

MAX_CANDIDATES = 2**23
"""The number of proposals or neighbors that a biased step evaluates at once."""

_ATTEMPT_COUNTS = (3, 12, 48)


class TorchWalker:
    """Samples walks on one graph, on the device of `generator`."""

    def __init__(
        self, graph: Graph, p: float, q: float, generator: torch.Generator, device: torch.device
    ) -> None:
        matrix = get_transition_matrix(graph)
        self._generator, self._device, self._n_nodes = generator, device, graph.n_nodes
        self._bias = compute_bias(p, q)
        self._indptr = torch.tensor(matrix.indptr, device=device).long()
        self._indices = torch.tensor(matrix.indices, device=device).long()
        self._degrees = self._indptr.diff()
        self._probabilities = self._cumulative = None
        if matrix.data.min() < matrix.data.max():
            probabilities = matrix.data / np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
            self._probabilities = torch.tensor(probabilities, device=device)
            # CUDA's cumsum of floats is not deterministic.
            self._cumulative = torch.tensor(np.append(0, probabilities.cumsum()), device=device)
        if self._bias is not None:
            self._arc_keys = torch.repeat_interleave(self._degrees) * self._n_nodes + self._indices

    def sample_walks(self, starts: Tensor, length: int) -> Tensor:
        """Return one walk of `length` nodes per start, padded with `END`."""
        steps = [starts]
        for step in range(1, length):
            current = steps[-1]
            is_active = (current != END) & (self._degrees[current] > 0)
            if self._bias is None or step == 1:
                steps.append(self._sample_neighbors(current).where(is_active, END))
            else:
                steps.append(self._sample_biased_step(self._bias, steps[-2], current, is_active))
        return torch.stack(steps, dim=1)

    def _sample_uniform(self, shape: tuple[int, ...]) -> Tensor:
        return torch.rand(shape, generator=self._generator, device=self._device, dtype=torch.float64)

    def _sample_neighbors(self, nodes: Tensor) -> Tensor:
        """Sample a neighbor of each node by weight. The result is arbitrary for a node without neighbors."""
        start, stop, uniform = self._indptr[nodes], self._indptr[nodes + 1], self._sample_uniform(nodes.shape)
        if self._cumulative is None:
            entries = start + (uniform * (stop - start)).long()
        else:
            values = torch.lerp(self._cumulative[start], self._cumulative[stop], uniform)
            entries = torch.searchsorted(self._cumulative, values, right=True) - 1
        return self._indices[torch.minimum(entries, stop - 1).clamp_(min=0)]

    def _find_arcs(self, sources: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Return the CSR entry of each arc, and whether the arc exists."""
        keys = sources * self._n_nodes + targets
        entries = torch.searchsorted(self._arc_keys, keys).clamp_(max=len(self._arc_keys) - 1)
        return entries, self._arc_keys[entries] == keys

    def _compute_biases(self, bias: Bias, previous: Tensor, candidates: Tensor) -> Tensor:
        biases = torch.full(candidates.shape, bias.outward, dtype=torch.float64, device=self._device)
        biases.masked_fill_(self._find_arcs(previous, candidates)[1], 1.0)
        return biases.masked_fill_(candidates == previous, bias.backward)

    def _sample_biased_step(self, bias: Bias, previous: Tensor, current: Tensor, is_active: Tensor) -> Tensor:
        result, pending = torch.full_like(current, END), is_active.nonzero().squeeze(1)
        for n_attempts in _ATTEMPT_COUNTS:
            if not len(pending):
                return result
            for chunk in pending.split(MAX_CANDIDATES // n_attempts):
                result[chunk] = self._sample_by_rejection(bias, previous[chunk], current[chunk], n_attempts)
            pending = pending[result[pending] == END]
        chunk_indices = self._degrees[current[pending]].cumsum(0) // MAX_CANDIDATES
        chunk_sizes = torch.unique_consecutive(chunk_indices, return_counts=True)[1].tolist()
        for chunk in pending.split(chunk_sizes):
            result[chunk] = self._sample_exhaustively(bias, previous[chunk], current[chunk])
        return result

    def _sample_by_rejection(self, bias: Bias, previous: Tensor, current: Tensor, n_attempts: int) -> Tensor:
        """Return each walk's first accepted proposal, or END. Excess return weight is a separate outcome."""
        upper = max(1.0, bias.outward)
        thresholds = self._sample_uniform((len(current), n_attempts))
        if bias.backward > upper:
            entries, exists = self._find_arcs(current, previous)
            probabilities = (
                1 / self._degrees[current].double()
                if self._probabilities is None
                else self._probabilities[entries]
            )
            thresholds *= (upper + (bias.backward - upper) * probabilities * exists)[:, None]
        else:
            thresholds *= upper
        is_return = thresholds >= upper
        candidates = self._sample_neighbors(current[:, None].expand(-1, n_attempts).contiguous())
        is_accepted = is_return | (thresholds < self._compute_biases(bias, previous[:, None], candidates))
        candidates = torch.where(is_return, previous[:, None], candidates).where(is_accepted, END)
        return candidates.gather(1, is_accepted.byte().argmax(dim=1, keepdim=True)).squeeze(1)

    def _sample_exhaustively(self, bias: Bias, previous: Tensor, current: Tensor) -> Tensor:
        """Give each neighbor an exponential variate with its weight as the rate, and select the smallest."""
        degrees = self._degrees[current]
        walks = torch.repeat_interleave(degrees)
        entries = (
            torch.arange(len(walks), device=self._device)
            + (self._indptr[current + 1] - degrees.cumsum(0))[walks]
        )
        candidates = self._indices[entries]
        weights = self._compute_biases(bias, previous[walks], candidates)
        if self._probabilities is not None:
            weights *= self._probabilities[entries]
        variates = -self._sample_uniform(weights.shape).log_() / weights
        minima = variates.new_full(current.shape, torch.inf).scatter_reduce_(0, walks, variates, "amin")
        selected = candidates.where(variates == minima[walks], END)
        return torch.full_like(current, END).scatter_reduce_(0, walks, selected, "amax")
