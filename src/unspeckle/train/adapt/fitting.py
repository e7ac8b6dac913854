"""Noise resynthesis: measure the scanner's speckle, add it to clean anatomy, and fine-tune."""

import json
import time
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, cast

import numpy as np
from scipy import ndimage

from unspeckle.core.errors import InputError
from unspeckle.core.files import atomic
from unspeckle.core.options import Device, Range, checked
from unspeckle.core.outputs import check_output
from unspeckle.core.scan import MODALITIES, TASKS, Modality, Scale, Scan, Task
from unspeckle.display.scales import as_bytes
from unspeckle.io import write
from unspeckle.methods import network_file
from unspeckle.report.panels import panels
from unspeckle.runtime.session import Model, load
from unspeckle.train.adapt.examples import Resynthesised, simulated_anatomy
from unspeckle.train.adapt.noise import fit_noise, grain_of
from unspeckle.train.adapt.scans import Scans, read_scans
from unspeckle.train.adapt.verdict import Verdict, judge
from unspeckle.train.data.pairs import Pairs
from unspeckle.train.export import export
from unspeckle.train.loop import Run
from unspeckle.train.optimiser import Optimiser
from unspeckle.train.recipe import Loop
from unspeckle.train.recipes.supervised import Supervised, SupervisedConfig

OPTIMISER = Optimiser("muon", rate=6e-4, clip=1.0, warm_up=0.03, decay=0.8)
_JUDGED_SCENES = 12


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
) -> Verdict:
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
    lessons = _Lessons(rng, scans, start, scenes=int(np.clip(80 * minutes, 8, 400)))
    with TemporaryDirectory() as temporary:
        run = Run(_Adapting, config, Path(temporary), device)
        recipe = cast(_Adapting, run.recipe)
        hints = tuple(m for m in MODALITIES if m in (*start.card.modalities, scans.modality))
        settings = json.dumps({"network": asdict(recipe.config.network), "start": start.sha256})
        data = f"{start.card.data} Then adapted to its owner's scans."
        card = replace(start.card, recipe="adapt", modalities=hints, settings=settings, data=data)

        def current() -> Model:
            export(recipe.generator, card, run.model, like=source)
            return Model(run.model.read_bytes())

        # A model that suits the scanner better also finds its speckle and anatomy better.
        for share, teacher in ((0.3, lambda: start), (1.0, current)):
            recipe.sources = lessons.sources(teacher(), loop.crop)
            if steps:
                run.until(max(round(share * steps), run.step + 1))
            else:
                _train_until(run, share, deadline - lessons.seconds * (1.5 if share < 1 else 0.5))
        models = tuple(
            partial(_restored, m, scans.modality, "despeckle") for m in (start, current())
        )
        before, after = models
        verdict = judge(rng, (before, after), scans.held_out, lessons.judged, lessons.noise)
        adapted = "adapted" if verdict.better else "adapted (not kept)"
        rows = [
            {
                "raw": as_bytes(shown),
                "before": as_bytes(before(shown)),
                adapted: as_bytes(after(shown)),
            }
            for shown, _ in scans.held_out[:3]
        ]
        with atomic(output) as partial_file:
            partial_file.write_bytes((run.model if verdict.better else source).read_bytes())
    write(Scan(panels(rows)[None]), picture, overwrite=True)
    return verdict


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


class _Lessons:
    """What the model learns from: despeckling from the scanner, the rest from its old self."""

    def __init__(self, rng: np.random.Generator, scans: Scans, start: Model, scenes: int) -> None:
        self.rng, self.frames, self.modality = rng, scans.training, scans.modality
        self.old = partial(_restored, start, scans.modality)
        known = [domain.task for domain in start.card.domains]
        self.tasks: tuple[Task, ...] = tuple(task for task in TASKS if task in known)
        self.grain = grain_of(self.frames)
        blurred = [ndimage.uniform_filter(shown, 9)[tissue][::7] for shown, tissue in self.frames]
        levels = np.quantile(np.concatenate(blurred), [0.02, 0.999]).astype(np.float32)
        anatomy = [
            simulated_anatomy(rng, scans.modality or MODALITIES[number % 2], self.grain, levels)
            for number in range(_JUDGED_SCENES + scenes)
        ]
        self.judged = anatomy[:_JUDGED_SCENES]
        self.simulated = [self._answers(c, share) for share, c in anatomy[_JUDGED_SCENES:]]
        self.rehearsed = [
            np.array([shown, self.old("deconvolve", shown)])
            for shown, _ in (self.frames[::2] if "deconvolve" in self.tasks else ())
        ]

    def sources(self, teacher: Model, side: int) -> list[tuple[float, Pairs]]:
        began = time.monotonic()
        clean = [_restored(teacher, self.modality, "despeckle", shown) for shown, _ in self.frames]
        self.noise = fit_noise(self.rng, self.frames, clean, self.grain)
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
        return sources

    def _answers(self, clean: np.ndarray, tissue: np.ndarray) -> np.ndarray:
        both = [self.old("both", clean)] if "both" in self.tasks else []
        return np.array([tissue, clean, *both], np.float32)
