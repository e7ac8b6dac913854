"""The U-Net of pix2pix (Isola et al. 2017)."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from unspeckle.core.errors import InputError
from unspeckle.train.networks.generator import Generator, NetworkSettings
from unspeckle.train.networks.layers import Norm, normalised, signed, unsigned


class UNetSettings(NetworkSettings, frozen=True, tag="unet"):
    norm: Norm = "none"
    """``instance`` rules out tiles, and makes a cine flicker."""

    def build(self, mask_length: int) -> Generator:
        return UNet(self, mask_length)


class UNet(Generator):
    """Halves the picture once for each of ``widths``, and ends in tanh.

    As published, the decoder drops out half its features wherever it keeps the deepest width:
    three layers of the eight. Unlike pix2pix, it does so only in training.
    """

    switchable = False

    def __init__(self, network: UNetSettings, mask_length: int) -> None:
        super().__init__()
        widths, norm = network.widths, network.norm
        if not 2 <= len(widths) <= 10:
            raise InputError("a unet needs 2 to 10 widths.")
        self.multiple = 2 ** len(widths)
        self.receptive_radius = None if norm == "instance" or len(widths) > 8 else 3 * self.multiple
        self.down = nn.ModuleList([nn.Conv2d(1, widths[0], 4, 2, 1)])
        self.up = nn.ModuleList(
            [nn.Sequential(nn.ReLU(), nn.ConvTranspose2d(2 * widths[0], 1, 4, 2, 1))]
        )
        for level, (fine, coarse) in enumerate(pairwise(widths), 2):
            innermost = level == len(widths)
            down = normalised(nn.Conv2d(fine, coarse, 4, 2, 1), "none" if innermost else norm)
            up = nn.ConvTranspose2d(coarse if innermost else 2 * coarse, fine, 4, 2, 1)
            dropout = [nn.Dropout()] if fine == widths[-1] and not innermost else []
            self.down.append(nn.Sequential(nn.LeakyReLU(0.2), down))
            self.up.append(nn.Sequential(nn.ReLU(), normalised(up, norm), *dropout))

    def forward(self, image: Tensor, mask: Tensor, modality: Tensor) -> Tensor:
        features, skips = signed(image), []
        for down in self.down:
            features = down(features)
            skips.append(features)
        for level in reversed(range(1, len(skips))):
            features = torch.cat([self.up[level](features), skips[level - 1]], 1)
        return unsigned(self.up[0](features).float().tanh())
