"""From beamformed echoes to a picture with square pixels."""

from typing import Annotated

import numpy as np
from scipy import ndimage

from unspeckle.beamform.das import Beamformed
from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scan
from unspeckle.core.settings import Range, checked_options
from unspeckle.display.b_mode import B_MODE_RANGE_DB, envelope, log_compress

MOST_PIXELS = 50_000_000


def b_mode(
    echoes: Beamformed,
    *,
    range_db: Annotated[float, Range(10, 120)] = B_MODE_RANGE_DB,
    gain_db_per_cm: Annotated[float, Range(-20, 20)] = 0.0,
    pixel_mm: Annotated[float, Range(0.005, 5)] | None = None,
) -> Scan:
    """Take the envelope, convert the scan and compress it.

    Parameters
    ----------
    range_db : float
        From black to white. White is the brightest echo of all frames, so a cine does not flicker.
    gain_db_per_cm : float
        Gain that grows with depth, to make up for absorption.
    pixel_mm : float
        Side of a pixel. By default a third of a wavelength.

    Returns
    -------
    Scan
        uint8 frames, black outside the lines. ``picture_axes`` gives the pixels' positions.
    """
    checked_options(
        b_mode, {"range_db": range_db, "gain_db_per_cm": gain_db_per_cm, "pixel_mm": pixel_mm}
    )
    depth, lateral = picture_axes(echoes, pixel_mm)
    places = _places(echoes, depth[:, None], lateral[None, :])
    gain_db = gain_db_per_cm * 100 * echoes.depths[:, None]
    amplitude = envelope(echoes.iq) * (10 ** ((gain_db - gain_db.max()) / 20)).astype(np.float32)
    converted = np.stack([ndimage.map_coordinates(frame, places, order=1) for frame in amplitude])
    frames = np.round(255 * log_compress(converted, range_db=range_db)).astype(np.uint8)
    pixel = _pixel(echoes, pixel_mm)
    return Scan(frames, spacing=(pixel, pixel), modality="us")


def picture_axes(
    echoes: Beamformed, pixel_mm: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The depth of each row and the lateral position of each column of ``b_mode``, in metres."""
    pixel, lines = _pixel(echoes, pixel_mm), echoes.lines
    ends = lines.origins + echoes.depths[[0, -1], None, None] * lines.directions
    low, high = ends.min(axis=(0, 1)), ends.max(axis=(0, 1))
    columns, rows = ((high - low) // pixel).astype(int) + 1
    if rows * columns > MOST_PIXELS:
        raise InputError(f"the picture would be {rows} x {columns} pixels; choose larger pixels.")
    return low[1] + pixel * np.arange(rows), low[0] + pixel * np.arange(columns)


def _pixel(echoes: Beamformed, pixel_mm: float | None) -> float:
    return float(echoes.wavelength / 3 if pixel_mm is None else pixel_mm * 1e-3)


def _places(echoes: Beamformed, depth: np.ndarray, lateral: np.ndarray) -> np.ndarray:
    """(2, rows, columns) fractional row and line of each pixel; negative outside the scan."""
    positions, radius = echoes.lines.positions, echoes.lines.radius
    if radius is not None:
        behind = depth + radius
        depth, lateral = np.hypot(lateral, behind) - radius, np.arctan2(lateral, behind)
    order = np.argsort(positions)
    row = np.interp(depth, echoes.depths, np.arange(len(echoes.depths)), left=-1, right=-1)
    line = np.interp(lateral, positions[order], order, left=-1, right=-1)
    return np.stack(np.broadcast_arrays(row, line))
