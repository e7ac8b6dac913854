"""DPDNN (Dong et al. 2018): an iterative restoration, unrolled around one learned denoiser."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from unspeckle.core.errors import InputError
from unspeckle.train.networks.generator import Blocks, Generator, NetworkSettings
from unspeckle.train.networks.layers import convolution, signed


class DpdnnSettings(NetworkSettings, frozen=True, tag="dpdnn"):
    blocks: Blocks = (1, 1, 2)
    """One number: the unrolled stages."""

    def build(self, mask_length: int) -> Generator:
        return Dpdnn(self, mask_length)


class Dpdnn(Generator):
    """``widths`` are the denoiser's levels.

    Every level has its own strided convolution; the authors' release reuses two of them.
    """

    switchable = False
    receptive_radius = None  # each stage adds the whole denoiser's

    def __init__(self, network: DpdnnSettings, mask_length: int) -> None:
        super().__init__()
        widths = network.widths
        if not widths or len(network.blocks) != 1 or not network.blocks[0]:
            raise InputError("a dpdnn needs widths, and one number above zero as its blocks.")
        self.multiple = 2 ** len(widths)
        self.delta = nn.Parameter(torch.full(network.blocks, 0.1))
        self.eta = nn.Parameter(torch.full(network.blocks, 0.9))
        self.encode = nn.ModuleList(_stack(a, b, 3) for a, b in pairwise((1, *widths)))
        self.down = nn.ModuleList(_stack(w, w, 1, stride=2) for w in widths)
        self.bottom = _stack(widths[-1], widths[-1], 1)
        self.up = nn.ModuleList(
            nn.ConvTranspose2d(coarse, fine, 3, 2, 1, output_padding=1)
            for fine, coarse in pairwise((*widths, widths[-1]))
        )
        self.decode = nn.ModuleList(
            nn.Sequential(convolution(2 * w, w, 1), _stack(w, w, 3), convolution(w, w, 3))
            for w in widths
        )
        self.last = convolution(widths[0], 1, 3)
        for layer in self.modules():  # PyTorch's default would fade out over this many layers
            if isinstance(layer, nn.Conv2d) and layer is not self.last:
                nn.init.kaiming_normal_(layer.weight)

    def forward(self, image: Tensor, mask: Tensor, modality: Tensor) -> Tensor:
        estimate = image
        for delta, eta in zip(self.delta, self.eta, strict=True):
            denoised = estimate + self._correction(signed(estimate))
            estimate = (1 - delta - eta) * denoised + eta * estimate + delta * image
        return estimate

    def _correction(self, features: Tensor) -> Tensor:
        skips = []
        for encode, down in zip(self.encode, self.down, strict=True):
            skips.append(encode(features))
            features = down(skips[-1])
        features = self.bottom(features)
        for level in reversed(range(len(skips))):
            features = self.decode[level](torch.cat([self.up[level](features), skips[level]], 1))
        return self.last(features).float()


def _stack(inputs: int, width: int, count: int, stride: int = 1) -> nn.Module:
    layers = (convolution(width if n else inputs, width, 3, stride=stride) for n in range(count))
    return nn.Sequential(*(each for layer in layers for each in (layer, nn.ReLU())))
