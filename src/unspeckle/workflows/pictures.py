"""Files as plain grey pictures, to simulate on or to filter."""

from pathlib import Path

import numpy as np

from unspeckle.core.errors import FileError, InputError
from unspeckle.core.scan import luminance
from unspeckle.display.scales import fit_window
from unspeckle.io.access import read
from unspeckle.io.folders import folder_scans


def read_pictures(path: Path, side: int = 1) -> np.ndarray:
    """A file's frames as grey float32 from 0 to 1, each of at least ``side`` pixels each way."""
    frames = read(path).frames
    if min(frames.shape[1:3]) < side:
        raise FileError(f"{path} is smaller than the crop of {side}; lower loop.crop.")
    try:
        window = fit_window(frames, "display")
    except InputError as error:
        raise FileError(f"{path} is not a picture; save it as B-mode first.") from error
    return np.nan_to_num(window.to_display(luminance(frames) if frames.ndim == 4 else frames))


def folder_pictures(folder: Path, side: int = 1) -> list[np.ndarray]:
    return [picture for path in folder_scans(folder) for picture in read_pictures(path, side)]
