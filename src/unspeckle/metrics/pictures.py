"""Scans as the grey, log-compressed pictures that the measures expect."""

from dataclasses import dataclass

import numpy as np

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scan, luminance
from unspeckle.display.calibration import Calibration
from unspeckle.display.fitting import calibrate
from unspeckle.display.graphics import BLACK
from unspeckle.display.scales import Window, as_bytes, measured, on_one_scale
from unspeckle.metrics.values import size


@dataclass(frozen=True)
class Display:
    """One display mapping for a recording and its results, so that they can be compared."""

    calibration: Calibration

    @classmethod
    def of(cls, scan: Scan) -> "Display":
        return cls(calibrate(scan))

    @property
    def window(self) -> Window:
        return self.calibration.window

    def tissue(self, raw: np.ndarray) -> np.ndarray:
        """The pixels of an unrestored frame that a method may change."""
        return self.calibration.view(raw).tissue

    def graphics(self, raw: np.ndarray) -> np.ndarray:
        """Text, bars and overlays on an unrestored frame. Black may be fluid, so is left out."""
        return ~self.tissue(raw) & (self.window.to_display(self._luma(raw)) > BLACK / 255)

    def grey(self, frame: np.ndarray) -> np.ndarray:
        """A frame to measure: a picture in its own values, or linear data from 0 to 1 in decibels.

        Colour becomes luma. Empty pixels, which scanners mark with NaN or the like, become black.
        """
        grey = self._luma(frame)
        if frame.dtype.kind == "f":
            grey = np.where(measured(grey), grey, self.window.low)
        elif grey.dtype != frame.dtype:
            grey = np.rint(grey).astype(frame.dtype)
        return self.window.to_display(grey) if self.window.logarithmic else grey

    def picture(self, frame: np.ndarray) -> np.ndarray:
        """A frame to look at: uint8 grey or RGB."""
        if frame.ndim == 3:
            frame = frame[..., :3] if frame.shape[2] > 2 else frame[..., 0]
        return as_bytes(np.where(measured(frame), self.window.to_display(frame), 0))

    @staticmethod
    def _luma(frame: np.ndarray) -> np.ndarray:
        return luminance(frame) if frame.ndim == 3 else frame


def check_comparable(scan: Scan, other: Scan, role: str, *, same_scale: bool = False) -> None:
    """Raise unless ``other`` can be compared with ``scan`` pixel by pixel.

    ``same_scale`` asserts that different dtypes hold the same units.
    """
    ours, theirs = scan.frames, other.frames
    if ours.shape[:3] != theirs.shape[:3]:
        single = len(ours) == len(theirs) == 1
        first, second = (size(each.shape[single:3]) for each in (theirs, ours))
        raise InputError(
            f"the {role} is {first} but the image is {second}; compare pictures of the same size."
        )
    compatible = same_scale or ours.dtype.name == theirs.dtype.name
    if not (compatible or on_one_scale(ours, theirs, other.scale)):
        raise InputError(
            f"the {role} ({theirs.dtype.name}) and the image ({ours.dtype.name}) are on "
            "different scales; convert one, or give the range that they share (--range)."
        )
