"""The PatchGAN discriminators of Zhou et al. and of their baselines."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import torch
from torch import Tensor, nn

from unspeckle.core.errors import InputError
from unspeckle.core.settings import Range
from unspeckle.train.networks.layers import Norm, convolution, normalised, signed


@dataclass(frozen=True)
class Discriminators:
    """The ``[discriminator]`` table. The defaults are pix2pix's 70 x 70 PatchGAN."""

    widths: tuple[Annotated[int, Range(1, 4096)], ...] = (64, 128, 256, 512)
    """Channels of each hidden 4 x 4 convolution. All but the last have stride 2."""
    normalised: tuple[Annotated[int, Range(1, 16)], ...] = (2, 3, 4)
    """The layers with instance normalisation, counted from 1."""

    def check(self, crop: int) -> None:
        if len(self.widths) < 2:
            raise InputError("discriminator.widths needs two or more numbers.")
        if crop < (least := 3 * 2 ** (len(self.widths) - 1)):
            raise InputError(f"loop.crop must be {least} or more for these discriminator.widths.")

    def layer(self, number: int, inputs: int, outputs: int, stride: int) -> nn.Module:
        norm: Norm = "instance" if number in self.normalised else "none"
        layer = normalised(nn.Conv2d(inputs, outputs, 4, stride, 1), norm)
        return nn.Sequential(layer, nn.LeakyReLU(0.2))


class Discriminator(nn.Module):
    """A logit for each patch of (batch, channels, depth, lateral) pictures."""

    def __init__(self, settings: Discriminators, crop: int, channels: int = 1) -> None:
        super().__init__()
        settings.check(crop)
        widths = settings.widths
        hidden = (
            settings.layer(number, a, b, 2 if number < len(widths) else 1)
            for number, (a, b) in enumerate(pairwise((channels, *widths)), 1)
        )
        self.layers = nn.Sequential(*hidden, nn.Conv2d(widths[-1], 1, 4, 1, 1))

    def forward(self, *pictures: Tensor) -> Tensor:
        return self.layers(signed(torch.cat(pictures, 1))).float()


class Hierarchy(nn.Module):
    """Patch logits for each of a generator's branches, judged together with all finer ones.

    A reconstruction: the paper gives the levels, their losses and the count of six layers, but
    not the wiring. Each level halves its input, and the deepest has two more layers.
    """

    def __init__(self, settings: Discriminators, branches: Sequence[int]) -> None:
        super().__init__()
        if len(settings.widths) != len(branches) + 1:
            raise InputError(f"this network needs {len(branches) + 1} discriminator.widths.")
        *widths, last = settings.widths
        self.levels = nn.ModuleList(
            settings.layer(n + 1, branches[n] + finer, width, 2)
            for n, (finer, width) in enumerate(pairwise((0, *widths)))
        )
        self.heads = nn.ModuleList(convolution(width, 1, 3) for width in widths[:-1])
        deepest = convolution(widths[-1], last, 3), nn.LeakyReLU(0.2), convolution(last, 1, 3)
        self.heads.append(nn.Sequential(*deepest))

    def forward(self, branches: Sequence[Tensor]) -> list[Tensor]:
        finer: list[Tensor] = []
        logits = []
        for branch, level, head in zip(branches, self.levels, self.heads, strict=True):
            finer = [level(torch.cat([*finer, branch], 1))]
            logits.append(head(finer[0]).float())
        return logits
