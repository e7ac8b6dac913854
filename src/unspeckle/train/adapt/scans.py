"""A scanner's raw frames, split into those to learn from and those to judge by."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from unspeckle.core.errors import FileError, InputError
from unspeckle.core.scan import Modality, Scale, checked_frames
from unspeckle.display.calibration import Form
from unspeckle.display.fitting import calibrate
from unspeckle.io import stream
from unspeckle.io.folders import folder_scans
from unspeckle.train.data.prepared import in_form, with_room

FEWEST, MOST = 5, 40
SMALLEST, LARGEST = 64, 640


class Frame(NamedTuple):
    shown: np.ndarray
    """(depth, lateral) float32 from 0 to 1, as ``restore`` shows it to the network."""
    tissue: np.ndarray


class Scans(NamedTuple):
    training: list[Frame]
    held_out: list[Frame]
    modality: Modality | None
    paths: list[Path]


def read_scans(folder: Path, scale: Scale | None, form: Form) -> Scans:
    """Up to ``MOST`` frames from all over a folder, or from one file.

    The last fifth is held out, as whole files where there are several.
    """
    every = [folder] if folder.is_file() else folder_scans(folder)
    paths = [every[n] for n in np.linspace(0, len(every) - 1, min(len(every), MOST), dtype=int)]
    files, modalities = [], set()
    for path in paths:
        scan = stream(path)
        modalities |= {scan.modality} - {None}
        try:
            frames = checked_frames(scan)
            calibration = calibrate(replace(scan, scale=scale or scan.scale), form)
        except InputError as error:
            raise FileError(f"{path}: {error}") from error
        calibration = with_room(calibration, frames.shape[1:], 2 * SMALLEST)
        views = map(calibration.view, frames.spread(MOST // len(paths)))
        prepared = (in_form(calibration, view) for view in views)
        cropped = [_cropped(Frame(shown.clip(0, 1), tissue > 0.5)) for tissue, shown in prepared]
        if usable := [frame for frame in cropped if frame]:
            files.append(usable)
    if (count := sum(map(len, files))) < FEWEST:
        raise FileError(
            f"{folder} has {count} frames with {SMALLEST} x {SMALLEST} pixels of tissue; "
            f"adapting needs at least {FEWEST}."
        )
    if len(modalities) > 1:
        raise FileError(f"{folder} holds both ultrasound and OCT; give one scanner's scans.")
    groups = files if len(files) > 1 else [[frame] for frame in files[0]]
    split = len(groups) - max(len(groups) // 5, 1)
    training, held_out = ([f for g in part for f in g] for part in (groups[:split], groups[split:]))
    return Scans(training, held_out, next(iter(modalities), None), every)


def _cropped(frame: Frame) -> Frame | None:
    """The tissue, or as much of it around its brightest part as is worth the time."""
    if np.count_nonzero(frame.tissue) < SMALLEST**2:
        return None
    (box,) = ndimage.find_objects(frame.tissue.view(np.uint8))
    shown, tissue = frame.shown[box], frame.tissue[box]
    if min(shown.shape) < SMALLEST:
        return None
    centre = np.array(ndimage.center_of_mass(shown**4 * tissue + 1e-9), int)
    corner = np.clip(centre - LARGEST // 2, 0, np.maximum(np.array(shown.shape) - LARGEST, 0))
    part = tuple(slice(start, start + LARGEST) for start in corner)
    return Frame(shown[part].copy(), tissue[part].copy())
