"""From beamformed echoes to a picture with square pixels."""

from typing import Annotated

import numpy as np
from scipy import ndimage

from unspeckle.beamform.das import Beamformed
from unspeckle.core.errors import InputError
from unspeckle.core.scan import Scan
from unspeckle.core.settings import Range, checked_options
from unspeckle.display.b_mode import B_MODE_RANGE_DB, envelope, log_compress

MAX_PIXELS = 50_000_000


def b_mode(
    echoes: Beamformed,
    *,
    range_db: Annotated[float, Range(10, 120)] = B_MODE_RANGE_DB,
    gain_db_per_cm: Annotated[float, Range(-20, 20)] = 0.0,
    pixel_mm: Annotated[float, Range(0.005, 5)] | None = None,
) -> Scan:
    """Make a B-mode picture by envelope detection, scan conversion and log compression.

    Parameters
    ----------
    echoes : Beamformed
        From ``delay_and_sum``.
    range_db : float
        Dynamic range. White is the brightest echo of all frames, so a cine does not flicker.
    gain_db_per_cm : float
        Time-gain compensation: gain that grows with depth, to make up for absorption.
    pixel_mm : float, optional
        Side of a pixel. If not given, it follows the wavelength.

    Returns
    -------
    Scan
        (frames, depth, lateral) uint8 on the display scale, black outside the lines.
        ``picture_axes`` gives the pixels' positions.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.beamform import Acquisition, b_mode, delay_and_sum
    >>> from unspeckle.simulate import simulate_channels
    >>> probe = Acquisition.from_settings(
    ...     {"preset": "l3-12h", "transmit": "plane", "angles_deg": [0]}
    ... )
    >>> channels = simulate_channels(np.array([[0.002, 0.02]]), probe, samples=1280)
    >>> echoes = delay_and_sum(channels, probe.geometry())
    >>> scan = b_mode(echoes, pixel_mm=0.1)
    >>> scan.spacing, int(scan.frames.max())
    ((0.0001, 0.0001), 255)
    """
    checked_options(
        b_mode, {"range_db": range_db, "gain_db_per_cm": gain_db_per_cm, "pixel_mm": pixel_mm}
    )
    depth, lateral = picture_axes(echoes, pixel_mm)
    coordinates = _scan_coordinates(echoes, depth[:, None], lateral[None, :])
    gain_db = gain_db_per_cm * 100 * echoes.depths[:, None]
    amplitude = envelope(echoes.iq) * (10 ** ((gain_db - gain_db.max()) / 20)).astype(np.float32)
    converted = np.stack(
        [ndimage.map_coordinates(frame, coordinates, order=1) for frame in amplitude]
    )
    frames = np.round(255 * log_compress(converted, range_db=range_db)).astype(np.uint8)
    pixel = _pixel(echoes, pixel_mm)
    return Scan(frames, spacing=(pixel, pixel), modality="us")


def picture_axes(
    echoes: Beamformed, pixel_mm: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The position of each row and column of the picture that ``b_mode`` makes.

    Parameters
    ----------
    echoes : Beamformed
        From ``delay_and_sum``.
    pixel_mm : float, optional
        The same as was given to ``b_mode``.

    Returns
    -------
    depth, lateral : (rows,) and (columns,) float
        In metres from the middle of the probe's face.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.beamform import Acquisition, b_mode, delay_and_sum, picture_axes
    >>> from unspeckle.simulate import simulate_channels
    >>> probe = Acquisition.from_settings(
    ...     {"preset": "l3-12h", "transmit": "plane", "angles_deg": [0]}
    ... )
    >>> channels = simulate_channels(np.array([[0.002, 0.02]]), probe, samples=1280)
    >>> echoes = delay_and_sum(channels, probe.geometry())
    >>> depth, lateral = picture_axes(echoes)
    >>> row, column = divmod(b_mode(echoes).frames.argmax(), len(lateral))
    >>> round(depth[row] * 1e3), round(lateral[column] * 1e3)  # millimetres
    (20, 2)
    """
    pixel, lines = _pixel(echoes, pixel_mm), echoes.lines
    ends = lines.origins + echoes.depths[[0, -1], None, None] * lines.directions
    low, high = ends.min(axis=(0, 1)), ends.max(axis=(0, 1))
    columns, rows = ((high - low) // pixel).astype(int) + 1
    if rows * columns > MAX_PIXELS:
        raise InputError(f"the picture would be {rows} x {columns} pixels; choose larger pixels.")
    return low[1] + pixel * np.arange(rows), low[0] + pixel * np.arange(columns)


def _pixel(echoes: Beamformed, pixel_mm: float | None) -> float:
    return float(echoes.wavelength / 3 if pixel_mm is None else pixel_mm * 1e-3)


def _scan_coordinates(echoes: Beamformed, depth: np.ndarray, lateral: np.ndarray) -> np.ndarray:
    """(2, rows, columns) fractional row and line of each pixel; negative outside the scan."""
    positions, radius = echoes.lines.positions, echoes.lines.radius
    if radius is not None:
        behind = depth + radius
        depth, lateral = np.hypot(lateral, behind) - radius, np.arctan2(lateral, behind)
    order = np.argsort(positions)
    row = np.interp(depth, echoes.depths, np.arange(len(echoes.depths)), left=-1, right=-1)
    line = np.interp(lateral, positions[order], order, left=-1, right=-1)
    return np.stack(np.broadcast_arrays(row, line))
