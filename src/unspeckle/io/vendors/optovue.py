"""Optovue OCT: float32 A-scans, described by a text file of the same name."""

import re
from pathlib import Path

import numpy as np

from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scan
from unspeckle.io.layout import Layout
from unspeckle.io.raw import frames_at
from unspeckle.io.vendors.series import chosen_series


def read(path: Path, layout: Layout) -> Scan:
    notes = [note for note in map(path.with_suffix, (".txt", ".TXT")) if note.is_file()]
    text = notes[0].read_text("latin-1") if notes else ""
    height = re.search(r"Window Height\D*(\d+)", text)
    if not height:
        raise InputError(
            f"it is not Bioptigen's, and Optovue's needs its {path.stem}.txt beside it; add that, "
            "or export the scan as TIFF."
        )
    depth, start, series = int(height[1]), 0, []
    for width, count in re.findall(r"Scan Length\D*(\d+).*\n.*Scan Usage\D*(\d+)", text):
        step = 4 * depth * int(width)
        if step and int(count):
            series.append((range(start, start + int(count) * step, step), (int(width), depth)))
            start += int(count) * step
    offsets, shape = chosen_series(series, layout.variable)
    return Scan(frames_at(path, offsets, shape, np.dtype("<f4")).map(np.rot90), modality="oct")
