"""Converting scans to and from napari's image layers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from unspeckle.core.scan import Scan, as_frames
from unspeckle.io import read
from unspeckle.io.formats import identify

LayerData = tuple[np.ndarray, dict[str, Any], str]
_SCAN = "unspeckle"


def get_reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """napari's reader hook: a reader if the path is one file of a format that we read."""
    if not isinstance(path, str) or not Path(path).is_file() or identify(Path(path)) is None:
        return None
    return lambda path: [layer_data(read(path))]


def layer_data(scan: Scan) -> LayerData:
    """A layer that shows the scan with its spacing, and carries the scan itself."""
    pixels = np.abs(scan.frames) if scan.frames.dtype.kind == "c" else scan.frames
    if pixels.shape[3:] == (2,):
        pixels = pixels[..., 0]
    spacing = [1e3 * size for size in scan.spacing] if scan.spacing else [1, 1]
    scale, units = [1, *spacing], ["pixel", *["mm" if scan.spacing else "pixel"] * 2]
    if scan.spacing and scan.slice_spacing:
        scale[0], units[0] = 1e3 * scan.slice_spacing, "mm"
    single = len(pixels) == 1
    settings = {
        "name": scan.path.name if scan.path else "scan",
        "rgb": pixels.ndim == 4,
        "scale": scale[single:],
        "units": units[single:],
        "axis_labels": ["frame", "depth", "lateral"][single:],
        "metadata": {_SCAN: _ScanHandle(scan)},
    }
    return pixels[0] if single else pixels, settings, "image"


def is_scan(layer: Any) -> bool:
    """Whether our reader made the layer."""
    return _SCAN in layer.metadata


def scan_of(layer: Any) -> Scan:
    """The scan behind a layer of ours, or the pixels of any other image layer."""
    if is_scan(layer):
        return layer.metadata[_SCAN].scan
    pixels = np.asarray(layer.data[0] if layer.multiscale else layer.data)
    if layer.ndim == 3 and not layer.rgb:  # a stack, however narrow
        return Scan(pixels, path=_path(layer))
    return Scan(as_frames(pixels), path=_path(layer))


def _path(layer: Any) -> Path | None:
    return Path(layer.source.path) if layer.source.path else None


class _ScanHandle:
    """Keeps napari from copying or listing the scan and its tags along with a layer's metadata."""

    def __init__(self, scan: Scan) -> None:
        self.scan = scan

    def __deepcopy__(self, memo: object) -> "_ScanHandle":
        return self
