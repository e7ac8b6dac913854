"""From channel data to beamformed echoes and B-mode pictures."""

from unspeckle.beamform.acquisition import PRESETS, Acquisition, read_acquisition
from unspeckle.beamform.das import Beamformed, delay_and_sum
from unspeckle.beamform.geometry import Geometry
from unspeckle.beamform.picture import b_mode, picture_axes
from unspeckle.beamform.reading import read_channels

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
