"""One simulated scan with its ground truth."""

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
    """A simulated scan, and the ground truth for each task.

    All are (depth, lateral) float32 on the display scale, 0 to 1.

    Attributes
    ----------
    noisy : ndarray
        The scan as it would be stored, in 256 levels.
    clean : ndarray
        Its expected value, with no speckle: the target of "despeckle".
    deconvolved : ndarray
        The same scatterers under a narrower point-spread function: the target of "deconvolve".
    deconvolved_clean : ndarray
        The expected value of that: the target of "both".

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.simulate import Scanner, simulate
    >>> scan = simulate(np.random.default_rng(0), shape=(96, 96), scanner=Scanner())
    >>> assert abs(scan.noisy.mean() - scan.clean.mean()) < 0.02  # speckle adds no brightness
    """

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
    """Simulate a B-mode or OCT scan of a tissue, with its ground truth.

    Parameters
    ----------
    rng : numpy.random.Generator
        The source of all randomness.
    modality : {"us", "oct"}
        The kind of random scanner and tissue.
    shape : (int, int)
        The (depth, lateral) size of the pictures, in pixels.
    scanner : Scanner, optional
        If not given, one from ``random_scanner``.
    tissue : callable, optional
        Takes the shape of the beam grid and returns a ``Tissue`` of that shape. The grid covers
        the picture with a margin. If not given, the tissue is random.
    anatomy : sequence of (depth, lateral) float32
        Maps from ``anatomy_map``, of which random tissue uses patches.

    Returns
    -------
    Simulation
        Four float32 pictures of ``shape`` on the display scale, 0 to 1.

    Examples
    --------
    Uniform tissue is speckled in the scan, and flat in the ground truth.

    >>> import numpy as np
    >>> from unspeckle.simulate import Scanner, Tissue, simulate
    >>> def uniform(grid):
    ...     return Tissue.diffuse(np.full(grid, 0.7, np.float32))
    >>> scan = simulate(np.random.default_rng(0), shape=(64, 64), scanner=Scanner(), tissue=uniform)
    >>> assert scan.noisy.std() > 0.05 and scan.clean.std() < 0.001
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
    noisy, *targets = pictures.astype(np.float32)
    return Simulation(display.stored(noisy, scanner.jpeg_quality), *targets)
