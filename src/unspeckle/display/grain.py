"""How many pixels one grain of speckle covers, along each axis."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from unspeckle.core.scan import Modality
from unspeckle.display.levels import evenly
from unspeckle.display.morphology import block_reduce

MAX_GRAIN = 32.0

_SAMPLES = 16_000
_LAGS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
# Detail is negligible under a floor, which rounding and compression stay below, plus a share of
# the detail that is twice as coarse.
_FLOOR, _SHARE = 0.9 / 255, 0.2
# What `detail` would read on white noise of unit deviation, if it were not divided by this.
_WHITE = 5.65
# The most that a resolution cell is wider than deep, or the reverse.
_ASPECTS = {"us": 4.0, "oct": 16.0}
# Pixels, in metres, up to which a scan is surely OCT, and from which it is surely ultrasound.
_COARSEST_PIXEL = (5e-5, 1.5e-4)


def measure_grain(
    pictures: Sequence[np.ndarray], tissue: Sequence[np.ndarray], gain: float = 1.0
) -> np.ndarray:
    """Half the shortest wavelength that holds detail, which is as far as pixels can be merged.

    Parameters
    ----------
    pictures : each (depth, lateral) float32
        Frames of one recording.
    tissue : each (depth, lateral) bool
    gain : from the pictures to the standard grey scale.

    Returns
    -------
    (2,) float
        Pixels along (depth, lateral). It is 1 if every pixel holds detail of its own, and it
        grows in proportion when the picture is enlarged.
    """
    depth = _along_rows([picture.T for picture in pictures], [mask.T for mask in tissue], gain)
    grain = np.array([depth, _along_rows(pictures, tissue, gain)])
    # Lines that were not scan-converted make a picture, and its anatomy, far longer one way.
    sizes = pictures[0].shape / grain
    if (excess := sizes.max() / sizes.min() / _ASPECTS["us"]) > 1 and sizes.min() >= 32:
        long = int(sizes.argmax())
        lengths = [_anatomy_length(pictures[0], axis) / grain[axis] for axis in (long, 1 - long)]
        grain[long] *= np.clip(lengths[0] / lengths[1], 1, excess)
    return np.minimum(grain, MAX_GRAIN)


def _anatomy_length(picture: np.ndarray, axis: int) -> float:
    """Pixels along ``axis`` over which the picture's correlation halves, speckle aside."""
    depth, width = (size // 4 * 4 for size in picture.shape)
    lines = np.moveaxis(block_reduce(picture[:depth, :width], np.add, 4), axis, 0)
    power = np.abs(np.fft.rfft(lines - lines.mean(axis=0), 2 * len(lines), axis=0)) ** 2
    correlation = np.fft.irfft(power.mean(axis=1))[: len(lines)]
    falling = np.minimum.accumulate(correlation / (correlation[0] + 1e-12))
    return 4 * max(float(np.interp(-0.5, -falling, np.arange(len(lines)))), 0.5)


def _along_rows(pictures: Sequence[np.ndarray], tissue: Sequence[np.ndarray], gain: float) -> float:
    count, length = pictures[0].shape
    if length < 16:
        return 1.0
    wanted = max(_SAMPLES // (length * len(pictures)), 8)
    rows = evenly(count, wanted + 2)[1:-1] if count > wanted else np.arange(count)
    # With places along the first axis, each shifted copy is one block of memory.
    lines, inside = (
        np.concatenate([a[rows] for a in part]).T.copy() for part in (pictures, tissue)
    )
    # Enlarging by repeating pixels leaves steps, which are no detail.
    counts = inside.sum(axis=1)
    fresh = np.r_[True, (lines[1:] != lines[:-1]).any(axis=1)] | (counts < len(rows) / 4)
    repeats = max(counts.sum() / max(counts[fresh].sum(), 1), 1)
    lines = lines[fresh] * np.float32(gain)
    # Black fluid has no speckle to show, so how much of it counts as tissue must not matter.
    weights = np.clip(4 * lines - 0.2, 0, 1) * inside[fresh]

    @cache
    def detail(lag: int) -> float:
        """The size of fourth differences. As a mean of roots, it is blind to text and edges."""
        weight = np.minimum(weights[: -4 * lag], weights[4 * lag :])
        differences = 6 * lines[2 * lag : -2 * lag] + lines[: -4 * lag] + lines[4 * lag :]
        differences -= 4 * (lines[lag : -3 * lag] + lines[3 * lag : -lag])
        roots = np.sqrt(np.abs(differences))
        return float((roots * weight).sum() / (weight.sum() + 1e-9)) ** 2 / _WHITE

    last: tuple[int, float] | None = None
    for lag in (lag for lag in _LAGS if 16 * lag <= len(lines)):
        excess = np.log((detail(lag) + 1e-9) / (_FLOOR + _SHARE * detail(2 * lag)))
        if excess >= 0:
            # Between the last two lags, on a logarithmic scale, so that nothing jumps.
            shorter, lacking = last or (1, -1.0)
            lag_found = lag * (shorter / lag) ** (excess / (excess - lacking))
            return float(min(repeats * lag_found, MAX_GRAIN))
        last = lag, excess
    return float(min(repeats * last[0], MAX_GRAIN)) if last else 1.0


def within_aspect(
    grain: np.ndarray, spacing: tuple[float, float], modality: Modality | None
) -> np.ndarray:
    """``grain``, with the finer axis raised until the cell has a shape that a scanner can make.

    Lines that were not scan-converted have many samples to a pulse, and the noise between those
    hides the grain. ``spacing`` is the (depth, lateral) pixel size in metres.
    """
    aspect = _ASPECTS.get(modality or "") or np.interp(
        max(spacing), _COARSEST_PIXEL, (_ASPECTS["oct"], _ASPECTS["us"])
    )
    least = (grain * spacing).max() / aspect / np.array(spacing)
    return np.minimum(np.maximum(grain, least), MAX_GRAIN)
