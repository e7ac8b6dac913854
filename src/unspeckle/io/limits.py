"""Limits on a header's sizes and sidecar paths, which readers check before decoding."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

from unspeckle.core.errors import InputError

MAX_PIXELS = 8192 * 8192
"""The most pixels in one frame."""
MAX_FRAMES = 100_000
MAX_BYTES = 4 * 2**30
"""The most bytes of frames in memory at once."""


def check_frames(count: int, depth: int, width: int) -> None:
    if int(depth) * int(width) > MAX_PIXELS:
        excess = f"frames of {depth:,} x {width:,} pixels, over the limit of {MAX_PIXELS:,} pixels"
    elif count > MAX_FRAMES:
        excess = f"{count:,} frames, over the limit of {MAX_FRAMES:,}"
    elif min(count, depth, width) < 1:
        raise InputError("it holds no pixels; export it again.")
    else:
        return
    raise InputError(f"it claims {excess}; split it, or export it again if it is damaged.")


def check_memory(shape: Sequence[int], itemsize: int) -> None:
    size = math.prod(map(int, shape)) * itemsize
    if size > MAX_BYTES:
        raise InputError(
            f"it claims {size / 2**30:,.1f} GiB of pixels, over the limit of {MAX_BYTES // 2**30} "
            "GiB at once; split it, or stream it as TIFF, NPY, DICOM or video."
        )


def sidecar(header: Path, name: str) -> Path:
    """The data file that a header names. One outside its folder could leak into the output."""
    path = Path(os.path.normpath(header.parent / name))
    if not path.is_relative_to(os.path.normpath(header.parent)):
        raise InputError(f"its pixels are outside its folder, in {name}; put them beside it.")
    if not path.is_file():
        raise InputError(f"its pixels are in {name}, which is not one file beside it; add that.")
    return path
