"""TIFF: single pictures, page stacks, ImageJ hyperstacks and OME."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from unspeckle.core.colour import is_grey
from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scan
from unspeckle.io.limits import check_size

_METRES = {
    "nm": 1e-9,
    "um": 1e-6,
    "µm": 1e-6,
    "\\u00B5m": 1e-6,
    "micron": 1e-6,
    "mm": 1e-3,
    "cm": 1e-2,
}
_IMAGEJ_KEPT = ("unit", "spacing", "finterval", "fps", "mode", "Info", "Labels", "LUTs", "Ranges")


@dataclass(frozen=True)
class _Source:
    leading: tuple[int, ...] = ()
    """The axes that were flattened into frames."""
    inverted: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    """Arguments with which tifffile writes the same kind of file."""


def read(path: Path) -> Scan:
    with _damage_raises(), tifffile.TiffFile(path) as file:
        # Some programs write each page as a series of its own. Thumbnails are not frames.
        parts = [series for series in file.series if not series.keyframe.is_reduced]
        first, page = parts[0], parts[0].keyframe
        if any((part.shape, part.dtype) != (first.shape, first.dtype) for part in parts):
            raise InputError("its pages differ in size or type; save each as a file of its own.")
        if first.is_multifile:
            raise InputError("it is one of a set of OME files; save the set as one file.")
        check_size((len(parts), *first.shape), first.dtype.itemsize)
        pixels, axes = np.stack([part.asarray() for part in parts]), "Q" + first.axes
        last = [axes.index(axis) for axis in "YXS" if axis in axes]
        pixels = np.moveaxis(pixels, last, range(-len(last), 0))
        leading = pixels.shape[len(parts) == 1 : -len(last)]
        frames = pixels.reshape(-1, *pixels.shape[-len(last) :])
        frames, inverted = _as_shown(frames, page, indexed=not file.is_imagej)
        order = "".join(axis for axis in first.axes if axis not in "YXS") + "YXS"[: frames.ndim - 1]
        spacing, options = _metadata(file, page, order if len(parts) == 1 else None)
    scale = "iq" if frames.dtype.kind == "c" else "display"
    return Scan(frames, spacing, scale=scale, source=_Source(leading, inverted, options))


def _as_shown(frames: np.ndarray, page: Any, *, indexed: bool) -> tuple[np.ndarray, bool]:
    """Grey or RGB values, and whether they were inverted so that higher is brighter."""
    kind = page.photometric.name
    if kind == "PALETTE" and indexed:  # in ImageJ the values are data and the palette a view
        palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        frames = palette.astype(np.uint8)[frames]
        return frames[..., 0] if is_grey(frames) else frames, False
    decoded = kind == "YCBCR" and page.compression.name == "JPEG"
    colour = kind == "RGB" or decoded
    if frames.dtype == bool or not (colour or kind in ("MINISBLACK", "MINISWHITE", "PALETTE")):
        raise InputError(f"its pixels are {page.bitspersample}-bit {kind}; save it as grey or RGB.")
    if frames.ndim == 4 and frames.shape[3] > (4 if colour else 2):
        raise InputError(f"it has {frames.shape[3]} samples a pixel; save them as pages.")
    inverted = kind == "MINISWHITE"
    return _inverse(frames) if inverted else frames, inverted


def _inverse(frames: np.ndarray) -> np.ndarray:
    return -frames if frames.dtype.kind in "fc" else ~frames


def _metadata(
    file: tifffile.TiffFile, page: Any, axes: str | None
) -> tuple[tuple[float, float] | None, dict[str, Any]]:
    """The spacing, and the options that write it back with the rest of the calibration."""
    options: dict[str, Any] = {"byteorder": file.byteorder}
    across, down = page.resolution
    if "XResolution" in page.tags and across > 0 and down > 0:
        options |= {"resolution": (across, down), "resolutionunit": page.resolutionunit}
    # Dots per inch are for printing, and say nothing about tissue.
    unit = 1e-2 if page.resolutionunit == tifffile.RESUNIT.CENTIMETER else None
    if file.imagej_metadata and axes:
        kept = {key: value for key, value in file.imagej_metadata.items() if key in _IMAGEJ_KEPT}
        axes = axes if set(axes) <= set("TZCYXS") else None
        options |= {"imagej": True, "metadata": kept | ({"axes": axes} if axes else {})}
        options |= {"colormap": page.colormap} if page.photometric.name == "PALETTE" else {}
        unit = _METRES.get(kept.get("unit", ""), unit)
    elif file.ome_metadata and axes:
        image = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
        kept = {k: v for k, v in image.items() if k.startswith(("PhysicalSize", "TimeIncrement"))}
        options |= {"ome": True, "metadata": kept | {"axes": axes}}
        sizes = [
            kept.get(name, 0) * _METRES.get(kept.get(f"{name}Unit", "µm"), 0)
            for name in ("PhysicalSizeY", "PhysicalSizeX")
        ]
        if all(sizes):
            return (sizes[0], sizes[1]), options
    return (unit / down, unit / across) if unit and "resolution" in options else None, options


@contextmanager
def _damage_raises() -> Iterator[None]:
    """tifffile logs a broken chain of pages and goes on with fewer, which would lose frames."""
    reader, logger = threading.get_ident(), logging.getLogger("tifffile")
    errors = []

    def note(record: logging.LogRecord) -> bool:
        if record.thread == reader and record.levelno >= logging.ERROR:
            errors.append(record)
        return record.thread != reader

    logger.addFilter(note)
    try:
        yield
    finally:
        logger.removeFilter(note)
    if errors:
        raise ValueError("it is cut short, or its list of pages is broken")


def write(scan: Scan, path: Path, format: str) -> None:
    frames = scan.frames
    source = scan.source if isinstance(scan.source, _Source) else _Source()
    if math.prod(source.leading) != len(frames):
        source = _Source((len(frames),), source.inverted)
    options = dict(source.options)
    if scan.spacing and not options.keys() & {"resolution", "ome"}:
        per_cm = (1e-2 / scan.spacing[1], 1e-2 / scan.spacing[0])
        options |= {"resolution": per_cm, "resolutionunit": "centimeter"}
    channels = frames.shape[3] if frames.ndim == 4 else 1
    if "colormap" not in options:
        grey = "miniswhite" if source.inverted else "minisblack"
        options["photometric"] = "rgb" if channels > 2 else grey
    if channels > 1:
        options["planarconfig"] = "contig"
    if channels in (2, 4):
        options["extrasamples"] = ["unassalpha"]
    pixels = (_inverse(frames) if source.inverted else frames).reshape(
        *source.leading, *frames.shape[1:]
    )
    software = scan.history.encode("ascii", "backslashreplace") or b"unspeckle"
    tifffile.imwrite(path, pixels, software=software, **options)
