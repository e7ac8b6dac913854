"""What a model file says about itself."""

import json
from dataclasses import asdict, dataclass
from typing import Annotated

import numpy as np

from unspeckle.core.errors import InputError, ModelError
from unspeckle.core.scan import MODALITIES, Modality, Task
from unspeckle.core.settings import Range, from_table
from unspeckle.display.calibration import Form

CARD_KEY = "unspeckle.card"
CARD_VERSION = 2
EXPORT_KEY = "unspeckle.export"
"""Marks a stand-alone model, which has settings in place of a card."""


@dataclass(frozen=True)
class Domain:
    """A kind of output, and the mask vector that asks for it."""

    task: str
    mask: tuple[float, ...]


MASKS: dict[Task, tuple[float, ...]] = {
    "despeckle": (1.0, 0.0),
    "deconvolve": (0.0, 1.0),
    "both": (1.0, 1.0),
}


def modality_vector(modality: Modality | None) -> np.ndarray:
    """One-hot over (ultrasound, OCT); all zeros when the modality is not known."""
    return np.array([modality == name for name in MODALITIES], np.float32)


@dataclass(frozen=True)
class Card:
    """Stored as JSON in the ONNX file's metadata.

    The graph takes ``image`` (frames, 1, depth, lateral), float32 in the card's ``form``;
    and, if it uses them, ``mask`` (1, length) and ``modality`` (1, 2). It returns
    ``restored``, shaped and scaled like ``image``.
    """

    domains: tuple[Domain, ...]
    modalities: tuple[Modality, ...]
    multiple: Annotated[int, Range(1, 1024)]
    """Both sides of ``image`` must divide by this."""
    receptive_radius: Annotated[int, Range(0, 1024)] | None
    """How far an input pixel affects the output; None if without limit, which rules out tiles."""
    recipe: str = ""
    settings: str = ""
    """The resolved training settings, as JSON."""
    data: str = ""
    licence: str = ""
    form: Form = "nominal"
    """What ``image`` must look like. Version 1 cards lack this, and all mean ``nominal``."""

    @property
    def default_task(self) -> str:
        return self.domains[0].task

    def conditions(self, task: str, modality: Modality | None) -> dict[str, np.ndarray]:
        """The graph's inputs other than the image."""
        masks = {domain.task: domain.mask for domain in self.domains}
        if task not in masks:
            raise InputError(f"this model cannot do {task!r}; choose {', '.join(masks)}.")
        hint = modality if modality in self.modalities else None  # or it has never seen that one
        return {
            "mask": np.array([masks[task]], np.float32),
            "modality": modality_vector(hint)[None],
        }

    def to_json(self) -> str:
        return json.dumps({"version": CARD_VERSION, **asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> "Card":
        try:
            table = dict(json.loads(text))
            version = table.pop("version", None)
            if version not in range(1, CARD_VERSION + 1):
                raise ModelError(f"its card has version {version}; upgrade unspeckle to use it.")
            if "reach" in table:  # version 1's name for it
                table["receptive_radius"] = table.pop("reach")
            if not table.get("domains"):
                raise ValueError("it lists no task")
            return from_table(cls, table)
        except (InputError, ValueError, TypeError) as error:
            raise ModelError(f"its card is damaged ({error}); export it again.") from error
