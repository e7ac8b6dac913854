"""Noise resynthesis: measure the scanner's speckle, add it to clean anatomy, and fine-tune."""

import json
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, cast

import numpy as np
from scipy import ndimage

from unspeckle.core.errors import InputError
from unspeckle.core.scan import MODALITIES, TASKS, Modality, Scale, Scan, Task
from unspeckle.core.settings import Device, Range, as_builtins, checked
from unspeckle.display.scales import as_bytes
from unspeckle.io import write
from unspeckle.io.outputs import atomic, check_output
from unspeckle.models.session import Model, load
from unspeckle.pipeline.methods import network_file
from unspeckle.report.panels import panels
from unspeckle.train.adapt.assessment import Assessment, assess
from unspeckle.train.adapt.examples import Resynthesised, simulated_anatomy
from unspeckle.train.adapt.scans import Scans, read_scans
from unspeckle.train.adapt.speckle import fit_speckle, psf_width
from unspeckle.train.data.pairs import Pairs, Source
from unspeckle.train.export import export
from unspeckle.train.loop import Run
from unspeckle.train.optimiser import Optimiser
from unspeckle.train.recipe import Loop
from unspeckle.train.recipes.supervised import Supervised, SupervisedConfig

OPTIMISER = Optimiser("muon", rate=6e-4, clip=1.0, warm_up=0.03, decay=0.8)
_VALIDATION_SCENES = 12


def adapt(
    folder: Path,
    output: Path,
    *,
    model: str | Path = "fast",
    modality: Modality | None = None,
    scale: Scale | None = None,
    minutes: float = 5.0,
    steps: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    device: Device = "auto",
) -> Assessment:
    """Write the adapted model if it is shown to be better, and otherwise a copy of ``model``.

    Held-out frames, raw and restored by both, go beside it as a PNG. With ``steps`` in place of
    ``minutes``, the result does not depend on the machine's speed.
    """
    minutes = checked("minutes", minutes, Annotated[float, Range(0.01, 1440)])
    deadline = time.monotonic() + 60 * minutes
    if output.suffix.lower() != ".onnx":
        raise InputError(f"{output} would hold an ONNX model; end its name with .onnx.")
    source, picture = network_file(model), output.with_suffix(".png")
    start = load(source)
    start.card.conditions("despeckle", None)
    scans = read_scans(folder, scale, start.card.form)
    for path in (output, picture):
        check_output(path, [source, *scans.paths], overwrite=overwrite)
    scans = scans._replace(modality=modality or scans.modality)

    rng = np.random.default_rng(seed)
    side = min(96, *(min(frame.shown.shape) for frame in scans.training))
    loop = Loop(steps or 10**6, crop=side - side % start.card.multiple, seed=seed)
    config = SupervisedConfig(loop, start=source, optimiser=OPTIMISER, unhinted=0.3)
    training_data = _TrainingData(rng, scans, start, scenes=int(np.clip(80 * minutes, 8, 400)))
    with TemporaryDirectory() as temporary:
        run = Run(_Adapting, config, Path(temporary), device)
        recipe = cast(_Adapting, run.recipe)
        hints = tuple(m for m in MODALITIES if m in (*start.card.modalities, scans.modality))
        settings = json.dumps(
            {"network": as_builtins(recipe.config.network), "start": start.sha256}
        )
        data = f"{start.card.data} Then adapted to its owner's scans."
        card = replace(start.card, recipe="adapt", modalities=hints, settings=settings, data=data)

        def current() -> Model:
            export(recipe.generator, card, run.model, like=source)
            return Model(run.model.read_bytes())

        # A model that suits the scanner better also finds its speckle and anatomy better.
        for share, teacher in ((0.3, lambda: start), (1.0, current)):
            recipe.sources = training_data.sources(teacher(), loop.crop)
            if steps:
                run.until(max(round(share * steps), run.step + 1))
            else:
                _train_until(
                    run, share, deadline - training_data.seconds * (1.5 if share < 1 else 0.5)
                )
        models = tuple(
            partial(_restored, m, scans.modality, "despeckle") for m in (start, current())
        )
        before, after = models
        assessment = assess(
            rng,
            (before, after),
            scans.held_out,
            training_data.validation_scenes,
            training_data.noise,
        )
        adapted = "adapted" if assessment.better else "adapted (not kept)"
        rows = [
            {
                "raw": as_bytes(shown),
                "before": as_bytes(before(shown)),
                adapted: as_bytes(after(shown)),
            }
            for shown, _ in scans.held_out[:3]
        ]
        with atomic(output) as partial_file:
            partial_file.write_bytes((run.model if assessment.better else source).read_bytes())
    write(Scan(panels(rows)[None]), picture, overwrite=True)
    return assessment


