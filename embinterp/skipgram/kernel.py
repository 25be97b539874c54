"""The Numba kernels of skip-gram with negative sampling (Mikolov et al., 2013): gradients and updates.

`table` holds all center vectors, then all context vectors. A group of walks has consecutive slots: one per
token as a center, one per token as a context, then one per noise sample. `rows[slot]` is the slot's row of
`table`, or negative after the end of a walk, and `gradients[slot]` is its gradient.

Centers are processed in tiles of four, which keeps their accumulators in registers.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from embinterp.skipgram.intrinsics import (
    CACHE_LINE_FLOATS,
    LANES,
    add,
    broadcast_scalar,
    divide,
    load_vector,
    maximum,
    minimum,
    multiply,
    multiply_add,
    prefetch_for_read,
    prefetch_for_write,
    store_lane_sums,
    store_vector,
    subtract,
    tile_scalars,
)
from embinterp.skipgram.sampling import generate_bits, sample_integer
from embinterp.skipgram.schedule import MAX_SCORE, NOISE_PER_CONTEXT, Schedule
from embinterp.utils.jit import compile_subroutine

TILE_SIZE = 4
SLOT_BITS = 32
"""An entry of `sorted_slots` is `row << SLOT_BITS | slot`."""

_SLOT_MASK = 2**SLOT_BITS - 1
_UPDATE_PREFETCH_DISTANCE = 8
_TANH_SCALE = 0.5 / float(np.tanh(MAX_SCORE / 2))
# Lane `i` of a vector of scores pairs target `i // TILE_SIZE` with center `i % TILE_SIZE`.
_LANE_DISTANCES = np.array([lane // TILE_SIZE - lane % TILE_SIZE for lane in range(LANES)], np.float32)


class GroupLayout(NamedTuple):
    """The shape of a group of walks."""

    n_walks: int
    length: int
    window: int
    noise_set_size: int
    centers_per_noise_set: int


class Workspace(NamedTuple):
    """One thread's temporary arrays."""

    weights: NDArray[np.float32]  # per target and center of a tile
    coefficients: NDArray[np.float32]  # likewise: first the scores, then their weighted errors
    target_offsets: NDArray[np.int64]
    center_slots: NDArray[np.int64]
    prefetch_slots: NDArray[np.int64]
    context_counts: NDArray[np.float32]


def allocate_workspace(layout: GroupLayout) -> Workspace:
    n_targets = max(2 * layout.window + TILE_SIZE, layout.noise_set_size) + LANES
    n_tokens = layout.n_walks * layout.length + TILE_SIZE
    return Workspace(
        np.zeros(n_targets * TILE_SIZE, np.float32),
        np.zeros(n_targets * TILE_SIZE, np.float32),
        np.zeros(n_targets, np.int64),
        np.zeros(n_tokens, np.int64),
        np.zeros(2 * TILE_SIZE, np.int64),
        np.zeros(n_tokens, np.float32),
    )


