"""The simulated scanners and the real scans that the study uses."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from unspeckle.core.scan import Modality
from unspeckle.display.b_mode import log_compress
from unspeckle.display.scales import as_bytes
from unspeckle.simulate import Scanner, Tissue, simulate
from unspeckle.simulate.grid import BeamGrid

SEED = 770_113  # training counts its seeds from 0
SIDE = 192
_TISSUE = 0.62  # the brightness of the bed that structures are put in

Method = Callable[[np.ndarray, Modality], np.ndarray]
Figures = dict[str, float]


class Picture(NamedTuple):
    pixels: np.ndarray
    """uint8."""
    modality: Modality
    range_db: float

    @property
    def db(self) -> np.ndarray:
        return self.pixels * (self.range_db / 255)

    def after(self, method: Method) -> "Picture":
        return self._replace(pixels=method(self.pixels, self.modality))


# Each range, and four compounded looks, lie outside what ``random_scanner`` draws.
SCANNERS: dict[str, tuple[Modality, Scanner]] = {
    "raw US": (
        "us",
        Scanner(psf=(1.3, 2.1), ringing=0.3, range_db=77, noise_db=2, brightest_db=70),
    ),
    "compounded US": (
        "us",
        Scanner(psf=(1.1, 1.9), looks=4, steering=0.2, range_db=77, noise_db=2, brightest_db=70),
    ),
    "OCT": ("oct", Scanner(psf=(0.75, 0.55), range_db=57, noise_db=12, brightest_db=48)),
}


def simulated(
    name: str,
    seed: tuple[int, ...],
    change_db: np.ndarray | None = None,
    points: np.ndarray | None = None,
) -> tuple[Picture, Picture]:
    """A speckled picture and its answer. One seed gives the same scatterers in any tissue.

    The tissue is uniform but for ``change_db``. ``points`` are reflectors' relative amplitudes.
    """
    modality, scanner = SCANNERS[name]
    change_db = np.zeros((SIDE, SIDE)) if change_db is None else change_db
    beams = BeamGrid(scanner, change_db.shape)
    sides = zip(beams.grid, change_db.shape, beams.margin, strict=True)
    pads = [(margin, grid - side - margin) for grid, side, margin in sides]
    brightness = _TISSUE + change_db / (scanner.brightest_db - scanner.noise_db)
    tissue = Tissue.diffuse(np.pad(brightness.clip(0), pads, "edge").astype(np.float32))
    if points is not None:
        tissue.points[:] = np.pad(points, pads)
    rng = np.random.default_rng([SEED, list(SCANNERS).index(name), *seed])
    noisy, clean, *_ = simulate(
        rng, modality=modality, shape=change_db.shape, scanner=scanner, tissue=lambda _: tissue
    )
    speckled = Picture(as_bytes(noisy), modality, scanner.range_db)
    return speckled, speckled._replace(pixels=as_bytes(clean))


class RealScans:
    """Scans that no shipped model was trained on. Their ranges in decibels are assumed."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def breasts(self) -> list[tuple[Picture, np.ndarray]]:
        """The twelve development images, with the masks of their lesions."""
        folder = self.root / "open/us-breast"
        return [
            (Picture(_grey(path), "us", 60), _grey(folder / f"masks/{path.stem}_tumor.png") > 127)
            for path in sorted((folder / "images").iterdir())[24:36]
        ]

    def retinas(self, kind: str = "noisy") -> list[Picture]:
        folder = self.root / "evaluation/oct-duke-dev" / kind
        return [Picture(_grey(path), "oct", 45) for path in sorted(folder.iterdir())]

    def beds(self, repeat: int) -> dict[str, Picture]:
        """Squares of tissue to put structures in, different for each repeat."""
        breasts, retinas = self.breasts(), self.retinas()
        breast = breasts[repeat % len(breasts)][0]
        retina = retinas[repeat % len(retinas)]
        return {
            "breast US": breast._replace(pixels=breast.pixels[40 : 40 + SIDE, 10 : 10 + SIDE]),
            "retina OCT": retina_square(retina, 60 + 130 * repeat % 600),
        }

    def uniform(self) -> dict[str, list[tuple[Picture, tuple[slice, slice]]]]:
        """Pictures, each with a part that holds nothing but speckle."""
        import h5py

        with h5py.File(self.root / "evaluation/us-picmus/contrast_envelope.hdf5") as file:
            envelope = file["US/US_DATASET0000/data/real"][3].T
        phantom = Picture(as_bytes(log_compress(envelope, peak=2 * envelope.max())), "us", 60)
        # Below the eye's wall. The third scan has an echo there.
        below = [r._replace(pixels=r.pixels[-128:, 300:556]) for r in self.retinas()]
        return {
            "PICMUS phantom": [(phantom, np.s_[55:175, 140:230])],
            "Duke noise floor": [(each, np.s_[:, :]) for each in below[:2] + below[3:]],
        }

    def carotid(self) -> Picture:
        path = self.root / "evaluation/us-beamformed/clarius-carotid/carotid_env.raw"
        return Picture(np.fromfile(path, np.uint8, offset=28).reshape(304, 592).T.copy(), "us", 60)


def retina_square(retina: Picture, left: int) -> Picture:
    strip = retina.pixels[:, left : left + SIDE]
    top = int(ndimage.uniform_filter1d(strip.mean(axis=1), 80).argmax()) - SIDE // 2
    top = np.clip(top, 0, len(strip) - SIDE)
    return retina._replace(pixels=strip[top : top + SIDE])


def _grey(path: Path) -> np.ndarray:
    return np.array(Image.open(path).convert("L"))
