"""First- and second-order random walks in Numba, in memory linear in the edge count.

After the step `previous -> current`, Node2Vec (Grover and Leskovec, 2016) moves to `x` with probability
proportional to the weight of `current -> x` times a bias: `1/p` if `x` is `previous`, 1 if the arc
`previous -> x` exists, and `1/q` otherwise.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from embinterp.core.graph import Graph
from embinterp.skipgram.sampling import build_alias_table, generate_bits, sample_entry, sample_uniform
from embinterp.skipgram.transitions import END, Bias, compute_bias, get_transition_matrix
from embinterp.utils.jit import compile_kernel, compile_subroutine

_INTERLEAVED_WALKS = 64  # walks that advance together, so that their cache misses overlap
_MIN_ATTEMPTS = 8


class _Arcs(NamedTuple):
    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    weights: NDArray[np.float64]  # empty if all are equal
    degrees: NDArray[np.float64]
    thresholds: NDArray[np.float32]
    aliases: NDArray[np.int32]
    bloom_filter: NDArray[np.uint16]  # one element per arc; a node's elements form the filter of its targets


class Walker:
    """Samples walks on one graph."""

    def __init__(self, graph: Graph, p: float = 1.0, q: float = 1.0) -> None:
        matrix = get_transition_matrix(graph)
        indptr, indices = matrix.indptr.astype(np.int64), np.require(matrix.indices, np.int32, ["C", "W"])
        weights = matrix.data / matrix.data.max() if matrix.data.min() < matrix.data.max() else np.empty(0)
        table = build_alias_table(indptr if len(weights) else indptr[:0], weights)
        degrees = matrix.sum(axis=1) / matrix.data.max() if len(weights) else np.diff(indptr).astype(float)
        self._bias = compute_bias(p, q)
        bloom_filter = np.zeros(0 if self._bias is None else len(indices), np.uint16)
        self._arcs = _Arcs(indptr, indices, weights, degrees, *table, bloom_filter)
        if self._bias is not None:
            _fill_bloom_filter(self._arcs)

    def sample_walks(
        self, starts: NDArray[np.integer], length: int, key: np.uint64, first_index: int = 0
    ) -> NDArray[np.int32]:
        """Return one walk of `length` nodes per start. `key` and `first_index + i` determine walk `i`."""
        walks = np.empty((len(starts), length), dtype=np.int32)
        walks[:, 0] = starts
        _fill_walks(self._arcs, self._bias, key, first_index, walks)
        return walks


@compile_kernel(_nrt=False)
def _fill_walks(arcs: _Arcs, bias: Bias | None, key: np.uint64, first_index: int, walks: NDArray) -> None:
    n_walks, length = walks.shape
    for first in range(0, n_walks, _INTERLEAVED_WALKS):
        for step in range(1, length):
            for walk in range(first, min(first + _INTERLEAVED_WALKS, n_walks)):
                current = walks[walk, step - 1]
                bits = generate_bits(key, (first_index + walk) * length + step)
                if current == END or arcs.indptr[current] == arcs.indptr[current + 1]:
                    walks[walk, step] = END
                elif bias is not None and step > 1:
                    walks[walk, step] = _sample_biased_step(arcs, bias, walks[walk, step - 2], current, bits)
                else:
                    walks[walk, step] = _sample_neighbor(arcs, current, bits)


@compile_subroutine(inline=True)
def _sample_neighbor(arcs: _Arcs, node: int, bits: np.uint64) -> int:
    start, stop = arcs.indptr[np.uint64(node)], arcs.indptr[np.uint64(node + 1)]
    return arcs.indices[np.uint64(sample_entry(bits, start, stop, arcs.thresholds, arcs.aliases))]


@compile_subroutine(inline=True)
def _hash_arc(start: int, degree: int, target: int) -> tuple[np.uint64, np.int64]:
    """Return the element and the bit mask of `target` in the Bloom filter `start:start + degree`."""
    bits = np.uint64(target) * np.uint64(0x9E3779B97F4A7C15)
    element = np.uint64(start) + (((bits >> np.uint64(32)) * np.uint64(degree)) >> np.uint64(32))
    return element, 1 << (np.int64(bits) >> 28 & 15) | 1 << (np.int64(bits) >> 24 & 15)


@compile_kernel(_nrt=False)
def _fill_bloom_filter(arcs: _Arcs) -> None:
    for node in range(len(arcs.indptr) - 1):
        start, stop = arcs.indptr[node], arcs.indptr[node + 1]
        for entry in range(start, stop):
            element, mask = _hash_arc(start, stop - start, arcs.indices[entry])
            arcs.bloom_filter[element] |= mask


@compile_subroutine(inline=True)
def _find_weight(arcs: _Arcs, source: int, target: int) -> float:
    """Return the weight of an arc, or 0 if it is absent. `source` must have an outgoing arc."""
    entry = arcs.indptr[np.uint64(source)]
    size = arcs.indptr[np.uint64(source + 1)] - entry
    element, mask = _hash_arc(entry, size, target)
    if arcs.bloom_filter[element] & mask != mask:
        return 0.0
    while size > 1:  # branchless binary search
        half = size >> 1
        entry += half * (arcs.indices[np.uint64(entry + half)] <= target)
        size -= half
    if arcs.indices[np.uint64(entry)] != target:
        return 0.0
    return arcs.weights[entry] if len(arcs.weights) else 1.0


@compile_subroutine(inline=True)
def _sample_biased_step(arcs: _Arcs, bias: Bias, previous: int, current: int, key: np.uint64) -> int:
    """Sample by rejection. The return arc's excess weight is a separate outcome, so a small `p` is cheap."""
    degree = arcs.indptr[current + 1] - arcs.indptr[current]
    previous_degree = arcs.indptr[previous + 1] - arcs.indptr[previous]
    if degree == 1:
        return arcs.indices[arcs.indptr[current]]
    upper, lower = max(1.0, bias.outward), min(1.0, bias.outward)
    envelope = upper
    if bias.backward > upper:
        envelope += (bias.backward - upper) * _find_weight(arcs, current, previous) / arcs.degrees[current]
    for attempt in range(_MIN_ATTEMPTS + min(degree, previous_degree)):
        threshold = sample_uniform(generate_bits(key, 2 * attempt)) * envelope
        if threshold >= upper:
            return previous
        node = _sample_neighbor(arcs, current, generate_bits(key, 2 * attempt + 1))
        if node == previous:
            if threshold < bias.backward:
                return node
        elif threshold < lower or threshold < (1.0 if _find_weight(arcs, previous, node) else bias.outward):
            return node
    if bias.outward < 1 and previous_degree < degree:
        node = _sample_step_from_hub(arcs, bias, previous, current, generate_bits(key, -1))
        if node != END:
            return node
    return _sample_step_exhaustively(arcs, bias, previous, current, generate_bits(key, -2))


