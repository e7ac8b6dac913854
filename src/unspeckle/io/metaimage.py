"""MetaImage: lines of ``Name = value``, which are kept as they are, and then the pixels.

The header is parsed here because metaimageio cannot stream big-endian files, decompresses without
a limit, and opens any path that a header names.
"""

import math
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scan
from unspeckle.core.stream import Stream
from unspeckle.io.layout import Axes, Layout, fitting
from unspeckle.io.limits import check_memory, sidecar
from unspeckle.io.raw import array_frames, write_frames

_TYPES = {
    **{"MET_CHAR": "i1", "MET_UCHAR": "u1", "MET_SHORT": "i2", "MET_USHORT": "u2"},
    **{"MET_INT": "i4", "MET_UINT": "u4", "MET_LONG": "i4", "MET_ULONG": "u4"},
    **{"MET_LONG_LONG": "i8", "MET_ULONG_LONG": "u8", "MET_FLOAT": "f4", "MET_DOUBLE": "f8"},
}
_ORDERS = ("BinaryDataByteOrderMSB", "ElementByteOrderMSB")
_STALE = (*_ORDERS, "CompressedDataSize", "HeaderSize", "ElementMin", "ElementMax", "Unspeckle")


@dataclass(frozen=True)
class _Source:
    header: dict[str, str]
    axes: Axes


def read(path: Path, layout: Layout) -> Scan:
    header: dict[str, str] = {}
    with path.open("rb") as file:
        while "ElementDataFile" not in header:
            if not (line := file.readline(2**16)):
                raise ValueError("its header names no ElementDataFile")
            name, equals, value = line.decode(errors="surrogateescape").partition("=")
            header |= {name.strip(): value.strip()} if equals else {}
        offset = file.tell()

    def says(name: str, default: str = "False") -> bool:
        return header.get(name, default)[:1] in ("T", "t", "1")

    if header["ElementType"] not in _TYPES or not says("BinaryData", "True"):
        raise InputError("its pixels are not plain binary numbers; export it again from ITK.")
    dtype = np.dtype((">" if any(map(says, _ORDERS)) else "<") + _TYPES[header["ElementType"]])
    channels = int(header.get("ElementNumberOfChannels", 1))
    shape = [*map(int, header["DimSize"].split()[::-1]), *[channels] * (channels > 1)]
    axes = Axes.of(shape, layout.axes, colour=channels > 1)
    size = math.prod(shape) * dtype.itemsize
    if (place := header.pop("ElementDataFile")).upper() != "LOCAL":
        path, offset = sidecar(path, place), 0
    skipped = int(header.get("HeaderSize", 0))
    offset = path.stat().st_size - size if skipped == -1 else skipped or offset
    if says("CompressedData"):
        check_memory(shape, dtype.itemsize)
        content = zlib.decompressobj(47).decompress(path.read_bytes()[offset:], size)
        if len(content) < size:
            raise ValueError("it is cut short")
        frames = Stream.of(axes.frames(np.frombuffer(content, dtype)))
    else:
        frames = array_frames(path, offset, axes, dtype)
    return Scan(
        frames,
        **axes.spacing([1e-3 * float(mm) for mm in header.get("ElementSpacing", "").split()[::-1]]),
        modality="us" if "UltrasoundImageType" in header else None,
        source=_Source(header, axes),
        sidecars=() if place.upper() == "LOCAL" else (path,),
        facts={"stored": str(axes)},
    )


def write(scan: Scan, path: Path, format: str) -> None:
    frames = scan.frames
    kind = next((name for name, code in _TYPES.items() if code == frames.dtype.str[1:]), None)
    if kind is None:
        raise InputError(f"MetaImage cannot hold {frames.dtype} values; use .npy.")
    source = scan.source if isinstance(scan.source, _Source) else None
    axes = fitting(source.axes if source else None, frames)
    if source and source.axes == axes:
        header = {name: value for name, value in source.header.items() if name not in _STALE}
    else:
        sizes = axes.shape[: -1 if frames.ndim == 4 else None][::-1]
        header = {"ObjectType": "Image", "NDims": str(len(sizes))}
        header["DimSize"] = " ".join(map(str, sizes))
        header["ElementNumberOfChannels"] = str(math.prod(frames.shape[3:]))
        if scan.spacing:
            steps = (*scan.spacing[::-1], scan.slice_spacing or 1e-3)[: len(sizes)]
            header["ElementSpacing"] = " ".join(f"{1e3 * step:.10g}" for step in steps)
    header |= {"BinaryData": "True", _ORDERS[0]: "False", "CompressedData": "False"}
    header |= {"Unspeckle": scan.history.encode("unicode_escape").decode()} if scan.history else {}
    header |= {"ElementType": kind, "ElementDataFile": "LOCAL"}
    with path.open("wb") as file:
        text = "".join(f"{name} = {value}\n" for name, value in header.items())
        file.write(text.encode(errors="surrogateescape"))
        write_frames(file, axes.pieces(frames), frames.dtype.newbyteorder("<"))
