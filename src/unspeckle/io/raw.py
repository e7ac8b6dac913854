"""Plain binary: raw files, and the uncompressed pixels inside other formats."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scan
from unspeckle.core.stream import Stream
from unspeckle.io.layout import Axes, Layout, fitting
from unspeckle.io.limits import check_frames, check_memory


@dataclass(frozen=True)
class _Source:
    axes: Axes
    dtype: np.dtype
    header: bytes


def read(path: Path, layout: Layout) -> Scan:
    if layout.shape is None or layout.dtype is None:
        raise InputError("raw binary has no header; give its shape and dtype (--shape, --dtype).")
    try:
        dtype = np.dtype(layout.dtype)
    except TypeError:
        dtype = np.dtype(object)
    if dtype.kind not in "uifc":
        raise InputError(f"dtype {layout.dtype!r} is unknown; try uint8, float32 or '>u2'.")
    offset = layout.offset or 0
    axes = Axes.of(shape_filling(path, layout.shape, dtype.itemsize, offset), layout.axes)
    with path.open("rb") as file:
        source = _Source(axes, dtype, file.read(offset))
    return Scan(array_frames(path, offset, axes, dtype), source=source, facts={"stored": str(axes)})


def write(scan: Scan, path: Path, format: str) -> None:
    source = scan.source if isinstance(scan.source, _Source) else None
    axes = fitting(source.axes if source else None, scan.frames)
    with path.open("wb") as file:
        if source and (axes, scan.frames.dtype) == (source.axes, source.dtype):
            file.write(source.header)
        write_frames(file, axes.pieces(scan.frames), scan.frames.dtype)


def shape_filling(path: Path, shape: Sequence[int], itemsize: int, offset: int) -> list[int]:
    """``shape``, with any -1 worked out, if the file holds exactly that."""
    size = path.stat().st_size - offset
    step = math.prod(side for side in shape if side != -1) * itemsize
    full = [size // max(step, 1) if side == -1 else side for side in shape]
    if min(full, default=0) < 1 or math.prod(full) * itemsize != size:
        raise InputError(
            f"its {size:,} bytes of pixels do not make shape {','.join(map(str, shape))} of "
            f"{itemsize}-byte values; check the shape, dtype and offset."
        )
    return full


def frames_at(
    path: Path, offsets: Sequence[int], shape: tuple[int, ...], dtype: np.dtype
) -> Stream:
    """Frames of ``shape`` that start at ``offsets``. A memory map would count as memory used."""
    check_frames(len(offsets), *shape[:2])
    if offsets[-1] + math.prod(shape) * dtype.itemsize > path.stat().st_size:
        raise ValueError("it is cut short")

    def at(numbers: Sequence[int]) -> Iterator[np.ndarray]:
        with path.open("rb") as file:
            for number in numbers:
                file.seek(offsets[number])
                yield np.fromfile(file, dtype, math.prod(shape)).reshape(shape)

    return Stream((len(offsets), *shape), dtype, at)


def array_frames(path: Path, offset: int, axes: Axes, dtype: np.dtype) -> Stream:
    """The frames of one array that is stored from ``offset``, last axis fastest."""
    if dtype.kind not in "uifc":
        raise InputError(f"its values are {dtype}; save a plain array of integers or floats.")
    count, *shape = axes.scan_shape
    step = math.prod(shape) * dtype.itemsize
    pieces = frames_at(path, range(offset, offset + count * step, step), tuple(shape), dtype)
    if axes.frames_first:
        return pieces.map(axes.frame)
    check_memory(axes.shape, dtype.itemsize)
    return Stream.of(axes.frames(pieces.load()))


def write_frames(file: BinaryIO, frames: Stream, dtype: np.dtype) -> None:
    for frame in frames:
        file.write(np.ascontiguousarray(frame, dtype).reshape(-1).view(np.uint8).data)
