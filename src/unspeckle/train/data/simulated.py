"""A pool of simulated pairs. Simulating a crop costs more than training on it, so it is reused."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np

from unspeckle.core.scan import TASKS, Modality, Scan
from unspeckle.core.settings import Range
from unspeckle.core.terminal import progress_bar
from unspeckle.core.threads import in_threads
from unspeckle.display.calibration import STANDARD_BRIGHT, Form
from unspeckle.display.fitting import Overrides, calibrate
from unspeckle.display.scales import as_bytes
from unspeckle.io.outputs import atomic
from unspeckle.simulate import Tissue, anatomy_map, random_scanner, simulate
from unspeckle.simulate.sampling import Shape, log_uniform
from unspeckle.simulate.tissue import random_tissue, slanted_tissue
from unspeckle.train.data.pairs import EVENLY, Pairs, Source, TaskShares, random_crop
from unspeckle.train.data.prepared import in_form, with_room
from unspeckle.workflows.pictures import read_pictures

HELD_OUT = 48
_MOST_SHRINKING = 2.5


@dataclass(frozen=True)
class Simulated(Source):
    """One ``[[simulated]]`` table."""

    modality: Modality
    scenes: Annotated[int, Range(1, 10**7)] = 2000
    task_shares: TaskShares = EVENLY
    """Multiply those of the recipe."""
    anatomy: tuple[str, ...] = ()
    """Patterns of real scans under the data folder, to simulate on."""


def simulated_pairs(
    settings: Simulated,
    anatomy_files: list[Path],
    *,
    form: Form,
    side: int,
    seed: list[int],
    cache: Path,
) -> Pairs:
    if not cache.exists():
        with atomic(cache) as partial:
            shape = (HELD_OUT + settings.scenes, 1 + len(TASKS), side, side)
            dtype = np.float16 if form == "standard" else np.uint8
            pool = np.lib.format.open_memmap(partial, "w+", dtype, shape)
            _fill(pool, form, settings.modality, anatomy_files, seed)
            pool.flush()
            del pool
    held_out, training = np.split(np.asarray(np.load(cache, mmap_mode="r")), [HELD_OUT])
    return Pairs(training, held_out, TASKS, settings.modality, settings.task_shares)


def _fill(
    pool: np.ndarray, form: Form, modality: Modality, anatomy_files: list[Path], seed: list[int]
) -> None:
    anatomy: list[np.ndarray] = []

    def scene(number: int) -> None:
        rng = np.random.default_rng([*seed, number])
        real = anatomy if number >= HELD_OUT else ()  # held-out scenes share no subject
        if form == "standard":
            pool[number] = _standard_scene(rng, modality, pool.shape[2], real)
        else:
            pictures = simulate(rng, modality=modality, shape=pool.shape[2:], anatomy=real)
            pool[number] = as_bytes(np.array(pictures))

    pictures = [picture for path in anatomy_files for picture in read_pictures(path)]
    with progress_bar() as bar:
        anatomy += in_threads(lambda picture: anatomy_map(picture, modality), pictures)
        scenes = in_threads(scene, range(len(pool)))
        for _ in bar.track(scenes, len(pool), description=f"Simulating {modality}"):
            pass


def _standard_scene(
    rng: np.random.Generator, modality: Modality, side: int, anatomy: Sequence[np.ndarray]
) -> np.ndarray:
    """(1 + tasks, side, side), calibrated as ``restore`` would, as a part of a larger scan."""
    scanner = random_scanner(rng, modality)
    if rng.random() < 0.12 and not scanner.linear_power:  # decibels whose nulls nothing has clipped
        more = rng.uniform(8, 25)
        levels = {n: getattr(scanner, n) + more for n in ("range_db", "noise_db", "brightest_db")}
        scanner = replace(scanner, **levels)
    # Room for the shrinking. Coarser grains are left partly unshrunk, as a poor estimate would.
    expected = 0.8 * np.hypot(scanner.psf, 1.5 * np.array(scanner.blur)) * scanner.zoom
    depth, width = (side * expected.clip(1, _MOST_SHRINKING)).astype(int).tolist()
    slanted = rng.random() < 0.15

    def tissue(shape: Shape) -> Tissue:
        return (slanted_tissue if slanted else random_tissue)(rng, modality, shape, anatomy)

    noisy, *answers = simulate(
        rng, modality=modality, shape=(depth, width), scanner=scanner, tissue=tissue
    )
    # The rest of the scan may hold darker and brighter tissue than this part.
    low, high = np.quantile(noisy[::2, ::2], [0.001, 0.995])
    low += (min(scanner.black, low) - low) * min(rng.uniform(0, 2), 1)
    high += (max(0.95 * scanner.white, high) - high) * min(rng.uniform(-0.3, 2), 1)
    white = low + max(high - low, 0.15) * log_uniform(rng, 0.8, 1.15) / STANDARD_BRIGHT
    stated = Overrides((low, white), "white-on-black", whole_frame=not scanner.graphics)
    found = calibrate(Scan(noisy[None]), "standard", stated)
    grain = tuple(np.multiply(found.grain, log_uniform(rng, 0.8, 1.12)))
    found = with_room(replace(found, grain=grain, box=None), noisy.shape, side)
    view = found.view(noisy)
    if not scanner.graphics:  # a deconvolved answer reaches into what is black in the input
        view = view._replace(shown=found.window.to_display(noisy), tissue=view.tissue | True)
    return random_crop(rng, in_form(found, view, answers)[1:], side)
