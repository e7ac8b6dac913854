"""The tables of docs/adapting.md: what adaptation gains, against references that it never sees.

    python benchmarks/adapt.py [DATA] [--steps N] [--only PART ...] [-o FOLDER]

DATA is the folder of real scans, with ``evaluation/`` in it. Without it, only simulation runs.
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from reproduction import grey, save
from scoring import Table, against, average, show
from torch.nn import functional

import unspeckle
from unspeckle.display import calibrate
from unspeckle.display.scales import as_bytes
from unspeckle.models.card import MASKS, modality_vector
from unspeckle.models.resampling import through_standard
from unspeckle.pipeline.methods import network_file
from unspeckle.simulate import Scanner, simulate
from unspeckle.simulate.tissue import random_tissue
from unspeckle.train.adapt import adapt
from unspeckle.train.adapt.fitting import OPTIMISER
from unspeckle.train.data.prepared import in_form, read_calibrated
from unspeckle.train.export import imported
from unspeckle.train.loop import Run, train
from unspeckle.train.networks import Generator
from unspeckle.train.recipe import Loop
from unspeckle.train.recipes.hierarchical import Hierarchical
from unspeckle.train.recipes.supervised import Supervised, SupervisedConfig
from unspeckle.train.settings import load_preset

# Each has a setting outside the ranges of `random_scanner`.
SCANNERS = {
    "coarse OCT": ("oct", Scanner(psf=(3.5, 4.5), range_db=45, noise_db=8, brightest_db=42)),
    "oversampled OCT": ("oct", Scanner(psf=(0.7, 5.0), range_db=40, noise_db=9, brightest_db=37)),
    "narrow-range US": ("us", Scanner(psf=(1.5, 2.0), range_db=22, noise_db=2, brightest_db=20)),
    "steered US": ("us", Scanner(psf=(1.0, 5.0), tilt=0.8, looks=3, sharpen=2)),
}


def simulated(name, folder):
    """Ten raw frames and a repeat of each into ``folder``; ten other scenes with their answers."""
    modality, scanner = SCANNERS[name]

    def scene(number, repeat=0):
        tissue = partial(random_tissue, np.random.default_rng([7001, number]), modality)
        rng = np.random.default_rng([7002, number, repeat])
        return simulate(rng, modality=modality, shape=(320, 320), scanner=scanner, tissue=tissue)

    for number in range(10):
        for repeat, subfolder in enumerate(("noisy", "clean")):
            save(as_bytes(scene(number, repeat).noisy), folder / subfolder / f"{number}.png")
    return [scene(number)[:2] for number in range(10, 20)]


def duke(data, part):
    folder = data / f"evaluation/oct-duke-{part}"
    names = sorted(path.name for path in (folder / "noisy").iterdir())
    return [
        [grey(folder / side / n) / np.float32(255) for side in ("noisy", "clean")] for n in names
    ]


def scores(pairs, run):
    return average(against(run(noisy), clean) for noisy, clean in pairs)


def through(model, modality):
    return partial(unspeckle.restore, model=model, modality=modality)


def resynthesis(raw, folder, modality, steps, start="fast"):
    model = folder / "resynthesis.onnx"
    print(adapt(raw, model, model=start, modality=modality, steps=steps, overwrite=True))
    return through(model, modality)


def noise2noise(folder, modality, steps):
    """Each frame's repeat stands in for its answer."""
    config = SupervisedConfig(Loop(steps), start=Path("fast"), optimiser=OPTIMISER, loss="mse")
    config = replace(config, pairs=folder, modality=modality)
    return through(train(Supervised, config, folder / f"noise2noise-{steps}"), modality)


class Despeckler(Generator):
    """The shipped network with its task fixed, as the paper's recipe expects one."""

    def __init__(self, modality):
        super().__init__()
        self.network = imported(network_file("fast"))[1]
        self.multiple = self.network.multiple
        self.conditions = (
            torch.tensor([MASKS["despeckle"]]),
            torch.tensor(modality_vector(modality))[None],
        )

    def forward(self, image, mask=None, modality=None):
        return self.network(image, *self.conditions)


def adversarial(raw, folder, modality, steps):
    """Zhou et al.'s output alignment. Their feature discriminator needs an HRNet's branches."""

    class Aligned(Hierarchical):
        def __init__(self, config):
            super().__init__(config)
            self.generator = Despeckler(modality)

    # The recipe takes pictures as they are, and this network takes the standard form.
    for path in raw.iterdir():
        scan, found = read_calibrated(path, "standard", 96)
        picture = in_form(found, found.view(scan.frames[0]))[1]
        save(as_bytes(picture), folder / "standard" / path.name)
    changes = {
        "unlabelled": folder / "standard",
        "modality": modality,
        "hierarchy": 0,
        "augment": {},
    }
    changes |= {"simulated": {"modality": modality, "scenes": 400}, "loop.steps": steps}
    config = load_preset(Aligned, "compact", changes | {"loop.crop": 96, "loop.batch": 8})
    run = Run(Aligned, replace(config, optimiser=OPTIMISER), folder / f"adversarial-{steps}")
    run.until(steps)
    network = torch.no_grad()(run.recipe.generator)

    def padded(frames):
        image = functional.pad(torch.from_numpy(frames), (0, 15, 0, 15), "reflect")
        depth, width = (size // 16 * 16 for size in image.shape[1:])
        return network(image[None, :, :depth, :width])[0, :, : frames.shape[1], : frames.shape[2]]

    def restored(noisy):
        found = calibrate(unspeckle.Scan(noisy[None]), "standard")
        view = found.view(noisy)
        shown = through_standard(
            lambda f: padded(f).numpy(), view.shown[None], found.gain, found.grain
        )
        return found.paint(view, shown[0], 1)

    return restored


def strategies(data, output, steps) -> Table:
    table = {}
    for name, (modality, _) in SCANNERS.items():
        folder = output / name
        pairs, raw = simulated(name, folder), folder / "noisy"
        runs = {
            "shipped": through(None, modality),
            "`adapt`": resynthesis(raw, folder, modality, steps),
            "Noise2Noise": noise2noise(folder, modality, steps),
            "adversarial": adversarial(raw, folder, modality, steps),
        }
        table |= {f"{name}: {key}": scores(pairs, run) for key, run in runs.items()}
    return table


def real(data, output, steps) -> Table:
    raw = data / "evaluation/oct-duke-unlabelled"
    changes = {"simulated": [{"modality": "us", "scenes": 1500}], "loop.steps": 6000}
    stranger = output / "ultrasound-only/model.onnx"
    if not stranger.exists():
        train(Supervised, load_preset(Supervised, "compact", changes), stranger.parent)
    dev, test = duke(data, "dev"), duke(data, "test")
    return {
        "development: shipped": scores(dev, through(None, "oct")),
        "development: adapted": scores(dev, resynthesis(raw, output, "oct", steps)),
        "test: ultrasound only": scores(test, through(stranger, "oct")),
        "test: that, adapted": scores(test, resynthesis(raw, output, "oct", steps, stranger)),
        "test: shipped": scores(test, through(None, "oct")),
    }


def main():
    parts = {"strategies": strategies, "real": real}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--only", nargs="+", choices=parts)
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/adapt"))
    given = parser.parse_args()
    for name in given.only or list(parts)[: 2 if given.data else 1]:
        show(name, parts[name](given.data, given.output, given.steps))


if __name__ == "__main__":
    main()
