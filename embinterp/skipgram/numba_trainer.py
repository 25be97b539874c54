"""Skip-gram training on CPU threads. The result does not depend on the thread count.

Training proceeds in rounds of batches. In a round, each thread first samples its part of the next round's
walks and noise nodes, then joins the task queue of the current round. Only those two rounds are in memory.
"""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from embinterp.core.graph import Graph
from embinterp.core.settings import Settings
from embinterp.skipgram import schedule as hyperparameters
from embinterp.skipgram.intrinsics import allocate_aligned_zeros
from embinterp.skipgram.kernel import SLOT_BITS, GroupLayout
from embinterp.skipgram.random_walks import END, Walker
from embinterp.skipgram.sampling import build_alias_table, generate_bits, sample_entry
from embinterp.skipgram.schedule import Schedule
from embinterp.skipgram.task_queue import Round, allocate_counters, process_round
from embinterp.utils.jit import compile_kernel
from embinterp.utils.progress import ProgressCallback

_GROUP_TOKENS = 160
_MAX_BATCH_TOKENS = 32 * _GROUP_TOKENS  # the gradients of a batch stay in the last-level cache
_MAX_ROUND_BATCHES = 256
_ROUND_WORK = 2**19 * 128 * 10  # tokens x dimensions x window; bounds the latency of Ctrl-C


class _PendingRound(NamedTuple):
    """A round whose `rows` and `sorted_slots` are not sampled yet."""

    round: Round
    starts: NDArray[np.int32]  # (batches, walks per batch), padded with END
    keys: NDArray[np.uint64]  # for the walks and for the noise


def train_vectors(
    graph: Graph,
    settings: Settings,
    schedule: Schedule,
    initial_table: NDArray[np.float32] | None,
    progress: ProgressCallback,
) -> NDArray[np.float32]:
    """Return the center vectors. `initial_table` holds the initial center and context vectors."""
    rng = np.random.default_rng(settings.seed)
    n_nodes, n_dims = graph.n_nodes, settings.base_dims
    table = allocate_aligned_zeros(2 * n_nodes, n_dims)
    if initial_table is None:
        centers = rng.random(dtype=np.float32, out=table[:n_nodes])
        centers -= 0.5
        centers *= 2 / n_dims
        centers[:, n_dims:] = 0
    else:
        table[:, :n_dims] = initial_table

    sampler = _BatchSampler(graph, settings, schedule, rng)
    gradients = allocate_aligned_zeros(sampler.n_groups * sampler.group_slots, n_dims)
    n_threads = min(settings.n_threads, os.process_cpu_count() or 1, sampler.n_groups)

    def run_thread(current: _PendingRound | None, upcoming: _PendingRound | None, thread: int) -> None:
        if upcoming:
            n_batches = len(upcoming.starts)
            sampler.sample_batches(
                upcoming, n_batches * thread // n_threads, n_batches * (thread + 1) // n_threads
            )
        if current:
            process_round(table, gradients, sampler.layout, current.round)

    n_trained = 0
    with ThreadPoolExecutor(n_threads) as executor:
        for current, upcoming in pairwise(chain([None], sampler.iterate_pending_rounds(), [None])):
            list(executor.map(partial(run_thread, current, upcoming), range(n_threads)))
            n_trained += int(np.count_nonzero(current.starts != END)) if current else 0
            progress("Training walks", n_trained / schedule.n_walks)
    return table[:n_nodes, :n_dims].copy()


