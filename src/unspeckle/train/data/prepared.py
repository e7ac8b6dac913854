"""Scans as a network sees them in use: calibrated, masked and in its form."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from unspeckle.core.errors import FileError, InputError
from unspeckle.core.scan import Scan
from unspeckle.display.calibration import Calibration, Form, View
from unspeckle.display.colour import to_grey
from unspeckle.display.fitting import calibrate
from unspeckle.display.scales import measured
from unspeckle.io import read
from unspeckle.models.resampling import to_standard

# A deconvolved point is brighter than any input.
_SHARPENED_CEILING = 1.25


def in_form(calibration: Calibration, view: View, answers: Sequence[np.ndarray] = ()) -> np.ndarray:
    """(2 + answers, depth, lateral) float32: the share of tissue, the input and its answers.

    ``answers`` are stored like the view's frame. Outside the tissue each equals the input, as
    ``restore`` changes nothing there.
    """
    pictures = [view.tissue / np.float32(calibration.gain), view.shown]
    for answer in answers:
        grey, _ = to_grey(answer, calibration.colours)
        shown = calibration.window.to_display(grey, _SHARPENED_CEILING)
        pictures.append(np.where(view.tissue, shown, view.shown))
    stack = np.array(pictures, np.float32)[:, *(calibration.box or ())]
    return to_standard(stack, calibration.gain, calibration.grain)


def with_room(calibration: Calibration, shape: tuple[int, ...], side: int) -> Calibration:
    """The same, but leaving at least ``side`` pixels each way of a frame of ``shape``."""
    box = calibration.box
    if box and min(span.stop - span.start for span in box) < side:
        box = None
    sizes = [span.stop - span.start for span in box] if box else shape[:2]
    grain = np.maximum(np.minimum(calibration.grain, np.divide(sizes, side)), 1)
    return replace(calibration, box=box, grain=tuple(grain.tolist()))


def read_calibrated(path: Path, form: Form, side: int) -> tuple[Scan, Calibration]:
    """A file to train on with crops of ``side`` pixels, and how ``restore`` would show it."""
    scan = read(path)
    if min(scan.frames.shape[1:3]) < side:
        raise FileError(f"{path} is smaller than the crop of {side}; lower loop.crop.")
    if not measured(scan.frames).all():
        raise FileError(f"{path} holds NaN or infinite values; fill or crop them.")
    try:
        return scan, with_room(calibrate(scan, form), scan.frames.shape[1:], side)
    except InputError as error:
        raise FileError(f"{path} is not a picture; save it as B-mode first.") from error


def read_inputs(path: Path, side: int) -> np.ndarray:
    """A file's frames in the nominal form, as (frames, 1, depth, lateral) float16."""
    scan, calibration = read_calibrated(path, "nominal", side)
    frames = [in_form(calibration, calibration.view(frame))[1:] for frame in scan.frames]
    return np.array(frames, np.float16)
