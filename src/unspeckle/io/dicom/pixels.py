"""The frames of a DICOM file, decoded one at a time, with YBR converted to RGB exactly once."""

import math
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from pydicom import Dataset, encaps, uid
from pydicom.pixels import as_pixel_options, get_decoder

from unspeckle.core.errors import InputError
from unspeckle.core.stream import Stream
from unspeckle.io.limits import check_frames


def stored_frames(path: Path, dataset: Dataset) -> Stream:
    """``dataset`` is the file's, with its pixels deferred."""
    syntax = dataset.file_meta.TransferSyntaxUID
    count = int(dataset.get("NumberOfFrames") or 1)
    check_frames(count, dataset.Rows, dataset.Columns)
    if dataset.BitsAllocated not in (8, 16, 32):
        raise InputError(f"its pixels are {dataset.BitsAllocated}-bit; choose a grey or RGB image.")
    element: Any = dataset.get_item("PixelData", keep_deferred=True)
    inflated = dataset.PixelData if syntax == uid.DeflatedExplicitVRLittleEndian else None

    def opened() -> BinaryIO:
        if inflated:
            return BytesIO(inflated)
        file = path.open("rb")
        file.seek(element.value_tell)
        return file

    if syntax in uid.MPEGTransferSyntaxes:
        from unspeckle.io.video import decoded

        with opened() as file:
            encaps.parse_basic_offsets(file)
            video = b"".join(encaps.generate_fragments(file))
        return decoded(lambda: BytesIO(video), count)

    decoder = _decoder(syntax)
    shape = (dataset.Rows, dataset.Columns, 3)[: 3 if dataset.SamplesPerPixel == 3 else 2]
    dtype = np.dtype(f"{'ui'[dataset.PixelRepresentation]}{dataset.BitsAllocated // 8}")
    if not syntax.is_encapsulated:
        size = math.prod(shape) * dtype.itemsize
        if dataset.PhotometricInterpretation == "YBR_FULL_422":
            if element.length >= count * size:  # pydicom checks this only for pixels in memory
                raise ValueError("it is labelled YBR_FULL_422, but its colours are not subsampled")
            size = size * 2 // 3
        left = element.length if inflated else path.stat().st_size - element.value_tell
        held = min(element.length, left) // size
        if held < count or (held > count and size > 1):
            raise ValueError(f"it holds {held:,} whole frames, but its header says {count:,}")
    options = as_pixel_options(dataset, pixel_keyword="PixelData", pixel_vr=element.VR)
    if syntax in (uid.JPEGLossless, uid.JPEGLosslessSV1):  # pydicom takes any JFIF marker for YBR
        options["coded_colours"] = dataset.PhotometricInterpretation

    def at(numbers: Sequence[int]) -> Iterator[np.ndarray]:
        with opened() as file:
            indices = None if len(numbers) == count else numbers
            for frame, _ in decoder.iter_array(file, indices=indices, **options):
                yield frame.astype(dtype, copy=False)

    return Stream((count, *shape), dtype, at)


def _decoder(syntax: uid.UID) -> Any:
    if syntax in (*uid.UncompressedTransferSyntaxes, uid.RLELossless):
        return get_decoder(syntax)
    from unspeckle.io.dicom import codecs

    if syntax not in codecs.DECODER_DEPENDENCIES:
        raise InputError(f"{syntax.name} cannot be decoded; export it uncompressed.")
    return codecs.decoder(syntax)
