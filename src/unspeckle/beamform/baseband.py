"""Channel data as finely sampled IQ, which interpolates well."""

import numpy as np
from scipy import fft

from unspeckle.beamform.geometry import Geometry
from unspeckle.core.errors import InputError


def baseband(channels: np.ndarray, geometry: Geometry) -> tuple[np.ndarray, float]:
    """Band-pass, shift the centre frequency to zero, and oversample.

    Parameters
    ----------
    channels : (..., samples) real RF or complex IQ
        RF may be band-pass sampled, that is at less than twice its centre frequency.

    Returns
    -------
    iq : (..., samples) complex64
        Its carrier's phase is zero at the first sample.
    sampling : float
        Its sampling frequency in hertz: 3 or more samples a period.
    """
    sampling, centre, samples = geometry.sampling, geometry.centre, channels.shape[-1]
    length = fft.next_fast_len(samples + 32)
    is_iq = np.iscomplexobj(channels)
    if is_iq:
        data, shift = channels.astype(np.complex64), geometry.demodulation
        middle, gain = shift or centre, 1
    else:
        data, shift = channels.astype(np.float32), 0.0
        data -= data.mean(axis=-1, keepdims=True)
        zone, place = divmod(2 * centre / sampling, 1)
        if min(place, 1 - place) * sampling / 2 < 0.05 * centre:
            raise InputError(
                f"RF at {centre / 1e6:g} MHz overlaps its own alias when sampled at "
                f"{sampling / 1e6:g} MHz; check both frequencies, or pass IQ as complex numbers."
            )
        middle, gain = (zone + 0.5) * sampling / 2, 2
    # Each bin's true frequency is the one of its aliases that lies nearest the signal.
    bins = np.arange(length) + round((middle - shift) / sampling * length - length / 2)
    frequency = bins * sampling / length + shift
    passed = np.interp(frequency / centre, [0.15, 0.4, 1.7, 2.1], [0, gain, gain, 0])
    if not is_iq:
        passed *= np.abs(frequency - middle) < sampling / 4  # RF fills one Nyquist zone

    factor = int(np.ceil(3 * centre / sampling))
    spectrum = np.zeros((*data.shape[:-1], factor * length), np.complex64)
    kept = fft.fft(data, length)[..., bins % length] * (factor * passed).astype(np.float32)
    spectrum[..., bins % (factor * length)] = kept
    iq = fft.ifft(spectrum, overwrite_x=True)[..., : factor * samples]
    time = np.arange(factor * samples) / (factor * sampling)
    return iq * np.exp(2j * np.pi * (shift - centre) * time).astype(np.complex64), factor * sampling
