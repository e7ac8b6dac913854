"""Fit the network that tells black on white from white on black, and write it into the package.

python -m unspeckle.train.polarity DATA/open
"""

import json
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from unspeckle.core.scan import MODALITIES, Scan
from unspeckle.display.fitting import Overrides, calibrate
from unspeckle.display.polarity import ODD_CUES, WEIGHTS, cues
from unspeckle.display.scales import as_bytes
from unspeckle.io.outputs import atomic
from unspeckle.simulate import anatomy_map, random_scanner, simulate
from unspeckle.simulate.display import stored
from unspeckle.simulate.sampling import sometimes
from unspeckle.train.data.folders import matching
from unspeckle.train.recipes.supervised import Supervised
from unspeckle.train.settings import load_preset
from unspeckle.workflows.pictures import read_pictures

_SCANS = ("us-*/images/*", "us-muscle/*/*", "oct-optovue/*/*")
_SCENES, _VERSIONS, _HIDDEN = 2000, 12, 24


def main(data: Path) -> None:
    rng, preset = np.random.default_rng(0), load_preset(Supervised, "fast", {})
    real = [read_pictures(path)[0] for path in matching(data, _SCANS, preset.exclude)]
    anatomy = {
        source.modality: [
            anatomy_map(read_pictures(path)[0], source.modality)
            for path in matching(data, source.anatomy, preset.exclude)[::3]
        ]
        for source in preset.simulated
    }

    def pictures() -> Iterator[np.ndarray]:
        for picture in real:
            yield from (_varied(rng, picture) for _ in range(_VERSIONS))
            yield from (_enlarged(rng, _varied(rng, picture)) for _ in range(2))
        for number in range(_SCENES):
            modality = MODALITIES[number % 2]
            scanner = replace(random_scanner(rng, modality), graphics=False)
            shape, maps = (224, 224), anatomy[modality]
            made = simulate(rng, modality=modality, shape=shape, scanner=scanner, anatomy=maps)
            yield from (made.noisy, _enlarged(rng, made.noisy))

    rows = []
    for picture in map(as_bytes, pictures()):
        # A reversed picture is first calibrated as if it were not, so its cues are measured so.
        for reversed_ in (0, 1):
            frame = 255 - picture if reversed_ else picture
            found = calibrate(Scan(frame[None]), "standard", Overrides(polarity="white-on-black"))
            _, shown, tissue = found.view(frame)
            box = found.box or np.s_[:, :]
            if (row := cues([shown[box]], [tissue[box]], found.grain)) is not None:
                rows.append([*row, reversed_])
    with atomic(WEIGHTS) as partial:
        partial.write_text(json.dumps(_fitted(torch.tensor(rows, dtype=torch.float32))) + "\n")


def _varied(rng: np.random.Generator, picture: np.ndarray) -> np.ndarray:
    """A part of it, at another size and gamma."""
    size = np.array(picture.shape[::-1]) * rng.uniform(0.45, 1, 2)
    left, top = (picture.shape[::-1] - size) * rng.random(2)
    width, depth = (size * np.exp(rng.uniform(-0.5, 0.2))).astype(int).tolist()
    box = (left, top, left + size[0], top + size[1])
    part = Image.fromarray(picture).resize((width, depth), Image.Resampling.BICUBIC, box)
    return np.maximum(np.asarray(part), 0) ** np.exp(rng.uniform(-0.6, 0.3))


def _enlarged(rng: np.random.Generator, picture: np.ndarray) -> np.ndarray:
    """As a screenshot might hold it, whose grain is then hard to measure."""
    zoom = rng.choice([2, 3, rng.uniform(1.2, 3)])
    width, depth = (zoom * np.array(picture.shape[::-1])).astype(int).tolist()
    how = (Image.Resampling.NEAREST, Image.Resampling.BILINEAR)[int(rng.random() < 0.65)]
    larger = np.asarray(Image.fromarray(picture).resize((width, depth), how))
    return stored(larger, round(sometimes(rng, 0.4, 70, 96)))


def _fitted(rows: torch.Tensor) -> list[list[float]]:
    torch.manual_seed(0)
    found, labels = rows[:, :-1], rows[:, -1]
    signs = torch.where(torch.arange(found.shape[1]) < ODD_CUES, -1.0, 1.0)
    first, last = torch.nn.Linear(found.shape[1], _HIDDEN), torch.nn.Linear(_HIDDEN, 1, bias=False)
    parameters = [first.weight, first.bias, last.weight]
    optimiser = torch.optim.Adam(parameters, 0.01, weight_decay=3e-4)
    for _ in range(2000):
        noisy = found + 0.05 * torch.randn_like(found)
        logits = (last(first(noisy).relu()) - last(first(noisy * signs).relu()))[:, 0]
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(logits, labels).backward()
        optimiser.step()
    parts = first.weight.T, first.bias, last.weight[0]
    return [part.detach().double().round(decimals=4).tolist() for part in parts]


if __name__ == "__main__":
    main(Path(sys.argv[1]))
