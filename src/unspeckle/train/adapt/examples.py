"""Pairs made by adding a scanner's speckle to clean anatomy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unspeckle.core.scan import Modality
from unspeckle.simulate import Scanner, display, speckle
from unspeckle.simulate.grid import BeamGrid
from unspeckle.simulate.tissue import random_tissue
from unspeckle.train.adapt.speckle import SpeckleModel
from unspeckle.train.data.pairs import random_crop

_SCENE = 160


@dataclass(frozen=True, eq=False)
class Resynthesised(Sequence[np.ndarray]):
    """As many crops as are asked for, each with new speckle: an input, then its answers."""

    anatomy: Sequence[np.ndarray]
    """Each is (1 + tasks, depth, lateral): the share of speckle, then the answers, clean first."""
    noise: SpeckleModel
    side: int

    def __len__(self) -> int:
        return 2**30

    def __getitem__(self, index: Any) -> Any:
        rng = np.random.default_rng(index)
        source = self.anatomy[int(rng.integers(len(self.anatomy)))]
        # Much of a scan is background, which is quickly learnt.
        crops = [random_crop(rng, source, self.side) for _ in range(2)]
        tissue, clean, *others = max(crops, key=lambda crop: (crop[0] * crop[1]).mean())
        return np.array([(clean + tissue * self.noise.on(rng, clean)).clip(0, 1), clean, *others])


def simulated_anatomy(
    rng: np.random.Generator, modality: Modality, grain: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """A clean scene at a scanner's resolution, between its darkest and brightest ``levels``.

    It has the sharp edges and small reflectors that the scanner's own restored frames have lost.
    Returns (2, depth, lateral): the share of each pixel's echo that is speckle, and the scene.
    """
    down, across = np.clip(grain, 0.5, 5)
    scanner = Scanner(psf=(down, across), range_db=50, noise_db=2, brightest_db=48)
    beams = BeamGrid(scanner, (_SCENE, _SCENE))
    echoes, _ = speckle.image(rng, random_tissue(rng, modality, beams.grid), scanner)
    _, clean = display.speckled_and_clean(echoes, scanner)
    low, high = levels
    clean = np.minimum(low + (high - low) * clean * rng.uniform(0.9, 1.25), 1)
    return beams.convert(np.array([echoes.diffuse_fraction, clean], np.float32))
