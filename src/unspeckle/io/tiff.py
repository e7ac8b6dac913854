"""TIFF: single pictures, page stacks, ImageJ hyperstacks and OME."""

import logging
import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scan, is_grey
from unspeckle.core.stream import Stream
from unspeckle.io.layout import Layout
from unspeckle.io.limits import check_frames, check_memory
from unspeckle.io.raw import frames_at
from unspeckle.io.units import METRES

_IMAGEJ_KEPT = (
    *("unit", "yunit", "zunit", "spacing", "xorigin", "yorigin", "zorigin"),
    *("tunit", "finterval", "fps"),
    *("cf", *(f"c{n}" for n in range(9)), "vunit", "zeroclip"),  # what the values measure
    *("mode", "min", "max", "Info", "Labels", "LUTs", "Ranges"),
)
_SECONDS = {"s": 1, "sec": 1, "ms": 1e-3, "msec": 1e-3, "min": 60}
_OF_FILE = ("byteorder", "bigtiff", "imagej", "ome")
_CLASSIC_BYTES = 2**32 - 2**26


@dataclass(frozen=True)
class _Source:
    leading: tuple[int, ...] = ()
    """The axes that were flattened into frames."""
    inverted: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    """Arguments with which tifffile writes the same kind of file."""


def read(path: Path, layout: Layout) -> Scan:
    with _damage_raises(), tifffile.TiffFile(path) as file:
        page: Any = file.pages.first
        check_frames(1, page.imagelength, page.imagewidth)
        # Some programs write each page as a series of its own. Thumbnails are not frames.
        parts: list[Any] = [series for series in file.series if not series.keyframe.is_reduced]
        first, page = parts[0], parts[0].keyframe
        if any((part.shape, part.dtype) != (first.shape, first.dtype) for part in parts):
            raise InputError("its pages differ in size or type; save each as a file of its own.")
        if first.is_multifile:
            raise InputError("it is one of a set of OME files; save the set as one file.")
        frames = _pages(path, file, parts)
        sizes, letters = first.shape, first.axes
        leading = tuple(n for n, axis in zip(sizes, letters, strict=True) if axis not in "YXS")
        if file.is_shaped and page.axes == "SYX" and not _is_picture(next(iter(frames))):
            # Given three or four frames and no more, tifffile stores them as colour planes.
            leading, stack = (*leading, frames.shape[3]), np.moveaxis(frames.load(), 3, 1)
            frames, inverted = Stream.of(stack.reshape(-1, *stack.shape[2:])), False
        else:
            frames, inverted = _as_shown(frames, page, indexed=not file.is_imagej)
        order = "".join(axis for axis in letters if axis not in "YXS") + "YXS"[: frames.ndim - 1]
        calibration, options = _metadata(file, page, order if len(parts) == 1 else None)
        leading = (len(parts), *leading)[len(parts) == 1 :]
        kind = "ImageJ " if file.is_imagej else "OME-" if file.is_ome else ""
    return Scan(
        frames,
        **calibration,
        source=_Source(leading, inverted, options),
        facts={"format": f"{kind}TIFF", "stored": f"{first.axes} {first.shape}"},
    )


