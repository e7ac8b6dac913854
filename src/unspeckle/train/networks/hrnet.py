"""HRNetV2 (Wang et al. 2020), kept at full resolution as Zhou et al. use it."""

from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn import functional

from unspeckle.core.errors import InputError
from unspeckle.core.settings import Range
from unspeckle.train.networks.generator import Blocks, Generator, NetworkSettings, Width
from unspeckle.train.networks.layers import Norm, convolution, signed, zero_initialised


class HRNetSettings(NetworkSettings, frozen=True, tag="hrnet"):
    blocks: Blocks = (1, 1, 2)
    """The first stage's bottlenecks, and then each later stage's modules."""
    norm: Norm = "none"
    """``instance`` rules out tiles, and makes a cine flicker."""
    depth: Annotated[int, Range(0, 16)] = 2
    """Residual blocks on each branch of a module."""
    stem: Width | None = None
    """Channels before the branches, if not the first width."""
    head: Annotated[int, Range(1, 4096)] | None = None
    """Channels after the branches are joined, if not all of theirs."""

    def build(self, mask_length: int) -> Generator:
        return HRNet(self, mask_length)


class HRNet(Generator):
    """Parallel branches, each at half the resolution of the last, that keep exchanging features.

    ``widths`` are the branches'. The stem has no stride, and the output is added to the input.
    """

    switchable = False

    def __init__(self, network: HRNetSettings, mask_length: int) -> None:
        super().__init__()
        self.widths = widths = network.widths
        stem, norm = network.stem or widths[0], network.norm
        if len(widths) < 2 or len(widths) != len(network.blocks) or not all(network.blocks[1:]):
            raise InputError("an hrnet needs two or more widths, each with blocks above zero.")
        self.multiple = 2 ** (len(widths) - 1)
        # Blocks, exchanges and the head each reach some positions of the coarsest branch further.
        receptive_radius = 2 + network.blocks[0] + 2 * self.multiple
        for level, count in enumerate(network.blocks[1:], 1):
            receptive_radius += (1 + count * (2 * network.depth + 2)) * 2**level
        self.receptive_radius = (
            None if norm == "instance" or receptive_radius > 1024 else receptive_radius
        )

        layers = [_rectified(1, stem, 3, norm), _rectified(stem, stem, 3, norm)]
        channels = stem
        for _ in range(network.blocks[0]):
            layers.append(_Bottleneck(channels, stem, norm))
            channels = 4 * stem
        self.stem = nn.Sequential(*layers)
        self.finest = (
            _rectified(channels, widths[0], 3, norm) if channels != widths[0] else nn.Identity()
        )
        self.new_branches = nn.ModuleList(
            _rectified(finer, width, 3, norm, stride=2)
            for finer, width in zip((channels, *widths[1:-1]), widths[1:], strict=True)
        )
        self.stages = nn.ModuleList(
            nn.Sequential(*(_Exchange(widths[:n], network.depth, norm) for _ in range(count)))
            for n, count in enumerate(network.blocks[1:], 2)
        )
        mixed = network.head or sum(widths)
        self.mix = _rectified(sum(widths), mixed, 1, norm)
        self.last = zero_initialised(nn.Conv2d(mixed, 1, 1))

    def features(self, image: Tensor) -> list[Tensor]:
        """The last stage's branches, finest first."""
        coarsest = self.stem(signed(image))
        branches = [self.finest(coarsest)]
        for new_branch, stage in zip(self.new_branches, self.stages, strict=True):
            branches = stage([*branches, new_branch(coarsest)])
            coarsest = branches[-1]
        return branches

    def head(self, image: Tensor, branches: list[Tensor]) -> Tensor:
        joined = torch.cat([_enlarged(branch, n) for n, branch in enumerate(branches)], 1)
        return image + self.last(self.mix(joined)).float() / 2

    def forward(self, image: Tensor, mask: Tensor, modality: Tensor) -> Tensor:
        return self.head(image, self.features(image))


def _rectified(inputs: int, outputs: int, side: int, norm: Norm, stride: int = 1) -> nn.Module:
    return nn.Sequential(convolution(inputs, outputs, side, norm, stride), nn.ReLU())


def _enlarged(features: Tensor, octaves: int) -> Tensor:
    if octaves <= 0:
        return features
    return functional.interpolate(features, scale_factor=2.0**octaves, mode="bilinear")


class _Block(nn.Module):
    def __init__(self, width: int, norm: Norm) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            _rectified(width, width, 3, norm), convolution(width, width, 3, norm)
        )

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(features + self.layers(features))


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, inner: int, norm: Norm) -> None:
        super().__init__()
        outputs = 4 * inner
        self.layers = nn.Sequential(
            _rectified(inputs, inner, 1, norm),
            _rectified(inner, inner, 3, norm),
            convolution(inner, outputs, 1, norm),
        )
        self.skip = nn.Identity() if inputs == outputs else convolution(inputs, outputs, 1, norm)

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu(self.skip(features) + self.layers(features))


class _Exchange(nn.Module):
    """Residual blocks on each branch; then each branch becomes the sum of all, resampled."""

    def __init__(self, widths: tuple[int, ...], depth: int, norm: Norm) -> None:
        super().__init__()

        def path(source: int, goal: int) -> nn.Module:
            if source == goal:
                return nn.Identity()
            if source > goal:
                return convolution(widths[source], widths[goal], 1, norm)
            width, octaves = widths[source], goal - source
            halvings = (_rectified(width, width, 3, norm, stride=2) for _ in range(octaves - 1))
            return nn.Sequential(*halvings, convolution(width, widths[goal], 3, norm, stride=2))

        levels = range(len(widths))
        self.blocks = nn.ModuleList(
            nn.Sequential(*(_Block(width, norm) for _ in range(depth))) for width in widths
        )
        self.paths = nn.ModuleList(path(source, goal) for goal in levels for source in levels)

    def forward(self, branches: list[Tensor]) -> list[Tensor]:
        branches = [blocks(branch) for blocks, branch in zip(self.blocks, branches, strict=True)]
        paths, fused = iter(self.paths), []
        for goal in range(len(branches)):
            first, *others = (_enlarged(next(paths)(b), n - goal) for n, b in enumerate(branches))
            fused.append(torch.relu(sum(others, first)))
        return fused