class _Adapting(Supervised):
    """The supervised recipe, on sources that are handed to it."""

    def prepare(self, cache: Path) -> None:
        pass


def _train_until(run: Run, share: float, deadline: float) -> None:
    """Take the run to ``share`` of a schedule that is fitted to end at ``deadline``."""
    began, first = time.monotonic(), run.step
    run.until(first + 4)
    while True:
        now = time.monotonic()
        left = max(int((deadline - now) * (run.step - first) / (now - began)), 1)
        run.loop = replace(run.loop, steps=run.step + left)
        due = round(share * run.loop.steps) - run.step
        if due <= 0 or now >= deadline:
            return
        # The speed is measured again after each half of what is due.
        run.until(run.step + (due if due < 100 else due // 2))
        if due < 100:
            return


def _restored(model: Model, modality: Modality | None, task: str, shown: np.ndarray) -> np.ndarray:
    return model.run(shown[None], task, modality)[0].clip(0, 1)


class _TrainingData:
    """What the model learns from: despeckling from the scanner, the rest from its old self."""

    def __init__(self, rng: np.random.Generator, scans: Scans, start: Model, scenes: int) -> None:
        self.rng, self.frames, self.modality = rng, scans.training, scans.modality
        self.old = partial(_restored, start, scans.modality)
        known = [domain.task for domain in start.card.domains]
        self.tasks: tuple[Task, ...] = tuple(task for task in TASKS if task in known)
        self.grain = psf_width(self.frames)
        blurred = [ndimage.uniform_filter(shown, 9)[tissue][::7] for shown, tissue in self.frames]
        levels = np.quantile(np.concatenate(blurred), [0.02, 0.999]).astype(np.float32)
        anatomy = [
            simulated_anatomy(rng, scans.modality or MODALITIES[number % 2], self.grain, levels)
            for number in range(_VALIDATION_SCENES + scenes)
        ]
        self.validation_scenes = anatomy[:_VALIDATION_SCENES]
        self.simulated = [self._answers(c, share) for share, c in anatomy[_VALIDATION_SCENES:]]
        self.rehearsed = [
            np.array([shown, self.old("deconvolve", shown)])
            for shown, _ in (self.frames[::2] if "deconvolve" in self.tasks else ())
        ]

    def sources(self, teacher: Model, side: int) -> list[tuple[Source, Pairs]]:
        began = time.monotonic()
        clean = [_restored(teacher, self.modality, "despeckle", shown) for shown, _ in self.frames]
        self.noise = fit_speckle(self.rng, self.frames, clean, self.grain)
        # Speckle that the teacher left behind must not be learnt as anatomy.
        own = [
            self._answers(ndimage.gaussian_filter(picture, 0.7 * self.grain), frame.tissue)
            for picture, frame in zip(clean, self.frames, strict=True)
        ]
        tasks = tuple(task for task in self.tasks if task != "deconvolve")

        def pairs(anatomy: list[np.ndarray]) -> Pairs:
            examples = Resynthesised(anatomy, self.noise, side)
            return Pairs(examples, [examples[0]], tasks, self.modality, (0.85, 0, 0.15))

        sources = [(0.5, pairs(self.simulated)), (0.38, pairs(own))]
        if self.rehearsed:
            sources.append((0.12, Pairs(self.rehearsed, [], ("deconvolve",), self.modality)))
        self.seconds = time.monotonic() - began
        return [(Source(share=share), each) for share, each in sources]

    def _answers(self, clean: np.ndarray, tissue: np.ndarray) -> np.ndarray:
        both = [self.old("both", clean)] if "both" in self.tasks else []
        return np.array([tissue, clean, *both], np.float32)
