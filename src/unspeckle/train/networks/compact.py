"""The small switchable U-Net behind the ``fast`` method."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn import functional

from unspeckle.core.errors import InputError
from unspeckle.core.options import Range
from unspeckle.train.networks.generator import Generator


@dataclass(frozen=True)
class CompactShape:
    cell: Annotated[int, Range(2, 8)] = 4
    """Side of the cell of pixels that one position of the finest level stands for."""
    widths: tuple[Annotated[int, Range(1, 1024)], ...] = (32, 48, 64)
    """Channels at each level. ONNX Runtime computes them in blocks of 16."""
    blocks: tuple[Annotated[int, Range(0, 32)], ...] = (1, 1, 2)
    """Residual blocks at each level."""
    gated: bool = True
    head: int = 1

    def __post_init__(self) -> None:
        if not self.widths or len(self.widths) != len(self.blocks) or self.cell % 2:
            raise InputError("network needs an even cell, and as many blocks as widths.")


class Compact(Generator):
    """Works at a fraction of the resolution, then says how much of each input pixel to keep.

    There is no normalisation layer, so tiles match the whole image and a cine does not flicker.
    The mask and modality shift each level's features before their ReLU.
    """

    def __init__(self, shape: CompactShape, mask_length: int = 2) -> None:
        super().__init__()
        self.shape = shape
        cell, widths = shape.cell, shape.widths
        self.multiple = cell * 2 ** (len(widths) - 1)
        # Each 3 x 3 convolution reaches one position of its level further.
        depths = [
            2 * blocks + (level + 1 < len(widths)) for level, blocks in enumerate(shape.blocks)
        ]
        self.reach = (
            sum(n * cell * 2**level for level, n in enumerate(depths)) + self.multiple + cell * 2
        )

        self.switch = nn.Sequential(
            nn.Linear(mask_length + 2, 32), nn.ReLU(), nn.Linear(32, sum(widths))
        )
        self.down = nn.ModuleList(
            [nn.Conv2d(1, widths[0], 2 * cell, cell, cell // 2)]
            + [nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in pairwise(widths)]
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(*(_Residual(width) for _ in range(count)))
            for width, count in zip(widths, shape.blocks, strict=True)
        )
        self.up = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.merge = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in widths[:-1])
        self.head = nn.Conv2d(
            widths[0], (1 + shape.gated) * cell**2, shape.head, padding=shape.head // 2
        )
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, image: Tensor, mask: Tensor, modality: Tensor) -> Tensor:
        shifts = self.switch(torch.cat([mask, modality], 1))[..., None, None]
        centred = image - 0.35
        features, skips = centred, []
        for down, shift, blocks in zip(
            self.down, shifts.split(self.shape.widths, 1), self.blocks, strict=True
        ):
            features = blocks(torch.relu(down(features) * (4 if not skips else 1) + shift))
            skips.append(features)
        for level in reversed(range(len(self.up))):
            coarse = functional.interpolate(self.up[level](features), scale_factor=2.0)
            features = torch.relu(self.merge[level](coarse + skips[level]))
        out = functional.pixel_shuffle(self.head(features).float(), self.shape.cell)
        if not self.shape.gated:
            return image + out * 0.25
        return image + out[:, :1] * 0.25 + out[:, 1:] * centred


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(torch.relu(self.first(features)))
