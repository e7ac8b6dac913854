"""Frames that are produced when asked for, so that a recording need not fit in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from unspeckle.core.threads import thread_pool


@dataclass(frozen=True)
class Stream:
    """Stands for an array of ``shape`` and ``dtype``. Each pass over it reads the frames anew."""

    shape: tuple[int, ...]
    dtype: np.dtype
    at: Callable[[Sequence[int]], Iterator[np.ndarray]]
    """The frames with the given numbers, which rise."""

    @classmethod
    def of(cls, frames: "np.ndarray | Stream") -> "Stream":
        if isinstance(frames, Stream):
            return frames
        return cls(frames.shape, frames.dtype, lambda numbers: (frames[n] for n in numbers))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        return self.at(range(len(self)))

    def spread(self, most: int) -> Iterator[np.ndarray]:
        """Up to ``most`` frames, evenly from first to last."""
        return self.at(np.linspace(0, len(self) - 1, min(most, len(self))).astype(int).tolist())

    def map(self, change: Callable[[np.ndarray], np.ndarray]) -> "Stream":
        """The same change to every frame. It may alter their shape and type."""
        probe = change(np.zeros(self.shape[1:], self.dtype))
        shape = (len(self), *probe.shape)
        return Stream(shape, probe.dtype, lambda numbers: map(change, self.at(numbers)))

    def ahead(self) -> "Stream":
        """The next frame is made in a thread while the caller works on this one."""

        def at(numbers: Sequence[int]) -> Iterator[np.ndarray]:
            frames = self.at(numbers)
            with thread_pool(1) as thread:
                coming = thread.submit(next, frames, None)
                while (frame := coming.result()) is not None:
                    coming = thread.submit(next, frames, None)
                    yield frame

        return replace(self, at=at) if len(self) > 1 else self

    def load(self) -> np.ndarray:
        frames = np.empty(self.shape, self.dtype)
        for number, frame in enumerate(self):
            frames[number] = frame
        return frames
