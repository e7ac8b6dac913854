"""Sharing the processor's cores between files, frames and the parts of one frame.

Work releases the interpreter lock and runs on plain threads. Numba's own pools would be shorter
to write, but its fallback aborts when called from two threads and its OpenMP one after a fork.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = threading.local()


def thread_count() -> int:
    """The cores that the caller may use. A thread of a pool has its share of them."""
    if hasattr(_worker, "cores"):
        return _worker.cores
    for name in ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        if (asked := os.environ.get(name, "")).isdecimal() and int(asked):
            return int(asked)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_pool(workers: int) -> ThreadPoolExecutor:
    """Threads that share the caller's cores between them."""
    share = max(thread_count() // workers, 1)
    return ThreadPoolExecutor(workers, initializer=lambda: setattr(_worker, "cores", share))


def in_threads(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    most: int | None = None,
    stopped: threading.Event | None = None,
) -> Iterator[Result]:
    """Like ``map``, on every core or on ``most`` threads. Only a few items are held at once.

    ``stopped`` is set at the end, so that long work can stop when the caller has given up.
    """
    cores = thread_count()
    workers = min(cores, cores if most is None else most)
    if workers < 2:
        yield from map(function, items)
        return
    pool = thread_pool(workers)
    coming: deque[Future[Result]] = deque()
    try:
        for item in items:
            coming.append(pool.submit(function, item))
            if len(coming) > 2 * workers:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
    finally:
        if stopped:
            stopped.set()
        pool.shutdown(cancel_futures=True)
