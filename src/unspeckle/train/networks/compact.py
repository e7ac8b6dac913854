"""The small switchable U-Net behind the ``fast`` method."""

from itertools import accumulate, pairwise, product
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn import functional

from unspeckle.core.errors import InputError
from unspeckle.core.settings import Range
from unspeckle.train.networks.generator import Blocks, Cell, Generator, NetworkSettings

_MID_GREY = 0.35
# Pictures vary by about a quarter of their range; features should vary by about 1.
_GAIN = 4.0


class CompactSettings(NetworkSettings, frozen=True, tag="compact"):
    blocks: Blocks = (1, 1, 2)
    """Residual blocks at each level."""
    cell: Cell = 4
    """Side of the cell of pixels that one position of the finest level stands for."""
    filters: Annotated[int, Range(0, 8)] = 0
    """Linear filters of the input that each pixel may draw on, besides itself."""

    def build(self, mask_length: int) -> Generator:
        return Compact(self, mask_length)


class Compact(Generator):
    """Works at a fraction of the resolution, then gives each input pixel a gain and an offset.

    There is no normalisation layer, so tiles match the whole image and a cine does not flicker.
    The mask and modality shift each level's features. They also choose the kernels of the first
    and last layers, since sharpening speckle needs the very detail that removing it discards.
    ONNX Runtime computes channels in blocks of 8 or 16, so widths should divide by those.
    """

    def __init__(self, network: CompactSettings, mask_length: int) -> None:
        super().__init__()
        self.cell, self.widths = cell, widths = network.cell, network.widths
        if not widths or len(widths) != len(network.blocks) or cell % 2:
            raise InputError("a compact network needs an even cell, and as many blocks as widths.")
        self.multiple = cell * 2 ** (len(widths) - 1)
        # Each 3 x 3 convolution reaches one position of its level further.
        self.receptive_radius = self.multiple + cell // 2
        for level, count in enumerate(network.blocks):
            self.receptive_radius += (count + (level + 1 < len(widths))) * cell * 2**level

        conditions, sets = mask_length + 2, max(mask_length, 1)
        self.shifts = nn.Sequential(
            nn.Linear(conditions, 32), nn.ReLU(), nn.Linear(32, sum(widths))
        )
        # To begin with, a mask chooses the kernels of the first entry that it sets.
        priorities = 4.0 * torch.arange(sets, 0, -1)
        self.choice = nn.Parameter(torch.eye(conditions, sets) * priorities)
        self.stem = _Switched(sets, 1, widths[0], 2 * cell, cell)
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, 2) for a, b in pairwise(widths))
        self.blocks = nn.ModuleList(
            nn.Sequential(*(_Residual(width) for _ in range(count)))
            for width, count in zip(widths, network.blocks, strict=True)
        )
        self.up = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.merge = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for width in widths[:-1])
        self.bank = _FilterBank(network.filters, cell) if network.filters else None
        self.head = _Switched(sets, widths[0], (2 + network.filters) * cell**2, 1, 1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, image: Tensor, mask: Tensor, modality: Tensor) -> Tensor:
        conditions = torch.cat([mask, modality], 1)
        # Slices, since `split` exports as sequence operators that many ONNX runtimes lack.
        every = self.shifts(conditions)
        shift, *shifts = (every[:, a:b] for a, b in pairwise([0, *accumulate(self.widths)]))
        choice = (conditions[..., None] * self.choice).sum(1).softmax(1)  # stays float32
        centred = image - _MID_GREY

        features = self.blocks[0](torch.relu(self.stem(centred, choice, _GAIN, shift)))
        skips = []
        for level, shift in enumerate(shifts):
            skips.append(features)
            features = torch.relu(self.down[level](features) + shift[..., None, None])
            features = self.blocks[level + 1](features)
        for level in reversed(range(len(skips))):
            coarse = functional.interpolate(self.up[level](features), scale_factor=2.0)
            features = torch.relu(self.merge[level](coarse + skips[level]))

        cells = self.head(features, choice, 2 / _GAIN, 0).float()
        if self.bank is None:
            pixels = functional.pixel_shuffle(cells, self.cell)
            return image + pixels[:, :1] + pixels[:, 1:] * centred
        area = self.cell**2
        change, weighted = cells[:, :area], cells[:, area:] * self.bank(centred)
        for start in range(0, weighted.shape[1], area):
            change = change + weighted[:, start : start + area]
        return image + functional.pixel_shuffle(change, self.cell)


class _FilterBank(nn.Module):
    """The input and linear filters of it, with the pixels of each cell as channels.

    What passes through these does not depend on where the grid of cells falls.
    """

    def __init__(self, count: int, cell: int) -> None:
        super().__init__()
        self.cell = cell
        # To begin with, what blurs of several widths remove.
        offsets = torch.arange(cell + 1.0) - cell // 2
        squares = offsets[:, None] ** 2 + offsets**2
        blurs = torch.exp(-squares / torch.logspace(0, 1, count)[:, None, None])
        self.taps = nn.Parameter((squares == 0) * 1.0 - blurs / blurs.sum((1, 2), keepdim=True))
        # For each pixel of a cell and each place in its window, which tap lies there, if any.
        taps = torch.eye((cell + 1) ** 2).view(-1, cell + 1, cell + 1)
        placed = [
            functional.pad(taps, (left, cell - 1 - left, top, cell - 1 - top))
            for top, left in product(range(cell), repeat=2)
        ]
        self.register_buffer("placing", torch.stack(placed, 1).flatten(1), persistent=False)
        self.register_buffer("zeros", torch.zeros((count + 1) * cell**2), persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        placing, side = self.get_buffer("placing"), 2 * self.cell
        # In full precision: these carry the picture itself.
        with torch.autocast(image.device.type, enabled=False):
            itself = placing[len(placing) // 2][None]
            kernels = torch.cat([itself, 2 * self.taps.flatten(1) @ placing])
            kernels = kernels.view(-1, 1, side, side)
            # With no bias the export makes one at run time, which costs ONNX Runtime its fast path.
            biases = self.get_buffer("zeros")
            return functional.conv2d(image, kernels, biases, self.cell, self.cell // 2)


class _Switched(nn.Module):
    """A convolution whose kernels are a blend of several sets."""

    def __init__(self, sets: int, inputs: int, outputs: int, side: int, stride: int) -> None:
        super().__init__()
        first = nn.Conv2d(inputs, outputs, side)
        self.stride, self.padding = stride, (side - stride) // 2
        self.kernels = nn.ParameterList(first.weight.detach().clone() for _ in range(sets))
        self.biases = nn.Parameter(torch.zeros(sets, outputs))

    def forward(
        self, images: Tensor, choice: Tensor, scale: float, shift: Tensor | float
    ) -> Tensor:
        kernels = torch.tensordot(choice, torch.stack(list(self.kernels)), 1) * scale
        biases = choice @ self.biases + shift
        parts = [images] if len(choice) == 1 else images.split(1)
        outputs = [
            functional.conv2d(part, kernel, bias, self.stride, self.padding)
            for part, kernel, bias in zip(parts, kernels, biases, strict=True)
        ]
        return torch.cat(outputs).contiguous(memory_format=torch.channels_last)


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(torch.relu(self.first(features)))