@compile_subroutine()
def _sample_step_from_hub(arcs: _Arcs, bias: Bias, previous: int, current: int, key: np.uint64) -> int:
    """For `q > 1`, enumerate the neighbors of `previous` instead of the hub's. Return END on failure."""
    for attempt in range(_MIN_ATTEMPTS):
        selected, total_weight = END, bias.outward * arcs.degrees[current]
        stream = generate_bits(key, attempt)
        for entry in range(arcs.indptr[previous] - 1, arcs.indptr[previous + 1]):
            node = previous if entry < arcs.indptr[previous] else arcs.indices[entry]
            weight = _find_weight(arcs, current, node) * (
                bias.backward if node == previous else 1 - bias.outward
            )
            total_weight += weight
            if sample_uniform(generate_bits(stream, entry + 2)) * total_weight < weight:
                selected = node
        if selected != END:
            return selected
        selected = _sample_neighbor(arcs, current, generate_bits(stream, 0))
        if selected != previous:
            return selected
    return END


@compile_subroutine()
def _sample_step_exhaustively(arcs: _Arcs, bias: Bias, previous: int, current: int, key: np.uint64) -> int:
    """Sample by weighting every neighbor, which bounds the cost where the acceptance rate is low."""
    selected, total_weight = arcs.indices[arcs.indptr[current]], 0.0
    for entry in range(arcs.indptr[current], arcs.indptr[current + 1]):
        node = arcs.indices[entry]
        weight = (
            bias.backward if node == previous else 1.0 if _find_weight(arcs, previous, node) else bias.outward
        )
        weight *= arcs.weights[entry] if len(arcs.weights) else 1.0
        total_weight += weight
        if sample_uniform(generate_bits(key, entry)) * total_weight < weight:
            selected = node
    return selected
