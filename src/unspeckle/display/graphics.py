"""Telling what a scanner drew on a picture from the tissue that it measured.

Echoes pass through a point-spread function, so tissue has no edge as abrupt as a drawn one. And
tissue comes in one or a few large pieces, where text, bars and traces are small islands.
"""

from typing import NamedTuple

import numpy as np

from unspeckle.display.morphology import (
    block_expand,
    block_reduce,
    dilate,
    erode,
    pad_constant,
    sliding,
    window_union,
)

BLACK = 16
"""The highest level that fluid shows."""
_BLOCK = 4
_QUANTILES = np.array([0.5, 0.9])
_BAR = (20, 5)
_LINE = 32
_RIM = 5
_RAW_STEP = 100
"""Only speckle that no scanner has smoothed takes steps like this."""


class Graphics(NamedTuple):
    ink: np.ndarray
    """Strokes that lie on tissue. A method must not see them, or they would spread into it."""
    screen: np.ndarray
    """The background and everything on it."""


def find_graphics(grey: np.ndarray, flat: np.ndarray, coloured: np.ndarray | None) -> Graphics:
    """Masks for a (depth, lateral) uint8 picture, given its flat areas and colour overlays."""
    if min(grey.shape) < 32:
        return Graphics(np.zeros(grey.shape, bool), flat)
    plain = grey[::4, ::4][flat[::4, ::4]]
    background = int(np.bincount(plain).argmax()) if plain.size else -1
    step = _abrupt_step(grey, background)
    ink = _ink(grey, step)
    if plain.size < grey.size / 16 / 100:
        return Graphics(ink, flat)

    blank = flat | _bars(grey, flat)
    drawn = ink if coloured is None else ink | coloured
    if ink.any():  # between letters, the background is too narrow to count as flat
        gaps = (
            dilate(ink, 3) & (grey <= min(background + 2, 255)) & (grey >= max(background - 2, 0))
        )
        blank |= gaps | (ink & dilate(gaps, 2))
    # In raw speckle, tissue meets the background as abruptly as print does.
    tissue = _tissue_blocks(grey, blank, drawn, smooth=step < _RAW_STEP)
    screen = blank | ~block_expand(tissue, _BLOCK, grey.shape)
    return Graphics(ink & ~screen, screen)


