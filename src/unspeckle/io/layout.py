"""Converting between the axes of a stored array and those of a scan."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from unspeckle.core.errors import InputError
from unspeckle.core.settings import Range
from unspeckle.core.stream import Stream
from unspeckle.io.limits import check_frames, check_memory

_ORDER = ("frames", "depth", "lateral", "colour")


@dataclass(frozen=True)
class Layout:
    """What the user says about a file that does not describe itself."""

    variable: str | None = None
    axes: tuple[str, ...] | None = None
    shape: tuple[int, ...] | None = None
    dtype: str | None = None
    offset: Annotated[int, Range(0, 2**62)] | None = None


@dataclass(frozen=True)
class Axes:
    """The name and length of each axis of a stored array. Several may be frames."""

    names: tuple[str, ...]
    shape: tuple[int, ...]

    @classmethod
    def of(
        cls, shape: Sequence[int], names: Sequence[str] | None, *, colour: bool | None = None
    ) -> "Axes":
        """Without ``names``: frames, depth, lateral, and colour if the last axis is 3 or 4."""
        shape = tuple(map(int, shape))
        if names is None:
            if colour is None:
                colour = len(shape) > 2 and shape[-1] in (3, 4, 1)
            if len(shape) - colour < 2:
                raise InputError(f"its shape {shape} is not an image; choose another array.")
            names = ["frames"] * (len(shape) - colour - 2) + list(_ORDER[1 : 3 + colour])
        names = ["colour" if name == "color" else name for name in names]
        others = sorted(name for name in names if name != "frames")
        if len(names) != len(shape) or others not in (
            ["depth", "lateral"],
            ["colour", "depth", "lateral"],
        ):
            raise InputError(
                f"axes {','.join(names)} do not fit its shape {shape}; name each axis frames, "
                "depth, lateral or colour."
            )
        axes = cls(tuple(names), shape)
        check_frames(*axes.scan_shape[:3])
        return axes

    def __str__(self) -> str:
        return " x ".join(f"{n} {name}" for n, name in zip(self.shape, self.names, strict=True))

    @property
    def scan_shape(self) -> tuple[int, ...]:
        lengths = [
            math.prod(n for n, name in zip(self.shape, self.names, strict=True) if name == wanted)
            for wanted in _ORDER
        ]
        return tuple(lengths[: 3 if lengths[3] == 1 else 4])

    @property
    def frames_first(self) -> bool:
        """Whether each frame is stored in one piece."""
        return "frames" not in self.names[self.names.count("frames") :]

    @property
    def _order(self) -> list[int]:
        return sorted(range(len(self.names)), key=lambda axis: _ORDER.index(self.names[axis]))

    def _single(self) -> "Axes":
        count = self.names.count("frames")
        return Axes(self.names[count:], self.shape[count:])

    def frames(self, stored: np.ndarray) -> np.ndarray:
        return stored.reshape(self.shape).transpose(self._order).reshape(self.scan_shape)

    def frame(self, stored: np.ndarray) -> np.ndarray:
        """One frame, where ``frames_first``."""
        return self._single().frames(stored)[0]

    def stored(self, frames: Stream) -> np.ndarray:
        check_memory(frames.shape, frames.dtype.itemsize)
        shape = [self.shape[axis] for axis in self._order]
        return frames.load().reshape(shape).transpose(np.argsort(self._order))

    def pieces(self, frames: Stream) -> Stream:
        """Arrays whose bytes, one after another, are the stored array's."""
        if not self.frames_first:
            return Stream.of(self.stored(frames)[None])
        single = self._single()
        return frames.map(lambda frame: single.stored(Stream.of(frame[None])))

    def spacing(self, steps: Sequence[float | None]) -> dict[str, Any]:
        """The fields of a Scan, from the metres between samples along each stored axis."""
        known = {
            name: float(step)
            for name, step, length in zip(self.names, steps, self.shape, strict=False)
            if step and 0 < step < math.inf and (name != "frames" or length > 1)
        }
        both = "depth" in known and "lateral" in known
        spacing = (known["depth"], known["lateral"]) if both else None
        return {"spacing": spacing, "slice_spacing": known.get("frames")}


def fitting(axes: Axes | None, frames: Stream) -> Axes:
    """A source's axes if ``frames`` still fit them, and otherwise the usual ones."""
    if axes and axes.scan_shape == frames.shape:
        return axes
    skipped = len(frames) == 1
    return Axes(_ORDER[skipped : frames.ndim], frames.shape[skipped:])
