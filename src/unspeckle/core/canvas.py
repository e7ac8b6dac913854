"""Between a frame as it is stored and the grey picture of its tissue that a method works on."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from unspeckle.core.colour import Tint, fit_tint, is_grey, luminance
from unspeckle.core.errors import InputError
from unspeckle.core.graphics import BLACK, find_graphics
from unspeckle.core.masks import filled, flat_areas
from unspeckle.core.scales import BYTES, Window, as_bytes, fit_window, measured
from unspeckle.core.scan import Scale, without_alpha
from unspeckle.core.stream import Stream


class View(NamedTuple):
    """One frame, as a method sees it."""

    pixels: np.ndarray
    """As stored."""
    shown: np.ndarray
    """(depth, lateral) float32 from 0 to 1, with overlays and empty pixels filled in."""
    kept: np.ndarray
    """True where the frame must not change."""


Cleaned = tuple[View, np.ndarray]
"""A view, and what a method made of its picture."""


@dataclass(frozen=True, eq=False)
class Canvas:
    """What is settled once for a whole recording, so that its frames do not flicker."""

    window: Window
    tint: Tint | None = None
    tissue: np.ndarray | None = None
    graphics: bool = True
    """Whether anything may have been drawn on the frames."""

    @classmethod
    def fit(
        cls, frames: Stream, scale: Scale, tissue: np.ndarray | None, *, whole: bool = False
    ) -> "Canvas":
        """With ``whole``, nothing is taken for a graphic or as outside the tissue."""
        if tissue is not None and tissue.shape != frames.shape[1:3]:
            raise InputError("its tissue mask does not fit its frames; crop both, or drop it.")
        window = fit_window(frames, scale)
        tint = fit_tint(frames, window) if frames.shape[3:] in ((3,), (4,)) else None
        if tint and whole:
            tint = Tint(tint.offsets, np.inf)
        return cls(window, tint, None if whole else tissue, scale == "display" and not whole)

    def view(self, pixels: np.ndarray) -> View:
        # Each channel in one piece, which makes all that follows several times as quick.
        channels = np.ascontiguousarray(without_alpha(pixels).transpose(2, 0, 1)).transpose(1, 2, 0)
        tint = None if is_grey(channels) else self.tint
        with np.errstate(invalid="ignore", over="ignore"):  # empty pixels, which are hidden next
            grey = luminance(channels) if tint else channels[..., 0]
        shown = self.window.to_display(grey)
        hidden = np.zeros(grey.shape, bool)
        if pixels.dtype.kind == "f":
            hidden |= ~measured(channels).all(axis=2)
            shown[hidden] = 0
        coloured = tint.overlay(channels, shown, self.window) if tint else None
        if coloured is not None:
            hidden |= coloured
        kept = flat_areas(grey)
        if self.graphics:
            levels = grey if grey.dtype == np.uint8 else as_bytes(shown)
            ink, kept = find_graphics(levels, kept, coloured)
            hidden |= ink
            # Black beside tissue may be fluid, whose edge is real. Anything brighter would glow.
            hidden |= kept & (levels > BLACK)
        if self.tissue is not None:
            kept |= ~self.tissue
        return View(pixels, filled(shown, hidden), kept | hidden)

    def paint(self, view: View, cleaned: np.ndarray, strength: float) -> np.ndarray:
        """A new frame, moved by ``strength`` from the view's picture to ``cleaned``."""
        pixels, shown, kept = view
        if pixels.ndim == 2 and pixels.dtype == np.uint8 and self.window == BYTES and strength == 1:
            painted = as_bytes(cleaned)
            np.copyto(painted, pixels, where=kept)
            return painted

        # Adding the change, and not mapping the result back, keeps values that the window clips.
        painted, cleaned = pixels.copy(), cleaned.clip(0, 1)
        change = self.window.change(shown, cleaned, np.result_type(pixels, np.float32))
        changes = [change] * 3
        tinted = self.tint and self.tint.offsets.any() and not self.window.logarithmic
        if self.tint and tinted and not is_grey(without_alpha(pixels)):
            shifts = (self.tint.at(cleaned) - self.tint.at(shown)) * self.window.span
            changes = [change + shifts[..., channel] for channel in range(3)]
        for plane, step in zip(np.moveaxis(without_alpha(painted), 2, 0), changes, strict=False):
            np.copyto(plane, _moved(plane, step * strength), "unsafe", where=~kept)
        return painted


def _moved(values: np.ndarray, change: np.ndarray) -> np.ndarray:
    """The sum, within what the type of ``values`` can hold."""
    if values.dtype.kind == "f":
        limits: Any = np.finfo(values.dtype)
    else:
        limits = np.iinfo(values.dtype)
        np.rint(change, out=change)
    change += values
    # The largest 64-bit integers round up, out of range, as floats.
    highest = float(limits.max) * (1 - 2**-52 * (limits.bits > 32))
    return change.clip(limits.min, highest, out=change)
