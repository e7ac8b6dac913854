"""Real ultrasound pictures paired with a slow classical filter's result.

Clinical scanners process their pictures in ways that are secret, and so beyond the simulator.
These pairs show the network what such pictures look like.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
from PIL import Image

from unspeckle.core.scan import Scan
from unspeckle.core.settings import Range
from unspeckle.core.terminal import progress_bar
from unspeckle.core.threads import in_threads
from unspeckle.display.calibration import Form
from unspeckle.display.fitting import Overrides, calibrate
from unspeckle.display.scales import as_bytes
from unspeckle.io.outputs import atomic
from unspeckle.models.resampling import through_standard
from unspeckle.simulate.display import stored
from unspeckle.simulate.sampling import log_uniform, sometimes
from unspeckle.train.data.pairs import Pairs, Source
from unspeckle.train.data.prepared import in_form, with_room
from unspeckle.train.data.teacher import teacher
from unspeckle.workflows.pictures import read_pictures


@dataclass(frozen=True)
class Distilled(Source):
    """One ``[[taught]]`` table."""

    scans: tuple[str, ...]
    """Patterns of scanner-processed ultrasound pictures under the data folder."""
    variants: Annotated[int, Range(1, 100)] = 4
    """Versions of each picture: itself, and others at another size, gamma and compression."""


def distilled_pairs(
    settings: Distilled, files: list[Path], *, form: Form, side: int, seed: list[int], cache: Path
) -> Pairs:
    def versions(number: int) -> list[np.ndarray]:
        rng = np.random.default_rng([*seed, number])
        return [
            _pair(rng, _varied(rng, picture, side) if variant else picture, form, side)
            for picture in read_pictures(files[number], side)
            for variant in range(settings.variants)
        ]

    if not cache.exists():
        with progress_bar() as bar:
            coming = in_threads(versions, range(len(files)))
            made = list(bar.track(coming, len(files), description="Filtering real scans"))
        with atomic(cache) as partial, partial.open("wb") as file:
            np.savez(file, *(pair for each in made for pair in each))
    with np.load(cache) as saved:
        return Pairs(list(saved.values()), [], ("despeckle",), "us")


def _pair(rng: np.random.Generator, picture: np.ndarray, form: Form, side: int) -> np.ndarray:
    """(2, depth, lateral) float16: an input in ``form``, and the teacher's answer."""
    scan, stated = Scan(as_bytes(picture)[None]), Overrides(polarity="white-on-black")
    found = calibrate(scan, "standard", stated)
    shown = found.view(scan.frames[0]).shown[None]
    smooth = through_standard(lambda s: teacher(s[0])[None], shown, found.gain, found.grain)
    answer = found.window.value_at(smooth[0])
    # The answer stays the same however well the grain was measured, or if it was not at all.
    error = log_uniform(rng, 0.45, 0.8) if rng.random() < 0.15 else log_uniform(rng, 0.85, 1.15)
    grain = np.multiply(found.grain, error * np.exp(rng.normal(0, 0.05, 2)))
    found = replace(found, grain=tuple(grain)) if form == "standard" else calibrate(scan, form)
    found = with_room(found, picture.shape, side)
    return in_form(found, found.view(scan.frames[0]), [answer])[1:].astype(np.float16)


def _varied(rng: np.random.Generator, picture: np.ndarray, side: int) -> np.ndarray:
    size = np.array(picture.shape[::-1]) * np.exp(rng.uniform(-0.5, 0.3) + rng.normal(0, 0.1, 2))
    width, depth = np.maximum(size, side).astype(int)
    resized = Image.fromarray(picture).resize((width, depth), Image.Resampling.BICUBIC)
    shown = np.maximum(np.asarray(resized), 0) ** np.exp(rng.uniform(-0.4, 0.3))
    return stored(shown * rng.uniform(0.8, 1.15), round(sometimes(rng, 0.3, 70, 96)))
