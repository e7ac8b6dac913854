"""Simulated delay-and-sum pictures for unpaired training.

A critic compares whole domains, so it learns from what is common in them. These scanners vary
less than those of ``random_scanner``, which keeps the domains apart, and point reflectors are
far more frequent, so that a generator which dims them is caught. They stay below white, since
a clipped peak is made smaller by dimming it and not by narrowing it.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np

from unspeckle.core.settings import Range
from unspeckle.core.threads import in_threads
from unspeckle.display.scales import as_bytes
from unspeckle.io.outputs import atomic
from unspeckle.simulate import Scanner, Tissue, simulate
from unspeckle.simulate.sampling import Shape, log_uniform, sometimes
from unspeckle.simulate.tissue import random_tissue


@dataclass(frozen=True)
class Phantoms:
    """The ``[simulated]`` table of an unpaired recipe."""

    scenes: Annotated[int, Range(20, 10**6)] = 1200
    points: Annotated[float, Range(0, 100)] = 10.0
    """Mean number of reflectors added to each 100 x 100 pixels."""


def phantom_pool(settings: Phantoms, side: int, seed: int, cache: Path) -> np.ndarray:
    """uint8 (scenes, 1 + tasks, side, side): each input, then its answer to each of ``TASKS``."""

    def scene(number: int) -> np.ndarray:
        rng = np.random.default_rng([seed, number])
        tissue = partial(_tissue, rng, settings.points)
        pictures = simulate(rng, shape=(side, side), scanner=_scanner(rng), tissue=tissue)
        return as_bytes(np.array(pictures))

    if not cache.exists():
        pool = np.array(list(in_threads(scene, range(settings.scenes))))
        with atomic(cache) as unfinished, unfinished.open("wb") as file:
            np.save(file, pool)
    return np.load(cache)


def _scanner(rng: np.random.Generator) -> Scanner:
    axial, range_db = log_uniform(rng, 1.1, 2.3), rng.uniform(50, 70)
    return Scanner(
        psf=(axial, axial * log_uniform(rng, 0.9, 1.8)),
        ringing=sometimes(rng, 0.7, 0, 0.7),
        looks=int(rng.choice([1, 1, 1, 2])),
        range_db=range_db,
        noise_db=rng.uniform(-0.15, 0.05) * range_db,
        brightest_db=range_db - rng.uniform(14, 28),  # leaves room for the reflectors' peaks
    )


def _tissue(rng: np.random.Generator, points: float, shape: Shape) -> Tissue:
    tissue = random_tissue(rng, "us", shape)
    count = rng.poisson(points * tissue.points.size / 100**2)
    phases = rng.uniform(0, 2 * np.pi, count)
    rows, columns = rng.integers(0, shape, (count, 2)).T
    tissue.points[rows, columns] += 10 ** (rng.uniform(15, 25, count) / 20) * np.exp(1j * phases)
    return tissue
