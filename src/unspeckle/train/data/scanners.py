"""Pairs from a source scanner, and raw scans from the target scanner that has no answers."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from unspeckle.core.errors import InputError, TrainingError
from unspeckle.core.scan import Modality
from unspeckle.io.folders import folder_scans
from unspeckle.models.card import Domain
from unspeckle.train.data.augment import Augment, Examples, draw_crops
from unspeckle.train.data.domains import FEWEST_PICTURES, OWN_SCANS
from unspeckle.train.data.folders import matching, paired_folders
from unspeckle.train.data.prepared import read_inputs
from unspeckle.train.data.simulated import Simulated, simulated_pairs
from unspeckle.train.networks.generator import Generator
from unspeckle.train.recipe import Loop, Validation
from unspeckle.train.validation import validated
from unspeckle.workflows.targets import ANSWERS

DESPECKLE = (Domain("despeckle", (1.0,)),)


@dataclass(frozen=True)
class ScannerSettings:
    """What the OCT paper's recipes are told about their data."""

    loop: Loop = field(default_factory=Loop)
    augment: Augment = field(default_factory=Augment)
    """Of the source pairs. The target's scans are only mirrored."""
    pairs: Path | None = None
    """A folder with ``noisy`` and ``clean`` in it."""
    simulated: Simulated | None = None
    """Used when there are no ``pairs``."""
    modality: Modality = "oct"
    unlabelled: Path | None = None
    """A folder of the target scanner's raw scans."""
    data: Path | None = None
    """The folder that ``simulated.anatomy`` and ``scans`` are under."""
    scans: tuple[str, ...] = ()
    """Patterns of the target's scans, used when there is no ``unlabelled``."""
    credit: str = ""
    """The preset's own training data, for the model card."""
    licence: str = ""


class Scanners:
    """Which files there are is checked at once; their pictures are there after ``load``."""

    pairs: Examples
    """Each (2, depth, lateral): an input and its clean answer."""
    held_out: Examples

    def __init__(self, settings: ScannerSettings, *, needs_target: bool) -> None:
        self.settings = settings
        if not settings.pairs and not settings.simulated:
            raise InputError("there is nothing to train on; give --pairs.")
        self.files = (
            folder_scans(settings.unlabelled)
            if settings.unlabelled
            else matching(settings.data, settings.scans, ())
        )
        if needs_target and not self.files:
            raise InputError("there is no scanner to adapt to; give its scans with --unlabelled.")
        self.target: list[np.ndarray] = []

    def load(self, cache: Path) -> None:
        settings, loop = self.settings, self.settings.loop
        for path in self.files:
            self.target += list(read_inputs(path, loop.crop))
        if 0 < len(self.target) < FEWEST_PICTURES:
            raise TrainingError(
                f"{settings.unlabelled or settings.data} has {len(self.target)} pictures of the "
                f"target scanner; add more, as it needs {FEWEST_PICTURES} at the very least."
            )
        if settings.pairs:
            source = paired_folders(settings.pairs, settings.modality, "nominal", loop.crop)
            if source.tasks[0] != "despeckle":
                raise TrainingError(f"{settings.pairs} has no {ANSWERS['despeckle']}; add it.")
        elif settings.simulated:
            anatomy, path = (
                matching(settings.data, settings.simulated.anatomy, ()),
                cache / "pairs.npy",
            )
            source = simulated_pairs(
                settings.simulated,
                anatomy,
                form="nominal",
                side=loop.crop + 64,
                seed=[loop.seed],
                cache=path,
            )
        self.pairs = [example[:2] for example in source.training]
        self.held_out = [example[:2] for example in source.held_out]

    def batch(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        count, side = self.settings.loop.batch, self.settings.loop.crop
        pairs = draw_crops(rng, self.pairs, count, side, self.settings.augment)
        batch = {"noisy": pairs[:, :1].copy(), "clean": pairs[:, 1:].copy()}
        if self.target:
            batch["target"] = draw_crops(rng, self.target, count, side, Augment())
        return batch

    def validate(self, generator: Generator, on_target: Generator | None = None) -> Validation:
        """On held-out pairs, and on a few target scans, where ``shift`` shows any drift."""
        figures, picture = validated(generator, DESPECKLE, self.held_out)
        if not self.target:
            return Validation(figures, picture)
        few = self.target[:: max(len(self.target) // 8, 1)]
        theirs, other = validated(on_target or generator, DESPECKLE, few)
        figures |= {name.replace("despeckle", "target"): value for name, value in theirs.items()}
        rows = max(len(picture), len(other))
        padded = [np.pad(each, ((0, rows - len(each)), (0, 0))) for each in (picture, other)]
        return Validation(figures, np.hstack(padded))

    def provenance(self) -> tuple[str, str]:
        """The model card's data and licence."""
        own = self.settings.pairs or self.settings.unlabelled
        return (OWN_SCANS, "") if own else (self.settings.credit, self.settings.licence)
