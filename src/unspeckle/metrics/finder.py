"""Choosing regions automatically."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from unspeckle.core.errors import InputError
from unspeckle.metrics.regions import Boundary, Region, Regions
from unspeckle.metrics.values import frame, size

MIN_SIZE = 32
_SIGNAL_BOXES = 3
_EXTREME = 0.1  # share of the boxes that counts as brightest, and as darkest
_BLANK_SHARE = 0.02
_BOUNDARY_STEP = 8  # columns between a boundary's points


def find_regions(raw: np.ndarray, *, graphics: np.ndarray | None = None) -> Regions:
    """Find homogeneous bright boxes as signal, a dark one as background, and two boundaries.

    Parameters
    ----------
    raw : (depth, lateral), log-compressed, at least 32 x 32
        The picture before restoring, so that every method is measured in the same places.
    graphics : (depth, lateral) bool, optional
        Text and overlays, to avoid.

    Returns
    -------
    Regions
        Up to three signal boxes, one background box, two boundaries and no points.

    Notes
    -----
    The regions are model-labelled: they follow brightness, not anatomy. Exactly flat areas, such
    as the surround of a sector, are avoided. The boundaries are the strongest dark-to-bright and
    bright-to-dark edges that cross the picture from left to right.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.metrics import find_regions
    >>> raw = np.random.default_rng(0).normal(0.2, 0.02, (96, 96))
    >>> raw[30:60] += 0.5  # a bright layer
    >>> regions = find_regions(raw)
    >>> assert all(30 <= box.top <= 60 - box.height for box in regions.signal)
    >>> assert np.allclose([line.rows[0] for line in regions.boundaries], [30, 60], atol=1)
    """
    raw = frame(raw)
    if min(raw.shape) < MIN_SIZE:
        raise InputError(
            f"the {size(raw.shape)} image is too small to find regions in; "
            f"use one of at least {MIN_SIZE} x {MIN_SIZE}, or give the regions."
        )
    blank = ndimage.maximum_filter(raw, 5) == ndimage.minimum_filter(raw, 5)
    if blank.all():
        raise InputError("the image is constant, so there are no regions to find in it.")
    if graphics is not None:
        blank |= graphics
    signal, background = _boxes(raw, blank)
    slope = ndimage.gaussian_filter(raw, (2, 4), order=(1, 0))
    slope[ndimage.maximum_filter(blank, 15)] = 0
    return Regions(
        signal,
        (background,),
        (_strongest_path(slope), _strongest_path(-slope)),
        origin="model-labelled by unspeckle.metrics.find_regions",
    )


def _boxes(raw: np.ndarray, blank: np.ndarray) -> tuple[tuple[Region, ...], Region]:
    side = int(np.clip(min(raw.shape) // 14, 8, 48))
    step = side // 4

    def per_box(values: np.ndarray) -> np.ndarray:
        return sliding_window_view(values, (side, side))[::step, ::step].mean(axis=(2, 3))

    smooth = ndimage.gaussian_filter(raw, side / 6)
    brightness, blank_share = per_box(raw), per_box(blank)
    variance = per_box(smooth**2) - per_box(smooth) ** 2
    usable = blank_share <= max(_BLANK_SHARE, np.quantile(blank_share, 0.05))
    dark, bright = np.quantile(brightness[usable], [_EXTREME, 1 - _EXTREME])
    tops, lefts = np.indices(usable.shape) * step

    def take_most_uniform(wanted: np.ndarray) -> Region:
        best = np.where(wanted & usable, variance, np.inf).argmin()
        top, left = int(tops.flat[best]), int(lefts.flat[best])
        usable[(np.abs(tops - top) < side) & (np.abs(lefts - left) < side)] = False
        return Region(top, left, side, side)

    background = take_most_uniform(brightness <= dark)
    signal: list[Region] = []
    while len(signal) < _SIGNAL_BOXES and (usable & (brightness >= bright)).any():
        signal.append(take_most_uniform(brightness >= bright))
    return tuple(signal), background


def _strongest_path(gain: np.ndarray) -> Boundary:
    """The left-to-right path, one row up or down at most per column, with the largest sum."""
    total = gain.T.copy()
    for column in range(1, len(total)):
        total[column] += ndimage.maximum_filter1d(total[column - 1], 3)
    rows = [int(total[-1].argmax())]
    for line in total[-2::-1]:
        first = max(rows[-1] - 1, 0)
        rows.append(first + int(line[first : rows[-1] + 2].argmax()))
    rows.reverse()
    columns = (*range(0, len(rows) - 1, _BOUNDARY_STEP), len(rows) - 1)
    return Boundary(tuple(rows[column] for column in columns), columns)