@compile_subroutine()
def compute_group_gradients(
    table: NDArray,
    gradients: NDArray,
    rows: NDArray,
    layout: GroupLayout,
    key: np.uint64,
    workspace: Workspace,
) -> None:
    """Set `gradients` to the gradient of the log-likelihood of one group. `table` is only read."""
    n_tokens, n_centers = layout.n_walks * layout.length, 0
    for slot in range(min(n_tokens, 2 * TILE_SIZE + layout.window)):
        _prefetch_slot(table, gradients, rows, slot)
        _prefetch_slot(table, gradients, rows, n_tokens + slot)
    n_initialized = 0
    for start in range(0, n_tokens, layout.length):
        stop = start
        while stop < start + layout.length and rows[stop] >= 0:
            stop += 1
        for tile in range(start, stop if stop - start > 1 else start, TILE_SIZE):
            radius = 1 + sample_integer(generate_bits(key, tile), layout.window)
            first, last = max(start, tile - radius), min(stop, tile + TILE_SIZE + radius) - 1
            while n_initialized < min(n_tokens, tile + TILE_SIZE + layout.window):
                _clear_row(gradients, n_initialized)
                _clear_row(gradients, n_tokens + n_initialized)
                n_initialized += 1
            for k in range(TILE_SIZE):  # past the last token, the context slots continue into the noise slots
                upcoming = tile + 2 * TILE_SIZE + layout.window + k
                workspace.prefetch_slots[2 * k] = min(upcoming, n_tokens - 1)
                workspace.prefetch_slots[2 * k + 1] = min(n_tokens + upcoming, len(rows) - 1)
            _fill_window_weights(workspace.weights, first - tile, last + 1 - first, radius, stop - tile)
            for center in range(tile, min(tile + TILE_SIZE, stop)):
                workspace.center_slots[n_centers] = center
                workspace.context_counts[center] = min(center + radius, stop - 1) - max(
                    center - radius, start
                )
                n_centers += 1
            slots = tile, min(tile + 1, stop - 1), min(tile + 2, stop - 1), min(tile + 3, stop - 1)
            _accumulate_tile(
                table,
                gradients,
                rows,
                slots,
                n_tokens + first,
                last + 1 - first,
                1.0,
                len(workspace.prefetch_slots),
                workspace,
            )
    for slot in range(n_initialized, n_tokens):
        _clear_row(gradients, slot)
        _clear_row(gradients, n_tokens + slot)
    _accumulate_noise(table, gradients, rows, layout, n_centers, workspace)


