"""Registration: how the tissue moved between two frames, and moving it back.

There are two models of motion. Repeats of one B-scan move as whole A-scans, each recorded at one
instant, and may move far: ``find_motion``. Neighbouring frames deform a little, anywhere:
``optical_flow``.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft, interpolate, ndimage

from unspeckle.display.morphology import block_expand, block_reduce

_STRIP = 32  # columns that share one estimate of the depth shift
_MAX_SHIFT = (1 / 3, 1 / 8)  # largest shift, as a share of the depth and of the width
_MAX_SLOPE = 0.15  # largest change of the depth shift, in rows per column
_BENDING_PENALTY = 0.3  # on the depth shift's curvature, relative to a typical strip's fit
_FINEST = 2  # pyramid level at which optical flow stops; its pixels are 2 ** this wide
_WINDOW = 15
_DAMPING = 5e-4  # Tikhonov term, so that noise does not drive the flow in featureless tissue


def warp(
    frame: np.ndarray, shifts: Sequence[Any] | np.ndarray, order: int = 1, margin: float = 0
) -> np.ndarray:
    """``frame`` sampled at each pixel's position plus its (depth, lateral) ``shifts``, by splines.

    NaN where that position is more than ``margin`` pixels outside the frame.
    """
    places = np.indices(frame.shape, np.result_type(frame, np.float32))
    for place, shift in zip(places, shifts, strict=True):
        place += shift
    moved = ndimage.map_coordinates(frame, places, places.dtype, order=order, mode="nearest")
    ends = np.reshape(frame.shape, (2, 1, 1)) - 1
    moved[((places < -margin) | (places > ends + margin)).any(axis=0)] = np.nan
    return moved


@dataclass(frozen=True, eq=False)
class Motion:
    """The reference's pixel (r, c) lies at (r + depth[c], c + lateral) in the other frame."""

    depth: np.ndarray
    lateral: float

    def undo(self, frame: np.ndarray, order: int) -> np.ndarray:
        """A (depth, lateral) frame on the reference's grid, by splines. NaN where it has none."""
        return warp(frame.astype(float), (self.depth, self.lateral), order, margin=0.5)


