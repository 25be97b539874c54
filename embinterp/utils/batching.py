"""Batched iteration over rows, which bounds memory and the latency of Ctrl-C."""

from collections.abc import Callable, Iterator

from threadpoolctl import threadpool_limits

from embinterp.utils.threads import map_threads

IN_CACHE = 1 << 15
"""Entries per batch of elementwise arithmetic, which fit in a core's private cache."""
IN_MEMORY = 1 << 20
"""Entries per batch of a matrix product, whose fixed cost is higher."""
_MIN_THREADED_BATCHES = 4


def iterate_batch_slices(n_rows: int, n_columns: int, entries: int = IN_MEMORY) -> list[slice]:
    """Split the rows of an `(n_rows, n_columns)` matrix into slices of about `entries` entries.

    >>> iterate_batch_slices(5, 2, entries=6)
    [slice(0, 3, None), slice(3, 5, None)]
    """
    step = max(entries // max(n_columns, 1), 1)
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def map_batches[T](
    function: Callable[[slice], T], n_rows: int, n_columns: int, threads: int = 1, entries: int = IN_MEMORY
) -> Iterator[T]:
    """Yield `function(rows)` for each slice of `iterate_batch_slices`, in order and in bounded memory."""
    batches = iterate_batch_slices(n_rows, n_columns, entries)
    if threads == 1 or len(batches) < _MIN_THREADED_BATCHES:
        yield from map(function, batches)
        return
    with threadpool_limits(1, "blas"):
        yield from map_threads(function, batches, threads)