def _ink(grey: np.ndarray, step: int) -> np.ndarray:
    """Thin bright strokes with abrupt edges.

    Interfaces in tissue are thin and abrupt in depth too. So a stroke must be abrupt sideways,
    where echoes are blurred most, or keep one level for longer than an echo does.
    """
    # An echo peaks at one level here and another there; ink is about as bright as a picture gets.
    bright = grey >= int(0.7 * grey.max())
    jumps, line = np.zeros(grey.shape, np.uint8), grey.ravel()
    np.subtract(np.maximum(line[1:], line[:-1]), np.minimum(line[1:], line[:-1]), jumps.ravel()[1:])
    jumps[:, 0] = 0
    abrupt = jumps > step
    abrupt.ravel()[:-1] |= abrupt.ravel()[1:]
    level = (jumps <= 2) & bright
    if step >= _RAW_STEP:  # there a line at white is a specular echo that has clipped
        level &= grey < 255
    steady = sliding(level, np.minimum, 1, _LINE)

    # From here on there are few pixels to look at, so they go by their places in a padded frame.
    wide = pad_constant(grey, _RIM, _RIM)
    width, line = wide.shape[1], wide.ravel()
    around = (np.arange(-1, 2)[:, None] * width + np.arange(-1, 2)).ravel()

    def places(mask: np.ndarray) -> np.ndarray:
        rows, columns = np.divmod(np.flatnonzero(mask), mask.shape[1])
        return (rows + _RIM) * width + columns + _RIM

    seeds = places(abrupt & bright)
    seeds = seeds[line[seeds + around[:, None]].max(axis=0) - line[seeds] < 16]
    windows = np.arange(-5, 1)[:, None, None] + np.arange(6)[:, None]  # all that hold the seed
    seeds = seeds[line[seeds] - line[seeds + windows].min(axis=1).max(axis=0) > step]
    seeds = seeds if _has_stroke(wide, seeds) else seeds[:0]
    starts = places(steady)
    ends = line[starts + np.array([-3, 3])[:, None] * width].max(axis=0)
    starts = starts[line[starts] > ends + np.int16(40)]
    runs = starts + np.arange(_LINE)[:, None]
    seeds = np.append(seeds, runs[:, np.ptp(line[runs], axis=0) <= 3])
    if not seeds.size:
        return np.zeros(grey.shape, bool)

    # Follow each stroke at its own level, then take in its smoothed rim.
    height = pad_constant(grey - dilate(erode(grey, 2), 2), _RIM, _RIM).ravel()
    ink, front = np.zeros(line.shape, bool), seeds[height[seeds] > 12]
    levels = line[front]
    for _ in range(9):
        ink[front] = True
        near, levels = (front[:, None] + around).ravel(), levels.repeat(around.size)
        alike = ~ink[near] & (height[near] > 12) & (line[near] > levels - np.int16(20))
        front, first = np.unique(near[alike], return_index=True)
        levels = levels[alike][first]
    near = np.flatnonzero(ink)[:, None] + around
    ink[near[height[near] > step // 3]] = True
    ink[np.flatnonzero(ink)[:, None] + around] = True
    return ink.reshape(wide.shape)[_RIM:-_RIM, _RIM:-_RIM]


def _has_stroke(wide: np.ndarray, seeds: np.ndarray) -> bool:
    """Whether some seeds line up at one level. If none do, they are grains of speckle."""
    levels, width = np.zeros(wide.size, np.uint8), wide.shape[1]
    levels[seeds] = wide.ravel()[seeds]
    for stride in (width, width - 1, width + 1):
        line = levels[seeds + stride * np.arange(-3, 4)[:, None]].astype(np.int16)
        if ((np.abs(line - line[3]) < 20).sum(axis=0) >= 5).any():
            return True
    return False


def _abrupt_step(grey: np.ndarray, background: int) -> int:
    """A step between pixels side by side that this picture's tissue seldom takes."""
    rows = grey[:: max(grey.size // 12_000, 1)].astype(np.int16)
    here, there = rows[:, :-1], rows[:, 1:]
    steps, lower = np.abs(here - there), np.minimum(here, there)
    textured = (steps > 0) & (here != background) & (there != background)
    step = 48
    # On a linear scale, speckle is rougher where it is brighter.
    for chosen in (steps[textured], steps[textured & (lower > here.max() // 3)]):
        if chosen.size >= 50:
            usual, large = np.bincount(chosen).cumsum().searchsorted(chosen.size * _QUANTILES)
            step = max(step, int(6 * usual), int(2.5 * large))
    return min(step, 255)


def _bars(grey: np.ndarray, flat: np.ndarray) -> np.ndarray:
    """Grey bars: tall strips in which each row has one value."""
    rows, columns = _BAR
    starts = sliding((grey[:, 1:] == grey[:, :-1]) & ~flat[:, 1:], np.minimum, rows, columns - 1)
    if not starts.any():
        return flat
    bars = window_union(starts, rows, columns)
    # A picture of few lines, stretched sideways, looks like bars all over.
    return bars if np.count_nonzero(bars) < 0.25 * np.count_nonzero(~flat) else flat


def _tissue_blocks(
    grey: np.ndarray, blank: np.ndarray, drawn: np.ndarray, *, smooth: bool
) -> np.ndarray:
    """The large pieces of the picture, the islands between them, and soft islands anywhere."""
    from scipy import ndimage

    # Over 2 x 2 pixels, an echo climbs a fraction of its height and a drawn edge nearly all.
    high, low = sliding(grey, np.maximum, 2, 2), sliding(grey, np.minimum, 2, 2)
    steps = block_reduce(pad_constant(high - low, 1, 1)[1:, 1:], np.maximum, _BLOCK)
    tops, floors = block_reduce(grey, np.maximum, _BLOCK), block_reduce(grey, np.minimum, _BLOCK)
    busy = ~block_reduce(blank, np.minimum, _BLOCK)
    # Print close to the tissue must not join it.
    paper = (floors == 0) | (floors == dilate(floors * (tops == floors), 2))
    printed = (steps > 32) & (steps > 0.8 * (tops - floors))
    crisp = busy & paper & (printed | (tops == floors)) & smooth
    pieces, count = ndimage.label(busy & ~crisp)

    radius = max(min(grey.shape) // (40 * _BLOCK), 2)
    cores = erode(~block_reduce(blank | drawn, np.maximum, _BLOCK) & ~crisp, radius)
    sizes = np.bincount(pieces[cores], minlength=count + 1)
    spectra = _spectra(ndimage.find_objects(pieces), sizes, drawn)
    sizes[spectra] = 0
    large = sizes >= max(sizes.max() / 5, 1)
    islands = np.flatnonzero((pieces > 0) & ~large[pieces])

    def largest(values: np.ndarray) -> np.ndarray:
        result = np.zeros(count + 1, np.uint8)
        np.maximum.at(result, pieces.flat[islands], values.flat[islands])
        return result.astype(int)

    darkest = 255 - largest(~erode(floors, 1))
    soft = (largest(dilate(steps, 1)) < 0.55 * (largest(tops) - darkest)) & (darkest <= BLACK)
    within = _hull(large[pieces])
    tissue = large | soft | (largest(~within) == 0)
    tissue[[0, *spectra]] = False
    return tissue[pieces] | (crisp & (within | dilate(tissue[pieces], 1)))


def _spectra(boxes: list[tuple[slice, slice]], sizes: np.ndarray, drawn: np.ndarray) -> list[int]:
    """Doppler spectra: wide pieces on a drawn baseline, with a piece of tissue above them."""
    solid = [box for box, size in zip(boxes, sizes[1:], strict=True) if size]
    found = []
    for label, (rows, columns) in enumerate(boxes, 1):
        wide = columns.stop - columns.start > 2 * (rows.stop - rows.start)
        if sizes[label] and wide and any(above.stop <= rows.start for above, _ in solid):
            part = drawn[
                max(rows.start - 1, 0) * _BLOCK : (rows.stop + 1) * _BLOCK,
                columns.start * _BLOCK : columns.stop * _BLOCK,
            ]
            if part.mean(axis=1).max() > 0.8:
                found.append(label)
    return found


def _hull(mask: np.ndarray) -> np.ndarray:
    """True wherever the mask lies on both sides, along either axis."""

    def between(lines: np.ndarray) -> np.ndarray:
        return np.maximum.accumulate(lines) & np.maximum.accumulate(lines[::-1])[::-1]

    return between(mask) | between(mask.T).T
