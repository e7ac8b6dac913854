"""NumPy arrays."""

from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from unspeckle.core.scan import Scan
from unspeckle.core.stream import Stream
from unspeckle.io.layout import Axes, Layout, fitting
from unspeckle.io.limits import check_memory
from unspeckle.io.raw import array_frames, write_frames


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether the first axis is the fastest, and the type."""
    old = npy.read_magic(file) == (1, 0)
    return npy.read_array_header_1_0(file) if old else npy.read_array_header_2_0(file)


def read(path: Path, layout: Layout) -> Scan:
    with path.open("rb") as file:
        shape, by_columns, dtype = read_header(file)
        offset = file.tell()
    axes = Axes.of(shape, layout.axes)
    if by_columns:
        check_memory(shape, dtype.itemsize)
        frames = Stream.of(axes.frames(np.load(path, allow_pickle=False)))
    else:
        frames = array_frames(path, offset, axes, dtype)
    return Scan(frames, source=axes, facts={"stored": str(axes)})


def write(scan: Scan, path: Path, format: str) -> None:
    axes = fitting(scan.source if isinstance(scan.source, Axes) else None, scan.frames)
    dtype = scan.frames.dtype
    with path.open("wb") as file:
        header = {"descr": dtype.str, "fortran_order": False, "shape": axes.shape}
        npy.write_array_header_1_0(file, header)
        write_frames(file, axes.pieces(scan.frames), dtype)
