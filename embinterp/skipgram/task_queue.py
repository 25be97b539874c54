"""A lock-free queue that distributes the gradient and update tasks of consecutive batches over threads.

Each batch has a gradient phase, which only reads the vectors, and an update phase, in which each row belongs
to one task. A task starts once all tasks of earlier phases are complete, so the result does not depend on
which thread runs it. Phases are too short for a `threading.Barrier`: 2 ms of CPU time, divided among threads.
"""

import time
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from embinterp.skipgram.intrinsics import SPIN_LIMIT, increment_counter, load_counter, pause_spin_loop
from embinterp.skipgram.kernel import (
    GroupLayout,
    Workspace,
    allocate_workspace,
    apply_gradients,
    compute_group_gradients,
)
from embinterp.skipgram.sampling import generate_bits
from embinterp.skipgram.schedule import Schedule
from embinterp.utils.jit import compile_kernel

_CLAIMED, _COMPLETED = 0, 16  # indices of the counters, in different cache lines
_NO_TASK, _FINISHED = -1, -2
_SLEEP_SECONDS = 5e-5


class Round(NamedTuple):
    """Consecutive batches, and the state of their queue."""

    rows: NDArray[np.int32]  # (batches, groups, slots per group)
    sorted_slots: NDArray[np.int64]  # (batches, slots per batch)
    rates: NDArray[np.floating]  # (batches,)
    schedule: Schedule
    key: np.uint64
    counters: NDArray[np.int64]


def allocate_counters() -> NDArray[np.int64]:
    return np.zeros(2 * _COMPLETED, np.int64)


def process_round(table: NDArray, gradients: NDArray, layout: GroupLayout, round_: Round) -> None:
    """Run tasks of `round_` until none is unclaimed. Any number of threads may call this concurrently."""
    workspace, task = allocate_workspace(layout), _NO_TASK
    while True:
        task, required_count = _run_tasks(table, gradients, layout, round_, workspace, task)
        if task == _FINISHED:
            return
        while round_.counters[_COMPLETED] < required_count:  # the thread with the last task was preempted
            time.sleep(_SLEEP_SECONDS)


@compile_kernel(_nrt=False)
def _run_tasks(
    table: NDArray, gradients: NDArray, layout: GroupLayout, round_: Round, workspace: Workspace, task: int
) -> tuple[int, int]:
    """Run `task` and further tasks, until none remains or a spin-wait times out.

    Returns `_FINISHED`, the claimed task or `_NO_TASK`, and the count of completed tasks to wait for.
    """
    n_batches, n_groups, group_slots = round_.rows.shape
    while True:
        # Claiming only runnable tasks keeps a sleeping thread from blocking the others.
        candidate = load_counter(round_.counters, _CLAIMED) if task == _NO_TASK else task
        phase, group = divmod(candidate, n_groups)
        if phase >= 2 * n_batches:
            return _FINISHED, 0
        spin_count = 0
        while load_counter(round_.counters, _COMPLETED) < phase * n_groups:
            pause_spin_loop()
            spin_count += 1
            if spin_count > SPIN_LIMIT:
                return task, phase * n_groups
        if task == _NO_TASK:
            task = increment_counter(round_.counters, _CLAIMED)
            continue

        batch, start, stop = phase // 2, group * group_slots, (group + 1) * group_slots
        if phase % 2 == 0:
            key = generate_bits(round_.key, task)
            compute_group_gradients(
                table, gradients[start:stop], round_.rows[batch, group], layout, key, workspace
            )
        else:
            apply_gradients(
                table,
                gradients,
                round_.sorted_slots[batch],
                start,
                stop,
                round_.rates[batch],
                round_.schedule,
                workspace,
            )
        increment_counter(round_.counters, _COMPLETED)
        task = _NO_TASK
