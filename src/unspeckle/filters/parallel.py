"""Spreading a filter over the processor's cores.

Kernels release the interpreter lock and run on plain threads. Numba's own pools would be shorter
to write, but its fallback aborts when called from two threads and its OpenMP one after a fork.
Work is cut in the same way for any number of threads, so that results do not depend on it.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

_BAND_ROWS = 128


def thread_count() -> int:
    """``NUMBA_NUM_THREADS`` if it is set, or else the cores that this process may use."""
    asked = os.environ.get("NUMBA_NUM_THREADS", "")
    if asked.isdecimal() and int(asked):
        return int(asked)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like ``map``, on every core."""
    with ThreadPoolExecutor(thread_count()) as pool:
        yield from pool.map(function, items)


def in_bands(
    function: Callable[[np.ndarray], np.ndarray], image: np.ndarray, reach: int
) -> np.ndarray:
    """Apply to bands of rows a filter whose output depends on pixels up to ``reach`` rows away."""

    def band(top: int) -> np.ndarray:
        above = min(top, reach)
        return function(image[top - above : top + _BAND_ROWS + reach])[above : above + _BAND_ROWS]

    return np.concatenate(list(in_threads(band, range(0, len(image), _BAND_ROWS))))
