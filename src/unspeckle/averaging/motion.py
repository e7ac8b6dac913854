"""How the tissue moved between two B-scans of one place.

An A-scan is recorded at one instant, so it moves as a whole. The model is one lateral shift, and
a depth shift that varies smoothly from column to column: tilt, pulse and drift.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft, interpolate, ndimage

_STRIP = 32  # columns that share one estimate of the depth shift
_REACH = (1 / 3, 1 / 8)  # largest shift, as a share of the depth and of the width
_SLOPE = 0.15  # largest change of the depth shift, in rows per column
_STIFFNESS = 0.3  # cost of bending the depth shift, against the fit to a typical strip


@dataclass(frozen=True, eq=False)
class Motion:
    """The reference's pixel (r, c) lies at (r + depth[c], c + lateral) in the other frame."""

    depth: np.ndarray
    lateral: float

    def undo(self, frame: np.ndarray, order: int) -> np.ndarray:
        """A (depth, lateral) frame on the reference's grid, by splines. NaN where it has none."""
        rows, columns = np.indices(frame.shape, float)
        places = np.array([rows + self.depth, columns + self.lateral])
        moved = ndimage.map_coordinates(frame, places, float, order=order, mode="nearest")
        ends = np.reshape(frame.shape, (2, 1, 1)) - 0.5
        moved[((places < -0.5) | (places > ends)).any(axis=0)] = np.nan
        return moved


def find_motion(reference: np.ndarray, frame: np.ndarray) -> Motion:
    """Match strips of columns by correlation.

    Parameters
    ----------
    reference, frame : (depth, lateral)
        Band-passed pictures, with most of the speckle and all slow changes of brightness removed.
    """
    depth, width = reference.shape
    down, across = int(_REACH[0] * depth), int(_REACH[1] * width)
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
            places, heights, sharpness = _peaks(curves, _path(curves))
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


def _path(curves: np.ndarray) -> np.ndarray:
    """The lag in each strip with the largest total, among paths that never jump."""
    jump = int(np.ceil(_SLOPE * _STRIP))
    totals = curves.copy()
    for strip in range(1, len(totals)):
        totals[strip] += ndimage.maximum_filter1d(totals[strip - 1], 2 * jump + 1)
    path = [int(totals[-1].argmax())]
    for line in totals[-2::-1]:
        first = max(path[-1] - jump, 0)
        path.append(first + int(line[first : path[-1] + jump + 1].argmax()))
    return np.array(path[::-1])


def _peaks(curves: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Place, height and curvature of the parabola through each row's samples around ``near``."""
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
    smooth = np.linalg.solve(np.diag(weights) + _STIFFNESS * bend.T @ bend, weights * shifts)
    return interpolate.CubicSpline(centres, smooth, bc_type="natural")(np.arange(width))
