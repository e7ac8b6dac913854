"""What every exportable network promises, and the settings that size one."""

from dataclasses import dataclass
from typing import Annotated

from torch import Tensor, nn

from unspeckle.core.options import Range
from unspeckle.train.networks.layers import Norm


@dataclass(frozen=True)
class Network:
    """The ``[network]`` table. Each kind says what it makes of the sizes."""

    kind: str = "compact"
    widths: tuple[Annotated[int, Range(1, 2048)], ...] = (32, 48, 64)
    """Channels at each level."""
    blocks: tuple[Annotated[int, Range(0, 64)], ...] = (1, 1, 2)
    """Residual blocks at each level."""
    cell: Annotated[int, Range(1, 8)] = 4
    """Side of the cell of pixels that one position of the finest level stands for."""
    filters: Annotated[int, Range(0, 8)] = 0
    """For compact: linear filters of the input that each pixel may draw on, besides itself."""
    norm: Norm = "none"
    """For hrnet, unet and dncnn. ``instance`` rules out tiles, and makes a cine flicker."""
    depth: Annotated[int, Range(0, 16)] = 2
    """For hrnet: residual blocks on each branch of a module."""
    stem: Annotated[int, Range(1, 2048)] | None = None
    """For hrnet: channels before the branches, if not the first width."""
    head: Annotated[int, Range(1, 4096)] | None = None
    """For hrnet: channels after the branches are joined, if not all of theirs."""


class Generator(nn.Module):
    """A restoring network, with the inputs and output that ``runtime.card.Card`` describes.

    In training, ``mask`` and ``modality`` may have one row for each image.
    """

    multiple: int
    reach: int | None
    switchable = True
    """False for a network that ignores the mask."""

    def forward(self, image: Tensor, mask: Tensor, modality: Tensor) -> Tensor:
        raise NotImplementedError
