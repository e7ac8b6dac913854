"""The table of file formats, and which of them a file or a name stands for."""

import re
from dataclasses import dataclass
from pathlib import Path

from unspeckle.core.errors import FileError


class NoImageError(FileError):
    """A valid file that holds no image, such as the report of a study."""


@dataclass(frozen=True)
class Format:
    name: str
    module: str
    """Has ``read(path, layout)`` and perhaps ``write(scan, path, name)``. Imported on first use."""
    suffixes: tuple[str, ...]
    signature: bytes | None = None
    """A regular expression that the start of the file matches. Without one, the suffix decides."""
    saved_as: str | None = None
    """The suffix of its outputs, if the format itself is not written."""
    options: tuple[str, ...] = ()
    """The fields of a Layout that it uses."""


_DICOM = rb".{128}DICM|[\x02\x08]\x00[\x00-\x18]\x00(UL|OB|CS|UI|.\x00\x00\x00)"
_MP4 = rb".{4}(ftyp(?!heic|avif|mif1|M4A)|moov|mdat|wide)"
_NIFTI = rb".{344}n\+1\x00|.{4}n\+2\x00"
_NAMED = ("variable", "axes")

RAW = Format("raw", "raw", (".raw", ".bin", ".dat"), options=("axes", "shape", "dtype", "offset"))
FORMATS = (
    # First, since its preamble may hold another format's signature.
    Format("DICOM", "dicom", (".dcm", ".dicom"), _DICOM),
    Format("PNG", "pictures", (".png",), rb"\x89PNG"),
    Format("JPEG", "pictures", (".jpg", ".jpeg"), rb"\xff\xd8\xff"),
    Format("BMP", "pictures", (".bmp",), rb"BM.{4}\x00{4}"),
    Format("GIF", "gif", (".gif",), rb"GIF8[79]a"),
    Format("TIFF", "tiff", (".tif", ".tiff"), rb"II[*+]\x00|MM\x00[*+]"),
    Format("MP4", "video", (".mp4", ".m4v"), _MP4),
    Format("MOV", "video", (".mov",), _MP4),
    Format("AVI", "video", (".avi",), rb"RIFF.{4}AVI "),
    Format("NIfTI", "nifti", (".nii",), _NIFTI, options=("axes",)),
    Format("gzipped NIfTI", "nifti", (".nii.gz",), options=("axes",)),
    Format("NRRD", "nrrd", (".nrrd",), rb"NRRD000", options=("axes",)),
    Format("NRRD header", "nrrd", (".nhdr",), rb"NRRD000", ".nrrd", ("axes",)),
    Format("MetaImage", "metaimage", (".mha",), rb"ObjectType *= *Image", options=("axes",)),
    Format("MetaImage header", "metaimage", (".mhd",), None, ".mha", ("axes",)),
    Format("NPY", "npy", (".npy",), rb"\x93NUMPY", options=("axes",)),
    Format("NPZ", "containers", (".npz",), options=_NAMED),
    Format("MATLAB", "containers", (".mat",), rb"MATLAB [57]\.\d MAT", options=_NAMED),
    Format("HDF5", "containers", (".h5", ".hdf5"), rb"\x89HDF", options=_NAMED),
    Format("Heidelberg VOL", "vendors.heidelberg_vol", (".vol",), rb"HSF-OCT|ep-v\d", ".tif"),
    Format("Heidelberg E2E", "vendors.heidelberg_e2e", (".e2e",), rb"CMDb", ".tif", ("variable",)),
    Format("Topcon", "vendors.topcon", (".fda", ".fds"), rb"FOCTF", ".tif"),
    Format("Bioptigen", "vendors.bioptigen", (), rb".{10}FRAMEHEADER", ".tif"),
    Format("Optovue", "vendors.optovue", (".oct",), None, ".tif", ("variable",)),
    Format("Zeiss", "vendors.zeiss", (".img",), None, ".tif", ("shape",)),
    RAW,
)
_BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
WRITTEN = tuple(format.suffixes[0] for format in FORMATS if not format.saved_as)


def suffix_of(path: Path) -> str:
    """As ``Path.suffix``, but with the part before .gz."""
    return "".join(path.suffixes[-2:]) if path.suffix.lower() == ".gz" else path.suffix


def format_named(path: Path) -> Format | None:
    """The format that a file's suffix stands for."""
    return _BY_SUFFIX.get(suffix_of(path).lower())


def identify(path: Path, *, shaped: bool = False) -> Format | None:
    """The format of a file by its content, whatever its name.

    ``shaped`` says that the user gave a shape: a file of no known format is then raw binary.
    """
    try:
        if path.exists() and not path.is_file():
            raise FileError(f"{path} is not a file; choose a scan.")
        with path.open("rb") as file:
            start = file.read(348)
    except OSError as error:
        raise FileError(f"{path} cannot be read: {error.strerror}.") from error
    named = format_named(path)
    if shaped and named and "shape" in named.options:  # pixels may spell a signature by chance
        return named
    found = [f for f in FORMATS if f.signature and re.match(f.signature, start, re.S)]
    # A detached header starts as the whole file of its format does.
    if named in found or (named and named.saved_as and named.module in [f.module for f in found]):
        return named
    if named and not found and (not named.signature or named.module == "metaimage"):
        return named if start else None
    return found[0] if found else RAW if shaped else None


def output_format(path: Path, source: Path | None) -> Format:
    """The format to write ``path`` in.

    DICOM files often have no suffix, or a number for one; their outputs may be named alike.
    """
    format = format_named(path)
    alike = source and (path.suffix in ("", source.suffix) or path.suffix[1:].isdigit())
    if format is None and source and alike and not format_named(source) and source.is_file():
        format = identify(source) or RAW
    if format is None or format.saved_as:
        raise FileError(
            f"{path} names no format that can be written; end it with one of {', '.join(WRITTEN)}."
        )
    return format
