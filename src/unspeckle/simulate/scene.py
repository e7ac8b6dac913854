"""One simulated scan with its known answers."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from unspeckle.core.scan import MODALITIES, Modality
from unspeckle.core.settings import choose
from unspeckle.simulate import display, speckle
from unspeckle.simulate.grid import BeamGrid
from unspeckle.simulate.sampling import Shape
from unspeckle.simulate.scanner import Scanner, random_scanner
from unspeckle.simulate.tissue import Tissue, random_tissue


class Simulation(NamedTuple):
    """Display-scale float32 pictures from 0 to 1: an input, then the answer to each task."""

    noisy: np.ndarray
    clean: np.ndarray
    deconvolved: np.ndarray
    deconvolved_clean: np.ndarray


def simulate(
    rng: np.random.Generator,
    *,
    modality: Modality = "us",
    shape: Shape = (512, 512),
    scanner: Scanner | None = None,
    tissue: Callable[[Shape], Tissue] | None = None,
    anatomy: Sequence[np.ndarray] = (),
) -> Simulation:
    """Scan a tissue.

    Parameters
    ----------
    shape : (depth, lateral) of the pictures.
    scanner : drawn at random for the modality if not given.
    tissue : makes the tissue for a beam grid of the given shape; random if not given.
        The grid is larger than the picture: see ``BeamGrid``.
    anatomy : maps from ``anatomy_map``, which random tissue draws on.
    """
    choose("modality", modality, MODALITIES)
    scanner = scanner or random_scanner(rng, modality)
    beams = BeamGrid(scanner, shape)
    grid = beams.grid
    scanned = tissue(grid) if tissue else random_tissue(rng, modality, grid, anatomy)
    imagings = speckle.image(rng, scanned, scanner)
    pictures = np.concatenate([display.speckled_and_clean(e, scanner) for e in imagings])
    pictures = beams.convert(display.post_process(pictures, scanner))
    if scanner.graphics:
        pictures = display.burn_in(rng, pictures)
    noisy, *answers = pictures.astype(np.float32)
    return Simulation(display.stored(noisy, scanner.jpeg_quality), *answers)
