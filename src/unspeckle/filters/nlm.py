"""Non-local means: plain, with anisotropic patch kernels, and Bayesian for ultrasound."""

from typing import Annotated

import numpy as np
from scipy import ndimage
from skimage.restoration import denoise_nl_means

from unspeckle.core.settings import Range
from unspeckle.filters.brightness import preserve_mean
from unspeckle.filters.jit import lazy_njit
from unspeckle.filters.noise import estimate_noise
from unspeckle.filters.patches import Patches
from unspeckle.filters.strips import in_strips

_PATCH = 7
_NOISE_FACTOR = 1.2  # a patch holds few speckle grains, so patch distances vary widely
_BANDWIDTH = 0.8  # noise deviations
_KERNEL_RADIUS = 4
_KERNEL_SIGMAS = (1.0, 3.0)
_OFFSET = 100 / 255  # added to the picture, as in Coupé's code, to avoid dividing by zero
_MEAN_RATIO = 0.9


def nlm(
    image: np.ndarray,
    *,
    radius: Annotated[int, Range(1, 30)] = 10,
    smoothing: Annotated[float, Range(0.1, 5)] = 1.0,
) -> np.ndarray:
    """Average pixels whose surrounding patches look alike.

    Parameters
    ----------
    image : (depth, lateral) float32
        Display scale, 0 to 1.
    radius : int
        Search half-width in pixels. Larger is smoother and slower.
    smoothing : float
        Multiplies the estimated noise level. Larger is smoother.

    Returns
    -------
    (depth, lateral) float32
        The filtered frame, on the same scale and with the same mean brightness.

    Notes
    -----
    Buades, Coll and Morel (2005, CVPR), as scikit-image implements it.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.filters import nlm
    >>> clean = np.full((48, 48), 0.3, np.float32)
    >>> clean[24:] = 0.7
    >>> noisy = clean + 0.05 * np.random.default_rng(0).standard_normal((48, 48), np.float32)
    >>> smooth = nlm(noisy)
    >>> assert smooth[:16].std() < noisy[:16].std() / 2  # less noise
    >>> assert (smooth[25] - smooth[22]).mean() > 0.3  # and the step of 0.4 is still sharp
    """
    sigma = _NOISE_FACTOR * smoothing * estimate_noise(image).sigma
    if not sigma:
        return image.copy()

    def filter_strip(rows: np.ndarray) -> np.ndarray:
        return denoise_nl_means(rows, _PATCH, radius, 0.7 * sigma, sigma=sigma).reshape(rows.shape)

    return preserve_mean(in_strips(filter_strip, image, radius + _PATCH), image)


def nlm_anisotropic(
    image: np.ndarray,
    *,
    radius: Annotated[int, Range(1, 30)] = 10,
    smoothing: Annotated[float, Range(0.1, 5)] = 1.0,
) -> np.ndarray:
    """Non-local means that compares a wide and a tall patch, to find more matches near edges.

    Parameters
    ----------
    image : (depth, lateral) float32
        Display scale, 0 to 1.
    radius : int
        Search half-width in pixels. Larger is smoother and slower.
    smoothing : float
        Multiplies the estimated noise level. Larger is smoother.

    Returns
    -------
    (depth, lateral) float32
        The filtered frame, on the same scale and with the same mean brightness.

    Notes
    -----
    A reconstruction of Aum, Kim and Jeong (2015, Applied Optics 54), whose text and code were
    unavailable. The shape of the two Gaussian kernels, and adding their weights, are our choices.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.filters import nlm_anisotropic
    >>> clean = np.full((48, 48), 0.3, np.float32)
    >>> clean[24:] = 0.7
    >>> noisy = clean + 0.05 * np.random.default_rng(0).standard_normal((48, 48), np.float32)
    >>> smooth = nlm_anisotropic(noisy)
    >>> assert smooth[:16].std() < noisy[:16].std() / 2  # less noise
    >>> assert (smooth[25] - smooth[22]).mean() > 0.3  # and the step of 0.4 is still sharp
    """
    sigma = _NOISE_FACTOR * smoothing * estimate_noise(image).sigma
    if not sigma:
        return image.copy()
    offsets = np.arange(-_KERNEL_RADIUS, _KERNEL_RADIUS + 1)
    kernels = np.exp(-0.5 * (offsets / np.array(_KERNEL_SIGMAS)[:, None]) ** 2)
    kernels = (kernels / kernels.sum(axis=1, keepdims=True)).astype(np.float32)
    padding = radius + _KERNEL_RADIUS

    def filter_strip(rows: np.ndarray) -> np.ndarray:
        padded = np.ascontiguousarray(np.pad(rows, padding, "symmetric"), np.float32)
        return _two_kernel_means(padded, kernels, radius, 2 * sigma**2, (_BANDWIDTH * sigma) ** 2)

    return preserve_mean(in_strips(filter_strip, image, padding), image)


