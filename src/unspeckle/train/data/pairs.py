"""Inputs with their answers, and random crops of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from unspeckle.core.scan import Modality, Task
from unspeckle.core.settings import Range
from unspeckle.train.data.findings import Findings

Share = Annotated[float, Range(0, 1e6)]
TaskShares = tuple[Share, Share, Share]
"""How often despeckle, deconvolve and both are drawn."""
EVENLY = (1.0, 1.0, 1.0)


@dataclass(frozen=True, kw_only=True)
class Source:
    """The settings that ``[[simulated]]`` and ``[[taught]]`` tables share."""

    share: Annotated[float, Range(1e-6, 1e6)] = 1.0
    """How often its crops are drawn."""
    turns: Annotated[float, Range(0, 1)] | None = None
    """In place of ``augment.turns``."""
    agreement: Annotated[float, Range(0, 1e3)] = 0.0
    """Above zero, each crop is restored twice, shifted and perhaps turned. This weighs the
    difference between the two results."""
    findings: Findings = field(default_factory=Findings)


@dataclass(frozen=True, eq=False)
class Pairs:
    """Examples from one source.

    Each is (1 + tasks, depth, lateral): the input, then its answer to each of ``tasks``. They
    are on the display scale, as uint8 or as floats from 0 to 1.
    """

    training: Sequence[np.ndarray] | np.ndarray
    held_out: Sequence[np.ndarray] | np.ndarray
    tasks: tuple[Task, ...]
    modality: Modality | None
    task_shares: TaskShares = EVENLY


def unit(pictures: np.ndarray) -> np.ndarray:
    """Stored pictures as float32 from 0 to 1."""
    return pictures / np.float32(255) if pictures.dtype == np.uint8 else pictures.astype(np.float32)


def random_crop(rng: np.random.Generator, pictures: np.ndarray, side: int) -> np.ndarray:
    """The same square of every picture, mirrored half the time. Depth always runs downwards."""
    top, left = rng.integers(0, np.array(pictures.shape[-2:]) - side + 1)
    crop = pictures[..., top : top + side, left : left + side]
    return crop[..., ::-1] if rng.random() < 0.5 else crop
