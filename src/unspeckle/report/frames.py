"""Single frames before and after restoring, as reports and the viewer show them."""

from typing import Any

import numpy as np

from unspeckle.core.scan import Scan, checked_frames, luminance
from unspeckle.display.b_mode import as_b_mode
from unspeckle.pipeline.methods import engine

RESIDUAL_LIMIT = 64
"""The change, in levels of an 8-bit picture, that is shown as black or white."""


def one_frame(scan: Scan, number: int) -> Scan:
    (frame,) = checked_frames(scan).at([number])
    return scan.with_frames(frame[None], source=None, processing=())


def unrestored(scan: Scan, **options: Any) -> Scan:
    """The input to compare a result with: the scan itself, or the B-mode picture of RF or IQ."""
    if scan.scale not in ("rf", "iq"):
        return scan
    method, model, task = map(options.get, ("method", "model", "task"))
    return as_b_mode(scan, engine(method, model, task, None, {}).task)


def levels(picture: np.ndarray) -> np.ndarray:
    """The brightness of a grey or RGB picture, as float32."""
    return np.asarray(luminance(picture) if picture.ndim == 3 else picture, np.float32)


def residual(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """What a method removed (its method noise): input minus result, in grey levels."""
    return levels(before) - levels(after)
