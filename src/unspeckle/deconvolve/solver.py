"""The joint-sparse recovery problem and its solver."""

import numpy as np
from scipy import fft

# ADMM's penalty. Scaling echoes and weights together changes nothing, so one value serves all.
RHO = 0.01


def recover(
    echoes: np.ndarray, pulse: np.ndarray, weight: np.ndarray, *, lateral: float, steps: int
) -> np.ndarray:
    """Minimise ½‖HX - Y‖² + ‖W·X‖₁ + lateral·‖W·DX‖₁ by ADMM.

    H is circular convolution in depth and D the difference between neighbouring lines. A Fourier
    transform in depth and a cosine transform across lines make the quadratic step diagonal.

    Parameters
    ----------
    echoes : (depth, lateral) complex64
        Y.
    pulse : (depth,) float or complex
        Spectrum of H, with a peak gain of 1.
    weight : (depth, lateral) float32
        W, positive, in the unit of the echoes.

    Returns
    -------
    (depth, lateral) complex64
        X, the reflectivity.
    """
    lines = echoes.shape[1]
    coupling = np.float32(lateral)
    laplacian = 2 - 2 * np.cos(np.pi * np.arange(lines) / lines)
    inverse = RHO / (np.abs(pulse[:, None]) ** 2 + RHO * (1 + coupling * laplacian))
    inverse = inverse.astype(np.float32)
    matched = (_forward(echoes) * pulse.conj()[:, None] / RHO).astype(np.complex64)
    limit = weight / np.float32(RHO)
    limit_between = (limit[:, 1:] + limit[:, :-1]) / 2
    prior, dual = np.zeros_like(echoes), np.zeros_like(echoes)
    dual_between = np.zeros_like(echoes[:, 1:])
    for _ in range(steps):
        reflectivity = _backward((matched + _forward(prior)) * inverse)
        prior, dual = _soft_threshold(reflectivity + dual, limit)
        step, dual_between = _soft_threshold(np.diff(reflectivity) + dual_between, limit_between)
        step *= coupling
        prior[:, 1:] += step
        prior[:, :-1] -= step
    return reflectivity


def _soft_threshold(value: np.ndarray, limit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Soft-threshold magnitudes. Returns ADMM's z - u and its scaled dual u."""
    cut = value * (limit / np.maximum(np.abs(value), limit))
    value -= cut
    value -= cut
    return value, cut


def _forward(array: np.ndarray) -> np.ndarray:
    return fft.fft(fft.dct(array, axis=1), axis=0, overwrite_x=True)


def _backward(array: np.ndarray) -> np.ndarray:
    return fft.idct(fft.ifft(array, axis=0, overwrite_x=True), axis=1, overwrite_x=True)
