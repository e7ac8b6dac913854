"""Zeiss Cirrus IMG: bytes with no header, upside down. The file's name gives the scan pattern."""

import re
from pathlib import Path

import numpy as np

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scan
from unspeckle.io.layout import Axes, Layout
from unspeckle.io.raw import array_frames, shape_filling

_DEPTH = 1024
# The Macular and Optic Disc Cubes by their bytes. Each spans 6 x 6 mm, and 2 mm in depth.
_CUBES = {
    frames * _DEPTH * width: (frames, _DEPTH, width) for frames, width in ((128, 512), (200, 200))
}


def read(path: Path, layout: Layout) -> Scan:
    named = re.search(r"Cube ?(\d+)x(\d+)", path.name)
    cube = _CUBES.get(path.stat().st_size)
    shape = layout.shape or ((int(named[2]), _DEPTH, int(named[1])) if named else cube)
    if shape is None:
        raise InputError("it is no standard Cirrus cube; give frames,depth,lateral with --shape.")
    axes = Axes.of(shape_filling(path, shape, 1, 0), None, colour=False)
    frames = array_frames(path, 0, axes, np.dtype(np.uint8)).map(np.flip)
    if not (named and frames.shape == cube):
        return Scan(frames, modality="oct")
    spacing = (2e-3 / _DEPTH, 6e-3 / frames.shape[2])
    return Scan(frames, spacing, modality="oct", slice_spacing=6e-3 / len(frames))
