"""The scans in a folder, and pairing files by name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from unspeckle.core.errors import FileError
from unspeckle.io.formats import RAW, format_named, identify, suffix_of


def scans_in(folder: Path, *, raw: bool = False) -> list[Path]:
    """List the scans in a folder and its subfolders, by suffix or by content.

    Parameters
    ----------
    folder : Path
        Where to look. Hidden files and folders are skipped.
    raw : bool
        Also list raw binary files (.raw, .bin and .dat).

    Returns
    -------
    list of Path
        The files, sorted.

    Examples
    --------
    >>> from pathlib import Path
    >>> import numpy as np
    >>> from unspeckle.io import scans_in
    >>> Path("study").mkdir()
    >>> np.save("study/eye.npy", np.zeros((8, 8)))
    >>> _ = Path("study/notes.txt").write_text("left eye")
    >>> [path.name for path in scans_in(Path("study"))]
    ['eye.npy']
    """

    def is_scan(path: Path) -> bool:
        named = format_named(path)
        try:
            if not path.suffix and path.stat().st_size <= 128 and not any(path.read_bytes()):
                return True  # DICOM that was cut short within its preamble
            return bool(named and (raw or named != RAW)) or identify(path) not in (None, RAW)
        except (FileError, OSError):  # it may be a scan; reading it will report the error
            return True

    def files(place: Path, above: tuple[Path, ...]) -> Iterator[Path]:
        for path in sorted(place.glob("[!.]*")):
            if path.is_file():
                yield path
            elif path.is_dir() and path.resolve() not in above:  # a link may lead back up
                yield from files(path, (*above, path.resolve()))

    paths = files(folder, (folder.resolve(), *folder.resolve().parents))
    return [path for path in paths if path.name.upper() != "DICOMDIR" and is_scan(path)]


def folder_scans(folder: Path) -> list[Path]:
    if not (paths := scans_in(folder)):
        raise FileError(f"{folder} is missing or holds no scans; check the path.")
    return paths


def stem_of(path: Path) -> Path:
    """The path less its suffix, if that names a format. DICOM names are often dotted numbers."""
    known = path.suffix == ".toml" or format_named(path)
    return path.parent / path.name.removesuffix(suffix_of(path) if known else "")


def by_stem(paths: Iterable[Path], folder: Path) -> dict[Path, list[Path]]:
    """Files by their path under ``folder`` less the suffix, which paired files share."""
    groups = defaultdict(list)
    for path in paths:
        groups[stem_of(path.relative_to(folder))].append(path)
    return dict(groups)


def scans_by_stem(folder: Path) -> dict[Path, Path]:
    """``by_stem`` for a folder's scans, of which no two may share a stem."""
    groups = by_stem(folder_scans(folder), folder)
    for first, second, *_ in (paths for paths in groups.values() if len(paths) > 1):
        raise FileError(f"{first} and {second} have the same name but for its end; rename one.")
    return {stem: path for stem, (path,) in groups.items()}


def some_of(names: Iterable[object]) -> str:
    """The first five, for a message."""
    listed = list(map(str, names))
    return ", ".join(listed[:5]) + (f" and {len(listed) - 5} more" if len(listed) > 5 else "")
