"""NIfTI 1 and 2. Voxel (i, j, k) is column i and row j of frame k."""

import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from unspeckle.core.errors import InputError, needs_extra
from unspeckle.core.scan import Scan
from unspeckle.io.layout import Axes, Layout, fitting
from unspeckle.io.limits import check_memory

with needs_extra("formats", "NIfTI"):
    import nibabel

_METRES = {"meter": 1.0, "mm": 1e-3, "micron": 1e-6, "unknown": 1e-3}
_SECONDS = {"sec": 1.0, "msec": 1e-3, "usec": 1e-6}
_COMMENT = 6


@dataclass(frozen=True)
class _Source:
    header: Any
    axes: Axes
    scaling: tuple[float, float]
    """The stored values are restored, so the slope and intercept still hold."""


def read(path: Path, layout: Layout) -> Scan:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    with gzip.open(path) if zipped else path.open("rb") as stream:
        second = stream.read(8)[4:7] == b"n+2"
        stream.seek(0)
        kind: Any = nibabel.Nifti2Image if second else nibabel.Nifti1Image
        image = kind.from_file_map(kind.make_file_map({"image": stream}), mmap=False)
        header, dtype = image.header, image.get_data_dtype()
        colour = (len(dtype.names),) if dtype.names else ()
        axes = Axes.of((*image.shape[::-1], *colour), layout.axes, colour=bool(colour))
        check_memory(image.shape, dtype.itemsize)
        array = np.ascontiguousarray(image.dataobj.get_unscaled().T)
    space, time = header.get_xyzt_units()
    zooms = header.get_zooms()
    steps = [zoom * _METRES[space] if axis < 3 else None for axis, zoom in enumerate(zooms)]
    cine = image.shape[2:3] == (1,) and len(zooms) == 4 and time in _SECONDS and zooms[3] > 0
    return Scan(
        axes.frames(array.view(np.uint8) if colour else array),
        **axes.spacing(steps[::-1]),
        frame_rate=1 / float(zooms[3] * _SECONDS[time]) if cine else None,
        source=_Source(header, axes, (image.dataobj.slope, image.dataobj.inter)),
        facts={"stored": str(axes)},
    )


def write(scan: Scan, path: Path, format: str) -> None:
    frames = scan.frames
    source = scan.source if isinstance(scan.source, _Source) else None
    axes = fitting(source.axes if source else None, frames)
    array = np.ascontiguousarray(axes.stored(frames))
    if axes.names[-1] == "colour" and frames.ndim == 4:
        if frames.dtype != np.uint8 or frames.shape[3] < 3:
            raise InputError("NIfTI holds colour only as 8-bit RGB; use .tif or .nrrd.")
        array = array.view([(name, "u1") for name in "RGBA"[: frames.shape[3]]])[..., 0]
    if source and source.axes == axes:
        second = isinstance(source.header, nibabel.Nifti2Header)
        kind: Any = nibabel.Nifti2Image if second else nibabel.Nifti1Image
        image = kind(array.T, None, source.header, dtype=array.dtype)
        same = image.get_data_dtype().str[1:] == source.header.get_data_dtype().str[1:]
        image.header.set_slope_inter(*(source.scaling if same else (1, 0)))
    else:
        down, across = scan.spacing or (1e-3, 1e-3)
        affine = np.diag([1e3 * across, 1e3 * down, 1e3 * (scan.slice_spacing or 1e-3), 1])
        image = nibabel.Nifti1Image(array.T, affine, dtype=array.dtype)
        image.header.set_xyzt_units("mm" if scan.spacing else "unknown")
    if scan.history:
        note = nibabel.nifti1.Nifti1Extension(_COMMENT, scan.history.encode())
        image.header.extensions.append(note)
        image.header.set_data_offset(0)  # recomputed, to allow for the extension
    with path.open("wb") as file:
        if format.startswith("gzipped"):
            with gzip.GzipFile("", "wb", 1, file, mtime=0) as zipped:
                image.to_stream(zipped)
        else:
            image.to_stream(file)
