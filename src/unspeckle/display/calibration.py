"""Between a frame as it is stored and the grey picture of its tissue that a method works on."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from unspeckle.core.scan import is_grey, without_alpha
from unspeckle.display.colour import ColourMap, to_grey
from unspeckle.display.graphics import BLACK, find_graphics
from unspeckle.display.levels import Box, textured_lattice, trimmed
from unspeckle.display.morphology import filled, flat_areas, sliding, window_union
from unspeckle.display.scales import BYTES, Window, as_bytes, measured

Form = Literal["nominal", "standard"]
"""What a method is shown.

``nominal`` is the picture at its stored size, on the range that its type implies, such as 0 to
255. ``standard`` is the same whatever the storage: the darkest tissue is 0, bright tissue is
``STANDARD_BRIGHT``, and one pixel is one grain of speckle.
"""

STANDARD_BRIGHT = 0.75
COARSE_GRAIN = 3.0
"""Pixels from which a frame's view depends on its grain."""
NULL_SLOPE = 10.0
"""A pixel under black is moved fully to its result if that is at least 1 / NULL_SLOPE."""
# Pixels this far outside the window mark missing data, and are no echoes.
_MARKERS_BEYOND = (-2, 5)


class View(NamedTuple):
    """One frame, as a method sees it.

    Attributes
    ----------
    pixels : (depth, lateral) or (depth, lateral, channels) array
        As stored.
    shown : (depth, lateral) float32
        From 0 to 1, with overlays and empty pixels filled in.
    tissue : (depth, lateral) bool
        True where the frame may change.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle import Scan
    >>> from unspeckle.display import calibrate
    >>> frame = np.pad(np.random.default_rng(0).integers(40, 200, (64, 64), np.uint8), 32)
    >>> float(calibrate(Scan(frame[None])).view(frame).tissue.mean())
    0.25
    """

    pixels: np.ndarray
    shown: np.ndarray
    tissue: np.ndarray


