"""Repeats from files, and their averages back to files."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from unspeckle.averaging.repeats import Average, average
from unspeckle.core.errors import FileError, InputError
from unspeckle.core.scan import Processing, Scan
from unspeckle.core.terminal import printable
from unspeckle.io import read


def read_repeats(paths: Sequence[Path], **layout: Any) -> tuple[Scan, list[str]]:
    """Every frame of these files as one scan, and a name for each frame."""
    scans = [read(path, **layout) for path in paths]

    def kind(scan: Scan) -> str:
        return f"{' x '.join(map(str, scan.frames.shape[1:]))} {scan.frames.dtype.name}"

    names = []
    for path, scan in zip(paths, scans, strict=True):
        if kind(scan) != kind(scans[0]):
            raise FileError(
                f"{path} is {kind(scan)} but {paths[0]} is {kind(scans[0])}; "
                "repeats must have one size and type."
            )
        count, name = len(scan.frames), printable(path)
        names += [f"{name} frame {n}" for n in range(count)] if count > 1 else [name]
    frames = np.concatenate([scan.frames for scan in scans]) if scans[1:] else scans[0].frames
    # The source's tags and timing describe another number of frames.
    return replace(scans[0], frames=frames, source=None, frame_rate=None, slice_spacing=None), names


def average_groups(scan: Scan, size: int, **options: Any) -> tuple[Scan, Scan, list[Average]]:
    """Average every ``size`` consecutive frames: the averages, their references and the details."""
    if len(scan.frames) % size:
        raise InputError(
            f"{len(scan.frames)} frames do not divide into groups of {size}; check --repeats."
        )
    results, references = [], []
    for start in range(0, len(scan.frames), size):
        try:
            results.append(average(scan.frames[start : start + size], scale=scan.scale, **options))
        except InputError as error:
            if size == len(scan.frames):
                raise
            raise InputError(f"frames {start} to {start + size - 1}: {error}") from error
        references.append(start + results[-1].reference)
    used = sum(repeat.used for result in results for repeat in result.repeats)
    step = Processing("average", "despeckle", settings={"frames": used, "of": len(scan.frames)})
    images = np.array([result.image for result in results])
    averages = replace(scan, frames=images, processing=(*scan.processing, step))
    return averages, replace(scan, frames=scan.frames[references]), results
