"""An ordered, bounded-memory map on a thread pool."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor


def map_threads[Job, Result](
    function: Callable[[Job], Result], jobs: Iterable[Job], threads: int
) -> Iterator[Result]:
    """Like `map`, on `threads` threads, with at most two pending results per thread.

    >>> list(map_threads(abs, [-1, -2, 3], 2))
    [1, 2, 3]
    """
    with ThreadPoolExecutor(threads) as executor:
        yield from executor.map(function, jobs, buffersize=2 * threads)
