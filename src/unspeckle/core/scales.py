"""Between a recording's own values and the display scale, 0 to 1, that methods work on."""

from dataclasses import dataclass

import numpy as np

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scale, without_alpha
from unspeckle.core.stream import Stream

# Values that stand for white in pictures, from unit floats to 16 bits.
_WHITES = (1, 255, 1023, 4095, 16383, 65535)
_SAMPLES = 100_000
SIDEWAYS_RF = (
    "it looks like RF with depth along its rows; set scale (--scale) to rf, and transpose it or "
    "name its axes (--axes)."
)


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
        """From one (depth, lateral) display picture to another, in the recording's units."""
        step = np.subtract(after, before, dtype=dtype)
        step *= self.span
        if not self.logarithmic:
            return step
        from scipy.ndimage import uniform_filter

        # Methods keep the mean of the logarithm, which in speckle is up to 2.5 dB under the
        # mean itself. The ratio of the local means is what has gone missing.
        old = np.exp(before * self.span, dtype=dtype)
        new = old * np.exp(step)
        kept, found = (uniform_filter(a, 65, float) for a in (np.minimum(old, 16 * new), new))
        return (self.low * (new * (kept / found) - old)).astype(dtype)


BYTES = Window(0, 255)


def as_bytes(shown: np.ndarray) -> np.ndarray:
    """Display values as an 8-bit picture."""
    levels = np.asarray(np.multiply(shown, 255.0))
    np.rint(levels, out=levels)
    return levels.clip(0, 255, out=levels).astype(np.uint8)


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


def fit_window(frames: np.ndarray | Stream, scale: Scale) -> Window:
    """One window for a whole recording, so that its frames do not flicker.

    A picture that fills a usual range, such as 0 to 255, gets that range whatever its type: it
    is then restored alike as uint8, uint16 or float. Others get the range of their own values,
    less outliers.
    """
    if scale == "display" and frames.dtype == np.uint8:
        return BYTES
    if frames.dtype.kind == "c":
        raise InputError("its values are complex; set scale (--scale) to iq.")
    parts: list[np.ndarray] = []
    swings: list[int | None] = []
    for frame in Stream.of(frames):
        parts.append(sample(without_alpha(frame), 2, max(_SAMPLES // len(frames), 16)).flatten())
        if frame.ndim == 2 and len(swings) < 8 and frame.min() < 0:
            swings.append(rf_axis(frame))
    if 0 in swings:
        raise InputError("its values swing about zero like RF; set scale (--scale) to rf.")
    if 1 in swings:
        raise InputError(SIDEWAYS_RF)
    values = np.concatenate(parts)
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


def rf_axis(frame: np.ndarray) -> int | None:
    """The axis along which a (depth, lateral) frame swings about zero as no picture does."""
    return next((axis for axis, lines in enumerate((frame, frame.T)) if _oscillates(lines)), None)


def _oscillates(frame: np.ndarray) -> bool:
    lines = frame[:2048, :: max(frame.shape[1] // 32, 1)].astype(float)
    if len(lines) < 64 or lines.size < 1024 or not 0.2 < np.mean(lines < 0) < 0.8:
        return False

    def likeness(values: np.ndarray) -> np.ndarray:
        signs = (values > 0).astype(np.float32) - (values < 0)
        return np.array([(signs[lag:] * signs[:-lag]).mean() for lag in range(1, 25)])

    # A drift hides the swings but not their slopes. Noise has one trough there, and no next crest.
    slopes = likeness(lines[2:] - lines[:-2])
    returns = slopes.min() < -0.3 and slopes[slopes.argmin() :].max() > 0.2
    return bool(returns or likeness(lines)[:12].min() < -0.15)