Restored = tuple[View, np.ndarray]
"""A view, and what a method made of its picture."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """What is settled once for a whole recording, so that its frames do not flicker.

    Attributes
    ----------
    window : Window
        The stored values that are 0 and 1 in a view's picture, as ``low`` and ``high``.
    colours : Tint or Palette, optional
        The colour map of the tissue, if the frames are in colour.
    region : (depth, lateral) bool, optional
        Where the file says that tissue may be.
    graphics : bool
        Whether anything may have been drawn on the frames.
    padding : tuple of float
        Stored values that mark pixels outside the scan.
    surround : float, optional
        A stored value that marks pixels outside the scan where they are joined to a flat area.
    form : "nominal" or "standard"
    gain : float
        From a view's picture to the grey scale of the form.
    grain : (depth, lateral) float
        Pixels of a frame to one pixel of the form.
    box : (slice, slice), optional
        Where the tissue lies. Every frame is resampled on this one grid.
    ceiling : float
        The most that a result may reach, on the scale of a view's picture.
    rival : (float, Calibration), optional
        If the polarity is in doubt: the other reading, and its share of a result.
    only_view : View, optional
        If the recording has one frame, its view, kept so that it is not computed twice.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle import Scan
    >>> from unspeckle.display import calibrate
    >>> frame = np.random.default_rng(0).integers(40, 200, (64, 64), np.uint8)
    >>> found = calibrate(Scan(frame[None]))
    >>> int(found.paint(found.view(frame), np.full((64, 64), 0.4), strength=1).max())
    102
    """

    window: Window
    colours: ColourMap | None = None
    region: np.ndarray | None = field(default=None, repr=False)
    graphics: bool = True
    padding: tuple[float, ...] = ()
    surround: float | None = None
    form: Form = "nominal"
    gain: float = 1.0
    grain: tuple[float, float] = (1.0, 1.0)
    box: Box | None = None
    ceiling: float = 1.0
    rival: "tuple[float, Calibration] | None" = None
    only_view: View | None = field(default=None, repr=False)

    @property
    def white(self) -> float:
        """The stored value that is 1 on the form's grey scale."""
        return float(self.window.value_at(1 / self.gain))

    def suits(self, pixels: np.ndarray) -> bool:
        """Whether a stored frame is like those measured: its tissue, if any, is in the window."""
        if self.form == "nominal":
            return True
        lattice = textured_lattice(*to_grey(pixels[::4, ::4], self.colours))
        heights = self.window.heights(lattice[~np.isnan(lattice)])
        if heights.size < max(lattice.size / 50, 32):
            return True
        outside = (heights > 1.01) | (heights < (-0.3 if self.window.logarithmic else -0.01))
        return self.box is not None and outside.mean() < 0.2

    def view(self, pixels: np.ndarray) -> View:
        """Of one stored frame."""
        grey, coloured = to_grey(pixels, self.colours)
        # Margins are cut off first, so that their size and value cannot sway what follows.
        inner = trimmed(grey) if self.form == "standard" else np.s_[:, :]
        shown, tissue = self._masked(
            pixels[inner],
            np.ascontiguousarray(grey[inner]),
            None if coloured is None else coloured[inner],
        )
        if shown.shape != grey.shape:
            parts = shown, tissue
            shown, tissue = (np.zeros(grey.shape, part.dtype) for part in parts)
            shown[inner], tissue[inner] = parts
        return View(pixels, shown, tissue if self.region is None else tissue & self.region)

    def _masked(
        self, pixels: np.ndarray, grey: np.ndarray, coloured: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        shown = self.window.to_display(grey)
        hidden = np.zeros(grey.shape, bool)
        if pixels.dtype.kind == "f":
            hidden |= ~measured(without_alpha(pixels)).all(axis=2)
            shown[hidden] = 0
        for value in self.padding:
            hidden |= grey == value
        if self.form == "standard" and grey.dtype != np.uint8 and not self.window.logarithmic:
            low, high = sorted(self.window.value_at(level) for level in _MARKERS_BEYOND)
            hidden |= (grey < low) | (grey > high)
        if coloured is not None:
            hidden |= coloured
        screen = flat_areas(grey)
        if self.surround is not None:  # corners that are too narrow to count as flat
            screen = screen | _joined(grey == self.surround, screen)
        if self.form == "standard" and self.window.logarithmic:
            hidden |= screen & (shown > BLACK / 255)
        if self.graphics:
            levels = grey if grey.dtype == np.uint8 and self.window == BYTES else as_bytes(shown)
            ink, screen = find_graphics(levels, screen, coloured)
            hidden |= ink
            if max(self.grain) > COARSE_GRAIN:
                screen = _without_holes(screen, self.grain) | (screen & (levels == 0))
            # Black beside tissue may be fluid, whose edge is real. Anything brighter would glow.
            hidden |= screen & (levels > BLACK)
        return filled(shown, hidden), ~(screen | hidden)

    def paint(self, view: View, restored: np.ndarray, strength: float) -> np.ndarray:
        """A new stored frame, moved by ``strength`` from the view's picture to ``restored``."""
        pixels, shown, tissue = view
        restored = restored.clip(0, self.ceiling)
        # Adding the change, and not mapping the result back, keeps values that the window clips.
        change = self.window.change(shown, restored, tissue, np.result_type(pixels, np.float32))
        if self.form == "standard" and self.window.low not in _integer_limits(pixels.dtype):
            # But a null of speckle that lies under black has been filled, and must leave no dot.
            under = np.divmod(np.flatnonzero((shown == 0) & tissue), shown.shape[1])
            grey, _ = to_grey(pixels[under][None], self.colours)
            share = np.minimum(restored[under] * (self.gain * NULL_SLOPE), 1)
            change[under] += (self.window.low - grey[0]) * share
        changes = [change] * 3
        if self.colours and not self.window.logarithmic and not is_grey(without_alpha(pixels)):
            changes = self.colours.changes(without_alpha(pixels), change)
        painted = pixels.copy()
        for plane, step in zip(np.moveaxis(without_alpha(painted), 2, 0), changes, strict=False):
            moved = _moved(plane, step if strength == 1 else step * strength)
            np.copyto(plane, moved, where=tissue)
        return painted


def _without_holes(screen: np.ndarray, grain: tuple[float, float]) -> np.ndarray:
    """Less its parts of under three grains. In an enlarged scan, the top of a grain is flat too."""
    rows, columns = (min(round(3 * g), size) for g, size in zip(grain, screen.shape, strict=True))
    return window_union(sliding(screen, np.minimum, rows, columns), rows, columns)


def _joined(candidates: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The connected pieces of ``candidates`` that overlap ``seeds``."""
    from scipy import ndimage

    labels, count = ndimage.label(candidates, np.ones((3, 3)))
    chosen = np.bincount(labels[seeds], minlength=count + 1) > 0
    return chosen[labels] & candidates


def _integer_limits(dtype: np.dtype) -> tuple[int, ...]:
    """The least and greatest values of an integer type."""
    return () if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _moved(values: np.ndarray, change: np.ndarray) -> np.ndarray:
    """The sum, within what the type of ``values`` can hold."""
    if values.dtype.kind == "f":
        limits: Any = np.finfo(values.dtype)
    else:
        limits = np.iinfo(values.dtype)
    moved = change + values
    if values.dtype.kind != "f":
        np.rint(moved, out=moved)
    # The largest 64-bit integers round up, out of range, as floats.
    highest = float(limits.max) * (1 - 2**-52 * (limits.bits > 32))
    with np.errstate(invalid="ignore"):  # empty pixels, which are not painted
        return moved.clip(limits.min, highest, out=moved).astype(values.dtype)
