"""Work that runs off the interface thread. The interface polls it, so no Qt object is shared."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from unspeckle.core.scan import Scan
from unspeckle.core.stream import Stream
from unspeckle.io import write
from unspeckle.metrics.pictures import Display
from unspeckle.pipeline.restoring import restore
from unspeckle.report.frames import one_frame, unrestored


class BackgroundTask:
    """Work on the frames of a scan, which can be stopped between two of them."""

    def __init__(self, threads: ThreadPoolExecutor, work: Callable[[], None], total: int) -> None:
        self.done, self.total = 0, total
        self._stop = threading.Event()
        self._future = threads.submit(work)

    def cancel(self) -> None:
        self._stop.set()
        self._future.cancel()

    @property
    def cancelled(self) -> bool:
        return self._stop.is_set()

    @property
    def running(self) -> bool:
        return not (self.cancelled or self._future.done())

    @property
    def error(self) -> BaseException | None:
        return None if self.running or self.cancelled else self._future.exception()

    def _advance(self, frames: int) -> None:
        if self.cancelled:
            raise CancelledError
        self.done += frames


class Saving(BackgroundTask):
    """Writes what ``unspeckle restore`` would. A cancelled one writes nothing."""

    def __init__(
        self, threads: ThreadPoolExecutor, scan: Scan, options: dict[str, Any], path: Path
    ) -> None:
        def work() -> None:
            write(restore(scan, progress=self._advance, **options), path, overwrite=True)

        self.path = path
        super().__init__(threads, work, len(scan.frames))


class Pair(NamedTuple):
    """One frame before and after, as stored, and how to show them."""

    display: Display
    before: Scan
    after: Scan | None


class Preview(BackgroundTask):
    """Restores every frame at full strength, starting from the one on show."""

    def __init__(
        self, threads: ThreadPoolExecutor, scan: Scan, options: dict[str, Any], shown: int
    ) -> None:
        self.shown = shown
        self._input: tuple[Display, Scan] | None = None
        self._results: dict[int, np.ndarray] = {}
        super().__init__(threads, lambda: self._work(scan, options), len(scan.frames))

    def _work(self, scan: Scan, options: dict[str, Any]) -> None:
        before = unrestored(scan, **options)
        self._input = Display.of(before), before
        # As a stream, each frame comes out as it does when the whole recording is restored.
        frames = restore(scan.with_frames(Stream.of(scan.frames)), **options).frames
        waiting = np.ones(self.total, bool)
        while waiting.any():
            shown = self.shown
            number = (shown + int(np.roll(waiting, -shown).argmax())) % self.total
            (frame,) = frames.at([number])
            self._advance(0)
            self._results[number], waiting[number] = frame, False
            self.done += 1

    def stage(self, number: int) -> int:
        """How much there is to show of a frame: nothing (0), its input (1), its result too (2)."""
        return (self._input is not None) + (number in self._results)

    def pair(self, number: int, strength: float) -> Pair | None:
        if self._input is None:
            return None
        display, scan = self._input
        before, after = one_frame(scan, number), self._results.get(number)
        if after is None:
            return Pair(display, before, None)
        with np.errstate(invalid="ignore"):  # empty pixels
            blend = strength * (after - before.frames.astype(float)) + before.frames
        blend = blend if after.dtype.kind == "f" else np.rint(blend)
        return Pair(display, before, before.with_frames(blend.astype(after.dtype)))
