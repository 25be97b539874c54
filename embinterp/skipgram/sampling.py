"""Random sampling in kernels: a counter-based generator, and alias tables for weighted choices."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from embinterp.utils.jit import compile_kernel, compile_subroutine

_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)
_LOW_MASK = np.uint64(0xFFFFFFFF)
_HALF_BITS = np.uint64(32)


@compile_subroutine(inline=True)
def generate_bits(key: np.uint64, counter: int) -> np.uint64:
    """Return element `counter` of the SplitMix64 stream `key`. The generator is stateless."""
    bits = key + np.uint64(counter) * _GOLDEN_GAMMA
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@compile_subroutine(inline=True)
def sample_integer(bits: np.uint64, limit: int) -> np.int64:
    """Return an integer in [0, limit), from the high half of `bits`."""
    return np.int64(((bits >> _HALF_BITS) * np.uint64(limit)) >> _HALF_BITS)


@compile_subroutine(inline=True)
def sample_uniform(bits: np.uint64) -> float:
    """Return a float in [0, 1), from the low half of `bits`."""
    return float(bits & _LOW_MASK) * 2.0**-32


class AliasTable(NamedTuple):
    """Walker's alias table: a uniformly drawn entry is kept with probability `thresholds[entry]`."""

    thresholds: NDArray[np.float32]
    aliases: NDArray[np.int32]


def build_alias_table(bounds: NDArray[np.integer], weights: NDArray[np.float64]) -> AliasTable:
    """Build the table for sampling by `weights` within each segment `bounds[i]:bounds[i + 1]`."""
    table = AliasTable(np.ones(len(weights), np.float32), np.arange(len(weights), dtype=np.int32))
    max_size = int(np.diff(bounds).max(initial=0))
    _fill_alias_table(
        bounds.astype(np.int64), weights, *table, np.empty(max_size), np.empty(max_size, np.int64)
    )
    return table


@compile_subroutine(inline=True)
def sample_entry(bits: np.uint64, start: int, stop: int, thresholds: NDArray, aliases: NDArray) -> int:
    """Sample an index of the segment `start:stop` from an alias table, or uniformly if the table is empty."""
    entry = start + sample_integer(bits, stop - start)
    if len(thresholds) == 0:
        return entry
    alias = aliases[np.uint64(entry)]
    return entry + (alias - entry) * (sample_uniform(bits) >= thresholds[np.uint64(entry)])  # branchless


@compile_kernel(_nrt=False)
def _fill_alias_table(
    bounds: NDArray, weights: NDArray, thresholds: NDArray, aliases: NDArray, scaled: NDArray, stacks: NDArray
) -> None:
    """Run Vose's algorithm. Entries below the mean are stacked from the left, the others from the right."""
    for segment in range(len(bounds) - 1):
        start, size = bounds[segment], bounds[segment + 1] - bounds[segment]
        total_weight = 0.0
        for i in range(size):
            total_weight += weights[start + i]
        small_top, large_top = 0, size
        for i in range(size):
            scaled[i] = weights[start + i] / total_weight * size
            if scaled[i] < 1:
                stacks[small_top] = i
                small_top += 1
            else:
                large_top -= 1
                stacks[large_top] = i
        while small_top > 0 and large_top < size:
            small, large = stacks[small_top - 1], stacks[large_top]
            thresholds[start + small], aliases[start + small] = scaled[small], start + large
            scaled[large] -= 1 - scaled[small]
            if scaled[large] < 1:
                stacks[small_top - 1] = large
                large_top += 1
            else:
                small_top -= 1
