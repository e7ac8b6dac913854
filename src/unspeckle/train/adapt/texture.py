"""Physical speckle with the texture that was measured on a scanner."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import fft, ndimage, special

from unspeckle.simulate.sampling import complex_noise

SIDE = 384
Masked = tuple[np.ndarray, np.ndarray]
"""Normal scores of a picture's speckle, and where they can be trusted."""


def normal_scores(values: np.ndarray) -> np.ndarray:
    ranks = values.ravel().argsort().argsort().reshape(values.shape)
    return special.ndtri((ranks + 0.5) / values.size).astype(np.float32)


def speckle_like(
    rng: np.random.Generator,
    pictures: Sequence[Masked],
    radius: np.ndarray,
    as_measured: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Normal scores of a square of speckle that tiles.

    Once it has been through ``as_measured``, it has the correlation of ``pictures`` up to
    ``radius`` pixels, and nulls as sharp as theirs.
    """
    wanted = _correlation(pictures, radius)
    weights = [np.count_nonzero(mask[1:]) for _, mask in pictures]
    sharpness = np.average([_null_sharpness(*picture) for picture in pictures], weights=weights)
    transfer, everywhere = _gaussian_transfer(wanted), np.ones((SIDE, SIDE), bool)

    def candidate(looks: int) -> np.ndarray:
        fields = (fft.ifft2(complex_noise(rng, (SIDE, SIDE)) * transfer) for _ in range(looks))
        scores = normal_scores(np.sum([np.abs(field) ** 2 for field in fields], axis=0))
        # What a Gaussian beam leaves out: side lobes, resampling and the scanner's own filters.
        own = _correlation([(as_measured(scores), everywhere)], radius)
        correction = np.sqrt(_spectrum(wanted) / _spectrum(own))
        return normal_scores(fft.irfft2(fft.rfft2(scores) * correction))

    candidates = map(candidate, (1, 2, 8))
    return min(candidates, key=lambda c: abs(_null_sharpness(c, everywhere) - sharpness))


def _correlation(pictures: Sequence[Masked], radius: np.ndarray) -> np.ndarray:
    """Of masked pixels with each other, for every lag up to ``radius``."""
    lags = np.ix_(*(np.arange(-n, n + 1) for n in radius))
    products, counts = np.zeros((2, *(2 * radius + 1)))
    for scores, mask in pictures:
        shape = [fft.next_fast_len(n, real=True) for n in scores.shape + radius]
        for total, values in ((products, scores * mask), (counts, mask.astype(np.float32))):
            total += fft.irfft2(np.abs(fft.rfft2(values, shape)) ** 2, shape)[lags]
    covariance = products / np.maximum(counts, 0.05 * counts.max())
    return covariance / max(covariance[*radius], 1e-9)


def _spectrum(correlation: np.ndarray) -> np.ndarray:
    """Smoothed, and with a floor where the estimate cannot be trusted."""
    tapers = (np.hanning(n + 2)[1:-1] for n in correlation.shape)
    kernel = np.zeros((SIDE, SIDE))
    kernel[: len(correlation), : correlation.shape[1]] = correlation * np.outer(*tapers)
    power = fft.rfft2(np.roll(kernel, [-(n // 2) for n in correlation.shape], (0, 1))).real
    return np.maximum(power, 0) + 0.02


def _gaussian_transfer(correlation: np.ndarray) -> np.ndarray:
    """The beam whose speckle has a main lobe as wide and as tilted as that of ``correlation``."""
    centre = np.array(correlation.shape) // 2
    lobes, _ = ndimage.label(correlation > 0.1, np.ones((3, 3)))
    weights = ((correlation - 0.1) * (lobes == lobes[*centre])).ravel()
    lags = np.indices(correlation.shape).reshape(2, -1) - centre[:, None]
    # Cutting a Gaussian at a tenth of its height leaves 0.55 of its variance.
    covariance = (lags * weights) @ lags.T / weights.sum() / 0.55
    frequencies = np.array(np.meshgrid(*[fft.fftfreq(SIDE)] * 2, indexing="ij"))
    spread = np.einsum("aij,ab,bij->ij", frequencies, covariance, frequencies)
    return np.exp(-2 * np.pi**2 * spread).astype(np.float32)


def _null_sharpness(scores: np.ndarray, mask: np.ndarray) -> float:
    """How much more abruptly dark pixels change than bright ones. Averaging looks evens it out."""
    steps = np.abs(np.diff(scores, axis=0))[mask[1:]]
    middles = (scores[1:] + scores[:-1])[mask[1:]] / 2
    return float(-np.sum(steps * middles) / (steps.sum() + 1e-9))
