"""A scan's pixels as an uncompressed DICOM object."""

import copy
import math
import struct
from pathlib import Path

from pydicom import Dataset, FileMetaDataset, dcmwrite, uid
from pydicom.filebase import DicomFileLike
from pydicom.filewriter import write_dataset
from pydicom.tag import Tag

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scan
from unspeckle.core.stream import Stream
from unspeckle.io.dicom.derived import derive
from unspeckle.io.dicom.reader import inverse
from unspeckle.io.raw import write_frames

# Tags that describe the old pixels or their encoding, or that authenticate the old object.
_STALE = (
    "IconImageSequence",
    "SmallestImagePixelValue",
    "LargestImagePixelValue",
    "SmallestPixelValueInSeries",
    "LargestPixelValueInSeries",
    "HistogramSequence",
    "ExtendedOffsetTable",
    "ExtendedOffsetTableLengths",
    "EncapsulatedPixelDataValueTotalLength",
    "DigitalSignaturesSequence",
    "MACParametersSequence",
    "DataSetTrailingPadding",
    "PlanarConfiguration",
)
_PIXELS = Tag("PixelData")
_PALETTE = range(0x0028_1100, 0x0028_1300)
_LOSSY = {
    uid.JPEGBaseline8Bit: "ISO_10918_1",
    uid.JPEGExtended12Bit: "ISO_10918_1",
    uid.JPEGLSNearLossless: "ISO_14495_1",
    **dict.fromkeys(uid.MPEGTransferSyntaxes[:4], "ISO_13818_2"),
    **dict.fromkeys(uid.MPEGTransferSyntaxes[4:-2], "ISO_14496_10"),
    **dict.fromkeys(uid.MPEGTransferSyntaxes[-2:], "ISO_23008_2"),
}


def write(scan: Scan, path: Path, format: str) -> None:
    frames = scan.frames
    if frames.ndim == 4 and frames.shape[3] != 3:  # DICOM has no alpha
        frames = frames.map(lambda frame: frame[..., :3] if frame.shape[2] == 4 else frame[..., 0])
    if frames.dtype.kind not in "ui" or frames.dtype.itemsize > 2:
        raise InputError(f"DICOM images cannot hold {frames.dtype} values; use .tif or .npy.")
    size = math.prod(frames.shape) * frames.dtype.itemsize
    if size >= 2**32 - 2 or max(frames.shape[1:3]) >= 2**16:
        raise InputError("DICOM holds up to 4 GiB of plain pixels, 65,535 a side; use .tif.")
    if isinstance(scan.source, Dataset):
        dataset = _like(scan.source, frames)
        derive(dataset, scan)
    else:
        dataset = _secondary_capture(scan, frames)
    frames = _describe(dataset, frames)
    trailer = dataset[_PIXELS:]
    del dataset[_PIXELS:]
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    with path.open("wb") as file:
        dcmwrite(file, dataset, enforce_file_format=True)
        kind = b"OB" if frames.dtype.itemsize == 1 else b"OW"
        file.write(struct.pack("<HH2s2xI", _PIXELS.group, _PIXELS.element, kind, size + size % 2))
        write_frames(file, frames, frames.dtype.newbyteorder("<"))
        file.write(bytes(size % 2))
        rest = DicomFileLike(file)
        rest.is_implicit_VR, rest.is_little_endian = False, True
        write_dataset(rest, trailer, dataset.get("SpecificCharacterSet") or "iso8859")


