"""The range of grey that a recording's tissue covers, whatever else is stored with it."""

from collections.abc import Sequence

import numpy as np

Box = tuple[slice, slice]

_LATTICE, _FEWEST = 128, 32
HEADROOM = 2.0
"""Values are clipped once they lie this many times as far from black as bright tissue does."""


def trimmed(grey: np.ndarray) -> Box:
    """What is left of a (depth, lateral) frame once its margins of one value, or NaN, are gone."""
    spans = [range(size) for size in grey.shape]
    while True:
        before = list(spans)
        for axis in (0, 1):
            part = grey[spans[0].start : spans[0].stop, spans[1].start : spans[1].stop]
            ends = part.take([0, -1], axis)
            if _varied(ends, 1 - axis).all():
                continue
            (varied,) = np.nonzero(_varied(part, 1 - axis))
            if not varied.size:
                return slice(0, grey.shape[0]), slice(0, grey.shape[1])
            spans[axis] = spans[axis][varied[0] : varied[-1] + 1]
        if spans == before:
            return slice(spans[0].start, spans[0].stop), slice(spans[1].start, spans[1].stop)


def _varied(part: np.ndarray, axis: int) -> np.ndarray:
    return np.fmin.reduce(part, axis) < np.fmax.reduce(part, axis)


def textured_lattice(grey: np.ndarray, ignored: np.ndarray | None = None) -> np.ndarray:
    """Up to 128 x 128 float64 pixels from all over a frame; NaN where it is flat or ``ignored``.

    Padding, panels and drawn lines equal a neighbour along one axis or the other. Tissue seldom
    does, however smooth it is, if the neighbour is two pixels away.
    """
    rows, columns = map(_spaced, grey.shape)
    lines = grey[rows]
    centre = lines.take(columns, 1)
    textured = np.abs(centre) < np.finfo(np.float32).max if centre.dtype.kind == "f" else True
    for step in (-2, 2):
        textured &= centre != lines.take(_beside(columns, step, grey.shape[1]), 1)
        textured &= centre != grey[_beside(rows, step, grey.shape[0])].take(columns, 1)
    if ignored is not None:
        textured &= ~ignored[rows].take(columns, 1)
    return np.where(textured, centre.astype(float), np.nan)


def evenly(size: int, most: int) -> np.ndarray:
    """Up to ``most`` places from 0 to ``size - 1``, evenly spaced."""
    count = min(size, most)
    return (np.arange(count) * ((size - 1) / max(count - 1, 1)) + 0.5).astype(int)


def _spaced(size: int) -> np.ndarray:
    return evenly(size, _LATTICE)


def _beside(places: np.ndarray, step: int, size: int) -> np.ndarray:
    moved = places + step
    return np.where((moved < 0) | (moved >= size), places - step, moved).clip(0, size - 1)


def find_padding(
    greys: Sequence[np.ndarray], lattices: Sequence[np.ndarray], spans: float
) -> tuple[float, ...]:
    """Values that fill flat areas, and lie over ``spans`` of the tissue's range outside it."""
    values = _sorted([lattice[::2, ::2] for lattice in lattices])
    if values.size < _FEWEST / 4:
        return ()
    low, high = values[int(0.005 * values.size)], values[int(0.995 * values.size)]
    margin, found = spans * (high - low), set()
    for grey, lattice in zip(greys, lattices, strict=True):
        if grey.min() >= low - margin and grey.max() <= high + margin:
            continue
        flat = _flat_values(grey, lattice).astype(float)
        outside = flat[(flat < low - margin) | (flat > high + margin)]
        distinct, counts = np.unique(outside, return_counts=True)
        found |= set(distinct[counts >= max(outside.size / 8, lattice.size / 200)].tolist())
    return tuple(sorted(found))


def measure_levels(lattices: Sequence[np.ndarray], under: float) -> tuple[float, float] | None:
    """The levels of the darkest and of bright tissue, from each frame's ``textured_lattice``.

    A share ``under`` of the tissue lies below the first. Text and hot pixels do not raise the
    second. Returns None if there is too little texture to measure.
    """
    values = _sorted(lattices)
    if values.size < _FEWEST:
        return None
    # A line across the picture lies in few rows or in few columns.
    most, line = sorted(
        _bright(np.concatenate([np.fmax.reduce(lattice, axis) for lattice in lattices]))
        for axis in (0, 1)
    )
    low, floor = (values[int(share * values.size)] for share in (under, 0.05))
    black = float(max(low, floor - 2 * (most - floor)))
    if most <= black:
        return None
    # Such a line may be a bright layer, which needs room. One far brighter is no tissue.
    room = np.interp((line - black) / (most - black), (1.6, 3.2, 5), (1, 2, 1))
    return black, float(black + room * (most - black))


def find_surround(grey: np.ndarray, lattice: np.ndarray) -> float | None:
    """The value that surrounds the scan, if the tissue seldom has it. Zero may be fluid."""
    flat = _flat_values(grey, lattice)
    if flat.size < 0.03 * lattice.size:
        return None
    value = float(np.sort(flat)[flat.size // 2])
    usual = np.count_nonzero(flat == value) > 0.3 * flat.size
    return value if value and usual and np.mean(lattice == value) < 0.002 else None


def _flat_values(grey: np.ndarray, lattice: np.ndarray) -> np.ndarray:
    """The pixels of a frame that its ``textured_lattice`` left out."""
    rows, columns = map(_spaced, grey.shape)
    return grey[rows].take(columns, 1)[np.isnan(lattice)]


def _sorted(lattices: Sequence[np.ndarray]) -> np.ndarray:
    return np.sort(np.concatenate([lattice[~np.isnan(lattice)] for lattice in lattices]))


def _bright(peaks: np.ndarray) -> float:
    """The mean of the lines' peaks from the 80th to the 94th percentile."""
    peaks = np.sort(peaks[~np.isnan(peaks)])
    return float(peaks[int(0.8 * len(peaks)) : int(0.94 * len(peaks)) + 1].mean())


def bounding_box(mask: np.ndarray) -> Box | None:
    """The rows and columns that hold all of a (depth, lateral) mask; None if it is empty."""
    rows, columns = (np.flatnonzero(mask.any(axis=axis)).tolist() for axis in (1, 0))
    return (slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)) if rows else None
