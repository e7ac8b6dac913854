"""Large frames in overlapping tiles, with the same result as in one piece."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from unspeckle.models.card import Card

# A network that works on coarse cells holds far less for each pixel than one at full resolution.
_COARSE_TILE, _FINE_TILE = 1536, 768


def tiled(
    run: Callable[[np.ndarray], np.ndarray], frames: np.ndarray, card: Card, tile: int | None = None
) -> np.ndarray:
    """Apply ``run`` to (frames, depth, lateral), holding memory to that of one tile.

    Tiles start on the network's own grid and overlap by its receptive radius.
    """
    _, depth, width = frames.shape
    tile = tile or (_COARSE_TILE if card.multiple >= 16 else _FINE_TILE)
    margin = -(-(card.receptive_radius or 0) // card.multiple) * card.multiple
    step = max(tile // card.multiple, 1) * card.multiple
    if card.receptive_radius is None or max(depth, width) <= step + 2 * margin:
        return run(frames)

    def spans(size: int) -> Iterator[tuple[slice, slice, slice]]:
        """What is read, which part of that is kept, and where it goes."""
        for start in range(0, size, step):
            first = max(start - margin, 0)
            kept = slice(start - first, start - first + step)
            yield slice(first, start + step + margin), kept, slice(start, start + step)

    restored = np.empty_like(frames)
    for rows, columns in product(spans(depth), spans(width)):
        read, kept, placed = ((..., *pair) for pair in zip(rows, columns, strict=True))
        restored[placed] = run(np.ascontiguousarray(frames[read]))[kept]
    return restored
