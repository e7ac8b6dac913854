"""Bioptigen OCT: named fields, laid out as OCT-Converter describes them."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from unspeckle.core.scan import Scan
from unspeckle.io.layout import Layout
from unspeckle.io.raw import frames_at

_GROUPS = (b"FRAMEHEADER", b"FRAMEDATA")


def read(path: Path, layout: Layout) -> Scan:
    fields, offsets, size = {}, [], 0
    with path.open("rb") as file:
        for name, length in _fields(file):
            if name == b"FRAMESAMPLES":
                offsets.append(file.tell())
                if size not in (0, length):
                    raise ValueError("its frames differ in size")
                size = length
            elif length <= 8:
                fields[name] = file.read(length)
    count, depth = (int.from_bytes(fields[n], "little") for n in (b"FRAMECOUNT", b"LINELENGTH"))
    if len(offsets) < count:
        raise ValueError("it is cut short")
    lines = frames_at(path, offsets, (size // (2 * depth), depth), np.dtype("<u2"))
    down, across = (
        1e-3 * struct.unpack("<d", fields.get(name, bytes(8)))[0] / side
        for name, side in ((b"SCANDEPTH", depth), (b"SCANLENGTH", lines.shape[1]))
    )
    spacing = (down, across) if down > 0 and across > 0 else None
    return Scan(lines.map(np.transpose), spacing, modality="oct")


def _fields(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Each field's name and length, with the file at its value. An empty name ends a group."""
    file.seek(6)
    while start := file.read(4):
        if length := int.from_bytes(start, "little"):
            name = file.read(min(length, 64))
            size, place = int.from_bytes(file.read(4), "little"), file.tell()
            if name not in _GROUPS:
                yield name, size
                file.seek(place + size)
