"""The table of networks. Each maps (image, mask, modality) to a restored image."""

from collections.abc import Callable

from unspeckle.core.options import choose
from unspeckle.train.networks.bands import Bands
from unspeckle.train.networks.compact import Compact
from unspeckle.train.networks.dncnn import DnCnn
from unspeckle.train.networks.dpdnn import Dpdnn
from unspeckle.train.networks.generator import Generator, Network
from unspeckle.train.networks.hrnet import HRNet
from unspeckle.train.networks.resnet import ResNet
from unspeckle.train.networks.unet import UNet

NETWORKS: dict[str, Callable[[Network, int], Generator]] = {
    "compact": Compact,
    "bands": Bands,
    "resnet": ResNet,
    "hrnet": HRNet,
    "unet": UNet,
    "dncnn": DnCnn,
    "dpdnn": Dpdnn,
}


def build(network: Network, mask_length: int) -> Generator:
    choose("network.kind", network.kind, NETWORKS)
    return NETWORKS[network.kind](network, mask_length)
