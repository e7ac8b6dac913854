"""The table of file formats, and the reading and writing that all of them share."""

import re
import warnings
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

from unspeckle.core.errors import FileError, InputError, UnspeckleError
from unspeckle.core.files import atomic
from unspeckle.core.scan import Scan


@dataclass(frozen=True)
class Format:
    name: str
    module: str
    """Has ``read(path)`` and ``write(scan, path, name)``. Imported on first use."""
    suffixes: tuple[str, ...]
    signature: bytes
    """A regular expression that the start of the file matches."""


FORMATS = (
    # First, since its preamble may hold another format's signature.
    Format(
        "DICOM",
        "dicom",
        (".dcm", ".dicom"),
        rb".{128}DICM|[\x02\x08]\x00[\x00-\x18]\x00(UL|OB|CS|UI|.\x00\x00\x00)",
    ),
    Format("PNG", "pictures", (".png",), rb"\x89PNG"),
    Format("JPEG", "pictures", (".jpg", ".jpeg"), rb"\xff\xd8\xff"),
    Format("BMP", "pictures", (".bmp",), rb"BM.{4}\x00{4}"),
    Format("TIFF", "tiff", (".tif", ".tiff"), rb"II[*+]\x00|MM\x00[*+]"),
    Format("NPY", "npy", (".npy",), rb"\x93NUMPY"),
)
_BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}


def identify(path: Path) -> Format | None:
    """The format of a file by its content, whatever its name."""
    try:
        with path.open("rb") as file:
            start = file.read(132)
    except OSError as error:
        raise FileError(f"{path} cannot be read: {error.strerror}.") from error
    return next((format for format in FORMATS if re.match(format.signature, start, re.S)), None)


def format_named(path: Path) -> Format | None:
    """The format that a file's suffix stands for."""
    return _BY_SUFFIX.get(path.suffix.lower())


def read(path: str | Path) -> Scan:
    """Read a DICOM, PNG, JPEG, BMP, TIFF or NPY file."""
    path = Path(path)
    format = identify(path)
    if format is None:
        names = ", ".join(format.name for format in FORMATS)
        cause = "is empty" if path.stat().st_size == 0 else "is damaged or of another format"
        raise FileError(f"{path} {cause}; export the scan as one of {names}.")
    try:
        # Scanners bend every standard, and the libraries remark on each harmless case.
        with warnings.catch_warnings(action="ignore"):
            scan = import_module(f"unspeckle.io.{format.module}").read(path)
    except InputError as error:
        raise FileError(f"{path} cannot be used: {error}") from error
    except UnspeckleError as error:
        raise type(error)(f"{path}: {error}") from error
    except Exception as error:  # decoders raise every kind of exception on damaged files
        raise FileError(
            f"{path} is a damaged {format.name} file ({_brief(error)}); copy or export it again."
        ) from error
    return replace(scan, path=path.absolute())


def write(scan: Scan, path: str | Path, *, overwrite: bool = False) -> None:
    """Write in the format that the suffix names. The file appears whole or not at all.

    An existing file is replaced only with ``overwrite``, and the scan's own source never.
    """
    path = Path(path)
    if not isinstance(scan, Scan):
        raise InputError("write takes a Scan; wrap an array as unspeckle.Scan(image[None]).")
    if scan.frames.ndim not in (3, 4):
        raise InputError("a Scan's frames are (frames, depth, lateral); add an axis with [None].")
    if scan.path and scan.path.exists() and path.exists() and path.samefile(scan.path):
        raise FileError(f"{path} is the input, which is never overwritten; choose another name.")
    format = output_format(path, scan.path)
    try:
        with atomic(path, overwrite=overwrite) as partial, warnings.catch_warnings(action="ignore"):
            import_module(f"unspeckle.io.{format.module}").write(scan, partial, format.name)
    except InputError as error:
        raise FileError(f"{path} cannot be written: {error}") from error
    except UnspeckleError:
        raise
    except Exception as error:  # such as a tag that was readable but cannot be encoded
        raise FileError(
            f"{path} cannot be written as {format.name} ({_brief(error)}); choose another format."
        ) from error


def output_format(path: Path, source: Path | None) -> Format:
    """The format to write ``path`` in.

    DICOM files often have no suffix, or a number for one; their outputs may be named alike.
    """
    format = format_named(path)
    alike = source and (path.suffix in ("", source.suffix) or path.suffix[1:].isdigit())
    if format is None and source and alike and not format_named(source) and source.is_file():
        format = identify(source)
    if format is None:
        raise FileError(f"{path} names no format; end it with one of {', '.join(_BY_SUFFIX)}.")
    return format


def scans_in(folder: Path) -> list[Path]:
    """The files under ``folder`` that are named as scans or hold one, without hidden ones."""
    return [
        path
        for path in sorted(folder.rglob("*"))
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.is_file()
        and path.name.upper() != "DICOMDIR"
        and (format_named(path) or identify(path))
    ]


def _brief(error: Exception) -> str:
    return re.split(r"\n|\. ", str(error).strip())[0].rstrip(".:")[:160] or type(error).__name__
