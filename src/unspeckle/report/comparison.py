"""One frame restored by several methods, and measured."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from scipy import ndimage

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scan
from unspeckle.core.settings import Range, checked, choose
from unspeckle.metrics import Regions, evaluate_scan
from unspeckle.metrics.pictures import Display, check_partner
from unspeckle.pipeline.methods import METHODS, engine
from unspeckle.pipeline.restoring import restore
from unspeckle.report.frames import one_frame, unrestored

_WARM_UP = 64


@dataclass(frozen=True, eq=False)
class Entry:
    """The input, a result or the reference."""

    label: str
    picture: np.ndarray
    """uint8 grey or RGB."""
    figures: dict[str, float]
    seconds: float | None = None
    """Only results have one."""
    history: str = ""


@dataclass(frozen=True, eq=False)
class Comparison:
    """What a report may show. It holds none of the source's tags."""

    entries: list[Entry]
    """The input first."""
    spacing: tuple[float, float] | None
    corner: tuple[int, int]
    """(row, column) in the scan of the pictures' top left pixel."""
    frame: int
    frames: int
    regions_given: bool

    @property
    def aspect(self) -> float:
        """A pixel's height over its width."""
        return float(self.spacing[0] / self.spacing[1]) if self.spacing else 1.0


def choose_methods(
    names: Sequence[str],
    task: str | None = None,
    settings: Mapping[str, Mapping[str, Any]] | None = None,
) -> dict[str, dict[str, Any]]:
    """Checked arguments for ``restore``, by label, from names of methods and paths of models."""
    names, settings = list(dict.fromkeys(name.strip() for name in names)), settings or {}
    for name in settings:
        choose("the method to set", name, names)
    chosen: dict[str, dict[str, Any]] = {}
    for name in names:
        model = Path(name) if name.lower().endswith(".onnx") else None
        method, options = None if model else name, settings.get(name, {})
        if not model:
            choose("method", name, METHODS)
        engine(method, model, task, None, options)
        label = model.name if model else name  # folders may be named after patients
        if label in chosen:
            label += f" ({len(chosen) + 1})"
        chosen[label] = {"method": method, "model": model, "task": task, **options}
    return chosen


def compare(
    scan: Scan,
    methods: Mapping[str, Mapping[str, Any]],
    *,
    frame: int | None = None,
    reference: Scan | None = None,
    regions: Regions | None = None,
    uncropped: bool = False,
    progress: Callable[[int], None] | None = None,
) -> Comparison:
    """Restore one frame, the middle one unless given, in several ways.

    Parameters
    ----------
    methods : arguments for ``restore``, by the label to show.
    reference : a clean picture of that frame, or of every frame.
    uncropped : also show what surrounds the tissue, burned-in text included.
    progress : called with the number of methods just finished.
    """
    if not methods:
        raise InputError("there are no methods to compare; give at least one.")
    count = len(scan.frames)
    number = count // 2 if frame is None else frame
    checked("frame", number, Annotated[int, Range(0, count - 1)])
    if reference:
        if (held := len(reference.frames)) not in (1, count):
            raise InputError(f"the reference has {held} frames, not {count}; give one, or all.")
        reference = one_frame(reference, min(number, held - 1))
    scan = one_frame(scan, number)
    inputs = {label: unrestored(scan, **options) for label, options in methods.items()}
    # Some tasks leave headroom above the B-mode of RF or IQ; all are shown with the most.
    before = min(inputs.values(), key=lambda each: each.frames.max())
    if reference:
        check_partner(before, reference, "reference")
    display = Display.of(before)
    # Scanners burn the patient's name in beside the tissue.
    shown = ndimage.binary_fill_holes(display.tissue(before.frames[0]))
    if uncropped:
        shown[:] = True
    if not shown.any():
        raise InputError(f"frame {number} shows no tissue; choose another, or add --uncropped.")
    rows, columns = (np.flatnonzero(shown.any(axis=axis)) for axis in (1, 0))

    def entry(label: str, result: Scan, seconds: float | None = None) -> Entry:
        (figures,) = evaluate_scan(result, reference=reference, raw=before, regions=regions)
        picture = display.picture(result.frames[0])
        picture[~shown] = 0
        picture = picture[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        return Entry(label, picture, figures, seconds, "" if seconds is None else result.history)

    entries = [entry("Input", before)]
    top, left = int(np.median(rows)), int(np.median(columns))
    piece = scan.frames[:, top : top + _WARM_UP, left : left + _WARM_UP]
    for label, options in methods.items():
        with suppress(InputError):  # a small piece first, so that loading is not timed
            restore(replace(scan, frames=piece, tissue=None), **options)
        start = time.perf_counter()
        result = restore(scan, **options)
        seconds = time.perf_counter() - start
        if inputs[label] is not before:
            excess = inputs[label].frames.max() - before.frames.max()
            result = replace(result, frames=np.maximum(result.frames, excess) - excess)
        entries.append(entry(label, result, seconds))
        if progress:
            progress(1)
    if reference:
        entries.append(entry("Reference", reference))
    corner = int(rows[0]), int(columns[0])
    return Comparison(entries, before.spacing, corner, number, count, regions is not None)
