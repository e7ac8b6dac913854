"""Real ultrasound pictures paired with a slow classical filter's result.

Clinical scanners process their pictures in ways that are secret, and so beyond the simulator.
These pairs show the network what such pictures look like.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage.restoration import denoise_nl_means

from unspeckle.core.files import atomic
from unspeckle.core.options import Range
from unspeckle.core.progress import progress_bar
from unspeckle.core.scales import as_bytes
from unspeckle.io.grey import read_pictures
from unspeckle.train.data.pairs import Pairs, unit


@dataclass(frozen=True)
class Taught:
    """One ``[[taught]]`` table."""

    scans: tuple[str, ...]
    """Patterns of scanner-processed ultrasound pictures under the data folder."""
    share: Annotated[float, Range(1e-6, 1e6)] = 1.0
    variants: Annotated[int, Range(1, 100)] = 4
    """Versions of each picture: itself, and others at another size, gain and gamma."""


def teacher(picture: np.ndarray) -> np.ndarray:
    """Strong non-local means, with what it took from strong edges put back.

    Parameters
    ----------
    picture : (depth, lateral) float32
        Display scale, 0 to 1.
    """
    smooth = denoise_nl_means(picture, patch_size=7, patch_distance=7, h=18 / 255)
    down = gaussian_filter(smooth, (1.2, 2.5), order=(1, 0))
    across = gaussian_filter(smooth, (2.5, 1.5), order=(0, 1))
    # Above 1 where the slope exceeds six grey levels a pixel.
    edge = (gaussian_filter(down**2 + across**2, (1.5, 2.5)) * (255 / 6) ** 2) ** 2
    return smooth + edge / (1 + edge) * gaussian_filter(picture - smooth, (0.6, 1.2))


def taught_pairs(
    settings: Taught, files: list[Path], *, side: int, seed: list[int], cache: Path
) -> Pairs:
    if not cache.exists():
        rng = np.random.default_rng(seed)
        examples = []
        with progress_bar() as bar:
            for path in bar.track(files, description="Filtering real scans"):
                for picture in read_pictures(path, side):
                    versions = [_varied(rng, picture, side) for _ in range(settings.variants - 1)]
                    examples += [as_bytes(np.array([v, teacher(v)])) for v in (picture, *versions)]
        with atomic(cache) as partial, partial.open("wb") as file:
            np.savez(file, *examples)
    with np.load(cache) as stored:
        return Pairs(list(stored.values()), [], ("despeckle",), "us")


def _varied(rng: np.random.Generator, picture: np.ndarray, side: int) -> np.ndarray:
    size = np.array(picture.shape[::-1]) * np.exp(rng.uniform(-0.25, 0.25) + rng.normal(0, 0.06, 2))
    width, depth = np.maximum(size, side).astype(int)
    resized = Image.fromarray(picture).resize((width, depth), Image.Resampling.LANCZOS)
    shown = np.maximum(np.asarray(resized), 0) ** np.exp(rng.uniform(-0.3, 0.25)) * rng.uniform(
        0.75, 1.2
    )
    return unit(as_bytes(shown))
