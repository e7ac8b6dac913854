"""A network that can only turn the picture's own frequency bands up or down, place by place."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from unspeckle.core.errors import InputError
from unspeckle.train.networks.generator import Blocks, Cell, Generator, NetworkSettings
from unspeckle.train.networks.layers import zero_initialised

# Tap spacings of the successive blurs, each taken in depth and then across.
_SPACINGS = (1, 2, 4)
_BANDS = 2 * len(_SPACINGS)
_MOST_LOG_GAIN = 2.5
# A band of speckle varies by about a fortieth of the display range; features should vary by 1.
_BAND_SCALE = 24.0


class BandsSettings(NetworkSettings, frozen=True, tag="bands"):
    blocks: Blocks = (1, 1, 2)
    """Residual blocks at each level."""
    cell: Cell = 4
    """Side of the cell of pixels that one position of the finest level stands for."""

    def build(self, mask_length: int) -> Generator:
        return Bands(self, mask_length)


class Bands(Generator):
    """Splits the picture into six bands, and weights them with gains from a small U-Net.

    A critic's gradient is far noisier than a known answer's. With this little freedom it is still
    enough: the network cannot draw anything new, or move the brightness of a region. Gains below
    1 despeckle, and gains above 1 in the fine bands sharpen.
    """

    def __init__(self, network: BandsSettings, mask_length: int) -> None:
        super().__init__()
        self.cell, self.widths = cell, widths = network.cell, network.widths
        if not widths or len(widths) != len(network.blocks):
            raise InputError("a bands network needs as many blocks as widths.")
        self.multiple = cell * 2 ** (len(widths) - 1)
        self.receptive_radius = sum(_SPACINGS) + self.multiple + cell
        for level, count in enumerate(network.blocks):
            self.receptive_radius += (count + (level + 1 < len(widths))) * cell * 2**level

        self.shifts = nn.Linear(mask_length, sum(widths), bias=False)
        self.down = nn.ModuleList(
            [nn.Conv2d(_BANDS + 1, widths[0], cell, cell)]
            + [nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in pairwise(widths)]
        )
        self.blocks = nn.ModuleList(
            nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(count))
            for width, count in zip(widths, network.blocks, strict=True)
        )
        self.up = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.merge = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in widths[:-1])
        # Each entry of the mask has its own head, so that opposite tasks do not fight over one.
        self.head = zero_initialised(nn.Conv2d(widths[0], mask_length * _BANDS, 1))

    def forward(self, image: Tensor, mask: Tensor, modality: Tensor) -> Tensor:
        bands = _bands(image)
        features = torch.cat([bands * _BAND_SCALE, 4 * image - 1.5], 1)
        shifts = self.shifts(mask)[..., None, None].split(self.widths, 1)
        skips = []
        for down, shift, blocks in zip(self.down, shifts, self.blocks, strict=True):
            features = torch.relu(down(features) + shift)
            for block in blocks.children():
                features = features + torch.relu(block(features))
            skips.append(features)
        for level in reversed(range(len(self.up))):
            coarse = functional.interpolate(self.up[level](features), scale_factor=2.0)
            features = torch.relu(self.merge[level](coarse + skips[level]))

        heads = self.head(features).float().unflatten(1, (-1, _BANDS))
        log_gains = (heads * mask[..., None, None, None]).sum(1)
        gains = (_MOST_LOG_GAIN * torch.tanh(log_gains / _MOST_LOG_GAIN)).exp()
        changes = functional.interpolate(gains - 1, scale_factor=float(self.cell), mode="bilinear")
        return image + (changes * bands).sum(1, keepdim=True)


def _bands(image: Tensor) -> Tensor:
    """(batch, bands, depth, lateral): what each blur in turn takes away."""
    levels = [image]
    for n in _SPACINGS:
        padded = functional.pad(levels[-1], (n, n, n, n), mode="replicate")
        down = (padded[..., : -2 * n, :] + padded[..., 2 * n :, :]) / 4 + padded[..., n:-n, :] / 2
        both = (down[..., : -2 * n] + down[..., 2 * n :]) / 4 + down[..., n:-n] / 2
        levels += [down[..., n:-n], both]
    return torch.cat([fine - coarse for fine, coarse in pairwise(levels)], 1)
