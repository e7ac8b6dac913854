"""Measuring files and folders."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from unspeckle.core.errors import FileError, InputError
from unspeckle.core.scan import Scan
from unspeckle.display.envelope import B_MODE_RANGE_DB
from unspeckle.display.scales import fit_window
from unspeckle.io import read
from unspeckle.metrics.intervals import Estimate, summarise
from unspeckle.metrics.partners import Case, find_cases
from unspeckle.metrics.pictures import Display, check_partner
from unspeckle.metrics.regions import Regions, read_regions
from unspeckle.metrics.summary import evaluate

Figures = dict[str, float]
_ECHOES = "the {} holds echoes, not a picture; make its B-mode with unspeckle restore --strength 0."
_DB_PER_NEPER = {"amplitude": 20 / math.log(10), "intensity": 10 / math.log(10)}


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