class _BatchSampler:
    """Samples the walks and noise nodes of batches, in the slot layout that the kernels read."""

    def __init__(
        self, graph: Graph, settings: Settings, schedule: Schedule, rng: np.random.Generator
    ) -> None:
        self._n_nodes, self._schedule, self._rng = graph.n_nodes, schedule, rng
        self._walker = Walker(graph, settings.p, settings.q)
        self._queued_starts = np.empty(0, np.int32)

        length = settings.length
        batch_walks = min(schedule.max_batch_walks, max(1, _MAX_BATCH_TOKENS // length))
        group_walks = min(batch_walks, max(1, _GROUP_TOKENS // length))
        self.layout = GroupLayout(
            group_walks,
            length,
            settings.window,
            schedule.noise_set_size,
            hyperparameters.CENTERS_PER_NOISE_SET,
        )
        self.n_groups = batch_walks // group_walks
        n_noise_sets = -(-group_walks * length // hyperparameters.CENTERS_PER_NOISE_SET)
        self.group_slots = 2 * group_walks * length + n_noise_sets * self.layout.noise_set_size
        self._batch_walks = self.n_groups * group_walks
        batch_work = self._batch_walks * length * max(settings.base_dims, 128) * max(settings.window, 10)
        self._round_batches = min(max(1, _ROUND_WORK // batch_work), _MAX_ROUND_BATCHES)

        noise_weights = self._count_visits() ** hyperparameters.NOISE_EXPONENT
        self._noise_table = build_alias_table(np.array([0, graph.n_nodes]), noise_weights)

    def iterate_pending_rounds(self) -> Iterator[_PendingRound]:
        schedule, round_walks = self._schedule, self._batch_walks * self._round_batches
        for start in range(0, schedule.n_walks, round_walks):
            stop = min(start + round_walks, schedule.n_walks)
            rates = schedule.compute_rate(np.arange(start, stop, self._batch_walks, dtype=np.float64))
            starts = np.full((len(rates), self._batch_walks), END, np.int32)
            starts.reshape(-1)[: stop - start] = self._take_starts(stop - start)
            rows = np.empty((len(rates), self.n_groups, self.group_slots), np.int32)
            sorted_slots = np.empty((len(rates), self.n_groups * self.group_slots), np.int64)
            keys = self._generate_keys(3)
            round_ = Round(rows, sorted_slots, rates, schedule, keys[2], allocate_counters())
            yield _PendingRound(round_, starts, keys[:2])

    def sample_batches(self, pending: _PendingRound, start: int, stop: int) -> None:
        """Fill the batches `start:stop` of a round. Their content does not depend on that range."""
        rows, sorted_slots = pending.round.rows[start:stop], pending.round.sorted_slots[start:stop]
        walks = self._walker.sample_walks(
            pending.starts[start:stop].ravel(), self.layout.length, pending.keys[0], start * self._batch_walks
        )
        tokens = walks.reshape(stop - start, self.n_groups, self.layout.n_walks * self.layout.length)
        _fill_slots(tokens, *self._noise_table, pending.keys[1], start, rows, sorted_slots)
        sorted_slots.sort()

    def _take_starts(self, count: int) -> NDArray[np.int32]:
        """Return the next `count` nodes of an endless sequence of random permutations."""
        n_permutations = -(-(count - len(self._queued_starts)) // self._n_nodes)
        if n_permutations > 0:
            nodes = np.tile(np.arange(self._n_nodes, dtype=np.int32), (n_permutations, 1))
            self._queued_starts = np.append(self._queued_starts, self._rng.permuted(nodes, axis=1))
        starts, self._queued_starts = np.split(self._queued_starts, [count])
        return starts

    def _generate_keys(self, count: int) -> NDArray[np.uint64]:
        return self._rng.integers(2**64, size=count, dtype=np.uint64)

    def _count_visits(self) -> NDArray[np.float64]:
        """Count each node's occurrences in a pilot sample of one or more walks per node."""
        n_nodes, length = self._n_nodes, self.layout.length
        visits = np.zeros(n_nodes)
        n_walks, step = n_nodes * -(-hyperparameters.PILOT_TOKENS // (n_nodes * length)), 2**20 // length
        for start in range(0, n_walks, step):
            starts = np.arange(start, min(start + step, n_walks)) % n_nodes
            walks = self._walker.sample_walks(starts, length, self._generate_keys(1)[0])
            visits += np.bincount(walks[walks != END], minlength=n_nodes)
        return visits


@compile_kernel(_nrt=False)
def _fill_slots(
    tokens: NDArray,
    thresholds: NDArray,
    aliases: NDArray,
    key: np.uint64,
    first_batch: int,
    rows: NDArray,
    packed_slots: NDArray,
) -> None:
    """Set each slot's row from the walks' `tokens` or by sampling noise, and pack it with the slot."""
    n_nodes, n_tokens = len(thresholds), tokens.shape[2]
    n_batches, n_groups, group_slots = rows.shape
    for batch in range(n_batches):
        batch_key = generate_bits(key, first_batch + batch)
        for group in range(n_groups):
            group_rows, first_slot = rows[batch, group], group * group_slots
            for slot in range(n_tokens):
                node = tokens[batch, group, slot]
                group_rows[slot], group_rows[n_tokens + slot] = node, END if node == END else n_nodes + node
            for slot in range(2 * n_tokens, group_slots):
                bits = generate_bits(batch_key, first_slot + slot)
                group_rows[slot] = n_nodes + sample_entry(bits, 0, n_nodes, thresholds, aliases)
            for slot in range(group_slots):
                packed_slots[batch, first_slot + slot] = (
                    np.int64(group_rows[slot]) << SLOT_BITS | first_slot + slot
                )
