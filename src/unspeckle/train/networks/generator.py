"""What every exportable network promises."""

from torch import Tensor, nn


class Generator(nn.Module):
    """A restoring network, with the inputs and output that ``runtime.card.Card`` describes."""

    multiple: int
    reach: int | None

    def forward(self, image: Tensor, mask: Tensor, modality: Tensor) -> Tensor:
        raise NotImplementedError