def _pages(path: Path, file: tifffile.TiffFile, parts: list[Any]) -> Stream:
    """Every plane, with any samples on the last axis."""
    page, dtype = parts[0].keyframe, parts[0].dtype
    planes, layers, depth, width, samples = page.shaped
    each = parts[0].size // page.size
    check_frames(len(parts) * each * layers, depth, width)
    if planes * samples > 4:
        raise InputError(f"it has {planes * samples} samples a pixel; save them as pages.")
    shape = (depth, width, planes * samples)[: 2 + (planes * samples > 1)]

    def arranged(pixels: np.ndarray) -> np.ndarray:
        pixels = np.moveaxis(pixels.reshape(planes, -1, depth, width, samples), 0, -1)
        return pixels.reshape(-1, *shape).astype(dtype, copy=False)

    if layers > 1:
        check_memory((len(parts), *parts[0].shape), dtype.itemsize)
        pages = [page for part in parts for page in part.pages]
        return Stream.of(np.concatenate([arranged(page.asarray()) for page in pages]))
    if all(part.dataoffset for part in parts):  # ImageJ lists only the first page past 4 GB
        offsets = [part.dataoffset + n * page.nbytes for part in parts for n in range(each)]
        stored = frames_at(path, offsets, shape, dtype.newbyteorder(file.byteorder))
        return stored.map(lambda pixels: arranged(pixels)[0])
    places = [page.index for part in parts for page in part.pages]

    def at(numbers: Sequence[int]) -> Iterator[np.ndarray]:
        with tifffile.TiffFile(path) as file:
            for number in numbers:
                yield arranged(file.pages[places[number]].asarray(maxworkers=1))[0]

    return Stream((len(places), *shape), dtype, at)


def _is_picture(planes: np.ndarray) -> bool:
    """Whether the first two planes share their speckle, as the colours of one picture do."""
    red, green = (np.sign(np.diff(planes[..., n].astype(complex).real)) for n in (0, 1))
    return bool(np.sum(red * green < 0) <= 0.1 * np.sum(red != 0))


def _as_shown(frames: Stream, page: Any, *, indexed: bool) -> tuple[Stream, bool]:
    """Grey or RGB values, and whether they were inverted so that higher is brighter."""
    kind = page.photometric.name
    if kind == "PALETTE" and indexed:  # in ImageJ the values are data and the palette a view
        palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        palette = palette[:, 0] if is_grey(palette) else palette
        return frames.map(lambda frame: palette.take(frame, axis=0)), False
    decoded = kind == "YCBCR" and page.compression.name == "JPEG"
    colour = kind == "RGB" or decoded
    if frames.dtype == bool or not (colour or kind in ("MINISBLACK", "MINISWHITE", "PALETTE")):
        raise InputError(f"its pixels are {page.bitspersample}-bit {kind}; save it as grey or RGB.")
    if frames.ndim == 4 and frames.shape[3] > (4 if colour else 2):
        raise InputError(f"it has {frames.shape[3]} samples a pixel; save them as pages.")
    inverted = kind == "MINISWHITE"
    return frames.map(_inverse) if inverted else frames, inverted


def _inverse(frames: np.ndarray) -> np.ndarray:
    return -frames if frames.dtype.kind in "fc" else ~frames


