"""NRRD, with every field of its header, such as the poses of a tracked sequence."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from unspeckle.core.errors import InputError, needs_extra
from unspeckle.core.scan import Scan
from unspeckle.io.layout import Axes, Layout, fitting
from unspeckle.io.limits import check_memory, sidecar
from unspeckle.io.units import METRES

with needs_extra("formats", "NRRD"):
    import nrrd

_COLOURS = ("RGB-color", "RGBA-color", "3-color", "4-color", "vector")
_DETACHED = ("data file", "datafile", "line skip", "lineskip", "byte skip", "byteskip")


@dataclass(frozen=True)
class _Source:
    header: dict[str, Any]
    axes: Axes


def read(path: Path, layout: Layout) -> Scan:
    with path.open("rb") as file:
        header = nrrd.read_header(file)
        sidecars = tuple(sidecar(path, header[name]) for name in header.keys() & _DETACHED[:2])
        shape, kinds = header["sizes"][::-1], header.get("kinds", ["domain"])
        names = layout.axes
        if names is None and kinds[0] == "list" and len(shape) > 2:  # as 3D Slicer keeps sequences
            names = (*Axes.of(shape[:-1], None, colour=False).names, "frames")
        colour = kinds[0] in _COLOURS if "kinds" in header else None
        axes = Axes.of(shape, names, colour=colour)
        check_memory(shape, 1)
        array = nrrd.read_data(header, file, str(path), index_order="C")
    if "space directions" in header:
        directions = [[np.nan] if row is None else row for row in header["space directions"]]
        units = header.get("space units", ["mm"])[:1] * len(shape)
        lengths = [np.linalg.norm(row) for row in directions]
    else:
        lengths, units = header.get("spacings", [np.nan] * len(shape)), header.get("units")
    scales = [METRES.get(unit, np.nan) for unit in units] if units else 1e-3
    return Scan(
        axes.frames(array),
        **axes.spacing(np.multiply(lengths, scales)[::-1].tolist()),
        modality="us" if "ultrasound image type" in header else None,
        source=_Source(header, axes),
        sidecars=sidecars,
        facts={"stored": str(axes)},
    )


def write(scan: Scan, path: Path, format: str) -> None:
    if scan.frames.dtype.kind == "c":
        raise InputError("NRRD cannot hold complex values; use .npy.")
    source = scan.source if isinstance(scan.source, _Source) else None
    axes = fitting(source.axes if source else None, scan.frames)
    if source and source.axes == axes:
        stale = (*_DETACHED, "min", "max")
        header = {name: value for name, value in source.header.items() if name not in stale}
    else:
        down, across = scan.spacing or (np.nan, np.nan)
        steps = {"depth": down, "lateral": across, "frames": scan.slice_spacing or np.nan}
        names = axes.names[::-1]
        header = {"kinds": ["vector" if name == "colour" else "domain" for name in names]}
        if scan.spacing:
            header["spacings"] = [1e3 * steps.get(name, np.nan) for name in names]
            header["units"] = ["" if name == "colour" else "mm" for name in names]
    if scan.history:
        header["unspeckle"] = scan.history.encode("unicode_escape").decode()
    with path.open("wb") as file:
        nrrd.write(file, axes.stored(scan.frames), header, compression_level=1, index_order="C")
