"""From channel data to beamformed echoes and B-mode pictures."""

from unspeckle.beamform.acquisition import PRESETS, Acquisition
from unspeckle.beamform.das import Beamformed, delay_and_sum
from unspeckle.beamform.files import read_acquisition, read_channels
from unspeckle.beamform.geometry import Geometry
from unspeckle.beamform.picture import b_mode, picture_axes

__all__ = [
    "PRESETS",
    "Acquisition",
    "Beamformed",
    "Geometry",
    "b_mode",
    "delay_and_sum",
    "picture_axes",
    "read_acquisition",
    "read_channels",
]
