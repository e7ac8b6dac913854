"""Measuring files and folders, and regions files. No other module of metrics opens a file."""

import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from unspeckle.core.errors import FileError, InputError
from unspeckle.core.scan import Scan
from unspeckle.core.settings import from_table
from unspeckle.display.b_mode import B_MODE_RANGE_DB
from unspeckle.display.scales import fit_window
from unspeckle.io import read
from unspeckle.io.folders import by_stem, folder_scans, some_of, stem_of
from unspeckle.io.outputs import MARK, atomic
from unspeckle.io.toml import read_toml
from unspeckle.metrics.intervals import Estimate, summarise
from unspeckle.metrics.pictures import Display, check_partner
from unspeckle.metrics.regions import Regions
from unspeckle.metrics.summary import evaluate

REGIONS_VERSION = 1

Figures = dict[str, float]
_ECHOES = "the {} holds echoes, not a picture; make its B-mode with unspeckle restore --strength 0."
_DB_PER_NEPER = {"amplitude": 20 / math.log(10), "intensity": 10 / math.log(10)}


class Case(NamedTuple):
    """The files of one measurement."""

    image: Path
    reference: Path | None
    raw: Path | None
    regions: Path | None


@dataclass(frozen=True)
class Evaluation:
    """The figures of every frame of every file, by the file's name."""

    frames: dict[str, list[Figures]]

    @property
    def files(self) -> dict[str, Figures]:
        """Each file's means over its frames."""
        return {
            name: {key: value.mean for key, value in summarise(rows).items()}
            for name, rows in self.frames.items()
        }

    @property
    def summary(self) -> dict[str, Estimate]:
        """Means over files. The frames of one recording are not independent, so they count once."""
        return summarise(self.files.values())


def evaluate_files(
    image: str | Path,
    *,
    reference: str | Path | None = None,
    raw: str | Path | None = None,
    regions: str | Path | None = None,
    data_range: float | None = None,
    range_db: float = B_MODE_RANGE_DB,
) -> Evaluation:
    """``evaluate`` on a file, or on a folder whose partners are folders with the same names.

    ``regions`` is one file for every scan, or a folder with a TOML file for each.
    """
    partners = (Path(path) if path else None for path in (reference, raw, regions))
    cases = find_cases(Path(image), *partners)
    return evaluate_cases(cases.items(), data_range=data_range, range_db=range_db)


def evaluate_cases(
    cases: Iterable[tuple[str, Case]], *, data_range: float | None, range_db: float
) -> Evaluation:
    frames = {}
    for name, case in cases:
        try:
            frames[name] = evaluate_scan(
                read(case.image),
                reference=read(case.reference) if case.reference else None,
                raw=read(case.raw) if case.raw else None,
                regions=read_regions(case.regions) if case.regions else None,
                data_range=data_range,
                range_db=range_db,
            )
        except InputError as error:
            partners = " and ".join(str(path) for path in case[1:] if path)
            files = f"{case.image}, with {partners}" if partners else case.image
            raise FileError(f"{files}: {error}") from error
    return Evaluation(frames)


def evaluate_scan(
    scan: Scan,
    *,
    reference: Scan | None = None,
    raw: Scan | None = None,
    regions: Regions | None = None,
    data_range: float | None = None,
    range_db: float = B_MODE_RANGE_DB,
) -> list[Figures]:
    """``evaluate`` on each frame. Colour is measured as luma, and linear data in decibels."""
    source = raw or reference or scan
    if source.scale in ("rf", "iq"):
        raise InputError(_ECHOES.format("scan"))
    for role, each in {"image": scan, "reference": reference, "raw scan": raw}.items():
        if each is None:
            continue
        try:
            fit_window(each.frames, source.scale)
        except InputError as error:
            raise InputError(_ECHOES.format(role)) from error
        check_partner(scan, each, role, same_scale=data_range is not None)
    display = Display.of(source)
    if display.window.logarithmic:
        data_range, range_db = 1.0, display.window.span * _DB_PER_NEPER[source.scale]
    return [
        evaluate(
            display.grey(frame),
            reference=display.grey(reference.frames[number]) if reference else None,
            raw=display.grey(raw.frames[number]) if raw else None,
            regions=regions,
            graphics=display.graphics(raw.frames[number]) if raw else None,
            data_range=data_range,
            range_db=range_db,
        )
        for number, frame in enumerate(scan.frames)
    ]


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
        inputs = {stem_of(_unmarked(name)) for name in images if MARK in name.name}
        images = {name: path for name, path in images.items() if stem_of(name) not in inputs}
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
    stems = by_stem(sorted(given.rglob("*.toml")) if toml else folder_scans(given), given)
    found = {}
    for name in images:
        plain = _unmarked(name)
        alike = stems.get(stem_of(plain)) or stems.get(stem_of(name), [])
        found[name] = [path for path in alike if path.name == plain.name] or alike
        if len(found[name]) > 1:
            first, second, *_ = found[name]
            raise FileError(f"{first} and {second} both match {images[name]}; remove one.")
    if alone := [name.as_posix() for name, paths in found.items() if not paths]:
        raise FileError(f"{given} has no partner for {some_of(alone)}; add them.")
    return [paths[0] for paths in found.values()]


def _unmarked(name: Path) -> Path:
    return name.parent / name.name.replace(MARK, "")


def read_regions(path: str | PathLike[str]) -> Regions:
    """Read a regions file (TOML). Unknown keys and versions are errors."""
    table = read_toml(Path(path), REGIONS_VERSION)
    try:
        return from_table(Regions, table)
    except InputError as error:
        raise FileError(f"{path}: {error}") from error


def write_regions(regions: Regions, path: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Write a file that ``read_regions`` reads back."""

    def toml(value: object) -> str:  # JSON spells these strings, numbers and lists as TOML does
        return json.dumps(value, ensure_ascii=False, default=int)

    table = asdict(regions)
    lines = [f"version = {REGIONS_VERSION}", f"origin = {toml(table.pop('origin'))}"]
    for name, items in table.items():
        for item in items:
            lines += ["", f"[[{name}]]", *(f"{key} = {toml(value)}" for key, value in item.items())]
    with atomic(Path(path), overwrite=overwrite) as partial:
        partial.write_text("\n".join(lines) + "\n", encoding="utf-8")
