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
from unspeckle.metrics.pictures import Display, check_comparable
from unspeckle.metrics.regions import Regions
from unspeckle.metrics.summary import evaluate

REGIONS_VERSION = 1

Scores = dict[str, float]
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
    """The scores of every frame of every file.

    Attributes
    ----------
    frames : dict of str to list of dict
        By file name, the result of ``evaluate`` for each frame.

    Examples
    --------
    >>> from unspeckle.metrics import Evaluation
    >>> evaluation = Evaluation({"a": [{"psnr": 20.0}, {"psnr": 30.0}], "b": [{"psnr": 35.0}]})
    >>> evaluation.files["a"], evaluation.summary["psnr"].mean
    ({'psnr': 25.0}, 30.0)
    """

    frames: dict[str, list[Scores]]

    @property
    def files(self) -> dict[str, Scores]:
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
    """Run ``evaluate`` on every frame of a file, or of a folder of files.

    Parameters
    ----------
    image : str or Path
        A restored scan, or a folder of them.
    reference, raw : str or Path, optional
        The clean scan, and the scan before restoring. For a folder, these are folders whose files
        have the same names, apart from the suffix and ``_unspeckled``.
    regions : str or Path, optional
        One regions file for every scan, or a folder with a TOML file for each.
    data_range : float, optional
        White minus black, in the stored values; see ``evaluate``.
    range_db : float
        The dynamic range that a log-compressed picture shows from black to white.

    Returns
    -------
    Evaluation
        The scores of each frame, with means for each file and over all files.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle import Scan, write
    >>> from unspeckle.metrics import evaluate_files
    >>> write(Scan(np.full((1, 16, 16), 100, np.uint8)), "averages/eye.png")
    >>> write(Scan(np.full((1, 16, 16), 101, np.uint8)), "restored/eye_unspeckled.png")
    >>> round(evaluate_files("restored", reference="averages").summary["psnr"].mean, 1)
    48.1
    """
    paired = (Path(path) if path else None for path in (reference, raw, regions))
    cases = find_cases(Path(image), *paired)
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
            paired = " and ".join(str(path) for path in case[1:] if path)
            files = f"{case.image}, with {paired}" if paired else case.image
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
) -> list[Scores]:
    """Run ``evaluate`` on each frame. Colour is measured as luma, and linear data in decibels.

    Parameters
    ----------
    scan : Scan
        The restored scan, on the display, amplitude or intensity scale. RF and IQ are refused.
    reference, raw : Scan, optional
        The clean scan, and the scan before restoring, of the same size and scale.
    regions : Regions, optional
        Where to measure in every frame. If not given, they are found in each.
    data_range : float, optional
        White minus black, in the stored values; see ``evaluate``.
    range_db : float
        The dynamic range that a log-compressed picture shows from black to white.

    Returns
    -------
    list of dict
        The scores of each frame, by name.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle import Scan
    >>> from unspeckle.metrics import evaluate_scan
    >>> raw = np.full((2, 16, 16), 100, np.uint8)
    >>> [scores["mean_shift"] for scores in evaluate_scan(Scan(raw + 3), raw=Scan(raw))]
    [3.0, 3.0]
    """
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
        check_comparable(scan, each, role, same_scale=data_range is not None)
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
    """Cases by name. In folders, paired files share a name apart from its suffix and ``MARK``."""
    for path in filter(None, (image, reference, raw, regions)):
        if not path.exists():
            raise FileError(f"{path} does not exist; check the path.")
    images = {Path(image.name): image}
    if image.is_dir():
        images = {path.relative_to(image): path for path in folder_scans(image)}
        # Where results lie beside their inputs, only the results are measured.
        inputs = {stem_of(_input_name(name)) for name in images if MARK in name.name}
        images = {name: path for name, path in images.items() if stem_of(name) not in inputs}
        for scan in filter(None, (reference, raw)):
            if not scan.is_dir():
                raise FileError(f"{scan} is one file, but {image} is a folder; give a folder.")
    paired = [_paired_files(images, given, toml=False) for given in (reference, raw)]
    paired.append(_paired_files(images, regions, toml=True))
    return {
        name.as_posix(): Case(path, *found)
        for (name, path), *found in zip(images.items(), *paired, strict=True)
    }


def _paired_files(images: dict[Path, Path], given: Path | None, *, toml: bool) -> list[Path | None]:
    if given is None or not given.is_dir():
        return [given] * len(images)
    stems = by_stem(sorted(given.rglob("*.toml")) if toml else folder_scans(given), given)
    found = {}
    for name in images:
        plain = _input_name(name)
        candidates = stems.get(stem_of(plain)) or stems.get(stem_of(name), [])
        found[name] = [path for path in candidates if path.name == plain.name] or candidates
        if len(found[name]) > 1:
            first, second, *_ = found[name]
            raise FileError(f"{first} and {second} both match {images[name]}; remove one.")
    if unpaired := [name.as_posix() for name, paths in found.items() if not paths]:
        raise FileError(f"{given} has no partner for {some_of(unpaired)}; add them.")
    return [paths[0] for paths in found.values()]


def _input_name(name: Path) -> Path:
    return name.parent / name.name.replace(MARK, "")


def read_regions(path: str | PathLike[str]) -> Regions:
    r"""Read a regions file. Unknown keys and versions are errors.

    Parameters
    ----------
    path : str or path-like
        A TOML file, such as ``write_regions`` and the viewer save.

    Returns
    -------
    Regions
        Positions in pixels, counted from 0.

    Examples
    --------
    >>> from unspeckle.metrics import read_regions
    >>> with open("wire.toml", "w") as file:
    ...     print("version = 1", "[[points]]", "row = 61", "column = 124", sep="\n", file=file)
    >>> read_regions("wire.toml").points
    (Point(row=61, column=124),)
    """
    table = read_toml(Path(path), REGIONS_VERSION)
    try:
        return from_table(Regions, table)
    except InputError as error:
        raise FileError(f"{path}: {error}") from error


def write_regions(regions: Regions, path: str | PathLike[str], *, overwrite: bool = False) -> None:
    """Write a file that ``read_regions`` reads back.

    Parameters
    ----------
    regions : Regions
        What to save.
    path : str or path-like
        The TOML file to write.
    overwrite : bool
        Replace the file if it exists.

    Examples
    --------
    >>> from unspeckle.metrics import Region, Regions, read_regions, write_regions
    >>> regions = Regions(signal=(Region(20, 110, 30, 30, "ellipse"),))
    >>> write_regions(regions, "cyst.toml")
    >>> read_regions("cyst.toml") == regions
    True
    """

    def toml(value: object) -> str:  # JSON spells these strings, numbers and lists as TOML does
        return json.dumps(value, ensure_ascii=False, default=int)

    table = asdict(regions)
    lines = [f"version = {REGIONS_VERSION}", f"origin = {toml(table.pop('origin'))}"]
    for name, items in table.items():
        for item in items:
            lines += ["", f"[[{name}]]", *(f"{key} = {toml(value)}" for key, value in item.items())]
    with atomic(Path(path), overwrite=overwrite) as partial:
        partial.write_text("\n".join(lines) + "\n", encoding="utf-8")
