"""Blind estimation of the axial point-spread function from the echoes themselves.

Frequencies are in cycles per sample, and spectra are in the order of ``fftfreq``.
"""

import numpy as np
from scipy import fft, signal

# The floor of the estimated spectrum, as a fraction of the peak's power.
FLOOR = 1e-4


def analytic(rf: np.ndarray) -> np.ndarray:
    """The analytic signal of (depth, lateral) RF, high-pass filtered far below its carrier."""
    depth = len(rf)
    length = fft.next_fast_len(depth + 64)
    valid = rf.any(axis=1, keepdims=True)
    offset = rf.sum(axis=0) / max(valid.sum(), 1)
    spectrum = fft.rfft((rf - offset.astype(rf.dtype)) * valid, length, axis=0)
    frequency = fft.rfftfreq(length)
    # Weighting by frequency suppresses amplifier drift, which can outweigh the echoes.
    weight = np.cumsum(frequency * np.mean(np.abs(spectrum) ** 2, axis=1))
    carrier = frequency[max(np.searchsorted(weight, weight[-1] / 2), 1)]
    gain = 2 * np.sin(np.pi / 2 * np.clip(5 * frequency / carrier - 0.5, 0, 1)) ** 2
    return fft.ifft(spectrum * gain[:, None].astype(np.float32), length, axis=0)[:depth]


def power_spectrum(echoes: np.ndarray, length: int) -> np.ndarray:
    """Mean axial power spectrum of (depth, lateral) complex echoes, at ``length`` frequencies."""
    window = signal.windows.hann(len(echoes) + 2)[1:-1, None].astype(np.float32)
    return np.mean(np.abs(fft.fft(echoes * window, length, axis=0)) ** 2, axis=1, dtype=float)


def offsets(power: np.ndarray) -> np.ndarray:
    """Each frequency's distance from the centre of the band, which may wrap round."""
    frequency = fft.fftfreq(len(power))
    centre = np.angle(power @ np.exp(2j * np.pi * frequency)) / (2 * np.pi)
    return (frequency - centre + 0.5) % 1 - 0.5


def bandwidth(power: np.ndarray) -> float:
    """Deviation of the Gaussian power spectrum whose speckle has the same size as this one's."""
    share = power / power.sum()
    return float(1 / (2 * np.sqrt(np.pi) * len(power) * (share @ share)))


def estimate_pulse(echoes: np.ndarray, length: int, *, one_sided: bool) -> tuple[np.ndarray, float]:
    """Estimate the pulse homomorphically: its log spectrum is smooth, and the tissue's is rough.

    Parameters
    ----------
    echoes : (depth, lateral) complex64
        Not all zero, and of about even brightness.
    length : int
        Number of frequencies; at least ``depth``.
    one_sided : bool
        Whether the echoes come from RF, so that negative frequencies say nothing of the noise.

    Returns
    -------
    pulse : (length,) complex
        The pulse's spectrum, with a peak gain of 1 and no mean delay.
    noise : float
        Power of white noise, relative to the power at the peak.
    """
    power = power_spectrum(echoes, length)
    power = np.maximum(power / power.max(), FLOOR / 10)
    lag = np.abs(fft.fftfreq(length, 1 / length))
    # Keeps the cepstrum up to about one pulse length.
    lifter = np.exp(-((lag * bandwidth(power) / 0.8) ** 4))
    smooth = np.exp(fft.fft(fft.ifft(np.log(power)) * lifter).real)
    smooth /= smooth.max()
    noise = float(np.quantile(smooth[: length // 2] if one_sided else smooth, 0.15))
    noise = min(max(noise, FLOOR), 0.1)
    gain = np.sqrt(np.maximum(smooth - noise, FLOOR / 100))
    gain /= gain.max()
    return gain * np.exp(1j * _phase(echoes, gain, noise)), noise


def _phase(echoes: np.ndarray, gain: np.ndarray, noise: float) -> np.ndarray:
    """The phase, from zero to minimum phase, whose Wiener inverse maximises kurtosis.

    Pure speckle is Gaussian and tells nothing of phase, so zero phase is used unless another is
    clearly better.
    """
    cepstrum = fft.ifft(np.log(np.maximum(gain, 0.03)))
    minimum = fft.fft(cepstrum * np.sign(fft.fftfreq(len(gain)))).imag
    # A phase that is linear in frequency would only move the picture in depth.
    line = np.stack([np.ones_like(gain), offsets(gain**2)], axis=1)
    minimum -= line @ np.linalg.lstsq(line * gain[:, None], minimum * gain)[0]
    wiener = fft.fft(echoes, len(gain), axis=0) * (gain / (gain**2 + noise + 0.01))[:, None]
    shares = np.array([0, 0.5, 1])
    fourth_moment = [
        np.mean(np.abs(fft.ifft(wiener * np.exp(-1j * share * minimum)[:, None], axis=0)) ** 4)
        for share in shares
    ]
    fourth_moment[0] *= 1.02
    return shares[np.argmax(fourth_moment)] * minimum
