"""Averaging a restored frame with its neighbours in a volume or cine, where they show the same.

Each frame's speckle leaves its own small errors after restoring, which the average thins out.
Where a neighbour differs by more than such errors would, it is not used.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import ndimage

from unspeckle.averaging.registration import optical_flow, warp
from unspeckle.core.stream import Stream
from unspeckle.display.calibration import Restored

_TOLERANCE = 0.3  # of the speckle that was removed; more averages faint lesions away
_PATCH = 3


def with_neighbours(
    frames: Stream, numbers: Sequence[int], radius: int, clean: Callable[[np.ndarray], Restored]
) -> Iterator[Restored]:
    """The numbered frames, each with up to ``radius`` on each side. Only that many are held."""

    def around(number: int) -> range:
        return range(max(number - radius, 0), min(number + radius + 1, len(frames)))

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
        tissue = np.where(other_view.tissue, other, np.float32(np.nan))
        difference = np.nan_to_num(warp(tissue, optical_flow(cleaned, other)) - cleaned, nan=1)
        weight = np.exp(-((ndimage.uniform_filter(difference**2, _PATCH) / tolerance) ** 2))
        change += weight * difference
        total += weight
    return cleaned + change / total
