"""A DICOM object's pixels as they are shown, and what its tags say about them."""

from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.pixels import apply_color_lut
from pydicom.tag import BaseTag

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Modality, Scan, is_grey
from unspeckle.core.stream import Stream
from unspeckle.io.dicom.calibration import calibration
from unspeckle.io.dicom.pixels import stored_frames
from unspeckle.io.formats import NoImageError
from unspeckle.io.layout import Layout

_MODALITIES: dict[str, Modality] = {
    "US": "us",
    "IVUS": "us",
    "OPT": "oct",
    "OCT": "oct",
    "IVOCT": "oct",
}
_PATIENT = 0x0010
_UNSTATED = (None, "", "OT", "SC")
_WORD_BYTES = {"OW": 2, "OL": 4, "OF": 4, "OD": 8, "OV": 8}

# Scanners reuse private tags with other types than pydicom's dictionary gives. Keep their bytes.
pydicom.config.convert_wrong_length_to_UN = True


def read(path: Path, layout: Layout) -> Scan:
    dataset = pydicom.dcmread(path, force=True, defer_size=2**16)
    if "PixelData" not in dataset:
        kind = uid.UID(dataset.get("SOPClassUID") or "")
        if kind.keyword and "Image" not in kind.keyword and "Volume" not in kind.keyword:
            raise NoImageError(f"it is a DICOM {kind.name} object, not an image; choose a scan.")
        raise InputError("it holds no image, or is cut short; copy or export it again.")
    implicit, little = dataset.original_encoding
    if "TransferSyntaxUID" not in dataset.file_meta:
        explicit = uid.ExplicitVRLittleEndian if little else uid.ExplicitVRBigEndian
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else explicit
    frames = stored_frames(path, dataset)
    del dataset["PixelData"]
    for element in dataset.elements():  # loads the large ones, while the file is surely there
        if element.tag.group == _PATIENT and isinstance(element.value, bytes):
            _keep_bytes(dataset, element.tag, element.value)
        dataset.get(element.tag)
    if not little:
        _swap_words(dataset)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        frames = _through_palette(frames, dataset)
    elif dataset.PhotometricInterpretation == "MONOCHROME1":
        frames = frames.map(lambda frame: inverse(frame, dataset.BitsStored))
    fields, facts = calibration(dataset)
    modality = dataset.get("Modality")
    facts = {
        "object": uid.UID(dataset.get("SOPClassUID") or "").name or "not stated",
        "stored": f"{dataset.PhotometricInterpretation}, {dataset.BitsStored} bits, "
        + dataset.file_meta.TransferSyntaxUID.name,
        **facts,
    }
    return Scan(
        frames,
        modality=_MODALITIES.get(modality),
        other_modality=None if modality in (*_MODALITIES, *_UNSTATED) else modality,
        source=dataset,
        facts=facts,
        **fields,
    )


def inverse(frames: np.ndarray, bits: int) -> np.ndarray:
    """Convert MONOCHROME1 to brighter-is-higher, or back."""
    return ~frames if frames.dtype.kind == "i" else (2**bits - 1) - frames


def _keep_bytes(dataset: Dataset, tag: BaseTag, stored: bytes) -> None:
    """A name that is not in the file's stated character set must still match its study's."""
    if "\ufffd" in str(dataset[tag].value):
        dataset[tag].value = stored


def _swap_words(dataset: Dataset) -> None:
    """Make a big-endian file's binary values, such as its palette, little-endian."""
    for element in dataset.iterall():
        if element.VR in _WORD_BYTES and element.value:
            words = np.frombuffer(element.value, f"u{_WORD_BYTES[element.VR]}")
            element.value = words.byteswap().tobytes()


def _through_palette(indices: Stream, dataset: Dataset) -> Stream:
    """Eight-bit grey or RGB: the only other kinds of pixel that an ultrasound object may hold."""
    tables = Dataset({element.tag: element for element in dataset.group_dataset(0x28)})
    tables.file_meta = pydicom.dataset.FileMetaDataset()
    tables.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    palette = apply_color_lut(np.arange(2 ** min(dataset.BitsStored, 16)), tables)[:, :3]
    palette = (palette >> (8 if palette.max() > 255 else 0)).astype(np.uint8)
    palette = palette[:, 0] if is_grey(palette) else palette
    return indices.map(lambda frame: palette.take(frame, axis=0, mode="clip"))
