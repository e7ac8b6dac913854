"""A pool of simulated pairs. Simulating a crop costs more than training on it, so it is reused."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np

from unspeckle.core.files import atomic
from unspeckle.core.options import Range
from unspeckle.core.progress import progress_bar
from unspeckle.core.scales import as_bytes
from unspeckle.core.scan import TASKS, Modality
from unspeckle.core.threads import in_threads
from unspeckle.io.grey import read_pictures
from unspeckle.simulate import anatomy_map, simulate
from unspeckle.train.data.pairs import EVENLY, Pairs, TaskShares

HELD_OUT = 48


@dataclass(frozen=True)
class Simulated:
    """One ``[[simulated]]`` table."""

    modality: Modality
    share: Annotated[float, Range(1e-6, 1e6)] = 1.0
    scenes: Annotated[int, Range(1, 10**7)] = 2000
    task_shares: TaskShares = EVENLY
    """Multiply those of the recipe."""
    anatomy: tuple[str, ...] = ()
    """Patterns of real scans under the data folder, to simulate on."""


def simulated_pairs(
    settings: Simulated, anatomy_files: list[Path], *, side: int, seed: list[int], cache: Path
) -> Pairs:
    if not cache.exists():
        with atomic(cache) as partial:
            shape = (HELD_OUT + settings.scenes, 1 + len(TASKS), side, side)
            pool = np.lib.format.open_memmap(partial, "w+", np.uint8, shape)
            _fill(pool, settings.modality, anatomy_files, seed)
            pool.flush()
            del pool
    held_out, training = np.split(np.asarray(np.load(cache, mmap_mode="r")), [HELD_OUT])
    return Pairs(training, held_out, TASKS, settings.modality, settings.task_shares)


def _fill(pool: np.ndarray, modality: Modality, anatomy_files: list[Path], seed: list[int]) -> None:
    anatomy: list[np.ndarray] = []

    def scene(number: int) -> None:
        rng = np.random.default_rng([*seed, number])
        real = anatomy if number >= HELD_OUT else ()  # held-out scenes share no subject
        pool[number] = as_bytes(
            np.array(simulate(rng, modality=modality, shape=pool.shape[2:], anatomy=real))
        )

    pictures = [picture for path in anatomy_files for picture in read_pictures(path)]
    with progress_bar() as bar:
        anatomy += in_threads(lambda picture: anatomy_map(picture, modality), pictures)
        scenes = in_threads(scene, range(len(pool)))
        for _ in bar.track(scenes, len(pool), description=f"Simulating {modality}"):
            pass
