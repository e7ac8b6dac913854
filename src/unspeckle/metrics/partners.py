"""Finding the reference, raw scan and regions that belong to each result."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from unspeckle.core.errors import FileError
from unspeckle.core.outputs import MARK
from unspeckle.io.formats import format_named, suffix_of
from unspeckle.io.grey import folder_scans


class Case(NamedTuple):
    """The files of one measurement."""

    image: Path
    reference: Path | None
    raw: Path | None
    regions: Path | None


def find_cases(
    image: Path, reference: Path | None, raw: Path | None, regions: Path | None
) -> dict[str, Case]:
    """Cases by name. In folders, partners share a name apart from its suffix and ``MARK``."""
    for path in filter(None, (image, reference, raw, regions)):
        if not path.exists():
            raise FileError(f"{path} does not exist; check the path.")
    images = {Path(image.name): image}
    if image.is_dir():
        images = {path.relative_to(image): path for path in folder_scans(image)}
        # Where results lie beside their inputs, the inputs are not results.
        inputs = {_stem(_unmarked(name)) for name in images if MARK in name.name}
        images = {name: path for name, path in images.items() if _stem(name) not in inputs}
        for scan in filter(None, (reference, raw)):
            if not scan.is_dir():
                raise FileError(f"{scan} is one file, but {image} is a folder; give a folder.")
    partners = [_partners(images, given, toml=False) for given in (reference, raw)]
    partners.append(_partners(images, regions, toml=True))
    return {
        name.as_posix(): Case(path, *found)
        for (name, path), *found in zip(images.items(), *partners, strict=True)
    }


def _partners(images: dict[Path, Path], given: Path | None, *, toml: bool) -> list[Path | None]:
    if given is None or not given.is_dir():
        return [given] * len(images)
    by_stem = defaultdict(list)
    for path in sorted(given.rglob("*.toml")) if toml else folder_scans(given):
        by_stem[_stem(path.relative_to(given))].append(path)
    found = {}
    for name in images:
        plain = _unmarked(name)
        alike = by_stem[_stem(plain)] or by_stem[_stem(name)]
        found[name] = [path for path in alike if path.name == plain.name] or alike
        if len(found[name]) > 1:
            first, second, *_ = found[name]
            raise FileError(f"{first} and {second} both match {images[name]}; remove one.")
    if alone := [name.as_posix() for name, paths in found.items() if not paths]:
        more = f" and {len(alone) - 5} more" if len(alone) > 5 else ""
        raise FileError(f"{given} has no partner for {', '.join(alone[:5])}{more}; add them.")
    return [paths[0] for paths in found.values()]


def _unmarked(name: Path) -> Path:
    return name.parent / name.name.replace(MARK, "")


def _stem(name: Path) -> Path:
    """Only known suffixes are dropped: DICOM files are often named with dotted numbers."""
    known = name.suffix == ".toml" or format_named(name)
    return name.parent / name.name.removesuffix(suffix_of(name) if known else "")
