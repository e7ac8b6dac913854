"""Between a recording's own values and the display scale, 0 to 1, that methods work on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scale, without_alpha
from unspeckle.core.stream import Stream
from unspeckle.display.levels import find_padding, measure_levels, textured_lattice, trimmed

# Values that stand for white in pictures, from unit floats to 16 bits.
WHITES = (1, 255, 1023, 4095, 16383, 65535)
_SAMPLES = 100_000
_BIAS_WINDOW = 49
# Speckle exceeds its typical level by more than this once in a thousand pixels.
_MOST_RATIO = 12.0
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

    def to_display(self, values: np.ndarray, ceiling: float = 1.0) -> np.ndarray:
        """Float32 from 0 to 1, or on to ``ceiling``. Values beyond are clipped; NaN stays NaN."""
        if values.dtype == np.uint8 and self == BYTES:
            return np.divide(values, 255, dtype=np.float32)
        least, most = sorted((self.low, self.high if ceiling == 1 else self.value_at(ceiling)))
        shown = np.clip(values, least, most, dtype=np.result_type(values, np.float32))
        if self.logarithmic:
            shown = np.log(shown / self.low)
        else:
            shown -= self.low
        shown /= self.span
        return shown.astype(np.float32, copy=False)

    def value_at(self, shown: Any) -> Any:
        """From the display scale back to stored values."""
        steps = shown * self.span
        return self.low * np.exp(steps) if self.logarithmic else self.low + steps

    def heights(self, values: np.ndarray) -> np.ndarray:
        """The display scale without clipping. NaN where a logarithm has no value."""
        if not self.logarithmic:
            return (values - self.low) / self.span
        return np.log(np.where(values > 0, values, np.nan) / self.low) / self.span

    def reversed(self) -> "Window":
        """For a picture that is black on white."""
        return Window(self.high, self.low, self.logarithmic)

    def change(
        self, before: np.ndarray, after: np.ndarray, tissue: np.ndarray, dtype: np.dtype
    ) -> np.ndarray:
        """From one (depth, lateral) display picture to another, in the recording's units."""
        step = np.subtract(after, before, dtype=dtype)
        step *= self.span
        if not self.logarithmic:
            return step
        old = self.value_at(before.astype(dtype))
        new = old * np.exp(step) * _speckle_bias(step, after * self.span, tissue)
        return (np.maximum(new, self.low) - old).astype(dtype)


