"""The reading and writing that all formats share: limits, safety and one-sentence errors."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from unspeckle.core.errors import FileError, InputError, UnspeckleError
from unspeckle.core.scan import Scan, checked_frames
from unspeckle.core.settings import from_table
from unspeckle.core.stream import Stream
from unspeckle.io.formats import Format, format_named, identify, output_format
from unspeckle.io.layout import Layout
from unspeckle.io.limits import check_frames, check_memory
from unspeckle.io.outputs import atomic, check_output


def read(path: str | Path, **layout: Any) -> Scan[np.ndarray]:
    """Read a scan of any supported format into memory.

    Parameters
    ----------
    path : str or Path
        The file. Its content decides the format, whatever its name.
    **layout
        For files that do not describe themselves. ``variable`` names an array or series. ``axes``
        names its axes in order, from "frames", "depth", "lateral" and "colour". ``shape``,
        ``dtype`` and ``offset`` (in bytes) describe raw binary.

    Returns
    -------
    Scan
        Its frames are a (frames, depth, lateral) array, with a last axis for colour, in the
        file's own units. Spacing is in metres, if the file gives it.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle import read
    >>> np.save("volume.npy", np.zeros((48, 64, 5), np.uint8))
    >>> read("volume.npy", axes=("depth", "lateral", "frames")).frames.shape
    (5, 48, 64)
    """
    with quiet():
        scan = stream(path, **layout)
        with _reading(Path(path), scan.facts["format"]):
            check_memory(scan.frames.shape, scan.frames.dtype.itemsize)
        return scan.with_frames(scan.frames.load())


def stream(path: str | Path, **layout: Any) -> Scan[Stream]:
    """Open a scan whose frames are decoded as they are used, so that it need not fit in memory.

    Parameters
    ----------
    path : str or Path
        The file. TIFF, DICOM, video and NPY are decoded a frame at a time.
    **layout
        As for ``read``.

    Returns
    -------
    Scan
        Its frames are a ``Stream``, which has a ``shape`` and a ``dtype``, yields one (depth,
        lateral) frame at a time, and becomes an array with ``load()``. ``restore`` and ``write``
        take it as it is.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle import stream
    >>> np.save("cine.npy", np.arange(3).reshape(3, 1, 1) * np.ones((8, 8)))
    >>> [float(frame.mean()) for frame in stream("cine.npy").frames]
    [0.0, 1.0, 2.0]
    """
    path, chosen = Path(path), from_table(Layout, layout)
    format = identify(path, shaped=chosen.shape is not None)
    if format is None:
        named = format_named(path)
        cause = f"is not {named.name}, or is damaged" if named else "is of no known format"
        raise FileError(
            f"{path} {cause if path.stat().st_size else 'is empty'}; export the scan again, "
            "for example as DICOM or TIFF."
        )
    with _reading(path, format.name), quiet():
        for name, value in layout.items():
            if value is not None and name not in format.options:
                raise InputError(
                    f"{name} (--{name}) does not apply to {format.name}; leave it out."
                )
        scan = _module(format).read(path.absolute(), chosen)
        frames = checked_frames(scan)
        check_frames(*frames.shape[:3])

    def at(numbers: Sequence[int]) -> Iterator[np.ndarray]:
        with _reading(path, format.name):
            count = 0
            for frame in frames.at(numbers):
                count += 1
                if frame.shape != frames.shape[1:] or count > len(numbers):
                    raise ValueError("its frames are not as its header says")
                yield frame
            if count < len(numbers):
                raise ValueError("it holds fewer frames than its header says")

    return scan.with_frames(
        replace(frames, at=at),
        path=path.absolute(),
        scale="iq" if frames.dtype.kind == "c" else scan.scale,
        facts={"format": format.name, **scan.facts},
    )


def write(scan: Scan, path: str | Path, *, overwrite: bool = False) -> None:
    """Write a scan in the format that the suffix names. The file appears whole or not at all.

    Parameters
    ----------
    scan : Scan
        Its values are written on their own scale. A format that cannot hold them is refused.
    path : str or Path
        The file to write. Missing folders are made.
    overwrite : bool
        Replace the file if it exists. The scan's own source is never replaced.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle import Scan, read, write
    >>> frames = np.arange(128, dtype=np.uint16).reshape(2, 8, 8)
    >>> write(Scan(frames), "volume.tif")
    >>> np.array_equal(read("volume.tif").frames, frames)
    True
    """
    with written(scan, Path(path), overwrite=overwrite):
        pass


@contextmanager
def written(scan: Scan, path: Path, *, overwrite: bool) -> Iterator[Path]:
    """As ``write``, but yields the finished file just before it is renamed to ``path``."""
    if not isinstance(scan, Scan):
        raise InputError("write takes a Scan; wrap an array as unspeckle.Scan(image[None]).")
    scan = scan.with_frames(checked_frames(scan))
    check_output(path, scan.files, overwrite=overwrite)
    format = output_format(path, scan.path)
    try:
        with atomic(path, overwrite=overwrite) as partial, quiet():
            _module(format).write(scan, partial, format.name)
            yield partial
    except InputError as error:
        raise FileError(f"{path} cannot be written: {error}") from error
    except UnspeckleError:
        raise
    except Exception as error:  # such as a tag that was readable but cannot be encoded
        raise FileError(
            f"{path} cannot be written as {format.name} ({brief(error)}); choose another format."
        ) from error


def quiet() -> warnings.catch_warnings:
    """Suppress the libraries' warnings about scanners' harmless departures from the standards."""
    return warnings.catch_warnings(action="ignore")


def brief(error: BaseException) -> str:
    """The first clause of a library's message."""
    text = getattr(error, "strerror", None) or str(error)
    return re.split(r"\n|\. ", text.strip())[0].rstrip(".:")[:160] or type(error).__name__


def _module(format: Format) -> Any:
    return import_module(f"unspeckle.io.{format.module}")


@contextmanager
def _reading(path: Path, format: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise FileError(f"{path} cannot be used: {error}") from error
    except UnspeckleError as error:
        raise type(error)(f"{path}: {error}") from error
    except MemoryError as error:
        raise FileError(f"{path} does not fit in memory; split it into parts.") from error
    except Exception as error:  # decoders raise every kind of exception on damaged files
        raise FileError(
            f"{path} is a damaged {format} file ({brief(error)}); copy or export it again."
        ) from error
