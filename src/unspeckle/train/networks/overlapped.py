"""Restoring in overlapping patches and averaging them, as Mini-cGAN does."""

from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from unspeckle.core.errors import InputError
from unspeckle.train.networks.generator import Generator


class Overlapped(Generator):
    """Each pixel is the mean of ``overlap`` squared patches, which ``network`` sees one by one."""

    def __init__(self, network: Generator, patch: int, overlap: int) -> None:
        super().__init__()
        if patch % network.multiple or patch % (2 * overlap):
            raise InputError(
                f"a patch of {patch} must divide by {network.multiple} and by twice the overlap."
            )
        self.network, self.switchable = network, network.switchable
        self.multiple, self.receptive_radius = patch, patch if patch <= 1024 else None
        stride = patch // overlap
        self.shifts = list(product(range(stride // 2, patch, stride), repeat=2))

    def forward(self, image: Tensor, mask: Tensor, modality: Tensor) -> Tensor:
        # Patches a stride apart are several shifted tilings, and a tiling is a mere reshape.
        side, (depth, width) = self.multiple, image.shape[2:]
        rows, columns = depth // side + 1, width // side + 1
        padded = torch.cat(
            [functional.pad(image, (x, side - x, y, side - y), "reflect") for y, x in self.shifts]
        )
        patches = padded.reshape(-1, rows, side, columns, side).transpose(2, 3)
        restored = self.network(patches.reshape(-1, 1, side, side), mask, modality)
        tilings = restored.reshape(-1, rows, columns, side, side).transpose(2, 3)
        tilings = tilings.reshape(len(self.shifts), -1, 1, rows * side, columns * side)
        aligned = [
            tilings[n, ..., y : y - side, x : x - side] for n, (y, x) in enumerate(self.shifts)
        ]
        return torch.stack(aligned).mean(0)
