"""The table of networks. Each maps (image, mask, modality) to a restored image."""

from typing import Any, get_args

from unspeckle.core.settings import choose
from unspeckle.train.networks.bands import BandsSettings
from unspeckle.train.networks.compact import CompactSettings
from unspeckle.train.networks.dncnn import DnCnnSettings
from unspeckle.train.networks.dpdnn import DpdnnSettings
from unspeckle.train.networks.generator import Generator
from unspeckle.train.networks.hrnet import HRNetSettings
from unspeckle.train.networks.resnet import ResNetSettings
from unspeckle.train.networks.unet import UNetSettings

__all__ = ["CompactSettings", "Generator", "Network", "network_table"]

Network = (
    CompactSettings
    | BandsSettings
    | ResNetSettings
    | HRNetSettings
    | UNetSettings
    | DnCnnSettings
    | DpdnnSettings
)
"""A ``[network]`` table, whose ``kind`` says which."""

# Version 1 of presets, checkpoints and cards allows all of these with any kind, which ignores
# those that are not its own.
_ANY_KIND = {"blocks", "cell", "norm", "depth", "stem", "head"}


def network_table(table: dict[str, Any]) -> dict[str, Any]:
    """A stored ``[network]`` table, with its kind stated and without other kinds' settings."""
    kinds = {each.__struct_config__.tag: each for each in get_args(Network)}
    kind = table.get("kind", "compact")
    choose("network.kind", kind, kinds)
    foreign = _ANY_KIND - set(kinds[kind].__struct_fields__)
    return {"kind": kind} | {key: value for key, value in table.items() if key not in foreign}
