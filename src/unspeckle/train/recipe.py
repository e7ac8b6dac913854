"""What the training loop asks of a recipe."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from torch import Tensor, nn

from unspeckle.core.settings import Range
from unspeckle.models.card import Card
from unspeckle.train.networks.generator import Generator
from unspeckle.train.optimiser import Optimiser

Batch = dict[str, Tensor]
Losses = Iterator[tuple[str, dict[str, Tensor]]]


@dataclass(frozen=True)
class Loop:
    """The ``[loop]`` table of every preset."""

    steps: Annotated[int, Range(1, 10**9)] = 1000
    batch: Annotated[int, Range(1, 4096)] = 8
    """Crops per step and process."""
    crop: Annotated[int, Range(8, 4096)] = 96
    seed: Annotated[int, Range(0, 2**32)] = 0
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """``auto`` is bfloat16 where the processor has it."""
    checkpoint_every: Annotated[int, Range(1, 10**9)] = 2000
    """Steps between checkpoints, each with a validation."""


class Validation(NamedTuple):
    figures: dict[str, float]
    picture: np.ndarray
    """(depth, lateral), from 0 to 1."""


class Recipe(nn.Module):
    """Networks, data and losses. The loop owns everything else.

    A recipe checks its data when it is made, before any long work.
    """

    name: ClassVar[str]
    Config: ClassVar[Any]
    """A frozen dataclass with a ``loop`` field, filled from a preset."""
    generator: Generator
    """The network that is exported."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config

    @classmethod
    def resumed(cls, config: Any, stored: Any) -> "Recipe":
        """For a run that goes on from a checkpoint, which holds the settings ``stored``."""
        return cls(config)

    def prepare(self, cache: Path) -> None:
        """Do the long work of making data, keeping it in ``cache`` for a resumed run."""

    def groups(self) -> dict[str, tuple[list[nn.Module], Optimiser]]:
        """The networks that are updated together, by name."""
        raise NotImplementedError

    def batch(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """One step's data. It depends on ``rng`` alone, which is what makes resuming exact."""
        raise NotImplementedError

    def losses(self, batch: Batch, step: int) -> Losses:
        """Yield a group's name and its loss terms. The loop updates that group before going on."""
        raise NotImplementedError

    def validate(self) -> Validation:
        raise NotImplementedError

    def card(self) -> Card:
        raise NotImplementedError
