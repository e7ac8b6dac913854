"""Delay-and-sum beamforming."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from numba import njit, prange

from unspeckle.beamform.baseband import baseband
from unspeckle.beamform.geometry import Geometry, Lines
from unspeckle.core.errors import InputError
from unspeckle.core.settings import Range, checked_options

# The share of the aperture over which each window falls to zero.
TAPERS = {"tukey": 0.5, "hann": 1.0, "none": 1e-6}
# Steps in the tables of the window and of the carrier's phase. A power of two.
STEPS = 1024


@dataclass(frozen=True, eq=False)
class Beamformed:
    """Echoes along image lines, before scan conversion.

    Attributes
    ----------
    iq : (frames, depth, lines) complex64
        Its magnitude is the envelope, on a linear scale.
    depths : (depth,) float
        Distance of each row from the probe along its line, in metres, evenly spaced.
    lines : Lines
        ``lines.positions`` holds the lateral positions of parallel lines in metres or, if
        ``lines.radius`` is not None, the angles of a fan in radians.
    wavelength : float
        At the centre frequency, in metres.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.beamform import Acquisition, delay_and_sum
    >>> from unspeckle.simulate import simulate_channels
    >>> probe = Acquisition.from_settings(
    ...     {"preset": "l3-12h", "transmit": "plane", "angles_deg": [0]}
    ... )
    >>> channels = simulate_channels(np.array([[0.002, 0.02]]), probe, samples=1280)
    >>> echoes = delay_and_sum(channels, probe.geometry())
    >>> echoes.iq.shape == echoes.rf.shape == (1, len(echoes.depths), len(echoes.lines.positions))
    True
    """

    iq: np.ndarray
    depths: np.ndarray
    lines: Lines
    wavelength: float

    @property
    def rf(self) -> np.ndarray:
        """The same echoes as float32 RF, with 4 to 8 rows a period."""
        return np.ascontiguousarray((self.iq * _carrier(self.depths, self.wavelength)).real)


def delay_and_sum(
    channels: np.ndarray,
    geometry: Geometry,
    *,
    f_number: Annotated[float, Range(0.3, 10)] = 1.2,
    apodisation: Literal["tukey", "hann", "none"] = "tukey",
) -> Beamformed:
    """Beamform with dynamic receive focusing (Huh, Khan and Ye, Eq. 3, with apodisation).

    Each focused transmit forms one line. Plane waves are summed coherently on lines at most
    0.6 wavelengths apart.

    Parameters
    ----------
    channels : (frames, transmits, channels, samples) real RF or complex IQ
        Channel data on a linear scale.
    geometry : Geometry
        From ``Acquisition.geometry`` or ``read_channels``.
    f_number : float
        Depth over the width of the receive aperture. Smaller is sharper, with more clutter.
    apodisation : {"tukey", "hann", "none"}
        The window across that aperture.

    Returns
    -------
    Beamformed
        Linear IQ along the image lines, with their positions.

    Examples
    --------
    A point 20 mm deep appears at that depth.

    >>> import numpy as np
    >>> from unspeckle.beamform import Acquisition, delay_and_sum
    >>> from unspeckle.simulate import simulate_channels
    >>> probe = Acquisition.from_settings(
    ...     {"preset": "l3-12h", "transmit": "plane", "angles_deg": [0]}
    ... )
    >>> channels = simulate_channels(np.array([[0.002, 0.02]]), probe, samples=1280)
    >>> echoes = delay_and_sum(channels, probe.geometry())
    >>> row = abs(echoes.iq[0]).max(axis=1).argmax()
    >>> round(float(echoes.depths[row]) * 1e3, 1)
    20.0
    """
    checked_options(delay_and_sum, {"f_number": f_number, "apodisation": apodisation})
    _check(channels, geometry)
    lines = geometry.transmits if geometry.focused else _plane_wave_lines(geometry)
    depths = _depths(geometry, channels.shape[-1])
    edge = np.clip(np.linspace(1, 0, STEPS) / TAPERS[apodisation], 0, 1)
    window = np.sin(np.pi / 2 * edge) ** 2
    half_aperture = np.maximum(depths / (2 * f_number), 2 * geometry.pitch)

    # A wave reaches depth d of a line after a path of ``lead + d * slope``.
    transmits, count = geometry.transmits, len(lines.positions)
    used = np.arange(len(geometry.launch))
    used = used[:, None] if geometry.focused else np.tile(used, (count, 1))
    heading = transmits.directions[used]
    slope = np.sum(heading * lines.directions[:, None], axis=2)
    lead = np.sum(heading * (lines.origins[:, None] - transmits.origins[used]), axis=2)
    lead += geometry.launch[used] * geometry.sound_speed
    # Each line's receiving elements, measured across and along that line.
    receivers = geometry.first_element[used[:, :1]] + np.arange(geometry.channels)
    offset = geometry.elements[receivers] - lines.origins[:, None]
    sine, cosine = lines.directions.T[:, :, None]
    across = offset[..., 0] * cosine - offset[..., 1] * sine
    along = offset[..., 0] * sine + offset[..., 1] * cosine

    iq = np.empty((len(channels), len(depths), count), np.complex64)
    for frame, recorded in zip(iq, channels, strict=True):
        data, sampling = baseband(recorded, geometry)
        frame[:] = _sum_lines(
            np.ascontiguousarray(data),
            used,
            lead,
            slope,
            across,
            along,
            depths,
            half_aperture,
            window,
            sampling / geometry.sound_speed,
            geometry.wavelength,
        ).T
    iq *= _carrier(depths, geometry.wavelength).conj()
    return Beamformed(iq, depths, lines, geometry.wavelength)


def _check(channels: np.ndarray, geometry: Geometry) -> None:
    transmits, count = len(geometry.launch), geometry.channels
    if channels.ndim != 4 or channels.shape[1:3] != (transmits, count) or not channels.size:
        raise InputError(
            f"channel data is shaped {channels.shape}, but this geometry needs "
            f"(frames, {transmits} transmits, {count} channels, samples); reorder its axes."
        )
    if not np.isfinite(channels).all():
        raise InputError("channel data holds NaN or infinity; replace those samples with zero.")


def _carrier(depths: np.ndarray, wavelength: float) -> np.ndarray:
    return np.exp(4j * np.pi * depths[:, None] / wavelength).astype(np.complex64)


def _plane_wave_lines(geometry: Geometry) -> Lines:
    lateral = geometry.elements[:, 0]
    per_element = int(np.clip(np.ceil(geometry.pitch / (0.6 * geometry.wavelength)), 1, 8))
    return Lines(np.linspace(lateral.min(), lateral.max(), (len(lateral) - 1) * per_element + 1))


def _depths(geometry: Geometry, samples: int) -> np.ndarray:
    """The depths whose echoes arrive straight back during the recording."""
    start = -float(np.median(geometry.launch))
    rate = np.clip(geometry.sampling, 4 * geometry.centre, 8 * geometry.centre)
    rows = np.arange(
        round(max(start, 0) * rate), round((start + samples / geometry.sampling) * rate)
    )
    if len(rows) < 2:
        raise InputError(
            "the recording ends before any echo returns; check its start time and axes."
        )
    return rows * geometry.sound_speed / (2 * rate)


@njit(cache=True, parallel=True, fastmath=True)
def _sum_lines(
    data: np.ndarray,
    used: np.ndarray,
    lead: np.ndarray,
    slope: np.ndarray,
    across: np.ndarray,
    along: np.ndarray,
    depths: np.ndarray,
    half_aperture: np.ndarray,
    window: np.ndarray,
    samples_per_metre: float,
    wavelength: float,
) -> np.ndarray:
    """(lines, depth) analytic echoes. The carrier is put back one leg of the path at a time."""
    lines, waves = used.shape
    rows, last = len(depths), data.shape[2] - 1
    phasor = np.empty(STEPS, np.complex64)
    for step in range(STEPS):
        phasor[step] = np.exp(2j * np.pi * (step + 0.5) / STEPS)
    result = np.empty((lines, rows), np.complex64)
    for line in prange(lines):
        sums = np.zeros((waves, rows), np.complex64)
        total = np.zeros(rows, np.float32)
        back = np.empty(rows)
        factor = np.empty(rows, np.complex64)
        for channel in range(data.shape[1]):
            side = abs(across[line, channel])
            top = rows
            while top > 0 and half_aperture[top - 1] > side:
                top -= 1
            for row in range(top, rows):
                back[row] = np.sqrt(side**2 + (depths[row] - along[line, channel]) ** 2)
                weight = np.float32(window[int(side / half_aperture[row] * (STEPS - 1))])
                total[row] += weight
                factor[row] = weight * phasor[int(back[row] * (STEPS / wavelength)) & (STEPS - 1)]
            for wave in range(waves):
                trace = data[used[line, wave], channel]
                for row in range(top, rows):
                    path = lead[line, wave] + slope[line, wave] * depths[row] + back[row]
                    place = path * samples_per_metre
                    if 0 <= place < last:
                        index = int(place)
                        part = np.float32(place - index)
                        value = trace[index] + part * (trace[index + 1] - trace[index])
                        sums[wave, row] += factor[row] * value
        for row in range(rows):
            echo = 0j
            for wave in range(waves):
                path = lead[line, wave] + slope[line, wave] * depths[row]
                echo += sums[wave, row] * np.exp(2j * np.pi * path / wavelength)
            result[line, row] = echo / (waves * max(total[row], 1.0))
    return result
