"""What every exportable network promises, and the settings that size one."""

from typing import Annotated

import msgspec
from torch import Tensor, nn

from unspeckle.core.settings import Range

Width = Annotated[int, Range(1, 2048)]
Blocks = tuple[Annotated[int, Range(0, 64)], ...]
Cell = Annotated[int, Range(1, 8)]


class Generator(nn.Module):
    """A restoring network, with the inputs and output that ``models.card.Card`` describes.

    In training, ``mask`` and ``modality`` may have one row for each image.
    """

    multiple: int
    """Both sides of an image must divide by this."""
    receptive_radius: int | None
    """Pixels over which an input affects the output; None if without limit."""
    switchable = True
    """False for a network that ignores the mask."""

    def forward(self, image: Tensor, mask: Tensor, modality: Tensor) -> Tensor:
        raise NotImplementedError


class NetworkSettings(msgspec.Struct, frozen=True, tag_field="kind"):
    """What sizes one kind of network. Its tag is the ``kind`` of a ``[network]`` table."""

    widths: tuple[Width, ...] = (32, 48, 64)
    """Channels at each level."""

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    def build(self, mask_length: int) -> Generator:
        raise NotImplementedError
