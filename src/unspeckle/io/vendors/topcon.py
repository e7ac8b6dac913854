"""Topcon FDA and FDS: named chunks, laid out as OCT-Converter describes them."""

import struct
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scan
from unspeckle.core.stream import Stream
from unspeckle.io.layout import Layout
from unspeckle.io.limits import check_frames
from unspeckle.io.raw import frames_at

# Where each kind of chunk has the width and length in millimetres and the depth step in microns.
_SIZES = {b"@PARAM_SCAN_04": "<12x3d", b"@PARAM_SCAN_02": "<21x3d"}


def read(path: Path, layout: Layout) -> Scan:
    with path.open("rb") as file:
        chunks = dict(_chunks(file))
        plain = chunks.get(b"@IMG_SCAN_03") or chunks.get(b"@IMG_MOT_COMP_03")
        if b"@IMG_JPEG" in chunks and b"@IMG_SCAN_03" not in chunks:
            frames = _compressed(path, file, chunks[b"@IMG_JPEG"])
        elif plain:
            width, depth, count = _unpack(file, plain, "<x2I4xI5x")
            check_frames(count, depth, width)
            offsets = [file.tell() + 2 * depth * width * number for number in range(count)]
            frames = frames_at(path, offsets, (depth, width), np.dtype("<u2"))
        else:
            raise InputError("it holds no B-scans of a known kind; export it as DICOM.")
        sizes = [_unpack(file, chunks[name], _SIZES[name]) for name in _SIZES if name in chunks]
    across, along, down = sizes[0] if sizes else (0, 0, 0)
    return Scan(
        frames,
        spacing=(1e-6 * down, 1e-3 * across / frames.shape[2]) if down and across else None,
        slice_spacing=1e-3 * along / len(frames) or None,
        modality="oct",
    )


def _unpack(file: BinaryIO, offset: int, layout: str) -> tuple[Any, ...]:
    file.seek(offset)
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _chunks(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Each chunk's name, and where its content starts."""
    offset = 15
    while length := _unpack(file, offset, "B")[0]:
        name, size = _unpack(file, offset + 1, f"<{length}sI")
        yield name, offset + length + 5
        offset += length + 5 + size


def _compressed(path: Path, file: BinaryIO, start: int) -> Stream:
    width, depth, count = _unpack(file, start, "<9x3I4x")
    check_frames(count, depth, width)
    pieces, offset = [], file.tell()
    for _ in range(count):
        (size,) = _unpack(file, offset, "<I")
        pieces.append((offset + 4, f"{size}s"))
        offset += 4 + size

    def at(numbers: Sequence[int]) -> Iterator[np.ndarray]:
        with path.open("rb") as file:
            for number in numbers:
                content = BytesIO(*_unpack(file, *pieces[number]))
                yield np.asarray(Image.open(content, formats=("JPEG2000", "JPEG")))

    first = next(at([0]))
    return Stream((count, *first.shape), first.dtype, at)
