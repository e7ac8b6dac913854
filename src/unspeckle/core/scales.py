"""Between a recording's own values and the display scale, 0 to 1, that methods work on."""

from dataclasses import dataclass

import numpy as np

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scale

# Values that stand for white in pictures, from unit floats to 16 bits.
_WHITES = (1, 255, 1023, 4095, 16383, 65535)
_SAMPLES = 100_000


@dataclass(frozen=True)
class Window:
    """The values shown as black and white, with a straight or logarithmic ramp between."""

    low: float
    high: float
    logarithmic: bool = False

    @property
    def span(self) -> float:
        return float(np.log(self.high / self.low)) if self.logarithmic else self.high - self.low

    def to_display(self, values: np.ndarray) -> np.ndarray:
        """Float32 from 0 to 1. Values outside the window are clipped; NaN stays NaN."""
        if values.dtype == np.uint8 and self == BYTES:
            return np.divide(values, 255, dtype=np.float32)
        shown = np.clip(values, self.low, self.high, dtype=np.result_type(values, np.float32))
        shown = np.log(shown / self.low) if self.logarithmic else shown - self.low
        return (shown / self.span).astype(np.float32, copy=False)

    def change(self, before: np.ndarray, after: np.ndarray, dtype: np.dtype) -> np.ndarray:
        """From one (frames, depth, lateral) display picture to another, in the recording's units."""
        step = np.subtract(after, before, dtype=dtype)
        step *= self.span
        if not self.logarithmic:
            return step
        from scipy.ndimage import uniform_filter

        # Methods keep the mean of the logarithm, which in speckle is up to 2.5 dB under the
        # mean itself. The local mean of input over output is what has gone missing.
        ratio = np.exp(step)
        ratio *= uniform_filter(np.minimum(1 / ratio, 8), (1, 65, 65))
        return self.low * np.exp(before * self.span, dtype=dtype) * (ratio - 1)


BYTES = Window(0, 255)


def as_bytes(shown: np.ndarray) -> np.ndarray:
    """Display values as an 8-bit picture."""
    return np.rint(255 * np.clip(shown, 0, 1)).astype(np.uint8)


def measured(values: np.ndarray) -> np.ndarray:
    """False at NaN, infinity and the float32 maximum, with which scanners mark empty pixels."""
    return np.abs(values) < np.finfo(np.float32).max


def sample(pixels: np.ndarray, axes: int, count: int = _SAMPLES) -> np.ndarray:
    """About ``count`` entries from all over the first ``axes`` axes, the same every time."""
    shape = pixels.shape[:axes]
    size = int(np.prod(shape))
    if size <= count:
        return pixels.reshape(size, *pixels.shape[axes:])
    return pixels[np.unravel_index(np.random.default_rng(0).integers(size, size=count), shape)]


def fit_window(frames: np.ndarray, scale: Scale) -> Window:
    """One window for a whole recording, so that its frames do not flicker.

    A picture that fills a usual range, such as 0 to 255, gets that range whatever its type: it
    is then restored alike as uint8, uint16 or float. Others get the range of their own values,
    less outliers.
    """
    if scale == "display" and frames.dtype == np.uint8:
        return BYTES
    if frames.dtype.kind == "c":
        raise InputError("its values are complex; set scale (--scale) to iq.")
    if frames.ndim == 3 and frames.dtype.kind != "u" and _oscillates(frames):
        raise InputError("its values swing about zero like RF; set scale (--scale) to rf.")
    values = sample(frames if frames.ndim == 3 else frames[..., : frames.shape[3] // 3 * 2 + 1], 3)
    values = values[measured(values)].astype(float)
    if scale != "display":
        return _logarithmic(values, scale)
    if values.size == 0:
        return Window(0, 1)
    least, low, high, most = np.quantile(values, [0, 1e-3, 1 - 1e-3, 1]).tolist()
    if high == low:
        low, high = least, most
    for white in _WHITES:
        if low >= 0 and high <= white and high - low >= white / 4:
            return Window(0, white)
    if high == low:
        return Window(0, 1)
    return Window(max(least, low - (high - low) / 10), min(most, high + (high - low) / 2))


def _logarithmic(values: np.ndarray, scale: Scale) -> Window:
    """From just under the noise floor to over the brightest echoes, across 40 to 75 dB."""
    if np.count_nonzero(values < 0) > 0.4 * values.size:
        raise InputError(f"{scale} cannot be negative; for decibels, set scale to display.")
    positive = values[values > 0]
    if positive.size == 0:
        return Window(1, 10, logarithmic=True)
    decibel = 10 ** (1 / (20 if scale == "amplitude" else 10))
    low, high = np.quantile(positive, [0.005, 1 - 1e-4]).tolist()
    high *= decibel**6
    return Window(min(max(low, high / decibel**75), high / decibel**40), high, logarithmic=True)


def _oscillates(frames: np.ndarray) -> bool:
    """Whether the sign flips along depth with a steady period, as no picture's does."""
    lines = frames[len(frames) // 2, :2048, :: max(frames.shape[2] // 32, 1)]
    if len(lines) < 64 or lines.size < 1024:
        return False
    signs = (lines > 0).astype(np.float32) - (lines < 0)
    return min((signs[lag:] * signs[:-lag]).mean() for lag in range(1, 13)) < -0.15