def find_motion(reference: np.ndarray, frame: np.ndarray) -> Motion:
    """One lateral shift and a smooth depth shift for each column, from correlating strips of them.

    Parameters
    ----------
    reference, frame : (depth, lateral)
        Band-passed pictures, with most of the speckle and all slow changes of brightness removed.
    """
    depth, width = reference.shape
    down, across = int(_MAX_SHIFT[0] * depth), int(_MAX_SHIFT[1] * width)
    length = fft.next_fast_len(depth + down, real=True)
    ours, theirs = (fft.rfft(each.T, length) for each in (reference, frame))
    ours = ours.conj()
    starts = np.linspace(0, width, max(width // _STRIP, 1) + 1).astype(int)
    lags = np.arange(-down, down + 1)
    our_energy, their_energy = ((each**2).sum(axis=0, dtype=float) for each in (reference, frame))
    fits: dict[int, tuple[float, np.ndarray, np.ndarray]] = {}

    def score(lateral: int) -> float:
        if lateral not in fits:
            first, last = max(-lateral, 0), min(width - lateral, width)
            here, there = slice(first, last), slice(first + lateral, last + lateral)
            products = np.zeros_like(ours)
            products[here] = ours[here] * theirs[there]
            curves = fft.irfft(np.add.reduceat(products, starts[:-1]), length)[:, lags]
            places, heights, sharpness = _peaks(curves, _best_path(curves))
            energy = np.sqrt(our_energy[here].sum() * their_energy[there].sum())
            fits[lateral] = heights.sum() / (energy or 1), places - down, sharpness
        return fits[lateral][0]

    # Nearest first, so that a tie goes to the smallest shift.
    step = max(across // 24, 2)
    coarse = max(sorted(range(-(across // step) * step, across + 1, step), key=abs), key=score)
    best = max(sorted(range(coarse - step + 1, coarse + step), key=abs), key=score)
    around = np.array([[score(best + offset) for offset in (-1, 0, 1)]])
    lateral = best - 1 + _peaks(around, np.array([1]))[0][0]
    _, shifts, sharpness = fits[best]
    centres = (starts[:-1] + starts[1:] - 1) / 2
    return Motion(_smooth_curve(centres, shifts, sharpness, width), float(lateral))


def _best_path(curves: np.ndarray) -> np.ndarray:
    """A lag for each strip, by dynamic programming: the largest total of bounded slope."""
    jump = int(np.ceil(_MAX_SLOPE * _STRIP))
    totals = curves.copy()
    for strip in range(1, len(totals)):
        totals[strip] += ndimage.maximum_filter1d(totals[strip - 1], 2 * jump + 1)
    path = [int(totals[-1].argmax())]
    for line in totals[-2::-1]:
        first = max(path[-1] - jump, 0)
        path.append(first + int(line[first : path[-1] + jump + 1].argmax()))
    return np.array(path[::-1])


def _peaks(curves: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Position, height and curvature of the parabola through each row's samples around ``near``."""
    near = near.clip(1, curves.shape[1] - 2)
    left, middle, right = (curves[np.arange(len(curves)), near + step] for step in (-1, 0, 1))
    slope, curvature = (right - left) / 2, np.maximum(2 * middle - left - right, 1e-12)
    offset = (slope / curvature).clip(-0.5, 0.5)
    return near + offset, middle + slope * offset - curvature * offset**2 / 2, curvature


def _smooth_curve(
    centres: np.ndarray, shifts: np.ndarray, sharpness: np.ndarray, width: int
) -> np.ndarray:
    """A shift for every column. Strips with little to match follow their neighbours."""
    if len(centres) == 1:
        return np.full(width, shifts[0])
    weights = (sharpness / sharpness.mean()) ** 2 + 1e-6
    bend = np.diff(np.eye(len(centres)), 2, axis=0)
    smooth = np.linalg.solve(np.diag(weights) + _BENDING_PENALTY * bend.T @ bend, weights * shifts)
    return interpolate.CubicSpline(centres, smooth, bc_type="natural")(np.arange(width))


def optical_flow(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """(2, depth, lateral) shifts for ``warp``, by damped Lucas-Kanade from coarse to fine."""
    pyramid = [(fixed, moving)]
    while len(pyramid) <= _FINEST or min(pyramid[-1][0].shape) >= 16:
        counts = block_reduce(np.ones_like(pyramid[-1][0]), np.add, 2)
        ours, theirs = (block_reduce(picture, np.add, 2) / counts for picture in pyramid[-1])
        pyramid.append((ours, theirs))
    flow = np.zeros((2, *pyramid[-1][0].shape), np.float32)
    for ours, theirs in pyramid[: _FINEST - 1 : -1]:
        if flow.shape[1:] != ours.shape:
            flow = _upsample(flow, 2, ours.shape)
        down, across = np.gradient(ours)
        dd, da, aa = (_window_mean(product) for product in (down**2, down * across, across**2))
        dd, aa = dd + _DAMPING, aa + _DAMPING
        for _ in range(3):
            error = np.nan_to_num(ours - warp(theirs, flow))
            de, ae = _window_mean(down * error), _window_mean(across * error)
            step = np.array([aa * de - da * ae, dd * ae - da * de]) / (dd * aa - da**2)
            flow = ndimage.uniform_filter(flow + step.clip(-1, 1), (1, 5, 5))
    return _upsample(flow, 2**_FINEST, fixed.shape)


def _window_mean(values: np.ndarray) -> np.ndarray:
    return ndimage.uniform_filter(values, _WINDOW)


def _upsample(flow: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    blocks = np.array([block_expand(factor * part, factor, shape) for part in flow])
    return ndimage.uniform_filter(blocks, (1, factor + 1, factor + 1))
