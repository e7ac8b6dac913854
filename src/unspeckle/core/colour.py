"""Telling tissue from colour overlays, and keeping its tint.

Unequal channels do not mean Doppler: scanners tint B-mode, and JPEG leaves colour noise in grey.
Tissue is what lies on one curve of colour against brightness; everything else is an overlay.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unspeckle.core.scales import BYTES, Window, sample
from unspeckle.core.stream import Stream

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)
_NEAR = 12 / 255


def luminance(pixels: np.ndarray) -> np.ndarray:
    """Rec. 601 luma of (..., channels) pixels in their own units. Grey is returned as it is."""
    if is_grey(pixels):
        return pixels[..., 0]
    kind = np.result_type(pixels, np.float32)
    red, green, blue = (np.multiply(pixels[..., n], _LUMA[n], dtype=kind) for n in range(3))
    return red + green + blue


def is_grey(pixels: np.ndarray) -> bool:
    return pixels.shape[-1] < 3 or all(
        np.array_equal(pixels[..., 0], pixels[..., channel]) for channel in (1, 2)
    )


@dataclass(frozen=True, eq=False)
class Tint:
    """The colour of a recording's tissue, on the display scale."""

    offsets: np.ndarray
    """(256, 3): each channel's excess over the luma, at each level of luma."""
    tolerance: float

    def at(self, luma: np.ndarray) -> np.ndarray:
        return self.offsets.take((luma * 255 + 0.5).astype(np.uint8), axis=0)

    def overlay(self, rgb: np.ndarray, luma: np.ndarray, window: Window) -> np.ndarray:
        """True where a stored pixel is not of the tissue's colour."""
        if self.offsets.any():
            return _spread(window.to_display(rgb) - self.at(luma)) > self.tolerance
        if rgb.dtype == np.uint8 and window == BYTES:
            return _spread(rgb) > 255 * self.tolerance
        return _spread(window.to_display(rgb)) > self.tolerance


def fit_tint(frames: Stream, window: Window) -> Tint:
    """The curve that most textured pixels of (frames, depth, lateral, 3 or 4) lie on."""
    span, count = min(frames.shape[2], 3), 8_000 // min(len(frames), 8)
    views = (sliding_window_view(frame[..., :3], span, axis=1) for frame in frames.spread(8))
    runs = np.concatenate([sample(view, 2, count) for view in views])  # (count, 3, span)
    runs = np.nan_to_num(window.to_display(runs))
    rgb = runs[..., span // 2]
    luma = rgb @ _LUMA
    # Flat panels say nothing about the tissue, and black has every tint.
    textured = (np.diff(runs.sum(axis=1)) != 0).all(axis=1) & (luma > 0.08)
    chroma, luma = (rgb - luma[:, None])[textured], luma[textured]
    tint = Tint(np.zeros((256, 3), np.float32), 0)
    if len(luma) < 20:
        return Tint(tint.offsets, 2 / 255)

    def distance(candidate: Tint) -> np.ndarray:
        return _spread(chroma - candidate.at(luma))

    # Flow maps are saturated and may fill most of a picture; tints are pale.
    pale = _spread(chroma) < 1.1 * luma
    if pale.any() and np.mean(_spread(chroma) <= 2 / 255) < 0.25:
        tinted = Tint(_LEVELS[:, None] * np.median((chroma / luma[:, None])[pale], axis=0), 0)
        for _ in range(6):
            near = pale & (distance(tinted) < _NEAR)
            powers = np.arange(1, 4)
            curve = np.linalg.lstsq(luma[near, None] ** powers, chroma[near], rcond=1e-2)[0]
            tinted = Tint((_LEVELS[:, None] ** powers @ curve).astype(np.float32), 0)
        if np.sum(distance(tinted) < _NEAR / 3) > 1.5 * np.sum(distance(tint) < _NEAR / 3):
            tint = tinted
    distances = distance(tint)
    noise = np.quantile(distances[distances < _NEAR], 0.8) if (distances < _NEAR).any() else 0
    widest = 20 if tint.offsets.any() else 8.5
    return Tint(tint.offsets, float(min(2.5 / 255 + 6 * noise, widest / 255)))


def _spread(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = np.moveaxis(rgb, -1, 0)
    return np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