@compile_subroutine()
def _fill_window_weights(
    weights: NDArray, first_distance: int, n_targets: int, radius: int, n_centers: int
) -> None:
    """Set a pair's weight to 1 if its distance is in `1..radius` and its center exists, and else to 0."""
    zero = broadcast_scalar(0.0)
    center_mask = tile_scalars(1.0, n_centers > 1, n_centers > 2, n_centers > 3)
    for offset in range(0, n_targets * TILE_SIZE, LANES):
        distance = add(
            load_vector(_LANE_DISTANCES, 0), broadcast_scalar(first_distance + offset // TILE_SIZE)
        )
        distance = maximum(distance, subtract(zero, distance))
        margin = maximum(subtract(broadcast_scalar(radius + 1), distance), zero)
        store_vector(weights, offset, minimum(minimum(distance, margin), center_mask))


@compile_subroutine()
def _accumulate_noise(
    table: NDArray,
    gradients: NDArray,
    rows: NDArray,
    layout: GroupLayout,
    n_centers: int,
    workspace: Workspace,
) -> None:
    """Add the noise terms. The centers of a noise set are strided, which decorrelates them."""
    size, first_noise_slot = layout.noise_set_size, 2 * layout.n_walks * layout.length
    n_sets = -(-n_centers // layout.centers_per_noise_set)
    weight = broadcast_scalar(NOISE_PER_CONTEXT / size)
    centers, counts, last = workspace.center_slots, workspace.context_counts, n_centers - 1
    n_prefetches = min(-(-size * TILE_SIZE // layout.centers_per_noise_set), len(workspace.prefetch_slots))
    for noise_set in range(n_sets):
        first = first_noise_slot + noise_set * size
        for slot in range(first, first + size):
            _clear_row(gradients, slot)
        next_slot = first + size
        for i in range(noise_set, n_centers, TILE_SIZE * n_sets):
            for index in range(n_prefetches):
                workspace.prefetch_slots[index] = min(next_slot, len(rows) - 1)
                next_slot += 1
            j, k, m = i + n_sets, i + 2 * n_sets, i + 3 * n_sets
            slots = centers[i], centers[min(j, last)], centers[min(k, last)], centers[min(m, last)]
            tile_counts = tile_scalars(
                counts[slots[0]],
                counts[slots[1]] * (j <= last),
                counts[slots[2]] * (k <= last),
                counts[slots[3]] * (m <= last),
            )
            for offset in range(0, size * TILE_SIZE, LANES):
                store_vector(workspace.weights, offset, multiply(tile_counts, weight))
            _accumulate_tile(table, gradients, rows, slots, first, size, 0.0, n_prefetches, workspace)
    for slot in range(first_noise_slot + n_sets * size, len(rows)):
        _clear_row(gradients, slot)


@compile_subroutine()
def _accumulate_tile(
    table: NDArray,
    gradients: NDArray,
    rows: NDArray,
    center_slots: tuple[int, int, int, int],
    first_target: int,
    n_targets: int,
    label: float,
    n_prefetches: int,
    workspace: Workspace,
) -> None:
    """Add the log-likelihood gradients of four centers and the `n_targets` slots from `first_target`."""
    stride, offsets, coefficients = table.shape[1], workspace.target_offsets, workspace.coefficients
    for k in range(n_targets):
        offsets[np.uint64(k)] = rows[np.uint64(first_target + k)] * stride
    offsets[n_targets] = offsets[0]
    row0, row1 = rows[center_slots[0]] * stride, rows[center_slots[1]] * stride
    row2, row3 = rows[center_slots[2]] * stride, rows[center_slots[3]] * stride
    zero = broadcast_scalar(0.0)

    for k in range(0, n_targets, 2):
        offset_a, offset_b = offsets[np.uint64(k)], offsets[np.uint64(k + 1)]
        a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = zero
        for column in range(0, stride, LANES):
            a, b = load_vector(table, offset_a + column), load_vector(table, offset_b + column)
            center = load_vector(table, row0 + column)
            a0, b0 = multiply_add(center, a, a0), multiply_add(center, b, b0)
            center = load_vector(table, row1 + column)
            a1, b1 = multiply_add(center, a, a1), multiply_add(center, b, b1)
            center = load_vector(table, row2 + column)
            a2, b2 = multiply_add(center, a, a2), multiply_add(center, b, b2)
            center = load_vector(table, row3 + column)
            a3, b3 = multiply_add(center, a, a3), multiply_add(center, b, b3)
        store_lane_sums(coefficients, k * TILE_SIZE, a0, a1, a2, a3)
        store_lane_sums(coefficients, (k + 1) * TILE_SIZE, b0, b1, b2, b3)

    for offset in range(0, n_targets * TILE_SIZE, LANES):
        error = subtract(broadcast_scalar(label), _compute_sigmoid(load_vector(coefficients, offset)))
        store_vector(coefficients, offset, multiply(error, load_vector(workspace.weights, offset)))

    for column in range(0, stride, LANES):
        if column % CACHE_LINE_FLOATS == 0:  # interleaved with the arithmetic, which hides the latency
            for k in range(n_prefetches):
                slot = np.uint64(workspace.prefetch_slots[np.uint64(k)])
                prefetch_for_read(table, rows[slot] * stride + column)
                prefetch_for_write(gradients, np.int64(slot) * stride + column)
        center0, center1 = load_vector(table, row0 + column), load_vector(table, row1 + column)
        center2, center3 = load_vector(table, row2 + column), load_vector(table, row3 + column)
        sum0 = sum1 = sum2 = sum3 = zero
        for k in range(n_targets):
            target = load_vector(table, offsets[np.uint64(k)] + column)
            offset = (first_target + k) * stride + column
            gradient = load_vector(gradients, offset)
            scale = broadcast_scalar(coefficients[np.uint64(k * TILE_SIZE)])
            sum0, gradient = multiply_add(scale, target, sum0), multiply_add(scale, center0, gradient)
            scale = broadcast_scalar(coefficients[np.uint64(k * TILE_SIZE + 1)])
            sum1, gradient = multiply_add(scale, target, sum1), multiply_add(scale, center1, gradient)
            scale = broadcast_scalar(coefficients[np.uint64(k * TILE_SIZE + 2)])
            sum2, gradient = multiply_add(scale, target, sum2), multiply_add(scale, center2, gradient)
            scale = broadcast_scalar(coefficients[np.uint64(k * TILE_SIZE + 3)])
            sum3, gradient = multiply_add(scale, target, sum3), multiply_add(scale, center3, gradient)
            store_vector(gradients, offset, gradient)
        offset = center_slots[0] * stride + column
        store_vector(gradients, offset, add(load_vector(gradients, offset), sum0))
        offset = center_slots[1] * stride + column
        store_vector(gradients, offset, add(load_vector(gradients, offset), sum1))
        offset = center_slots[2] * stride + column
        store_vector(gradients, offset, add(load_vector(gradients, offset), sum2))
        offset = center_slots[3] * stride + column
        store_vector(gradients, offset, add(load_vector(gradients, offset), sum3))


@compile_subroutine(inline=True)
def _compute_sigmoid(scores: Any) -> Any:
    """Approximate the sigmoid within 1e-3, from the (2, 2) Padé approximant of `exp(score / 8)`."""
    x = minimum(maximum(scores, broadcast_scalar(-MAX_SCORE)), broadcast_scalar(MAX_SCORE))
    even = multiply_add(multiply(x, x), broadcast_scalar(1 / 768), broadcast_scalar(1.0))
    odd = multiply(x, broadcast_scalar(1 / 16))
    numerator, denominator = add(even, odd), subtract(even, odd)
    numerator, denominator = multiply(numerator, numerator), multiply(denominator, denominator)
    numerator, denominator = multiply(numerator, numerator), multiply(denominator, denominator)
    numerator, denominator = multiply(numerator, numerator), multiply(denominator, denominator)
    tanh = divide(subtract(numerator, denominator), add(numerator, denominator))
    return multiply_add(tanh, broadcast_scalar(_TANH_SCALE), broadcast_scalar(0.5))


@compile_subroutine()
def apply_gradients(
    table: NDArray,
    gradients: NDArray,
    sorted_slots: NDArray,
    start: int,
    stop: int,
    rate: float,
    schedule: Schedule,
    workspace: Workspace,
) -> None:
    """Update each row of `table` whose first entry is in `sorted_slots[start:stop]`."""
    stride, n_slots = table.shape[1], len(sorted_slots)
    while 0 < start < stop and sorted_slots[start] >> SLOT_BITS == sorted_slots[start - 1] >> SLOT_BITS:
        start += 1
    while start < stop:
        row, end = sorted_slots[start] >> SLOT_BITS, start + 1
        while end < n_slots and sorted_slots[end] >> SLOT_BITS == row:
            end += 1
        if row >= 0:
            row_rate = min(rate, schedule.max_total_rate / (end - start))
            for index in range(start, end):
                upcoming = sorted_slots[min(index + _UPDATE_PREFETCH_DISTANCE, n_slots - 1)]
                for column in range(0, stride, CACHE_LINE_FLOATS):
                    prefetch_for_write(table, (upcoming >> SLOT_BITS) * stride + column)
                    prefetch_for_read(gradients, (upcoming & _SLOT_MASK) * stride + column)
                source = (sorted_slots[index] & _SLOT_MASK) * stride
                squared_norm = _compute_squared_norm(gradients, source, workspace.coefficients)
                scale = broadcast_scalar(row_rate)
                if squared_norm > schedule.max_gradient_norm**2:
                    scale = broadcast_scalar(row_rate * schedule.max_gradient_norm / np.sqrt(squared_norm))
                for column in range(0, stride, LANES):
                    gradient, offset = load_vector(gradients, source + column), row * stride + column
                    store_vector(table, offset, multiply_add(scale, gradient, load_vector(table, offset)))
        start = end


@compile_subroutine(inline=True)
def _compute_squared_norm(matrix: NDArray, offset: int, buffer: NDArray) -> float:
    total = broadcast_scalar(0.0)
    for column in range(0, matrix.shape[1], LANES):
        values = load_vector(matrix, offset + column)
        total = multiply_add(values, values, total)
    store_lane_sums(buffer, 0, total, total, total, total)
    return buffer[0]


@compile_subroutine(inline=True)
def _prefetch_slot(table: NDArray, gradients: NDArray, rows: NDArray, slot: int) -> None:
    stride = table.shape[1]
    for column in range(0, stride, CACHE_LINE_FLOATS):
        prefetch_for_read(table, rows[slot] * stride + column)
        prefetch_for_write(gradients, slot * stride + column)


@compile_subroutine(inline=True)
def _clear_row(matrix: NDArray, row: int) -> None:
    for column in range(0, matrix.shape[1], LANES):
        store_vector(matrix, row * matrix.shape[1] + column, broadcast_scalar(0.0))
