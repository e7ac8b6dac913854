"""A network for recipes that have no modality to tell it, and perhaps one domain."""

from torch import Tensor

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Modality
from unspeckle.models.card import Card, Domain
from unspeckle.train.networks import Network
from unspeckle.train.networks.generator import Generator


class WithoutModality(Generator):
    """Ignores the modality, so that a hint given after training cannot disturb the network."""

    def __init__(self, settings: Network, crop: int, mask_length: int = 1) -> None:
        super().__init__()
        self.network = settings.build(mask_length)
        self.multiple, self.receptive_radius = self.network.multiple, self.network.receptive_radius
        if crop % self.multiple:
            raise InputError(f"loop.crop must be a multiple of {self.multiple}.")
        if mask_length > 1 and not self.network.switchable:
            raise InputError(f"a {settings.kind} network takes no mask; choose another kind.")

    def forward(
        self, image: Tensor, mask: Tensor | None = None, modality: Tensor | None = None
    ) -> Tensor:
        mask = image.new_ones(1, 1) if mask is None else mask
        return self.network(image, mask, mask.new_zeros(len(mask), 2))


def card_of(
    generator: Generator,
    domains: tuple[Domain, ...],
    modality: Modality | None,
    provenance: tuple[str, str],
) -> Card:
    """``provenance`` is the training data's description, and the weights' licence."""
    data, licence = provenance
    modalities = (modality,) if modality else ()
    return Card(
        domains,
        modalities,
        generator.multiple,
        generator.receptive_radius,
        data=data,
        licence=licence,
    )
