"""The table of networks. Each maps (image, mask, modality) to a restored image."""

from collections.abc import Callable

from unspeckle.core.options import choose
from unspeckle.train.networks.compact import Compact
from unspeckle.train.networks.generator import Generator, Network

NETWORKS: dict[str, Callable[[Network, int], Generator]] = {"compact": Compact}


def build(network: Network, mask_length: int) -> Generator:
    choose("network.kind", network.kind, NETWORKS)
    return NETWORKS[network.kind](network, mask_length)
