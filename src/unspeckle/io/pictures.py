"""PNG, JPEG and BMP."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, PngImagePlugin

from unspeckle.core.colour import is_grey
from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scan


@dataclass(frozen=True)
class _Source:
    """What viewers need to show the picture as before. Its dpi is seldom the tissue's spacing."""

    info: dict[str, Any]


def read(path: Path) -> Scan:
    try:
        picture = Image.open(path)
    except Image.DecompressionBombError as error:
        raise InputError("it has over 178 million pixels; save it as TIFF.") from error
    with picture:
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
    pixels = np.ascontiguousarray(scan.frames[0], scan.frames.dtype.newbyteorder("="))
    if pixels.dtype != np.uint8 and (format, pixels.dtype) != ("PNG", np.uint16):
        raise InputError(f"{format} cannot hold {pixels.dtype} values; use .tif or .npy.")
    if format != "PNG" and pixels.shape[2:] in ((2,), (4,)):
        if pixels[..., -1].min() < 255:
            raise InputError(f"{format} cannot hold transparency; use .png.")
        pixels = pixels[..., :3] if pixels.shape[2] == 4 else pixels[..., 0]
    if pixels.dtype == np.uint16 and pixels.ndim == 3:
        import imagecodecs

        path.write_bytes(imagecodecs.png_encode(pixels))
        return
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", scan.history or "unspeckle")
    options: dict[str, dict[str, Any]] = {
        "PNG": {"pnginfo": notes, "compress_level": 2},
        "JPEG": {"comment": scan.history, "quality": 97, "subsampling": 0},
        "BMP": {},
    }
    info = scan.source.info if isinstance(scan.source, _Source) else {}
    Image.fromarray(pixels).save(path, format, **options[format], **info)
