"""Unpaired domains: scans as they come, and unrelated pictures of how they should look."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from unspeckle.core.errors import InputError, TrainingError
from unspeckle.core.scan import TASKS, Modality
from unspeckle.core.settings import choose
from unspeckle.io.folders import folder_scans
from unspeckle.models.card import Domain
from unspeckle.train.data.augment import Augment, Examples, draw_crops
from unspeckle.train.data.phantoms import Phantoms, phantom_pool
from unspeckle.train.data.prepared import read_inputs
from unspeckle.train.recipe import Loop
from unspeckle.workflows.targets import ANSWERS, INPUTS

Encoding = Literal["one-hot", "combined"]
Files = dict[str, np.ndarray]

OWN_SCANS = "The trainer's own scans."
FEWEST_PICTURES = 4
# Domains whose pictures differ in size by more than this factor are taken to differ in pixel size.
_SIZE_TOLERANCE = 1.5


@dataclass(frozen=True)
class DomainSettings:
    """What every unpaired recipe is told about its data."""

    loop: Loop = field(default_factory=Loop)
    augment: Augment = field(default_factory=Augment)
    domains: Path | None = None
    """A folder with the inputs in ``noisy``, and a subfolder for each target domain."""
    modality: Modality | None = None
    """That of ``domains``."""
    simulated: Phantoms | None = None
    """Used when there is no folder."""
    tasks: tuple[str, ...] = ()
    """The target domains to learn; if empty, all that there are."""
    credit: str = ""
    """The simulated training data, for the model card."""
    licence: str = ""


def encode(tasks: tuple[str, ...], encoding: Encoding) -> tuple[Domain, ...]:
    """A mask for each task. When ``combined``, that of ``both`` is the sum of its two parts'."""
    parts = {"despeckle", "deconvolve"}
    combine = encoding == "combined" and "both" in tasks
    if combine and not parts <= set(tasks):
        raise InputError("the combined encoding of both needs despeckle and deconvolve as well.")
    entries = [task for task in tasks if not (combine and task == "both")]
    return tuple(
        Domain(task, tuple(float(e == task if task in entries else e in parts) for e in entries))
        for task in tasks
    )


class Domains:
    """Which domains there are is known at once; their pictures, after ``load``."""

    modality: Modality | None
    inputs: Examples
    """Each (1, depth, lateral), as are the targets."""
    targets: Sequence[Examples]
    held_out: Examples
    """Inputs that are never trained on, each followed by its answers if those are known."""

    def __init__(self, settings: DomainSettings) -> None:
        self.settings = settings
        if settings.domains:
            self.folders = _target_folders(settings.domains)
            self.modality, available = settings.modality, tuple(self.folders)
        elif settings.simulated:
            self.modality, available = "us", TASKS
        else:
            raise InputError("there is nothing to train on; give --domains.")
        for task in settings.tasks:
            choose("target domain", task, available)
        self.tasks = tuple(dict.fromkeys(settings.tasks or available))

    def load(self, cache: Path) -> None:
        if self.settings.domains:
            self._read(self.settings.domains / INPUTS)
        elif self.settings.simulated:
            self._simulate(self.settings.simulated, cache / "domains.npy")

    def in_turn(
        self, rng: np.random.Generator, domains: Sequence[Examples]
    ) -> tuple[np.ndarray, np.ndarray]:
        """A batch of crops from each of ``domains`` in turn, and the number of each one's."""
        loop, augment = self.settings.loop, self.settings.augment
        numbers = (rng.integers(len(domains)) + np.arange(loop.batch)) % len(domains)
        crops = [draw_crops(rng, domains[n], 1, loop.crop, augment) for n in numbers]
        return np.concatenate(crops), numbers

    def batch(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Inputs, unrelated targets, and the number of each target's domain."""
        targets, numbers = self.in_turn(rng, self.targets)
        return {"input": self.in_turn(rng, [self.inputs])[0], "target": targets, "domain": numbers}

    def provenance(self) -> tuple[str, str]:
        """The model card's data and licence."""
        own = self.settings.domains is not None
        return (OWN_SCANS, "") if own else (self.settings.credit, self.settings.licence)

    def _simulate(self, simulated: Phantoms, cache: Path) -> None:
        loop = self.settings.loop
        pool = phantom_pool(simulated, loop.crop + 48, loop.seed, cache)
        pool = pool[:, [0, *(1 + TASKS.index(task) for task in self.tasks)]]
        self.held_out, training = np.split(pool, [len(pool) // 20])
        # No scene appears in two domains.
        shares = np.array_split(training, pool.shape[1])
        self.inputs, *targets = (share[:, n : n + 1] for n, share in enumerate(shares))
        self.targets = targets

    def _read(self, input_folder: Path) -> None:
        """The last tenth of the inputs by name is held out, with any targets of the same name."""
        folders = [input_folder, *(self.folders[task] for task in self.tasks)]
        inputs, *targets = domains = [_read_folder(f, self.settings.loop.crop) for f in folders]
        held = list(inputs)[-max(1, len(inputs) // 10) :]
        kept = [
            [frame for name in files if name not in held for frame in files[name]]
            for files in domains
        ]
        for folder, pictures in zip(folders, kept, strict=True):
            if len(pictures) < FEWEST_PICTURES:
                raise TrainingError(
                    f"{folder} has {len(pictures)} pictures to train on, apart from the files "
                    f"held out; add more, as a domain needs {FEWEST_PICTURES} at the very least."
                )
            ours, theirs = (
                np.median([p.shape[1:] for p in d], axis=0) for d in (pictures, kept[0])
            )
            if max(*ours / theirs, *theirs / ours) > _SIZE_TOLERANCE:
                raise TrainingError(
                    f"{folder} holds pictures of {ours[0]:.0f} x {ours[1]:.0f} but {input_folder} "
                    f"of {theirs[0]:.0f} x {theirs[1]:.0f}; resample or crop them to the same "
                    "geometry."
                )
        self.inputs, self.targets = kept[0], kept[1:]
        known = all(_related(inputs[n], files.get(n)) for n in held for files in targets)
        self.held_out = [
            example
            for name in held
            for example in np.concatenate([f[name] for f in (domains if known else [inputs])], 1)
        ]


def _read_folder(folder: Path, side: int) -> Files:
    """Each file's (frames, 1, depth, lateral) on the display scale, by name."""
    return {str(path.relative_to(folder)): read_inputs(path, side) for path in folder_scans(folder)}


def _target_folders(root: Path) -> dict[str, Path]:
    """By task: the usual ones first, then every other subfolder under its own name."""
    folder_scans(root / INPUTS)
    found = {path.name: path for path in sorted(root.glob("[!.]*/")) if path.name != INPUTS}
    folders: dict[str, Path] = {
        task: found.pop(name)
        for task in TASKS
        if (name := ANSWERS[task] if ANSWERS[task] in found else task) in found
    }
    if twice := sorted(folders.keys() & found.keys()):
        raise TrainingError(f"{folders[twice[0]]} and {found[twice[0]]} are one task; merge them.")
    if not folders and not found:
        raise TrainingError(f"{root} has no target domain; make them with unspeckle targets.")
    return folders | found


def _related(scan: np.ndarray, target: np.ndarray | None) -> bool:
    """Whether a target was made from this scan, and does not merely share its name."""
    if target is None or target.shape != scan.shape:
        return False
    with np.errstate(invalid="ignore"):  # a blank picture is related to nothing
        return bool(np.corrcoef(scan[0].ravel(), target[0].ravel())[0, 1] > 0.3)