def obnlm(
    image: np.ndarray,
    *,
    radius: Annotated[int, Range(1, 30)] = 7,
    smoothing: Annotated[float, Range(0.1, 5)] = 1.0,
) -> np.ndarray:
    """Blockwise non-local means for noise whose variance grows with brightness.

    Parameters
    ----------
    image : (depth, lateral) float32
        Display scale, 0 to 1.
    radius : int
        Search half-width in pixels. Larger is smoother and slower.
    smoothing : float
        Multiplies the estimated noise level. Larger is smoother.

    Returns
    -------
    (depth, lateral) float32
        The filtered frame, on the same scale and with the same mean brightness.

    Notes
    -----
    After Coupé et al. (2009, IEEE TIP 18): Pearson distance with gamma = 0.5, blocks two pixels
    apart, and candidates screened by their mean. Here the bandwidth follows the noise level, and
    the distance expected of noise alone is subtracted, so that a block does not outweigh its
    matches.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.filters import obnlm
    >>> clean = np.full((48, 48), 0.3, np.float32)
    >>> clean[24:] = 0.7
    >>> noisy = clean + 0.05 * np.random.default_rng(0).standard_normal((48, 48), np.float32)
    >>> smooth = obnlm(noisy)
    >>> assert smooth[:16].std() < noisy[:16].std() / 2  # less noise
    >>> assert (smooth[25] - smooth[22]).mean() > 0.3  # and the step of 0.4 is still sharp
    """
    sigma = _NOISE_FACTOR * smoothing * estimate_noise(image).sigma
    if not sigma:
        return image.copy()
    patches = Patches(_PATCH, radius)
    padded = patches.pad(image + _OFFSET)
    inverse = 1 / padded
    means = ndimage.uniform_filter(padded, _PATCH, origin=-(_PATCH // 2)).ravel()  # by corner
    variance = sigma**2 / (float(image[image > image.min()].mean()) + _OFFSET)

    def estimate(references: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        candidates = patches.candidates(padded, references)
        excess = np.maximum(patches.distances(padded, references, inverse) / variance - 2, 0)
        ratio = means[candidates] / means[references, None]
        similar = (ratio > _MEAN_RATIO) & (ratio < 1 / _MEAN_RATIO) & (excess < 10)
        weights = np.exp(-excess / _BANDWIDTH**2) * similar
        blocks = patches.blend(padded, candidates, weights / weights.sum(axis=1, keepdims=True))
        return references[:, None], blocks, np.ones((len(references), 1), np.float32)

    smooth, _ = patches.aggregate(padded, estimate, stride=2)
    return preserve_mean(smooth - _OFFSET, image)


@lazy_njit(cache=True, nogil=True, fastmath=True)
def _two_kernel_means(
    padded: np.ndarray, kernels: np.ndarray, radius: int, noise_floor: float, bandwidth: float
) -> np.ndarray:
    """Weighted means under the patch kernels outer(k0, k1) and outer(k1, k0)."""
    taps = kernels.shape[1]
    padding = radius + taps // 2
    rows, columns = padded.shape[0] - 2 * padding, padded.shape[1] - 2 * padding
    span = columns + taps - 1
    total, weights = np.zeros((rows, columns), np.float32), np.zeros((rows, columns), np.float32)
    squares = np.empty((rows + taps - 1, span), np.float32)
    line, distance = np.empty(span, np.float32), np.empty(columns, np.float32)
    floor, rate = np.float32(noise_floor), np.float32(1 / (64 * bandwidth))
    for down, across in np.ndindex(2 * radius + 1, 2 * radius + 1):
        for y in range(len(squares)):
            here, there = padded[y + radius, radius:], padded[y + down, across:]
            for x in range(span):
                squares[y, x] = (here[x] - there[x]) ** 2
        for y, k in np.ndindex(rows, 2):
            line[:] = 0
            distance[:] = 0
            for tap in range(taps):
                factor = kernels[k, tap]
                for x in range(span):
                    line[x] += factor * squares[y + tap, x]
            for tap in range(taps):
                factor, shifted = kernels[1 - k, tap], line[tap:]
                for x in range(columns):
                    distance[x] += factor * shifted[x]
            there = padded[y + down + taps // 2, across + taps // 2 :]
            for x in range(columns):
                # (1 - t/64)^64 is within 0.005 of exp(-t) and, unlike it, vectorises.
                weight = min(np.float32(1) - (distance[x] - floor) * rate, np.float32(1))
                weight = max(weight, np.float32(0.5)) ** 64
                total[y, x] += weight * there[x]
                weights[y, x] += weight
    return total / weights
