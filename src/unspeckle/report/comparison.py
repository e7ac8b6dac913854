"""One frame restored by several methods, and measured."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scan
from unspeckle.core.settings import Range, checked, choose
from unspeckle.pipeline.methods import METHODS, engine
from unspeckle.pipeline.restoring import restore
from unspeckle.report.frames import one_frame, unrestored

if TYPE_CHECKING:
    from unspeckle.metrics import Regions

_WARM_UP = 64  # side in pixels of the piece that is restored before timing


@dataclass(frozen=True, eq=False)
class Entry:
    """One picture of a comparison: the input, a result or the reference.

    Attributes
    ----------
    label : str
        The name that it is shown under.
    picture : (depth, lateral) or (depth, lateral, 3) uint8
        Grey or RGB, on the display scale.
    scores : dict of str to float
        The metrics of ``unspeckle.metrics.evaluate``, measured on the original values.
    seconds : float or None
        The time that restoring took. None for the input and the reference.
    history : str
        A result's method and settings, as an output file would record them.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle import Scan
    >>> from unspeckle.report import choose_methods, compare
    >>> scan = Scan(np.random.default_rng(0).integers(60, 200, (1, 64, 64), np.uint8))
    >>> before, after = compare(scan, choose_methods(["gaussian"])).entries
    >>> before.seconds is None, after.scores["enl"] > before.scores["enl"]
    (True, True)
    """

    label: str
    picture: np.ndarray
    scores: dict[str, float]
    seconds: float | None = None
    history: str = ""


@dataclass(frozen=True, eq=False)
class Comparison:
    """The result of ``compare``: all that a report may show. It holds none of the source's tags.

    Attributes
    ----------
    entries : list of Entry
        The input, each method's result, and the reference if there is one.
    spacing : (float, float) or None
        The (depth, lateral) size of a pixel in metres, if known.
    corner : (int, int)
        The (row, column) in the scan of the cropped pictures' top left pixel.
    frame : int
        The index of the frame shown, counted from 0.
    frames : int
        Number of frames in the scan.
    regions_given : bool
        Whether the regions were given, not found automatically.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle import Scan
    >>> from unspeckle.report import choose_methods, compare
    >>> cine = np.random.default_rng(0).integers(60, 200, (3, 64, 64), np.uint8)
    >>> comparison = compare(Scan(cine, spacing=(1e-4, 2e-4)), choose_methods(["gaussian"]))
    >>> comparison.frame, comparison.frames, comparison.aspect
    (1, 3, 0.5)
    """

    entries: list[Entry]
    spacing: tuple[float, float] | None
    corner: tuple[int, int]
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
    """Check a choice of methods and models, and put it in the form that ``compare`` takes.

    Parameters
    ----------
    names : sequence of str
        Names from ``unspeckle methods``, or paths of ONNX files.
    task : {"despeckle", "deconvolve", "both"}, optional
        A task that every method can do. If not given, each does its first.
    settings : mapping of str to mapping, optional
        A method's own settings, under its name.

    Returns
    -------
    dict of str to dict
        Keyword arguments for ``restore``, by the label to show.

    Examples
    --------
    >>> from unspeckle.report import choose_methods
    >>> methods = choose_methods(["lee", "gaussian"], settings={"gaussian": {"sigma": 3}})
    >>> list(methods), methods["gaussian"]["sigma"]
    (['lee', 'gaussian'], 3)
    """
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
    regions: "Regions | None" = None,
    uncropped: bool = False,
    progress: Callable[[int], None] | None = None,
) -> Comparison:
    """Restore one frame with several methods, and measure each result.

    Parameters
    ----------
    scan : Scan
        On any scale. RF and IQ are shown as B-mode.
    methods : mapping of str to mapping
        Keyword arguments for ``restore``, by the label to show, as from ``choose_methods``.
    frame : int, optional
        The index of the frame, counted from 0. If not given, the middle one.
    reference : Scan, optional
        A clean picture of that frame, or of every frame.
    regions : Regions, optional
        Where to measure, in the scan's pixels. If not given, they are found in the input.
    uncropped : bool
        Also show what surrounds the tissue, burned-in text included.
    progress : callable, optional
        Called with the number of methods just finished.

    Returns
    -------
    Comparison
        The pictures, scores and times, for ``save``.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle import Scan
    >>> from unspeckle.report import choose_methods, compare
    >>> scan = Scan(np.random.default_rng(0).integers(60, 200, (1, 64, 64), np.uint8))
    >>> comparison = compare(scan, choose_methods(["lee", "gaussian"]))
    >>> [entry.label for entry in comparison.entries]
    ['Input', 'lee', 'gaussian']
    """
    # Imported here, so that the rest of the package loads without SciPy and scikit-image.
    from scipy import ndimage

    from unspeckle.metrics import evaluate_scan
    from unspeckle.metrics.pictures import Display, check_comparable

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
    # Some tasks leave headroom above the B-mode of RF or IQ; all are shown with the largest.
    before = min(inputs.values(), key=lambda each: each.frames.max())
    if reference:
        check_comparable(before, reference, "reference")
    display = Display.of(before)
    # Scanners burn the patient's name in beside the tissue.
    shown = ndimage.binary_fill_holes(display.tissue(before.frames[0]))
    if uncropped:
        shown[:] = True
    if not shown.any():
        raise InputError(f"frame {number} shows no tissue; choose another, or add --uncropped.")
    rows, columns = (np.flatnonzero(shown.any(axis=axis)) for axis in (1, 0))

    def entry(label: str, result: Scan, seconds: float | None = None) -> Entry:
        (scores,) = evaluate_scan(result, reference=reference, raw=before, regions=regions)
        picture = display.picture(result.frames[0])
        picture[~shown] = 0
        picture = picture[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        return Entry(label, picture, scores, seconds, "" if seconds is None else result.history)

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
