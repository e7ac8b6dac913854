"""Making a strided network's result independent of where its grid falls, and of direction."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

# Near its border a pass sees less than the other does, and may rightly differ.
_RIM = 6


class SecondPass(NamedTuple):
    """How a second crop of the same pictures lies against the first."""

    first: int
    """The place of the first crop in its batch. The second follows it."""
    down: int
    across: int
    mirrored: int
    turns: int
    """Quarter turns, after any mirroring."""

    @classmethod
    def drawn(cls, rng: np.random.Generator, first: int, shift: int, turned: float) -> "SecondPass":
        """Up to ``shift`` pixels away, and facing any way with probability ``turned``."""
        down, across = rng.integers(shift + 1, size=2).tolist()
        turns = int(rng.integers(4)) if rng.random() < turned else 0
        return cls(first, down, across, int(rng.integers(2)), turns)

    def of(self, pictures: np.ndarray, side: int) -> np.ndarray:
        """From (pictures, depth, lateral), whose top left square is the first crop."""
        crop = pictures[:, self.down : self.down + side, self.across : self.across + side]
        return np.rot90(crop[..., ::-1] if self.mirrored else crop, self.turns, axes=(1, 2))


def disagreement(restored: Tensor, passes: Sequence[SecondPass]) -> Tensor:
    """For each of (batch, 1, side, side) results, the mean square of it less its other pass."""
    side, crops = restored.shape[2], restored[:, 0].unbind()
    rim, errors = min(_RIM, side // 8), [restored.new_zeros(())] * len(crops)
    for how in passes:
        second = crops[how.first + 1].rot90(-how.turns)
        second = second.flip(1) if how.mirrored else second
        ours = crops[how.first][how.down + rim : side - rim, how.across + rim : side - rim]
        theirs = second[rim : rim + ours.shape[0], rim : rim + ours.shape[1]]
        errors[how.first] = errors[how.first + 1] = (ours - theirs).square().mean()
    return torch.stack(errors)
