"""A DICOM object's pixels as they are shown, and what its tags say about them."""

from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut, get_decoder, pixel_array

from unspeckle.core.colour import is_grey
from unspeckle.core.errors import InputError
from unspeckle.core.scan import Modality, Scan
from unspeckle.io.limits import check_size

_MODALITIES: dict[str, Modality] = {
    "US": "us",
    "IVUS": "us",
    "OPT": "oct",
    "OCT": "oct",
    "IVOCT": "oct",
}
# PS3.3 C.8.5.5: Region Spatial Format and Physical Units.
_TWO_DIMENSIONAL, _CENTIMETRES = 1, 3
_WORD_BYTES = {"OW": 2, "OL": 4, "OF": 4, "OD": 8, "OV": 8}


def read(path: Path) -> Scan:
    dataset = pydicom.dcmread(path, force=True)
    if "PixelData" not in dataset:
        raise InputError("it holds no image, or is cut short; choose an image of the study.")
    implicit, little = dataset.original_encoding
    if "TransferSyntaxUID" not in dataset.file_meta:
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    frames = _decoded(dataset)
    del dataset.PixelData
    if not little:
        _swap_words(dataset)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        frames = _through_palette(frames, dataset)
    elif dataset.PhotometricInterpretation == "MONOCHROME1":
        frames = inverse(frames, dataset.BitsStored)
    regions = _regions(dataset)
    return Scan(
        frames,
        spacing=_spacing(dataset, regions),
        modality=_MODALITIES.get(dataset.get("Modality")),
        tissue=_tissue(regions, frames.shape[1:3]),
        source=dataset,
    )


def inverse(frames: np.ndarray, bits: int) -> np.ndarray:
    """Between MONOCHROME1 and brighter-is-higher, either way."""
    return ~frames if frames.dtype.kind == "i" else (2**bits - 1) - frames


def _decoded(dataset: Dataset) -> np.ndarray:
    """(frames, rows, columns[, 3]), with YBR converted to RGB exactly once."""
    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        available = get_decoder(syntax).is_available
    except NotImplementedError:
        raise InputError(f"{syntax.name} cannot be decoded; export it uncompressed.") from None
    if not available:
        raise InputError(
            f'{syntax.name} needs more codecs; in the unspeckle checkout, run: pip install ".[formats]"'
        )
    colour = (3,) if dataset.SamplesPerPixel == 3 else ()
    shape = (dataset.Rows, dataset.Columns, *colour)
    check_size((dataset.get("NumberOfFrames") or 1, *shape), -(-dataset.BitsAllocated // 8))
    # GDCM, which pydicom would try first, ends the process on some damaged streams.
    pillow = "pillow" in get_decoder(syntax).available_plugins and dataset.BitsStored == 8
    frames = pixel_array(dataset, decoding_plugin="pillow" if pillow else "").reshape(-1, *shape)
    return frames.astype(frames.dtype.newbyteorder("="), copy=False)


def _swap_words(dataset: Dataset) -> None:
    """Make a big-endian file's binary values, such as its palette, little-endian."""
    for element in dataset.iterall():
        if element.VR in _WORD_BYTES and element.value:
            words = np.frombuffer(element.value, f"u{_WORD_BYTES[element.VR]}")
            element.value = words.byteswap().tobytes()


def _through_palette(indices: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Eight-bit grey or RGB: the only other kinds of pixel that an ultrasound object may hold."""
    tables = Dataset({element.tag: element for element in dataset.group_dataset(0x28)})
    tables.file_meta = pydicom.dataset.FileMetaDataset()
    tables.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    palette = apply_color_lut(np.arange(2**dataset.BitsStored), tables)[:, :3]
    palette = (palette >> (8 if palette.max() > 255 else 0)).astype(np.uint8)
    check_size(indices.shape, 3)
    frames = palette[indices]
    return frames[..., 0] if is_grey(frames) else frames


def _regions(dataset: Dataset) -> list[Dataset]:
    """The ultrasound regions, unless they were written for a picture of another size."""
    regions = list(dataset.get("SequenceOfUltrasoundRegions") or ())

    def fits(region: Dataset) -> bool:
        corners = [region.get(f"RegionLocation{c}") for c in ("MinX0", "MaxX1", "MinY0", "MaxY1")]
        if None in corners:
            return False
        left, right, top, bottom = corners
        # Many scanners give the size where the last index belongs.
        return left < right <= dataset.Columns and top < bottom <= dataset.Rows

    return regions if all(map(fits, regions)) else []


def _tissue(regions: list[Dataset], shape: tuple[int, ...]) -> np.ndarray | None:
    """The 2-D regions, less any M-mode, spectrum or waveform drawn over them."""
    regions = [region for region in regions if region.get("RegionSpatialFormat")]
    if not regions:
        return None
    tissue = np.zeros(shape, bool)
    for region in sorted(regions, key=lambda region: region.RegionSpatialFormat):
        rows = slice(region.RegionLocationMinY0, region.RegionLocationMaxY1 + 1)
        columns = slice(region.RegionLocationMinX0, region.RegionLocationMaxX1 + 1)
        tissue[rows, columns] = region.RegionSpatialFormat == _TWO_DIMENSIONAL
    return tissue


def _spacing(dataset: Dataset, regions: list[Dataset]) -> tuple[float, float] | None:
    """In metres. Regions of different scales have no one spacing."""
    found = {
        (abs(region.PhysicalDeltaY) * 1e-2, abs(region.PhysicalDeltaX) * 1e-2)
        for region in regions
        if region.get("PhysicalUnitsXDirection") == _CENTIMETRES
        and region.get("PhysicalUnitsYDirection") == _CENTIMETRES
        and region.get("PhysicalDeltaX")
        and region.get("PhysicalDeltaY")
    }
    if not found:
        groups = [
            *dataset.get("SharedFunctionalGroupsSequence", ()),
            *dataset.get("PerFrameFunctionalGroupsSequence", ()),
        ]
        measures = [item for group in groups for item in group.get("PixelMeasuresSequence", ())]
        for item in (dataset, *measures):
            sizes = np.ravel(item.get("PixelSpacing") or ())
            if len(sizes) == 2 and sizes.all():
                found.add((float(sizes[0]) * 1e-3, float(sizes[1]) * 1e-3))
    return found.pop() if len(found) == 1 else None
