"""Channel data from point scatterers."""

from typing import TYPE_CHECKING

import numpy as np
from scipy import fft

from unspeckle.core.errors import InputError

if TYPE_CHECKING:  # importing the beamformer loads Numba, which simulating pictures does not need
    from unspeckle.beamform.acquisition import Acquisition


def simulate_channels(
    points: np.ndarray,
    acquisition: "Acquisition",
    *,
    samples: int,
    amplitudes: np.ndarray | None = None,
    bandwidth: float = 0.6,
) -> np.ndarray:
    """Simulate the RF channel data that an array records from point scatterers.

    Waves spread cylindrically and scatter once, without absorption or noise. Each element's
    directivity is that of a strip at the centre frequency.

    Parameters
    ----------
    points : (scatterers, 2) float
        Lateral position and depth in metres, from the middle of the probe's face.
    acquisition : Acquisition
        The probe and its transmit sequence. Focused transmits need its ``focus_mm``.
    samples : int
        Length of each channel's recording.
    amplitudes : (scatterers,) float, optional
        Linear reflectivity. If not given, all are equal.
    bandwidth : float
        Width of the Gaussian echo spectrum at -6 dB, as a fraction of the centre frequency.

    Returns
    -------
    (1, transmits, channels, samples) float32
        One frame of RF, in arbitrary units, as ``delay_and_sum`` takes it.

    Examples
    --------
    The echo from a depth of 15.4 mm returns after 20 microseconds.

    >>> import numpy as np
    >>> from unspeckle.beamform import Acquisition
    >>> from unspeckle.simulate import simulate_channels
    >>> probe = Acquisition.from_settings(
    ...     {"preset": "l3-12h", "transmit": "plane", "angles_deg": [0]}
    ... )
    >>> channels = simulate_channels(np.array([[0, 0.0154]]), probe, samples=1024)
    >>> round(abs(channels[0, 0, 96]).argmax() / probe.sampling_mhz)
    20
    """
    points = np.asarray(points, float)
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        raise InputError(f"points must be shaped (scatterers, 2), not {points.shape}.")
    geometry = acquisition.geometry()
    firing = acquisition.firing_times() + geometry.launch[:, None]
    active, firing = np.isfinite(firing), np.nan_to_num(firing)

    offset = points - geometry.elements[:, None]  # (elements, scatterers, 2)
    distance = np.maximum(np.linalg.norm(offset, axis=2), geometry.wavelength)
    facing = np.arcsin(geometry.elements[:, :1] / ((acquisition.radius_mm or np.inf) * 1e-3))
    angle = np.arctan2(offset[..., 0], offset[..., 1]) - facing
    width = (acquisition.width_mm or acquisition.pitch_mm) * 1e-3
    gain = np.sinc(width * np.sin(angle) / geometry.wavelength) * np.maximum(np.cos(angle), 0)
    gain *= np.sqrt(geometry.wavelength / distance)
    travel = distance / geometry.sound_speed

    # The period of the transform must hold every echo, or one would wrap into the recording.
    deviation = bandwidth * geometry.centre / 2.355
    latest = max(firing.max() + 2 * travel.max(), samples / geometry.sampling)
    period = latest - min(firing.min(), 0) + 1 / deviation
    length = fft.next_fast_len(int(period * geometry.sampling) + 1)
    step = geometry.sampling / length
    low, high = (round((geometry.centre + side * 4 * deviation) / step) for side in (-1, 1))
    low = max(low, 1)

    def at(frequency: float, time: np.ndarray) -> np.ndarray:
        return np.exp(-2j * np.pi * frequency * time).astype(np.complex64)

    spread, sent = gain.astype(np.float32) * at(low * step, travel), active * at(low * step, firing)
    next_spread, next_sent = at(step, travel), at(step, firing)
    strength = np.float32(1) if amplitudes is None else np.asarray(amplitudes, np.float32)
    receivers = geometry.first_element[:, None] + np.arange(acquisition.channels)
    spectrum = np.zeros((length, *receivers.shape), np.complex64)
    for index in range(low, high + 1):
        pulse = float(np.exp(-0.5 * ((index * step - geometry.centre) / deviation) ** 2))
        echoes = (sent @ spread * strength) @ spread.T
        # Frequencies above the sampling rate alias, as in an analogue-to-digital converter.
        spectrum[index % length] += pulse * np.take_along_axis(echoes, receivers, axis=1)
        spread *= next_spread
        sent *= next_sent
    rf = fft.ifft(spectrum, axis=0, overwrite_x=True)[:samples].real
    return np.ascontiguousarray(rf.transpose(1, 2, 0)[None])
