"""Joint-sparse deconvolution of one frame of RF or IQ."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from scipy import fft, ndimage

from unspeckle.core.settings import Range
from unspeckle.deconvolve.pulse import analytic, bandwidth, estimate_pulse, offsets, power_spectrum
from unspeckle.deconvolve.solver import recover
from unspeckle.display.b_mode import envelope

# Amplitudes are scaled to a peak of 1; anything below this counts as zero.
EPSILON = 1e-9
# A shorter frame holds too few frequencies to show the pulse.
MIN_ROWS = 16


def joint_sparse(
    echoes: np.ndarray,
    *,
    sharpen: Annotated[float, Range(1, 4)] = 2.2,
    sparsity: Annotated[float, Range(0.001, 0.3)] = 0.01,
    lateral: Annotated[float, Range(0, 2)] = 0.3,
    steps: Annotated[int, Range(1, 500)] = 25,
) -> np.ndarray:
    """Sharpen in depth: estimate the pulse, recover sparse reflectors, and apply a shorter pulse.

    Parameters
    ----------
    echoes : (depth, lateral) float32 or complex64
        Beamformed RF or IQ, on a linear scale, at any frequency.
    sharpen : float
        Bandwidth of the new pulse over that of the estimated one. Larger is sharper and noisier.
    sparsity : float
        Weight of the sparsity term, relative to the local amplitude. Larger drops more weak echoes.
    lateral : float
        Weight of differences between neighbouring lines, relative to ``sparsity``.
    steps : int
        Solver iterations.

    Returns
    -------
    (depth, lateral) complex64
        Echoes whose magnitude is the envelope, with the input's mean log envelope. Empty rows and
        lines stay empty. A frame of under 16 rows comes back with its envelope unchanged.

    Notes
    -----
    A reconstruction of Duan et al. (2016), from its description by Huh, Khan and Ye. The pulse is
    estimated afresh in overlapping depth zones, because tissue absorbs its high frequencies, and
    the weights follow the local amplitude, so that dark tissue is treated like bright tissue.

    Examples
    --------
    The echo of a point reflector becomes narrower, and stays in place.

    >>> import numpy as np
    >>> from unspeckle.deconvolve import joint_sparse
    >>> rows = np.arange(128)[:, None] - 64
    >>> iq = (np.exp(-((rows / 6) ** 2)) * np.ones(8)).astype(np.complex64) * 1j
    >>> before, after = abs(iq[:, 4]), abs(joint_sparse(iq)[:, 4])
    >>> assert (after > after.max() / 2).sum() < 0.7 * (before > before.max() / 2).sum()
    >>> int(after.argmax())
    64
    """
    valid = np.outer(echoes.any(axis=1), echoes.any(axis=0))
    peak = float(np.abs(echoes).max())
    brightness = envelope(echoes) * valid
    unchanged = brightness.astype(np.complex64)
    if len(echoes) < MIN_ROWS or not peak:
        return unchanged
    scaled = echoes / peak
    is_rf = not scaled.imag.any()  # whatever its type: a real signal has a mirrored spectrum
    signal = analytic(scaled.real.astype(np.float32)) if is_rf else scaled.astype(np.complex64)
    amplitude = np.abs(signal)
    if amplitude.max() < 1e-6:  # nothing but an offset
        return unchanged

    equalised = signal / (amplitude.mean(axis=1, keepdims=True) + EPSILON) * valid
    # The speckle's size in rows is the unit of every length below.
    grain = min(1 / (2 * np.pi * bandwidth(power_spectrum(equalised, len(equalised)))), 100)
    level = ndimage.gaussian_filter(amplitude, (4 * grain, 3)) + EPSILON
    line_phase = _line_phases(equalised)
    signal *= line_phase.conj()

    sharp = np.zeros_like(signal)
    for rows, window in _zones(len(signal), grain):
        zone = signal[rows] * valid[rows]
        if np.abs(zone).max() < EPSILON:
            continue
        length = fft.next_fast_len(len(zone) + int(4 * grain))
        pulse, noise = estimate_pulse(zone / level[rows], length, one_sided=is_rf)
        power = np.abs(pulse) ** 2
        short_pulse = np.exp(-((offsets(power) / (2 * sharpen * bandwidth(power))) ** 2))
        zone *= window
        padding = ((0, length - len(zone)), (0, 0))
        padded = np.pad(zone, padding)
        threshold = float(sparsity + 0.6 * noise**0.5)  # above the noise level
        weight = np.pad(level[rows] * window, padding, "edge") * threshold
        reflectivity = recover(padded, pulse, weight, lateral=lateral, steps=steps)
        # The residual is added back, or weak tissue would turn black.
        spectrum = fft.fft(reflectivity, axis=0) * (1 - pulse)[:, None] + fft.fft(padded, axis=0)
        reconvolved = fft.ifft(spectrum * short_pulse[:, None], axis=0)[: len(zone)]
        sharp[rows] += _match_log_mean(reconvolved, np.abs(zone), valid[rows])
    return _match_log_mean(sharp * line_phase, brightness / peak, valid) * valid * peak


def _line_phases(echoes: np.ndarray) -> np.ndarray:
    """Each line's constant phase offset as a unit phasor. It carries no tissue information."""
    between = np.angle(np.sum(echoes[:, 1:] * echoes[:, :-1].conj(), axis=0))
    return np.exp(1j * np.cumsum(np.append(0, between))).astype(np.complex64)


def _zones(depth: int, grain: float) -> Iterator[tuple[slice, np.ndarray]]:
    """Overlapping row ranges, with (rows, 1) windows that add up to one."""
    count = max(1, round(depth / (100 * max(grain, 1))))
    borders = np.linspace(0, depth, count + 1)
    borders[[0, -1]] = -np.inf, np.inf
    below = np.clip((np.arange(depth) - borders[:, None]) / (20 * grain) + 0.5, 0, 1)
    for window in below[:-1] - below[1:]:
        inside = np.flatnonzero(window > 1e-6)
        rows = slice(inside[0], inside[-1] + 1)
        yield rows, window[rows, None].astype(np.float32)


def _match_log_mean(echoes: np.ndarray, amplitude: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """``echoes``, scaled to the mean log of ``amplitude`` where ``valid``."""
    ratio = (amplitude[valid] + EPSILON) / (np.abs(echoes[valid]) + EPSILON)
    return echoes * float(np.exp(np.log(ratio).mean()))
