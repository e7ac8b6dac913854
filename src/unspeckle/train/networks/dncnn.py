"""DnCNN (Zhang et al. 2017): a plain stack of convolutions that predicts the noise."""

from torch import Tensor, nn

from unspeckle.core.errors import InputError
from unspeckle.train.networks.generator import Blocks, Generator, NetworkSettings
from unspeckle.train.networks.layers import Norm, convolution, zero_initialised


class DnCnnSettings(NetworkSettings, frozen=True, tag="dncnn"):
    blocks: Blocks = (1, 1, 2)
    """One number, as ``widths`` is: the layers between the first and the last."""
    norm: Norm = "none"
    """``instance`` rules out tiles, and makes a cine flicker."""

    def build(self, mask_length: int) -> Generator:
        return DnCnn(self, mask_length)


class DnCnn(Generator):
    switchable = False
    multiple = 1

    def __init__(self, network: DnCnnSettings, mask_length: int) -> None:
        super().__init__()
        if len(network.widths) != 1 or len(network.blocks) != 1:
            raise InputError("a dncnn needs one number as its widths, and one as its blocks.")
        (width,), (hidden,) = network.widths, network.blocks
        self.receptive_radius = None if network.norm == "instance" else hidden + 2
        layers = [convolution(1, width, 3), nn.ReLU()]
        for _ in range(hidden):
            layers += [convolution(width, width, 3, network.norm), nn.ReLU()]
        self.noise = nn.Sequential(*layers, zero_initialised(nn.Conv2d(width, 1, 3, padding=1)))

    def forward(self, image: Tensor, mask: Tensor, modality: Tensor) -> Tensor:
        return image - self.noise(image).float()
