"""Erased: how much of a structure's contrast outlasts a method.

Each scan is restored with and without the structures, in the same speckle, so the difference
between the two results is what the method left of them.
"""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage, signal, stats

from fidelity_study.scans import SCANNERS, SEED, SIDE, Method, Picture, RealScans, simulated
from unspeckle.display.scales import as_bytes
from unspeckle.filters.noise import estimate_noise

DETECTABLE = 5.0  # the Rose criterion
_CELL = SIDE // 4


class Kind(NamedTuple):
    sizes: tuple[int, ...]
    """Diameters or thicknesses in pixels."""
    contrasts: tuple[int, ...]
    """Decibels."""


KINDS = {
    "lesion": Kind((4, 8, 14, 24), (-12, -6, 6, 12)),
    "fluid pocket": Kind((3, 5, 8, 12), (-36, -24, -18, -12)),
    "thin layer": Kind((1, 2, 4, 8), (-12, -6, 6, 12)),
    "point": Kind((1, 1, 1, 1), (10, 15, 20, 25)),
}


class Target(NamedTuple):
    source: str
    """The simulated scanner or the set of real scans."""
    kind: str
    size: int
    contrast: int
    detectability: float
    before: float
    """Its contrast in the input, in decibels; positive whether it is bright or dark."""
    after: float = np.nan


class Trial(NamedTuple):
    """One scan, and copies of it that hold each kind of structure."""

    plain: Picture
    marked: list[tuple[Picture, list[tuple[Target, tuple[slice, slice], np.ndarray]]]]
    """With each target, its cell and the weights that measure its contrast there."""


def trials(repeats: int, real: RealScans | None) -> Iterator[Trial]:
    for repeat in range(repeats):
        beds = real.beds(repeat) if real else {}
        for source in (*SCANNERS, *beds):
            plain, even = (beds[source], None) if source in beds else simulated(source, (0, repeat))
            marked = []
            for kind in KINDS:
                drawing, places = _layout(kind, repeat)
                if even is None:
                    picture = _inserted(plain, kind, drawing)
                    expected = picture.db - plain.db
                else:
                    points = np.where(drawing, 10 ** (drawing / 20), 0)
                    maps = (None, points) if kind == "point" else (drawing, None)
                    picture, answer = simulated(source, (0, repeat), *maps)
                    expected = answer.db - even.db
                targets = []
                for size, contrast, cell in places:
                    change = np.sign(contrast) * expected[cell]
                    if change.max() > 0:  # a dark structure cannot go below the noise floor
                        mask = change >= change.max() / 2
                        # Only the core, so that a softer edge does not count as lost contrast.
                        depth = ndimage.distance_transform_edt(mask)
                        core = depth > depth.max() / 2
                        weights = np.sign(contrast) * core / core.sum()
                        before = float((weights * (picture.db - plain.db)[cell]).sum())
                        clarity = change[mask].mean() / _clutter(plain, mask)
                        target = Target(source, kind, size, contrast, clarity, before)
                        targets.append((target, cell, weights))
                marked.append((picture, targets))
            yield Trial(plain, marked)


def measure(method: Method, made: Iterable[Trial]) -> list[Target]:
    found = []
    for trial in made:
        plain = trial.plain.after(method).db
        for picture, targets in trial.marked:
            left = picture.after(method).db - plain
            found += [t._replace(after=float((w * left[cell]).sum())) for t, cell, w in targets]
    return found


def kept(targets: list[Target]) -> float:
    """The share of their contrast that a group of targets keeps."""
    before = sum(target.before for target in targets)
    return sum(target.after for target in targets) / before if before else np.nan


def _layout(
    kind: str, repeat: int
) -> tuple[np.ndarray, list[tuple[int, int, tuple[slice, slice]]]]:
    """Every size at every contrast, shuffled over a grid of cells, in decibels."""
    rng = np.random.default_rng([SEED, list(KINDS).index(kind), repeat])
    drawing, places = np.zeros((SIDE, SIDE)), []
    for place, (size, contrast) in zip(rng.permutation(16), product(*KINDS[kind]), strict=True):
        top, left = (_CELL * n for n in divmod(int(place), 4))
        cell = np.s_[top : top + _CELL, left : left + _CELL]
        centre = _CELL // 2 + rng.integers(-2, 3, 2) + (size + 1) % 2 / 2
        down, across = np.indices((_CELL, _CELL)) - centre[:, None, None]
        if kind == "thin layer":
            inside = (abs(down) < size / 2) & (abs(across) < _CELL / 3)
        else:
            inside = np.hypot(down, across) <= size / 2
        drawing[cell] = contrast * inside
        places.append((size, contrast, cell))
    return drawing, places


def _inserted(plain: Picture, kind: str, drawing: np.ndarray) -> Picture:
    """A real scan with structures in it, blurred to the size of its own speckle."""
    # Where the scanner has smoothed the speckle, the estimate reads tissue's texture as grain.
    grain = np.minimum(estimate_noise(plain.pixels / np.float32(255)).grain, (2, 3))
    local = ndimage.gaussian_filter(plain.db, 4)
    # Speckle's correlation falls with lag as the power of the point-spread function does.
    spread = grain / np.sqrt(np.log(4))
    if kind == "point":  # its power adds to the speckle's
        impulse = ndimage.gaussian_filter(np.pad([[1.0]], 30), spread).max()
        power = ndimage.gaussian_filter(np.where(drawing, 10 ** (drawing / 10), 0), spread)
        db = 10 * np.log10(10 ** (plain.db / 10) + 10 ** (local / 10) * power / impulse)
    else:  # it scales the speckle, down to the darkest that the scan shows anywhere
        change = 10 * np.log10(ndimage.gaussian_filter(10 ** (drawing / 10), spread))
        floor = np.quantile(local, 0.02) if plain.modality == "oct" else 0
        db = plain.db + np.maximum(change, np.minimum(floor - local, 0))
    return plain._replace(pixels=as_bytes(db / plain.range_db))


def _clutter(plain: Picture, mask: np.ndarray) -> float:
    """How much the contrast of this shape against its surround varies over the unmarked scan."""
    ring = ndimage.maximum_filter(mask, 17) & ~ndimage.maximum_filter(mask, 5)
    template = (mask / mask.sum() - ring / max(ring.sum(), 1))[
        ndimage.find_objects((mask | ring).astype(int))[0]
    ]
    responses = signal.fftconvolve(plain.db, template, "valid")
    return float(stats.median_abs_deviation(responses[::2, ::2], axis=None, scale="normal"))
