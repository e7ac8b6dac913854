"""Parts that the papers' networks share."""

from typing import Literal

from torch import Tensor, nn

Norm = Literal["none", "instance", "batch"]


def signed(picture: Tensor) -> Tensor:
    """From the display scale to -1 to 1, on which both papers' networks and losses work."""
    return 2 * picture - 1


def unsigned(picture: Tensor) -> Tensor:
    return (picture + 1) / 2


def normalised(convolution: nn.Conv2d | nn.ConvTranspose2d, norm: Norm) -> nn.Module:
    """``convolution`` and then a normalisation, whose own shift replaces the bias."""
    if norm == "none":
        return convolution
    convolution.bias = None
    kind = nn.BatchNorm2d if norm == "batch" else nn.InstanceNorm2d
    return nn.Sequential(convolution, kind(convolution.out_channels, affine=True))


def convolution(
    inputs: int, outputs: int, side: int, norm: Norm = "none", stride: int = 1
) -> nn.Module:
    """Padded so that only the stride changes the size."""
    return normalised(nn.Conv2d(inputs, outputs, side, stride, side // 2), norm)


def zero_initialised(layer: nn.Module) -> nn.Module:
    """A last layer that starts at zero, so that a residual network starts as the identity."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
