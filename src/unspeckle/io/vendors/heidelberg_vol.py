"""Heidelberg VOL: linear intensity, with empty pixels at the float32 maximum."""

from pathlib import Path

import numpy as np

from unspeckle.core.errors import needs_extra
from unspeckle.core.scan import Scan
from unspeckle.io.layout import Layout
from unspeckle.io.raw import frames_at

with needs_extra("formats", "Heidelberg VOL"):
    from construct import Struct
    from eyepy.io.he.vol_reader import bscan_format, vol_format

_HEADER = Struct(*vol_format.subcons[:-2])  # without the fundus picture and the B-scans
_B_SCAN = Struct(*bscan_format.subcons[:2])
_VOLUMES = (0, 3, 4)  # of the scan patterns; lines, circles and stars have no slice spacing


def read(path: Path, layout: Layout) -> Scan:
    with path.open("rb") as file:
        header = _HEADER.parse_stream(file)
        start = file.seek(header.size_x_slo * header.size_y_slo, 1)
        skipped = _B_SCAN.parse_stream(file).bscan_hdr_size
    first, step = start + skipped, skipped + 4 * header.size_x * header.size_y
    offsets = range(first, first + header.n_bscans * step, step)
    stacked = header.scan_pattern in _VOLUMES and header.n_bscans > 1 and header.distance > 0
    return Scan(
        frames_at(path, offsets, (header.size_y, header.size_x), np.dtype("<f4")),
        spacing=(1e-3 * header.scale_y, 1e-3 * header.scale_x),
        slice_spacing=1e-3 * header.distance if stacked else None,
        modality="oct",
        scale="intensity",
    )