def _like(source: Dataset, frames: Stream) -> Dataset:
    """A copy of the source's tags that still hold."""
    count = int(source.get("NumberOfFrames") or 1)
    if frames.shape[:3] != (count, source.Rows, source.Columns):
        raise InputError(
            "its frames no longer have the size and count that the source's calibration "
            "describes; use .tif, or drop the scan's source."
        )
    dataset = Dataset({element.tag: copy.deepcopy(element) for element in source})
    for keyword in _STALE:
        dataset.pop(keyword, None)
    if source.PhotometricInterpretation == "PALETTE COLOR":
        del dataset[_PALETTE.start : _PALETTE.stop]
    for keyword in ("SOPClassUID", "SOPInstanceUID"):  # some hand-held scanners give only these
        stated = dataset.get(keyword) or source.file_meta.get(f"MediaStorage{keyword}")
        if not stated:
            raise InputError(f"its source has no {keyword} for it to refer to; use .tif.")
        setattr(dataset, keyword, stated)
    method = _LOSSY.get(source.file_meta.TransferSyntaxUID)
    if method and dataset.get("LossyImageCompression") != "01":
        dataset.LossyImageCompression = "01"  # the transfer syntax no longer shows it
        dataset.LossyImageCompressionMethod = method
    return dataset


def _secondary_capture(scan: Scan, frames: Stream) -> Dataset:
    """A minimal valid dataset for pixels from another format, with no invented values."""
    colour = frames.ndim == 4
    if frames.dtype.kind == "i" or (colour and frames.dtype.itemsize > 1):
        raise InputError(f"a new DICOM image cannot hold these {frames.dtype} values; use .tif.")
    dataset = Dataset()
    for keyword in (
        *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "PatientOrientation"),
        *("StudyDate", "StudyTime", "StudyID", "ReferringPhysicianName", "AccessionNumber"),
        *("SeriesNumber", "InstanceNumber", "Laterality"),
    ):
        setattr(dataset, keyword, None)
    for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
        setattr(dataset, keyword, uid.generate_uid())
    dataset.Modality = {"us": "US", "oct": "OCT", None: "OT"}[scan.modality]
    dataset.ImageType = ["DERIVED", "SECONDARY"]
    dataset.ConversionType = "WSD"
    dataset.BurnedInAnnotation = "YES"  # unknown, so anonymisers should check
    dataset.DerivationDescription = scan.history[:1024]
    dataset.NumberOfFrames = len(frames)
    if len(frames) > 1 and scan.frame_rate:
        dataset.FrameIncrementPointer = Tag("FrameTime")
        dataset.FrameTime = f"{1e3 / scan.frame_rate:.8g}"
    elif len(frames) > 1:
        dataset.FrameIncrementPointer = Tag("PageNumberVector")
        dataset.PageNumberVector = list(range(1, len(frames) + 1))
    if scan.spacing:
        dataset.PixelSpacing = [f"{1e3 * size:.8g}" for size in scan.spacing]
    if colour:
        dataset.SOPClassUID = uid.MultiFrameTrueColorSecondaryCaptureImageStorage
        return dataset
    dataset.SOPClassUID = (
        uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage
        if frames.dtype.itemsize == 1
        else uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    )
    dataset.PresentationLUTShape = "IDENTITY"
    dataset.RescaleIntercept, dataset.RescaleSlope, dataset.RescaleType = 0, 1, "US"
    return dataset


def _describe(dataset: Dataset, frames: Stream) -> Stream:
    """Rewrite all the pixel tags together, and return the frames encoded to match."""
    allocated, signed = 8 * frames.dtype.itemsize, frames.dtype.kind == "i"
    bits = allocated
    same_type = (dataset.get("BitsAllocated"), dataset.get("PixelRepresentation")) == (bits, signed)
    if same_type and dataset.PhotometricInterpretation != "PALETTE COLOR":
        bits = dataset.BitsStored
    if bits < allocated:
        limits = -(2 ** (bits - 1)) * signed, 2 ** (bits - signed) - 1
        frames = frames.map(lambda frame: frame.clip(*limits))
    if frames.ndim == 4:
        dataset.PhotometricInterpretation, dataset.PlanarConfiguration = "RGB", 0
    elif dataset.get("PhotometricInterpretation") == "MONOCHROME1":
        frames = frames.map(lambda frame: inverse(frame, bits))
    else:
        dataset.PhotometricInterpretation = "MONOCHROME2"
    dataset.SamplesPerPixel = 3 if frames.ndim == 4 else 1
    dataset.Rows, dataset.Columns = frames.shape[1:3]
    dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = allocated, bits, bits - 1
    dataset.PixelRepresentation = int(signed)
    return frames
