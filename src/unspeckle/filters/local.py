"""The filters of Lee, Kuan and Frost, which smooth by the contrast within a small window.

All three assume multiplicative speckle, so they work on the exponential of the picture.
"""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from scipy import ndimage

from unspeckle.core.settings import Range
from unspeckle.filters.brightness import preserve_mean
from unspeckle.filters.noise import estimate_noise
from unspeckle.filters.strips import in_strips

_NEPERS = 3.0  # natural-log units of amplitude between black and white
_NOISE_FACTOR = 1.2  # a window of pure speckle often has more contrast than the average one
_DAMPING = 0.35  # per pixel, where the contrast is that of speckle

# (amplitude, window mean, Ci² / Cu², Cu²) -> filtered amplitude. Ci and Cu are the coefficients
# of variation of the window and of speckle alone.
Rule = Callable[[np.ndarray, np.ndarray, np.ndarray, float], np.ndarray]


def lee(
    image: np.ndarray,
    *,
    radius: Annotated[int, Range(1, 15)] = 4,
    smoothing: Annotated[float, Range(0.1, 5)] = 1.0,
) -> np.ndarray:
    """Move each pixel to its window's mean where contrast is no higher than speckle predicts.

    Parameters
    ----------
    image : (depth, lateral) float32
        Display scale, 0 to 1.
    radius : int
        Window half-width in pixels. Larger is smoother.
    smoothing : float
        Multiplies the estimated noise level. Larger is smoother.

    Returns
    -------
    (depth, lateral) float32
        The filtered frame, on the same scale and with the same mean brightness.

    Notes
    -----
    After Lee (1980, IEEE TPAMI 2), with the noise level estimated from the image.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.filters import lee
    >>> clean = np.full((48, 48), 0.3, np.float32)
    >>> clean[24:] = 0.7
    >>> noisy = clean + 0.05 * np.random.default_rng(0).standard_normal((48, 48), np.float32)
    >>> smooth = lee(noisy)
    >>> assert smooth[:16].std() < noisy[:16].std() / 2  # less noise
    >>> assert (smooth[25] - smooth[22]).mean() > 0.3  # and the step of 0.4 is still sharp
    """

    def rule(amplitude: np.ndarray, mean: np.ndarray, excess: np.ndarray, _: float) -> np.ndarray:
        return mean + (amplitude - mean) * (1 - 1 / np.maximum(excess, 1))

    return _by_local_contrast(rule, image, radius, smoothing)


def kuan(
    image: np.ndarray,
    *,
    radius: Annotated[int, Range(1, 15)] = 4,
    smoothing: Annotated[float, Range(0.1, 5)] = 1.0,
) -> np.ndarray:
    """Lee's filter without its linear approximation, which smooths a little more at edges.

    Parameters
    ----------
    image : (depth, lateral) float32
        Display scale, 0 to 1.
    radius : int
        Window half-width in pixels. Larger is smoother.
    smoothing : float
        Multiplies the estimated noise level. Larger is smoother.

    Returns
    -------
    (depth, lateral) float32
        The filtered frame, on the same scale and with the same mean brightness.

    Notes
    -----
    After Kuan et al. (1985, IEEE TPAMI 7), with the noise level estimated from the image.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.filters import kuan
    >>> clean = np.full((48, 48), 0.3, np.float32)
    >>> clean[24:] = 0.7
    >>> noisy = clean + 0.05 * np.random.default_rng(0).standard_normal((48, 48), np.float32)
    >>> smooth = kuan(noisy)
    >>> assert smooth[:16].std() < noisy[:16].std() / 2  # less noise
    >>> assert (smooth[25] - smooth[22]).mean() > 0.3  # and the step of 0.4 is still sharp
    """

    def rule(amplitude: np.ndarray, mean: np.ndarray, excess: np.ndarray, cu2: float) -> np.ndarray:
        return mean + (amplitude - mean) * (1 - 1 / np.maximum(excess, 1)) / (1 + cu2)

    return _by_local_contrast(rule, image, radius, smoothing)


def frost(
    image: np.ndarray,
    *,
    radius: Annotated[int, Range(1, 15)] = 4,
    smoothing: Annotated[float, Range(0.1, 5)] = 1.0,
) -> np.ndarray:
    """Average with weights that fall with distance, faster where contrast is high.

    Parameters
    ----------
    image : (depth, lateral) float32
        Display scale, 0 to 1.
    radius : int
        Window half-width in pixels. Larger is smoother.
    smoothing : float
        Multiplies the estimated noise level. Larger is smoother.

    Returns
    -------
    (depth, lateral) float32
        The filtered frame, on the same scale and with the same mean brightness.

    Notes
    -----
    After Frost et al. (1982, IEEE TPAMI 4). Their damping factor is set from the noise level.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.filters import frost
    >>> clean = np.full((48, 48), 0.3, np.float32)
    >>> clean[24:] = 0.7
    >>> noisy = clean + 0.05 * np.random.default_rng(0).standard_normal((48, 48), np.float32)
    >>> smooth = frost(noisy)
    >>> assert smooth[:16].std() < noisy[:16].std() / 2  # less noise
    >>> assert (smooth[25] - smooth[22]).mean() > 0.3  # and the step of 0.4 is still sharp
    """
    rows, columns = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    distance = np.hypot(rows, columns)

    def rule(amplitude: np.ndarray, _: np.ndarray, excess: np.ndarray, __: float) -> np.ndarray:
        total, weights = np.zeros_like(amplitude), np.zeros_like(amplitude)
        for length in np.unique(distance):
            ring = distance == length
            weight = np.exp(-_DAMPING * length * excess)
            total += weight * ndimage.correlate(amplitude, ring)
            weights += weight * ring.sum()
        return total / weights

    return _by_local_contrast(rule, image, radius, smoothing)


def _by_local_contrast(rule: Rule, image: np.ndarray, radius: int, smoothing: float) -> np.ndarray:
    sigma = estimate_noise(image).sigma
    if not sigma:
        return image.copy()
    cu2 = (_NOISE_FACTOR * smoothing * _NEPERS * sigma) ** 2

    def filter_strip(rows: np.ndarray) -> np.ndarray:
        amplitude = np.exp(_NEPERS * rows.astype(float))
        mean = ndimage.uniform_filter(amplitude, 2 * radius + 1)
        ci2 = ndimage.uniform_filter(amplitude**2, 2 * radius + 1) / mean**2 - 1
        return np.log(rule(amplitude, mean, np.maximum(ci2, 0) / cu2, cu2)) / _NEPERS

    return preserve_mean(in_strips(filter_strip, image, radius), image)
