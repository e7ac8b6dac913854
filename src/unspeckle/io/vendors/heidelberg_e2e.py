"""Heidelberg E2E: one or more series of linear intensity."""

from pathlib import Path
from typing import Any

import numpy as np

from unspeckle.core.errors import needs_extra
from unspeckle.core.scan import Scan
from unspeckle.io.layout import Layout
from unspeckle.io.limits import check_memory
from unspeckle.io.vendors.series import chosen_series

with needs_extra("formats", "Heidelberg E2E"):
    from eyepy.io.he.e2e_format import TypesEnum
    from eyepy.io.he.e2e_reader import HeE2eReader

_B_SCAN = 0x0220_0201
_EMPTY = 1.99


def read(path: Path, layout: Layout) -> Scan:
    check_memory([path.stat().st_size], 4)
    with HeE2eReader(path) as reader:
        found = [series for series in reader.series if _b_scans(series)]
        series = chosen_series(found, layout.variable)
        # Every image in turn: eyepy's own volume drops repeats, and refuses circles and stars.
        frames = np.array(_b_scans(series), np.float32)
        spacing = _spacing(series)
    frames[frames > _EMPTY] = np.finfo(np.float32).max  # as in VOL, so that they stay marked
    return Scan(frames, spacing, modality="oct", scale="intensity")


def _b_scans(series: Any) -> list[np.ndarray]:
    slices = [part for _, part in sorted(series.slices.items())]
    images = [folder.data for part in slices for folder in part.folders.get(TypesEnum.image, ())]
    return [image.data for image in images if image.type == _B_SCAN]


def _spacing(series: Any) -> tuple[float, float] | None:
    """The file gives widths in degrees, which eyepy converts for an eye of medium length."""
    described = series.get_bscan_meta()
    if not described or described[0]["scan_pattern"] in (2, 5):
        return None
    across = series.get_x_scale_derivation()["scaling_x_um_per_pixel"]
    down = described[0]["scale_y"]
    return (1e-3 * down, 1e-6 * across) if down and across else None
