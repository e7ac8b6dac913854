"""A pydicom plug-in that decodes the JPEG family with imagecodecs.

GDCM ends the process on some damaged streams, pylibjpeg's JPEG is GPL, and Pillow lacks 12-bit,
lossless JPEG and JPEG-LS.
"""

import struct
from collections.abc import Callable
from typing import Any

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels.decoders.base import Decoder

_SYNTAXES = (
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
)
_FRAME_MARKERS = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}
DECODER_DEPENDENCIES = dict.fromkeys(_SYNTAXES, ("imagecodecs",))


def is_available(syntax: str) -> bool:
    return syntax in DECODER_DEPENDENCIES


def decoder(syntax: uid.UID) -> Decoder:
    """A private decoder, so that pydicom's shared ones stay unchanged for other code."""
    result = Decoder(syntax)
    result.add_plugin("imagecodecs", (__name__, "decode_frame"))
    return result


def _size(content: bytes, syntax: uid.UID) -> tuple[int, ...]:
    """The rows and columns that a codec would allocate."""
    if syntax in uid.JPEG2000TransferSyntaxes:
        start = content.index(b"\xff\x4f\xff\x51") + 8
        right, bottom, left, top = struct.unpack_from(">4I", content, start)
        return bottom - top, right - left
    place = 2
    while (marker := content[place + 1]) not in _FRAME_MARKERS:
        place += 1 if marker == 0xFF else 2 + int.from_bytes(content[place + 2 : place + 4])
    return struct.unpack_from(">2H", content, place + 5)


def decode_frame(content: bytes, runner: Any) -> bytearray:
    # One runner serves every frame, and after the first its interpretation is that of our output.
    colours = runner.get_option("coded_colours", runner.photometric_interpretation)
    runner.set_option("coded_colours", colours)
    syntax = runner.transfer_syntax
    decode: Callable[..., np.ndarray]
    options: dict[str, Any] = {}
    if syntax in uid.JPEG2000TransferSyntaxes:
        decode = imagecodecs.jpeg2k_decode
        converted = colours in ("YBR_ICT", "YBR_RCT")
    elif syntax in uid.JPEGLSTransferSyntaxes:
        decode, converted = imagecodecs.jpegls_decode, False
    else:
        # libjpeg would fill in the rest with grey.
        if b"\xff\xd9" not in content.rstrip(b"\x00\xff")[-64:]:
            raise ValueError("a frame is cut short")
        decode = imagecodecs.jpeg8_decode
        lossy = syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
        converted = lossy and colours.startswith("YBR")
        if runner.samples_per_pixel == 3:
            options = {"colorspace": "YCbCr" if converted else "RGB", "outcolorspace": "RGB"}
    if _size(content, syntax) != (runner.rows, runner.columns):
        raise ValueError("a frame is not of the size that its header says")
    pixels = decode(content, **options)
    runner.set_option("photometric_interpretation", "RGB" if converted else colours)
    if runner.samples_per_pixel == 3:
        runner.set_option("planar_configuration", int(pixels.shape[-1] != 3))
    return bytearray(np.ascontiguousarray(pixels, runner.pixel_dtype))
