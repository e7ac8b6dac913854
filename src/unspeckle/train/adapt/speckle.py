"""A scanner's speckle, measured on its raw frames and then made afresh."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from unspeckle.filters.noise import estimate_noise
from unspeckle.train.adapt.scans import Frame
from unspeckle.train.adapt.texture import SIDE, speckle_like

_BANDS = 24
_SHARES = (np.arange(256) + 0.5) / 256
# In grains. Anatomy mostly runs across, so a blur that way leaves little of it behind.
_WIDE = np.array([1.0, 4.0])


@dataclass(frozen=True, eq=False)
class SpeckleModel:
    deviations: np.ndarray
    """(256, 256): what speckle of each rank adds to each clean level."""
    textures: np.ndarray
    """Squares of normal scores. Dark parts show the receiver's noise, and bright parts echoes."""
    weights: np.ndarray
    """(textures, 256): how they mix at each clean level."""

    def on(self, rng: np.random.Generator, clean: np.ndarray) -> np.ndarray:
        """Speckle to add to a (depth, lateral) picture."""
        rows, columns = (rng.integers(SIDE) + np.arange(size) for size in clean.shape)
        textures = self.textures.take(rows, 1, mode="wrap").take(columns, 2, mode="wrap")
        levels = (255 * clean.clip(0, 1) + 0.5).astype(np.uint8)
        scores = (textures * self.weights.take(levels, 1)).sum(axis=0)
        return self.deviations[levels, (255.99 * special.ndtr(scores)).astype(np.uint8)]


def psf_width(frames: Sequence[Frame]) -> np.ndarray:
    """About the deviation of the point-spread function, in pixels along (depth, lateral)."""
    some = frames[:: len(frames) // 8 + 1]
    lags = [estimate_noise(frame.shown * frame.tissue).grain for frame in some]
    # Speckle's correlation falls with lag as the power of the point-spread function does.
    return np.maximum(np.median(lags, axis=0) / np.sqrt(np.log(4)), 0.6)


def fit_speckle(
    rng: np.random.Generator,
    frames: Sequence[Frame],
    clean: Sequence[np.ndarray],
    grain: np.ndarray,
) -> SpeckleModel:
    """From raw frames and rough estimates of them without speckle.

    An estimate may have kept the coarser speckle, so it only says where the anatomy is flat.
    There, speckle is what a wide blur removes.
    """

    def blurred(picture: np.ndarray, grains: np.ndarray) -> np.ndarray:
        return ndimage.gaussian_filter(picture, grains * grain, truncate=3)

    def as_measured(picture: np.ndarray) -> np.ndarray:
        return picture - blurred(picture, _WIDE)

    def roughness(estimate: np.ndarray, wide: np.ndarray, tissue: np.ndarray) -> np.ndarray:
        detail = blurred(estimate - wide, np.array([1.5, 2.0]))
        rough = ndimage.uniform_filter(detail**2, (8 * grain).astype(int) + 5)
        return np.where(tissue, rough, np.inf)

    def joined(pictures: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate([picture.ravel() for picture in pictures])

    def parted(values: np.ndarray) -> list[np.ndarray]:
        parts = np.split(values, np.cumsum([frame.shown.size for frame in frames])[:-1])
        return [part.reshape(f.shown.shape) for part, f in zip(parts, frames, strict=True)]

    wide = [blurred(estimate, _WIDE) for estimate in clean]
    rough = joined(list(map(roughness, clean, wide, (frame.tissue for frame in frames))))
    level = joined(wide)
    residual = joined([as_measured(frame.shown) for frame in frames])
    scores, flat, deviations = _distributions(level, residual, rough, grain)

    # Receiver noise shows only near the darkest level. Each zone needs pixels to measure.
    least, low, high, most = np.quantile(level[flat], [0.02, 0.12, 0.8, 0.98])
    floor, middle = np.clip(least + (most - least) * np.array([0.12, 0.45]), low, high)
    zones = flat & (level <= floor), flat & (level >= middle)
    radius = (5 * grain).astype(int) + 2
    textures = [
        speckle_like(rng, list(zip(parted(scores), parted(zone), strict=True)), radius, as_measured)
        for zone in zones
    ]
    centres = [level[zones[0]].mean(), middle + 1e-3]
    bright = np.interp(np.linspace(0, 1, 256), centres, [0, 1])
    weights = np.sqrt([1 - bright, bright], dtype=np.float32)
    # The wide blur took some of the speckle with it.
    deviations /= np.mean([as_measured(texture).std() for texture in textures])
    return SpeckleModel(deviations.astype(np.float32), np.array(textures), weights)


def _distributions(
    level: np.ndarray, residual: np.ndarray, rough: np.ndarray, grain: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Normal scores, the flatter half of each band of brightness, and ``Noise.deviations``."""
    scores, flat = np.zeros_like(residual), np.zeros(len(level), bool)
    bands = np.where(np.isfinite(rough), level * (_BANDS - 1e-3), -1).astype(np.int8)
    enough = min(500 * grain.prod() + 1500, np.count_nonzero(bands >= 0) / _BANDS)
    centres, tables = [], []
    for band in range(_BANDS):
        (members,) = np.nonzero(bands == band)
        if len(members) >= enough:
            chosen = members[rough[members] <= np.median(rough[members])]
            table = np.quantile(residual[chosen], _SHARES)
            scores[chosen] = np.interp(residual[chosen], table, special.ndtri(_SHARES))
            flat[chosen] = True
            centres.append(level[chosen].mean())
            tables.append(table - table.mean())
    levels = np.linspace(0, 1, 256)
    deviations = [np.interp(levels, centres, rank) for rank in np.transpose(tables)]
    return scores, flat, np.transpose(deviations)