def _metadata(
    file: tifffile.TiffFile, page: Any, axes: str | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The calibration as fields of a Scan, and the options that write it back with the rest."""
    options: dict[str, Any] = {"byteorder": file.byteorder, "bigtiff": file.is_bigtiff}
    across, down = page.resolution
    if "XResolution" in page.tags and across > 0 and down > 0:
        options |= {"resolution": (across, down), "resolutionunit": page.resolutionunit}
    # Dots per inch are for printing, and say nothing about tissue.
    unit = row_unit = 1e-2 if page.resolutionunit == tifffile.RESUNIT.CENTIMETER else None
    spacing = slices = seconds = None
    if file.imagej_metadata and axes:
        kept = {key: value for key, value in file.imagej_metadata.items() if key in _IMAGEJ_KEPT}
        axes = axes if set(axes) <= set("TZCYXS") else None
        options |= {"imagej": True, "metadata": kept | ({"axes": axes} if axes else {})}
        options |= {"colormap": page.colormap} if page.photometric.name == "PALETTE" else {}
        unit = METRES.get(kept.get("unit", ""), unit)
        row_unit = METRES.get(kept["yunit"]) if "yunit" in kept else unit
        slice_unit = METRES.get(kept["zunit"]) if "zunit" in kept else unit
        slices = kept.get("spacing", 0) * (slice_unit or 0)
        seconds = kept.get("finterval", 0) * _SECONDS.get(kept.get("tunit", "sec"), 0)
        seconds = seconds or (1 / kept["fps"] if kept.get("fps") else None)
    elif file.ome_metadata and axes:
        image = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]
        pixels = image["Pixels"]
        kept = {k: v for k, v in pixels.items() if k.startswith(("PhysicalSize", "TimeIncrement"))}
        kept |= {k: str(image[k]) for k in ("Name", "AcquisitionDate", "Description") if k in image}
        channels = np.ravel(pixels.get("Channel", {}))
        if all("Name" in channel for channel in channels):
            kept["Channel"] = {"Name": [str(channel["Name"]) for channel in channels]}
        options |= {"ome": True, "metadata": kept | {"axes": axes}}
        *sizes, slices = (
            kept.get(name, 0) * METRES.get(kept.get(f"{name}Unit", "µm"), 0)
            for name in ("PhysicalSizeY", "PhysicalSizeX", "PhysicalSizeZ")
        )
        spacing = tuple(sizes) if all(sizes) else None
        per = _SECONDS.get(kept.get("TimeIncrementUnit", "s"), 0)
        seconds = kept.get("TimeIncrement", 0) * per
    elif page.description and not (file.is_shaped or file.is_imagej or file.is_ome):
        options |= {"description": page.description.encode(), "metadata": None}
    if spacing is None and unit and row_unit and "resolution" in options:
        spacing = (row_unit / down, unit / across)
    rate = 1 / seconds if seconds else None
    return {"spacing": spacing, "slice_spacing": slices or None, "frame_rate": rate}, options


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
    frames, source = scan.frames, scan.source
    if not isinstance(source, _Source) or math.prod(source.leading) != len(frames):
        source = _Source((len(frames),)[: len(frames) > 1], options=_new_options(scan))
    options = dict(source.options)
    if scan.spacing and not options.keys() & {"resolution", "ome"}:
        per_cm = (1e-2 / scan.spacing[1], 1e-2 / scan.spacing[0])
        options |= {"resolution": per_cm, "resolutionunit": "centimeter"}
    if math.prod(frames.shape) * frames.dtype.itemsize > _CLASSIC_BYTES:
        options["bigtiff"] = not options.get("imagej")  # ImageJ has its own way past 4 GB
    channels = frames.shape[3] if frames.ndim == 4 else 1
    if "colormap" not in options:
        grey = "miniswhite" if source.inverted else "minisblack"
        options["photometric"] = "rgb" if channels > 2 else grey
    options["planarconfig"] = "contig"
    options["extrasamples"] = ["unassalpha"] if channels in (2, 4) else []
    dtype = frames.dtype.newbyteorder("=")
    with tifffile.TiffWriter(
        path, **{name: options.pop(name) for name in _OF_FILE if name in options}
    ) as file:
        file.write(
            (
                (_inverse(frame) if source.inverted else frame).astype(dtype, copy=False)
                for frame in frames
            ),
            shape=(*source.leading, *frames.shape[1:]),
            dtype=dtype,
            software=scan.history.encode("ascii", "backslashreplace") or b"unspeckle",
            **options,
        )


def _new_options(scan: Scan) -> dict[str, Any]:
    """ImageJ's description, where there is a step between frames that plain TIFF cannot hold."""
    frames = scan.frames
    kinds = ("u1",) if frames.ndim == 4 else ("u1", "u2", "f4")
    if len(frames) == 1 or frames.dtype.str[1:] not in kinds or frames.shape[3:] not in ((), (3,)):
        return {}
    plane, unit = "YXS"[: frames.ndim - 1], {"unit": "cm"} if scan.spacing else {}
    if scan.slice_spacing and scan.spacing:
        steps = {"axes": f"Z{plane}", "spacing": 1e2 * scan.slice_spacing}
    elif scan.frame_rate:
        steps = {"axes": f"T{plane}", "finterval": 1 / scan.frame_rate, "fps": scan.frame_rate}
    else:
        return {}
    return {"imagej": True, "metadata": steps | unit}
