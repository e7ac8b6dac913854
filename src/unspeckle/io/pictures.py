"""PNG, JPEG and BMP."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFile, ImageOps, PngImagePlugin

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scan, is_grey
from unspeckle.core.stream import Stream
from unspeckle.io.layout import Layout
from unspeckle.io.limits import MAX_PIXELS, check_frames

_PNG_HEADER = 33


@dataclass(frozen=True)
class _Source:
    """What viewers need to show the picture as before. Its dpi is seldom the tissue's spacing."""

    info: dict[str, Any]


def open_picture(path: Path) -> ImageFile.ImageFile:
    """Only the header is read."""
    try:
        picture = Image.open(path, formats=("PNG", "JPEG", "BMP", "GIF"))
    except Image.DecompressionBombError as error:
        raise InputError(
            f"it claims frames over the limit of {MAX_PIXELS:,} pixels; split it."
        ) from error
    return picture


def opaque_bytes(frames: Stream, format: str) -> Stream:
    """8-bit grey or RGB, for a format that holds nothing else."""
    if frames.dtype != np.uint8:
        raise InputError(f"{format} cannot hold {frames.dtype} values; use .tif or .npy.")
    if frames.shape[3:] not in ((2,), (4,)):
        return frames

    def opaque(frame: np.ndarray) -> np.ndarray:
        if frame.any() and frame[..., -1].min() < 255:
            raise InputError(f"{format} cannot hold transparency; use .png or .tif.")
        return frame[..., :3] if frame.shape[2] == 4 else frame[..., 0]

    return frames.map(opaque)


def read(path: Path, layout: Layout) -> Scan:
    with open_picture(path) as picture:
        check_frames(1, picture.height, picture.width)
        if picture.format == "PNG" and getattr(picture, "n_frames", 1) > 1:
            raise InputError("it is an animation; save its frames as a multi-page TIFF.")
        kept = ("dpi",) if picture.mode == "CMYK" else ("dpi", "icc_profile")
        info = {key: picture.info[key] for key in kept if picture.info.get(key)}
        if (
            picture.format == "PNG"
            and picture.mode != "I;16"
            and ";16" in str(picture.tile[0].args)
        ):
            import imagecodecs  # Pillow would drop colour and alpha to 8 bits

            pixels = imagecodecs.png_decode(path.read_bytes())
        else:
            pixels = _pixels(ImageOps.exif_transpose(picture))
    return Scan(pixels[None], source=_Source(info))


def _pixels(picture: Image.Image) -> np.ndarray:
    if picture.mode in ("L", "LA", "I;16", "RGB", "RGBA"):
        return np.array(picture)
    pixels = np.array(picture.convert("RGBA" if picture.has_transparency_data else "RGB"))
    return pixels[..., 0] if pixels.shape[2] == 3 and is_grey(pixels) else pixels


def write(scan: Scan, path: Path, format: str) -> None:
    if len(scan.frames) > 1:
        raise InputError(f"{format} holds one frame, not {len(scan.frames)}; use .tif or .npy.")
    wide = format == "PNG" and scan.frames.dtype.str[1:] == "u2"
    if format == "PNG" and scan.frames.dtype != np.uint8 and not wide:
        raise InputError(f"PNG cannot hold {scan.frames.dtype} values; use .tif or .npy.")
    (pixels,) = scan.frames if format == "PNG" else opaque_bytes(scan.frames, format)
    pixels = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("="))
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", scan.history or "unspeckle")
    if wide and pixels.ndim == 3:
        import imagecodecs

        content = imagecodecs.png_encode(pixels)
        with path.open("wb") as file:
            file.write(content[:_PNG_HEADER])
            for name, text, _ in notes.chunks:
                PngImagePlugin.putchunk(file, name, text)
            file.write(content[_PNG_HEADER:])
        return
    options: dict[str, dict[str, Any]] = {
        "PNG": {"pnginfo": notes, "compress_level": 2},
        "JPEG": {"comment": scan.history, "quality": 97, "subsampling": 0},
        "BMP": {},
    }
    info = scan.source.info if isinstance(scan.source, _Source) else {}
    Image.fromarray(pixels).save(path, format, **options[format], **info)