def _speckle_bias(step: np.ndarray, result: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """By what factor the local mean exceeds ``result``, a logarithm that was moved by ``step``.

    Methods keep the mean of the logarithm, which in speckle is up to 2.5 dB under the mean itself.
    The factor is the mean ratio of input to result. As a ratio it weighs dim and bright tissue
    alike, so a bright surface leaves no mark on what lies near it.
    """
    from scipy.ndimage import uniform_filter

    def wide_mean(values: np.ndarray) -> np.ndarray:
        return uniform_filter(uniform_filter(values * tissue, _BIAS_WINDOW), _BIAS_WINDOW)

    removed = np.minimum(np.abs(step), 2)
    usual = wide_mean(removed) / np.maximum(wide_mean(np.ones_like(removed)), 1e-6)
    # A reflector that the method left as it was has lost nothing, even if it is one line thick.
    lines = np.minimum(uniform_filter(removed, (1, 11)), uniform_filter(removed, (11, 1)))
    share = np.clip(lines / (0.25 * usual + 1e-6) - 0.8, 0, 1)
    excess = np.exp(np.minimum(-step, np.log(_MOST_RATIO))) - 1
    # Grains that are left hold more of the mean than their area. Strong edges are not speckle.
    contrast = (result - uniform_filter(result, 9)).clip(-4, 4)
    weights = np.exp(contrast - (contrast / 1.3) ** 4)
    missing = wide_mean(weights * excess) / np.maximum(wide_mean(weights * share), 1e-3)
    return 1 + share * missing.clip(-0.5, 1.5)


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
    padding: set[float] = set()
    lattices = []
    for frame in Stream.of(frames):
        parts.append(sample(without_alpha(frame), 2, max(_SAMPLES // len(frames), 16)).flatten())
        if len(parts) <= 8:
            padding |= set(nominal_padding([frame], scale))
            if scale != "display":
                lattices.append(textured_lattice(without_alpha(frame)[..., 0]))
        if frame.ndim == 2 and len(swings) < 8 and frame.min() < 0:
            swings.append(rf_axis(frame[trimmed(frame)] if padding else frame))
    if 0 in swings:
        raise InputError("its values swing about zero like RF; set scale (--scale) to rf.")
    if 1 in swings:
        raise InputError(SIDEWAYS_RF)
    values = np.concatenate(parts)
    values = values[measured(values) & ~np.isin(values, list(padding))].astype(float)
    if scale != "display":
        return _logarithmic(values, scale, lattices)
    if values.size == 0:
        return Window(0, 1)
    least, low, high, most = np.quantile(values, [0, 1e-3, 1 - 1e-3, 1]).tolist()
    if high == low:
        low, high = least, most
    for white in WHITES:
        if low >= 0 and high <= white and high - low >= white / 4:
            return Window(0, white)
    if high == low:
        return Window(0, 1)
    return Window(max(least, low - (high - low) / 10), min(most, high + (high - low) / 2))


def on_one_scale(first: np.ndarray | Stream, second: np.ndarray | Stream, scale: Scale) -> bool:
    """Whether two recordings of different types seem to hold the same units."""
    one, other = (fit_window(frames, scale) for frames in (first, second))
    return 0.5 < (one.high - one.low) / (other.high - other.low) < 2


def nominal_padding(frames: Sequence[np.ndarray], scale: Scale) -> tuple[float, ...]:
    """Values in flat areas that are too far from the tissue's for any window to hold both."""
    if scale != "display" or not frames or frames[0].dtype == np.uint8:
        return ()
    greys = [without_alpha(frame)[..., 0] for frame in frames]
    return find_padding(greys, list(map(textured_lattice, greys)), spans=4)


def _logarithmic(values: np.ndarray, scale: Scale, lattices: Sequence[np.ndarray]) -> Window:
    """From just under the noise floor to over the brightest echoes, across 40 to 75 dB."""
    textured = np.concatenate([each[~np.isnan(each)] for each in lattices])  # without padding
    if np.count_nonzero(textured < 0) > 0.4 * textured.size:
        raise InputError(f"{scale} cannot be negative; for decibels, set scale to display.")
    positive = values[values > 0]
    if positive.size == 0:
        return Window(1, 10, logarithmic=True)
    decibel = 10 ** (1 / (20 if scale == "amplitude" else 10))
    low, high = np.quantile(positive, [0.005, 1 - 1e-4]).tolist()
    # A zero-delay line or a glint can outshine all tissue by far.
    if (levels := measure_levels(lattices, 0)) and levels[1] > 0:
        high = min(high, levels[1] * decibel**15)
    high *= decibel**6
    return Window(min(max(low, high / decibel**75), high / decibel**40), high, logarithmic=True)


def rf_axis(frame: np.ndarray) -> int | None:
    """The axis along which a (depth, lateral) frame swings about zero as no picture does."""
    return next((axis for axis, lines in enumerate((frame, frame.T)) if _oscillates(lines)), None)


def _oscillates(frame: np.ndarray) -> bool:
    lines = frame[:2048, :: max(frame.shape[1] // 32, 1)].astype(float)
    lines[~measured(lines)] = 0
    if len(lines) < 64 or lines.size < 1024 or not 0.2 < np.mean(lines < 0) < 0.8:
        return False

    def autocorrelation(values: np.ndarray) -> np.ndarray:
        signs = (values > 0).astype(np.float32) - (values < 0)
        return np.array([(signs[lag:] * signs[:-lag]).mean() for lag in range(1, 25)])

    # A drift hides the swings but not their slopes. Noise has one trough there, and no next crest.
    slopes = autocorrelation(lines[2:] - lines[:-2])
    returns = slopes.min() < -0.3 and slopes[slopes.argmin() :].max() > 0.2
    return bool(returns or autocorrelation(lines)[:12].min() < -0.15)
