"""Random crops that are flipped, scaled, rotated and bent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy import ndimage

from unspeckle.core.settings import Range
from unspeckle.simulate.sampling import log_uniform, smooth_field
from unspeckle.train.data.pairs import random_crop, unit

Examples = Sequence[np.ndarray] | np.ndarray

# Pixels over which a bend changes direction.
_BEND_LENGTH = 48
_SPLINE_MARGIN = 4


@dataclass(frozen=True)
class Augment:
    """The ``[augment]`` table. Every crop is also mirrored half the time."""

    degrees: Annotated[float, Range(0, 180)] = 0.0
    """Largest rotation."""
    zoom: Annotated[float, Range(1, 4)] = 1.0
    """Largest factor by which a crop is enlarged or shrunk."""
    bend: Annotated[float, Range(0, 12)] = 0.0
    """Deviation of a smooth non-rigid displacement, in pixels."""
    turns: Annotated[float, Range(0, 1)] = 0.0
    """Share of the crops that face any of the four ways."""


def augmented_crop(
    rng: np.random.Generator, pictures: np.ndarray, side: int, augment: Augment
) -> np.ndarray:
    """The same warped square of each of (pictures, depth, lateral), as float32 from 0 to 1."""
    crop = _warped_crop(rng, pictures, side, augment)
    if augment.turns and rng.random() < augment.turns:
        return np.rot90(crop, int(rng.integers(4)), axes=(1, 2))
    return crop


def _warped_crop(
    rng: np.random.Generator, pictures: np.ndarray, side: int, augment: Augment
) -> np.ndarray:
    if (augment.degrees, augment.zoom, augment.bend) == (0, 1, 0):
        return unit(random_crop(rng, pictures, side))
    angle = np.radians(rng.uniform(-augment.degrees, augment.degrees))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    turn *= log_uniform(rng, 1 / augment.zoom, augment.zoom) * np.array([1, rng.choice([-1, 1])])
    places = np.tensordot(turn, np.indices((side, side)) - (side - 1) / 2, 1)
    for axis in places if augment.bend else ():
        axis += augment.bend * smooth_field(rng, (side, side), (_BEND_LENGTH, _BEND_LENGTH))
    places -= places.min(axis=(1, 2), keepdims=True)

    # A crop stays inside the picture if it can; otherwise the picture is mirrored at its border.
    spans = places.max(axis=(1, 2))
    corner = (np.array(pictures.shape[1:]) - 1 - spans) * rng.random(2)
    top, left = first = np.maximum(corner - _SPLINE_MARGIN, 0).astype(int)
    bottom, right = np.ceil(corner + spans + _SPLINE_MARGIN).astype(int)
    places += (corner - first)[:, None, None]
    # Cubic, since linear interpolation would blur the speckle that is being learned.
    warped = [
        ndimage.map_coordinates(picture, places, order=3, mode="mirror")
        for picture in unit(pictures[:, top:bottom, left:right])
    ]
    return np.clip(warped, 0, 1)


def draw_crops(
    rng: np.random.Generator, examples: Examples, count: int, side: int, augment: Augment
) -> np.ndarray:
    """(count, pictures, side, side) from examples drawn at random."""
    drawn = rng.integers(len(examples), size=count)
    return np.array([augmented_crop(rng, examples[n], side, augment) for n in drawn])
