"""NumPy arrays."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unspeckle.core.scan import Scan, as_frames
from unspeckle.io.limits import check_size


@dataclass(frozen=True)
class _Source:
    dimensions: int


def read(path: Path) -> Scan:
    mapped = np.load(path, mmap_mode="r", allow_pickle=False)
    check_size(mapped.shape, mapped.itemsize)
    scale = "iq" if mapped.dtype.kind == "c" else "display"
    return Scan(np.array(as_frames(mapped)), scale=scale, source=_Source(mapped.ndim))


def write(scan: Scan, path: Path, format: str) -> None:
    stacked = isinstance(scan.source, _Source) and scan.source.dimensions == scan.frames.ndim
    with path.open("wb") as file:
        np.save(file, scan.frames if stacked or len(scan.frames) > 1 else scan.frames[0])
