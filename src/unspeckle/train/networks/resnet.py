"""The residual generator of StarGAN and CycleGAN, which Huh, Khan and Ye use."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from unspeckle.core.errors import InputError
from unspeckle.train.networks.generator import Blocks, Generator, NetworkSettings
from unspeckle.train.networks.layers import normalised, signed, unsigned


class ResNetSettings(NetworkSettings, frozen=True, tag="resnet"):
    blocks: Blocks = (1, 1, 2)
    """One number: the residual blocks at the coarsest level."""

    def build(self, mask_length: int) -> Generator:
        return ResNet(self, mask_length)


class ResNet(Generator):
    """Halves the picture once for each further width, and ends in tanh.

    The mask joins the picture as constant channels, as published. Instance normalisation removes
    constants, so that way in works only through the zero-padded border, and fades as pictures
    grow. The mask therefore also shifts the first features after they are normalised.
    """

    receptive_radius = None

    def __init__(self, network: ResNetSettings, mask_length: int) -> None:
        super().__init__()
        widths = network.widths
        if not widths or len(network.blocks) != 1:
            raise InputError("a resnet network needs widths, and one number as its blocks.")
        self.multiple = 2 ** (len(widths) - 1)
        # With one domain there is nothing to choose, and the picture is the only channel.
        self.shift = nn.Linear(mask_length, widths[0], bias=False) if mask_length > 1 else None
        channels = 1 + mask_length if self.shift else 1
        self.first = normalised(nn.Conv2d(channels, widths[0], 7, padding=3), "instance")

        layers: list[nn.Module] = [nn.ReLU()]
        for fine, coarse in pairwise(widths):
            layers += [normalised(nn.Conv2d(fine, coarse, 4, 2, 1), "instance"), nn.ReLU()]
        layers += [_Residual(widths[-1]) for _ in range(network.blocks[0])]
        for coarse, fine in pairwise(reversed(widths)):
            layers += [normalised(nn.ConvTranspose2d(coarse, fine, 4, 2, 1), "instance"), nn.ReLU()]
        self.rest = nn.Sequential(*layers, nn.Conv2d(widths[0], 1, 7, padding=3, bias=False))

    def forward(self, image: Tensor, mask: Tensor, modality: Tensor) -> Tensor:
        if self.shift is None:
            features = self.first(signed(image))
        else:
            planes = mask[..., None, None] * torch.ones_like(image)
            features = self.first(torch.cat([signed(image), planes], 1))
            features = features + self.shift(mask)[..., None, None]
        return unsigned(self.rest(features).float().tanh())


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        first, second = (
            normalised(nn.Conv2d(width, width, 3, padding=1), "instance") for _ in range(2)
        )
        self.layers = nn.Sequential(first, nn.ReLU(), second)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.layers(features)
