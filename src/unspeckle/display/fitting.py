"""Measuring a recording's calibration from a few of its frames."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Annotated

import numpy as np

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Polarity, Scan, checked_frames
from unspeckle.core.settings import Range
from unspeckle.core.stream import Stream
from unspeckle.display.calibration import COARSE_GRAIN, STANDARD_BRIGHT, Calibration, Form, View
from unspeckle.display.colour import fit_colours, to_grey
from unspeckle.display.grain import MAX_GRAIN, measure_grain, within_aspect
from unspeckle.display.levels import (
    HEADROOM,
    Box,
    bounding_box,
    find_padding,
    find_surround,
    measure_levels,
    textured_lattice,
    trimmed,
)
from unspeckle.display.polarity import reversal_logit
from unspeckle.display.scales import WHITES, Window, fit_window, measured, nominal_padding

Grain = Annotated[float, Range(1, MAX_GRAIN)]
Value = Annotated[float, Range(-1e30, 1e30)]

# Frames, and pixels in all, that a calibration is measured on.
_MOST_FRAMES, _MOST_PIXELS = 8, 2**24
# The most that a result may reach, on the standard scale. Deconvolved points outshine any input.
_CEILING = 1.9
# Shares of the tissue that lie below black. On a linear scale nothing has clipped speckle's nulls.
_UNDER_BLACK, _UNDER_BLACK_IF_LINEAR = 0.001, 0.015
# Logits between which the reversed reading takes over. Nearly all scans are white on black.
_DOUBT, _SURELY_AS_STORED = (0.75, 2.5), -2.5
# The least and the most of a stated window that the scan's own range may be.
_FILLING = (0.03, 30)


@dataclass(frozen=True)
class Overrides:
    """What the user states, in place of what would be measured.

    Attributes
    ----------
    window : (black, white) float, optional
        In stored values.
    polarity : "white-on-black" or "black-on-white", optional
    grain : (depth, lateral) float, optional
        Pixels to one grain of speckle, from 1.
    whole_frame : bool
        Nothing is taken for a graphic, or as outside the tissue.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle import Scan
    >>> from unspeckle.display import Overrides, calibrate
    >>> scan = Scan(np.random.default_rng(0).uniform(-60, 0, (1, 32, 32)))
    >>> calibrate(scan, "standard", Overrides(window=(-70, 10))).white
    10.0
    """

    window: tuple[Value, Value] | None = None
    polarity: Polarity | None = None
    grain: tuple[Grain, Grain] | None = None
    whole_frame: bool = False


def calibrate(scan: Scan, form: Form = "nominal", stated: Overrides | None = None) -> Calibration:
    """How to show every frame of a scan to a method that expects ``form``.

    Parameters
    ----------
    scan : Scan
        On the ``display``, ``amplitude`` or ``intensity`` scale.
    form : "nominal" or "standard"
        The default network takes the standard form.
    stated : Overrides, optional
        What to use in place of measuring.

    Returns
    -------
    Calibration
        Its ``view`` gives a frame's picture and tissue, and its ``paint`` puts a result back.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle import Scan
    >>> from unspeckle.display import calibrate
    >>> speckle = 10 * np.log10(np.random.default_rng(0).exponential(size=(1, 96, 96)))
    >>> found = calibrate(Scan(speckle.repeat(3, axis=2)), "standard")
    >>> [round(pixels) for pixels in found.grain]
    [1, 3]
    """
    stated, frames = stated or Overrides(), checked_frames(scan)
    if scan.tissue is not None and scan.tissue.shape != frames.shape[1:3]:
        raise InputError("its tissue mask does not fit its frames; crop both, or drop it.")
    window = _stated_window(stated, logarithmic=scan.scale != "display")
    in_colour = frames.shape[3:] in ((3,), (4,))
    sample: list[np.ndarray] = []
    if form == "standard" or window or in_colour or frames.dtype != np.uint8:
        count = int(np.clip(_MOST_PIXELS // np.prod(frames.shape[1:3]), 1, _MOST_FRAMES))
        sample = list(frames.spread(count if form == "standard" else _MOST_FRAMES))
    if form == "standard" or window:
        frames = Stream((len(sample), *frames.shape[1:]), frames.dtype, lambda n: iter(sample))

    usual = fit_window(frames, scan.scale)
    colours = fit_colours(sample, usual) if in_colour else None
    if colours and stated.whole_frame:
        colours = replace(colours, tolerance=np.inf)
    if window:
        _check_fit(window, textured_lattice(*to_grey(sample[len(sample) // 2], colours)))
    reversed_ = stated.polarity == "black-on-white"
    nominal = Calibration(
        window or (usual.reversed() if reversed_ else usual),
        colours,
        None if stated.whole_frame else scan.tissue,
        graphics=scan.scale == "display" and not stated.whole_frame,
    )
    if form == "nominal":
        return replace(nominal, padding=nominal_padding(sample, scan.scale))

    found, views = _standard(scan, sample, nominal, stated)
    if window or stated.polarity or scan.scale != "display" or not found.box:
        return found
    logit = reversal_logit(*_tissue_of(views, found.box), found.grain)
    if logit is None or logit < _SURELY_AS_STORED:
        return found
    # The wrong polarity also spoils the tissue mask, so each reading gives its own evidence.
    other, views = _standard(scan, sample, replace(nominal, window=usual.reversed()), stated)
    back = other.box and reversal_logit(*_tissue_of(views, other.box), other.grain)
    # Where it is mixed, both readings are restored and blended, so that nothing jumps.
    share = float(np.interp(logit if back is None else (logit - back) / 2, _DOUBT, (0, 1)))
    if not share:
        return found
    if share == 1:
        return other
    likelier, rival = (other, found) if share > 0.5 else (found, other)
    return replace(likelier, rival=(min(share, 1 - share), rival))


def _tissue_of(views: Sequence[View], box: Box) -> tuple[list[np.ndarray], list[np.ndarray]]:
    return [view.shown[box] for view in views], [view.tissue[box] for view in views]


def _stated_window(stated: Overrides, *, logarithmic: bool) -> Window | None:
    if logarithmic and stated.polarity == "black-on-white":
        raise InputError("amplitude and intensity have no polarity; leave it (--polarity) out.")
    if stated.window is None:
        return None
    black, white = stated.window
    if stated.polarity:
        black, white = sorted(stated.window, reverse=stated.polarity == "black-on-white")
    if black == white or (logarithmic and not max(1e-30, white / 1e15) < black < white):
        needed = (
            "two rising values above zero, under 150 dB apart"
            if logarithmic
            else "two different values"
        )
        raise InputError(f"window must be black and white, as {needed}; not {stated.window}.")
    return Window(black, white, logarithmic)


def _check_fit(window: Window, lattice: np.ndarray) -> None:
    """Refuse a window that is in other units than the scan."""
    values = lattice[window.heights(lattice) < np.inf]
    if values.size < 32:
        return
    ends = np.quantile(values, [0.005, 0.995])
    low, high = sorted(window.heights(ends))
    # A nearly black frame fills little of its window, which is still right if of a usual size.
    usual = next((white for white in WHITES if white >= ends[1]), 0)
    least = 0 if abs(window.high - window.low) <= 2 * usual else _FILLING[0]
    if high < 0 or low > 1 or not least <= high - low < _FILLING[1]:
        raise InputError(
            f"window {window.low:g} to {window.high:g} does not fit values of {ends[0]:.4g} to "
            f"{ends[1]:.4g}; give it in the stored units, or leave it (--window) out."
        )


def _standard(
    scan: Scan, sample: Sequence[np.ndarray], nominal: Calibration, stated: Overrides
) -> tuple[Calibration, list[View]]:
    """With the polarity of ``nominal``. Also returns its views of the sample."""
    found = _with_levels(sample, replace(nominal, form="standard"), stated)
    views = [found.view(frame) for frame in sample]
    box = bounding_box(reduce(np.logical_or, (view.tissue for view in views)))
    grain = np.array(stated.grain or found.grain, float)
    if box and not stated.grain:
        grain = measure_grain(*_tissue_of(views, box), found.gain)
        grain = within_aspect(grain, scan.spacing, scan.modality) if scan.spacing else grain
    only_view = views[0] if len(scan.frames) == 1 and grain.max() <= COARSE_GRAIN else None
    return replace(found, box=box, grain=tuple(grain.tolist()), only_view=only_view), views


def _with_levels(
    sample: Sequence[np.ndarray], start: Calibration, stated: Overrides
) -> Calibration:
    """The window, gain and padding. Levels are measured as heights over ``start``'s black."""
    window, greys, lattices = start.window, [], []
    for frame in sample:
        grey, coloured = to_grey(frame, start.colours)
        inner = trimmed(grey)
        if start.region is not None and not stated.whole_frame:
            coloured = ~start.region if coloured is None else coloured | ~start.region
        greys.append(grey[inner])
        lattices.append(
            textured_lattice(grey[inner], None if coloured is None else coloured[inner])
        )
    padding = find_padding(greys, lattices, spans=10 if window.logarithmic else 0.5)

    def extreme(grey: np.ndarray) -> float:
        valid = measured(grey) if grey.dtype.kind == "f" else True
        for value in padding:
            valid = valid & (grey != value)
        values = grey if valid is True else grey[valid]
        return float((np.max if window.span > 0 else np.min)(values)) if values.size else window.low

    highest = float(np.nan_to_num(window.heights(np.array(list(map(extreme, greys))))).max())
    levels = None
    if not stated.window:
        heights = [window.heights(lattice) for lattice in lattices]
        levels = measure_levels(
            heights, _UNDER_BLACK_IF_LINEAR if window.logarithmic else _UNDER_BLACK
        )
    black, bright = levels or (0, STANDARD_BRIGHT)
    white = black + (bright - black) / STANDARD_BRIGHT
    peak = float(np.clip(highest, bright if levels else white, black + HEADROOM * (bright - black)))
    low, high = (float(window.value_at(level)) for level in (black, peak))
    window, gain = Window(low, high, window.logarithmic), (peak - black) / (white - black)

    # A picture stays within the usual range that it came in, such as 0 to 1.
    ceiling = _CEILING / gain
    if not window.logarithmic and min(low, high) >= 0 and max(low, high) <= WHITES[-1]:
        limit = next(each for each in WHITES if each * (1 + 1e-6) >= high) if high > low else 0
        ceiling = min(ceiling, (limit - low) / window.span * (1 - 1e-6))
    surround = find_surround(greys[0], lattices[0])
    return replace(
        start, window=window, gain=gain, padding=padding, surround=surround, ceiling=ceiling
    )
