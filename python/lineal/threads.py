"""Work on other Python threads that Ctrl-C can still stop."""

import collections
import itertools
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import TypeVar

from lineal import _core
from lineal.common import Array, T

Item = TypeVar("Item")
_LONG_WORK = 500**3  # a decomposition of about a tenth of a second


def map_in_threads(work: Callable[[Item], T], items: Iterable[Item], workers: int) -> list[T]:
    """If one fails, or this thread is interrupted, the others stop within the core."""
    from concurrent.futures import CancelledError, ThreadPoolExecutor

    is_over = threading.Event()

    def stop_if_over() -> None:
        if is_over.is_set():
            raise CancelledError

    with ThreadPoolExecutor(workers, "lineal", _core.set_stop_test, (stop_if_over,)) as pool:
        try:
            return list(pool.map(work, items))
        finally:
            is_over.set()


def interruptibly(decompose: Callable[[Array], T], matrix: Array) -> T:
    """LAPACK cannot be stopped, so a long call gets a thread that Ctrl-C leaves to finish alone."""
    is_short = matrix.size * min(matrix.shape) < _LONG_WORK
    if is_short or threading.current_thread() is not threading.main_thread():
        return decompose(matrix)
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1, "lineal")
    try:
        return pool.submit(decompose, matrix).result()
    finally:
        pool.shutdown(wait=False)


def overlapped(jobs: Iterator[Callable[[], T]], workers: int) -> Generator[T, None, None]:
    """The results of some jobs, in order, which run while this thread makes and uses others.

    At most `workers + 1` are alive at a time. With no workers or a single job, no thread starts.
    """
    first = list(itertools.islice(jobs, 2 if workers else 0))
    if len(first) < 2:
        yield from (job() for job in itertools.chain(first, jobs))
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(workers, "lineal") as pool:
        running = collections.deque(map(pool.submit, first))
        first.clear()
        while running:
            running.extend(map(pool.submit, itertools.islice(jobs, workers + 1 - len(running))))
            yield running.popleft().result()
