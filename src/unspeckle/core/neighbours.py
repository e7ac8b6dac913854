"""Averaging a restored frame with its neighbours in a volume or cine, where they show the same.

Each frame's speckle leaves its own small errors after restoring, which the average thins out.
Where a neighbour differs by more than such errors would, it is not used.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import ndimage

from unspeckle.core.stream import Stream
from unspeckle.display.calibration import Restored
from unspeckle.display.masks import cells, pixels_of

_FINEST = 2  # motion is measured on pixels 2 ** this wide
_WINDOW = 15
_DAMPING = 5e-4  # keeps featureless tissue from being matched by its noise
_TOLERANCE = 0.3  # of the speckle that was removed; more averages faint lesions away
_PATCH = 3


def with_neighbours(
    frames: Stream, numbers: Sequence[int], reach: int, clean: Callable[[np.ndarray], Restored]
) -> Iterator[Restored]:
    """The numbered frames, each with up to ``reach`` on each side. Only that many are held."""

    def around(number: int) -> range:
        return range(max(number - reach, 0), min(number + reach + 1, len(frames)))

    needed = sorted({other for number in numbers for other in around(number)})
    coming = map(clean, frames.at(needed))
    held: dict[int, Restored] = {}
    for number in numbers:
        held = {n: held[n] if n in held else next(coming) for n in around(number)}
        yield held[number][0], _averaged(held[number], [held[n] for n in held if n != number])
    next(coming, None)  # lets the reader check that the file ends here


def _averaged(centre: Restored, others: list[Restored]) -> np.ndarray:
    view, cleaned = centre
    if min(cleaned.shape) < 16:
        return cleaned
    removed = ndimage.uniform_filter((view.shown - cleaned) ** 2, 25)
    tolerance = _TOLERANCE**2 * np.maximum(removed, 1e-10)
    change, total = np.zeros_like(cleaned), np.ones_like(cleaned)
    for other_view, other in others:
        flow = _enlarged(_flow(cleaned, other), 2**_FINEST, cleaned.shape)
        tissue = np.where(other_view.tissue, other, np.float32(np.nan))
        difference = np.nan_to_num(_moved(tissue, flow) - cleaned, nan=1)
        weight = np.exp(-((ndimage.uniform_filter(difference**2, _PATCH) / tolerance) ** 2))
        change += weight * difference
        total += weight
    return cleaned + change / total


def _flow(fixed: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """(2, rows, columns) shifts on the finest grid, by damped Lucas-Kanade from coarse to fine."""
    pyramid = [(fixed, moving)]
    while len(pyramid) <= _FINEST or min(pyramid[-1][0].shape) >= 16:
        counts = cells(np.ones_like(pyramid[-1][0]), np.add, 2)
        ours, theirs = (cells(picture, np.add, 2) / counts for picture in pyramid[-1])
        pyramid.append((ours, theirs))
    flow = np.zeros((2, *pyramid[-1][0].shape), np.float32)
    for ours, theirs in pyramid[: _FINEST - 1 : -1]:
        if flow.shape[1:] != ours.shape:
            flow = _enlarged(flow, 2, ours.shape)
        down, across = np.gradient(ours)
        dd, da, aa = (_mean(product) for product in (down**2, down * across, across**2))
        dd, aa = dd + _DAMPING, aa + _DAMPING
        for _ in range(3):
            error = np.nan_to_num(ours - _moved(theirs, flow))
            de, ae = _mean(down * error), _mean(across * error)
            step = np.array([aa * de - da * ae, dd * ae - da * de]) / (dd * aa - da**2)
            flow = ndimage.uniform_filter(flow + step.clip(-1, 1), (1, 5, 5))
    return flow


def _mean(values: np.ndarray) -> np.ndarray:
    return ndimage.uniform_filter(values, _WINDOW)


def _enlarged(flow: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    blocks = np.array([pixels_of(factor * part, factor, shape) for part in flow])
    return ndimage.uniform_filter(blocks, (1, factor + 1, factor + 1))


def _moved(picture: np.ndarray, flow: np.ndarray) -> np.ndarray:
    places = np.indices(picture.shape, np.float32) + flow
    return ndimage.map_coordinates(picture, places, order=1, cval=np.nan)
