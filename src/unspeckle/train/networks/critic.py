"""The Wasserstein critic of Huh, Khan and Ye, with the domain classifier as its second head."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, NamedTuple

import torch
from torch import Tensor, nn

from unspeckle.core.errors import InputError
from unspeckle.core.settings import Range
from unspeckle.train.networks.layers import signed
from unspeckle.train.optimiser import Optimiser

_SLOPE = 0.01
# Speckle varies by about an eighth of the signed range; features should vary by about 1.
_GAIN = 8.0


@dataclass(frozen=True)
class Critics:
    """The ``[critic]`` table."""

    widths: tuple[Annotated[int, Range(1, 4096)], ...] = (16, 32, 48)
    """Channels of each 4 x 4 convolution of stride 2."""
    penalty: Annotated[float, Range(0, 1e6)] = 30.0
    steps: Annotated[int, Range(1, 100)] = 1
    """Updates of the critics for each of the generators."""
    optimiser: Optimiser | None = None
    """If not given, the generators' own."""


class CriticScores(NamedTuple):
    potential: Tensor
    """(batch,), higher for real pictures."""
    logits: Tensor
    """(batch, classes)."""


class Critic(nn.Module):
    """A PatchGAN whose scores are pooled into the one potential that loss and penalty both use.

    StarGAN's code takes the loss on the patches' mean but the penalty on their sum. That divides
    the critic's pull by the number of patches, and the cycle term then holds the generator at
    the identity.
    """

    def __init__(self, settings: Critics, crop: int, classes: int = 0) -> None:
        super().__init__()
        widths = settings.widths
        if not widths or crop < 2 ** len(widths):
            raise InputError(
                f"loop.crop is {crop}, which allows 1 to {crop.bit_length() - 1} critic.widths."
            )
        convolutions = [nn.Conv2d(a, b, 4, 2, 1) for a, b in pairwise((1, *widths))]
        for convolution in convolutions:
            nn.init.kaiming_normal_(convolution.weight, _SLOPE)
        with torch.no_grad():
            # Domains differ in texture, which the far larger swings of brightness would drown.
            textured = convolutions[0].weight[1:]
            textured -= textured.mean(dim=(2, 3), keepdim=True)
            convolutions[0].weight[0] /= _GAIN
        self.trunk = nn.Sequential(
            *(layer for each in convolutions for layer in (each, nn.LeakyReLU(_SLOPE)))
        )
        self.realness = nn.Conv2d(widths[-1], 1, 3, padding=1, bias=False)
        self.classifier = nn.Linear(widths[-1], classes) if classes else None

    def forward(self, picture: Tensor) -> CriticScores:
        features = self.trunk(_GAIN * signed(picture))
        scores = self.realness(features).flatten(1).float()
        # Scaled so that the gradient starts near the penalty's goal at any crop size.
        potential = scores.sum(1) / (_GAIN * scores.shape[1] ** 0.5)
        pooled = features.mean(dim=(2, 3))
        return CriticScores(
            potential, self.classifier(pooled) if self.classifier else pooled[:, :0]
        )
