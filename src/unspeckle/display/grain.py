"""How many pixels one grain of speckle covers, along each axis."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unspeckle.core.scan import Modality
from unspeckle.display.levels import evenly
from unspeckle.display.morphology import block_reduce

MAX_GRAIN = 32.0

_SAMPLES, _FEWEST_LINES = 16_000, 48
_LAGS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
# Detail is negligible under a floor, which rounding and compression stay below, plus a share of
# the detail that is twice as coarse. Raw speckle's nulls are sharper than any anatomy, so the share
# is larger where that detail is as strong as only raw speckle's is.
_FLOOR = 0.9 / 255
_STRENGTHS, _SHARES = (10 / 255, 28 / 255), (0.2, 0.38)
# Sparsities, by pixel and by region, over which speckle and its nulls give way to a few edges.
_SPARSE = ((1.64, 1.8), (1.24, 1.34))
# No scan is fewer grains across. A picture that seems to be holds anatomy, and no speckle.
_FEWEST_GRAINS = 72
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
        grows nearly in proportion when the picture is enlarged.
    """
    down = _along_rows([picture.T for picture in pictures], [mask.T for mask in tissue], gain)
    repeats, spans, *sparsities = np.transpose([down, _along_rows(pictures, tissue, gain)])
    # A picture whose detail is a few edges has no speckle, and shrinking would make it look so.
    speckled = min(np.interp(s.max(), r, (1, 0)) for s, r in zip(sparsities, _SPARSE, strict=True))
    grain = repeats * spans**speckled
    # Lines that were not scan-converted make a picture, and its anatomy, far longer one way.
    sizes = pictures[0].shape / grain
    if (excess := sizes.max() / sizes.min() / _ASPECTS["us"]) > 1 and sizes.min() >= 32:
        long = int(sizes.argmax())
        lengths = [_anatomy_length(pictures[0], axis) / grain[axis] for axis in (long, 1 - long)]
        grain[long] *= np.clip(lengths[0] / lengths[1], 1, excess)
    # Slight shrinking would cost more time than it saves, so it is phased in.
    return np.minimum(grain, np.clip(1 + 3 * (grain - 1.15), 1, MAX_GRAIN))


def _anatomy_length(picture: np.ndarray, axis: int) -> float:
    """Pixels along ``axis`` over which the picture's correlation halves, speckle aside."""
    depth, width = (size // 4 * 4 for size in picture.shape)
    lines = np.moveaxis(block_reduce(picture[:depth, :width], np.add, 4), axis, 0)
    power = np.abs(np.fft.rfft(lines - lines.mean(axis=0), 2 * len(lines), axis=0)) ** 2
    correlation = np.fft.irfft(power.mean(axis=1))[: len(lines)]
    falling = np.minimum.accumulate(correlation / (correlation[0] + 1e-12))
    return 4 * max(float(np.interp(-0.5, -falling, np.arange(len(lines)))), 0.5)


def _along_rows(
    pictures: Sequence[np.ndarray], tissue: Sequence[np.ndarray], gain: float
) -> tuple[float, float, float, float]:
    """Repeats of each pixel, the grain without them, and detail's sparsity by pixel and region."""
    count, length = pictures[0].shape
    if length < 16:
        return 1, 1, 0, 0
    wanted = max(_SAMPLES // length, _FEWEST_LINES) // len(pictures) + 1
    rows = evenly(count, wanted + 2)[1:-1] if count > wanted else np.arange(count)
    # With places along the first axis, each shifted copy is one block of memory.
    lines, inside = (
        np.concatenate([a[rows] for a in part]).T.copy() for part in (pictures, tissue)
    )
    lines *= np.float32(gain)
    # Black fluid has no speckle to show, so how much of it counts as tissue must not matter.
    weights = np.clip(4 * lines - 0.2, 0, 1) * inside
    fresh, counts = ~_repeated(lines, weights > 0), np.count_nonzero(weights, axis=1)
    repeats = max(counts.sum() / max(counts[fresh].sum(), 1), 1)
    lines, weights = lines[fresh], weights[fresh]

    @cache
    def differences(lag: int) -> tuple[np.ndarray, np.ndarray]:
        """The sizes of fourth differences, and their weights."""
        fourth = 6 * lines[2 * lag : -2 * lag] + lines[: -4 * lag] + lines[4 * lag :]
        fourth -= 4 * (lines[lag : -3 * lag] + lines[3 * lag : -lag])
        return np.abs(fourth), np.minimum(weights[: -4 * lag], weights[4 * lag :])

    @cache
    def detail(lag: int) -> float:
        return _root_mean(*differences(lag)) / _WHITE

    lags, excesses = [], []
    for lag in (lag for lag in _LAGS if 16 * lag <= len(lines)):
        coarser = detail(2 * lag)
        negligible = _FLOOR + np.interp(coarser, _STRENGTHS, _SHARES) * coarser
        lags.append(lag)
        excesses.append(np.log((detail(lag) + 1e-9) / negligible))
        if excesses[-1] > 0.35:
            break
    if not lags:
        return 1, 1, 0, 0
    # The span of scales that hold no detail. Unlike the first that does, it cannot jump.
    scales = np.arange(0, np.log(lags[-1]), 0.002)
    empty = 0.002 * np.count_nonzero(np.interp(scales, np.log(lags), excesses) < 0)
    # Shrinking too far loses detail and shrinking too little does not, so coarse grains get leeway.
    span = float(np.exp(0.93 * empty))
    lag = next(lag for lag in lags if lag >= min(span, lags[-1]))
    span = min(span, max(len(lines) / _FEWEST_GRAINS, 1))
    if lag == 1:
        return repeats, span, 0, 0
    sizes, weight = differences(lag)
    starts = np.arange(0, len(sizes), 6 * lag)
    sums, totals = (np.add.reduceat(each, starts) for each in (sizes * weight, weight))
    return repeats, span, _sparsity(sizes, weight), _sparsity(sums / (totals + 1e-9), totals)


def _root_mean(sizes: np.ndarray, weights: np.ndarray) -> float:
    """The square of the mean root, which is blind to a few large values, as at text and edges."""
    return float((np.sqrt(sizes) * weights).sum() / (weights.sum() + 1e-9)) ** 2


def _sparsity(sizes: np.ndarray, weights: np.ndarray) -> float:
    """1 if all sizes are alike, and more if a few stand out."""
    return float((sizes * weights).sum() / (weights.sum() * _root_mean(sizes, weights) + 1e-12))


def _repeated(lines: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Which of (places, lines) only repeat the place before, as in a picture enlarged that way."""
    both = inside[1:] & inside[:-1]
    counts = both.sum(axis=1)
    steps = ((np.sqrt(np.abs(lines[1:] - lines[:-1])) * both).sum(axis=1) / (counts + 1e-6)) ** 2
    known = counts >= min(max(lines.shape[1] / 4, 6), lines.shape[1])
    repeated = (lines[1:] == lines[:-1]).all(axis=1)
    # Compression leaves the copies a little unlike. They still alternate with true steps more
    # often than layers do, or the compression's own blocks.
    nearly = known & (steps < 0.45 * sliding_window_view(np.pad(steps, 3), 7).max(axis=1))
    if np.count_nonzero(nearly[1:] != nearly[:-1]) > 0.38 * known.sum():
        repeated |= nearly
    return np.r_[False, repeated]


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
