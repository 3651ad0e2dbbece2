"""Work on other Python threads that Ctrl-C can still stop."""

import collections
import itertools
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

from lineal import _core
from lineal.common import Array, T

if TYPE_CHECKING:
    from concurrent.futures import Future

Item = TypeVar("Item")
_POLL_SECONDS = 0.05
_LONG_WORK = 500**3  # a decomposition of about a tenth of a second


def _result(future: "Future[T]") -> T:
    """A signal that lands on another thread wakes no wait here, so each wait is short."""
    from concurrent.futures import wait

    while not future.done():
        wait([future], _POLL_SECONDS)
    return future.result()


def map_in_threads(work: Callable[[Item], T], items: Iterable[Item], workers: int) -> list[T]:
    """If one fails, or this thread is interrupted, the others stop within the core."""
    from concurrent.futures import CancelledError, ThreadPoolExecutor

    is_over = threading.Event()

    def stop_if_over() -> None:
        if is_over.is_set():
            raise CancelledError

    pool = ThreadPoolExecutor(workers, "lineal", _core.set_stop_test, (stop_if_over,))
    try:
        futures = [pool.submit(work, item) for item in items]
        return [_result(future) for future in futures]
    finally:
        is_over.set()
        pool.shutdown(cancel_futures=True)


def interruptibly(decompose: Callable[[Array], T], matrix: Array) -> T:
    """LAPACK cannot be stopped, so a long call gets a thread that Ctrl-C leaves to finish alone."""
    is_short = matrix.size * min(matrix.shape) < _LONG_WORK
    if is_short or threading.current_thread() is not threading.main_thread():
        return decompose(matrix)
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1, "lineal")
    try:
        return _result(pool.submit(decompose, matrix))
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
            yield _result(running.popleft())
