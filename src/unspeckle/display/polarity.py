"""Whether a picture is black on white.

Echoes are lopsided in several ways: most tissue is dim and a little is bright, fluid is smoother
than tissue, and raw speckle has narrow nulls but broad peaks. No one cue holds in every scan, so a
small network weighs them. ``unspeckle.train.polarity`` fits it.
"""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

WEIGHTS = Path(__file__).with_name("polarity.json")
ODD_CUES = 9
"""The first cues change sign when a picture is reversed, and the rest stay as they are."""

_PATCHES, _SIDE = 9, 14


def reversal_logit(
    pictures: Sequence[np.ndarray], tissue: Sequence[np.ndarray], grain: tuple[float, float]
) -> float | None:
    """The log odds that frames of one recording are black on white; None if too small to tell.

    ``pictures`` and ``tissue`` are (depth, lateral), and ``grain`` is from ``measure_grain``.
    """
    found = cues(pictures, tissue, grain)
    if found is None:
        return None
    first, bias, last = _weights()
    opposite = np.r_[-found[:ODD_CUES], found[ODD_CUES:]]
    ours, theirs = np.maximum(np.array([found, opposite]) @ first + bias, 0) @ last
    return float(ours - theirs)


@cache
def _weights() -> list[np.ndarray]:
    return [np.array(part) for part in json.loads(WEIGHTS.read_bytes())]


def cues(
    pictures: Sequence[np.ndarray], tissue: Sequence[np.ndarray], grain: tuple[float, float]
) -> np.ndarray | None:
    """From patches all over the tissue, at one pixel to a grain. None if there are too few."""
    count = max(round(_PATCHES / len(pictures) ** 0.5), 3) + 2
    places = []
    for size, step in zip(pictures[0].shape, grain, strict=True):
        if size < 2 * _SIDE * step:
            return None
        starts = np.linspace(0, size - 1 - (_SIDE - 1) * step, count)
        places.append((starts[:, None] + np.arange(_SIDE) * step).round().astype(int).ravel())

    def cut(frames: Sequence[np.ndarray]) -> np.ndarray:
        """(side, side, patches), so that each pixel of all patches is one block of memory."""
        grids = np.array([frame[places[0]].take(places[1], 1) for frame in frames])
        grids = grids.reshape(-1, count, _SIDE, count, _SIDE).transpose(2, 4, 0, 1, 3)
        return grids.reshape(_SIDE, _SIDE, -1)

    inside = cut(tissue).mean(axis=(0, 1)) > 0.9
    patches = cut(pictures).compress(inside, axis=2)
    if inside.sum() < 6:
        return None
    values = np.sort(patches[::2, ::2], axis=None)
    low, *quantiles, high = values[
        (np.array([0.005, 0.1, 0.5, 0.9, 0.995]) * values.size).astype(int)
    ]
    if high <= low:
        return None
    patches = (patches - low) / (high - low)
    dim, median, bright = (np.array(quantiles) - low) / (high - low) - 0.5

    def around(values: np.ndarray, lag: int) -> np.ndarray:
        """The mean of the four pixels ``lag`` away, in the middle of each patch."""
        middle = slice(3, _SIDE - 3)
        before, after = (slice(3 + step, _SIDE - 3 + step) for step in (-lag, lag))
        total = values[before, middle] + values[after, middle] + values[middle, before]
        return (total + values[middle, after]) / 4

    def unit(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size = np.sqrt((values**2).mean(axis=(0, 1))) + 0.004
        return values / size, size

    centre, near, far = patches[3:-3, 3:-3], around(patches, 1), around(patches, 3)
    levels = patches.mean(axis=(0, 1))
    (fine, roughness), (coarse, contrast) = unit(centre - near), unit(near - far)
    whole, _ = unit(patches - levels)
    darkness = (levels.mean() - levels) / (levels.std() + 0.02)
    return np.array(
        [
            4 * median,
            2 * (dim + bright),
            *(5 * (each * np.abs(each)).mean() for each in (fine, coarse, whole)),
            5 * (np.abs(fine) * whole[3:-3, 3:-3]).mean(),
            *(2 * (np.log(each) * darkness).mean() for each in (roughness, contrast)),
            4 * (darkness * np.abs(darkness)).mean(),
            np.log(roughness).mean() + 3.5,
            np.log(contrast).mean() + 3.5,
            10 * levels.std() - 1,
        ]
    )
