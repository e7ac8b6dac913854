"""How strong and how coarse the speckle in a picture is."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

_LAGS = (1, 2, 3, 4, 6, 8, 12, 16, 24)
_PLATEAU = 1.12  # differences have levelled off once doubling the lag raises them by less
_TRIMMED = 0.9  # the largest tenth of differences is taken to be anatomy
_TRIMMED_MEAN = 0.6573  # mean of the smallest nine tenths of |z|, for a standard normal z
_STRIDE = 1.3  # in speckle grains
_ROUNDING = 1e-5  # less than one 16-bit level
_LINES = 128  # lines sampled along each axis


@dataclass(frozen=True)
class Noise:
    """The strength and size of the speckle in one frame.

    Attributes
    ----------
    sigma : float
        Standard deviation on the display scale; 0 if there is no speckle to measure.
    grain : (float, float)
        Correlation length: the (depth, lateral) lag in pixels at which correlation halves. It is
        0.5 for white noise.

    Examples
    --------
    >>> from unspeckle.filters import Noise
    >>> Noise(sigma=0.1, grain=(1.5, 3.0)).stride
    (2, 4)
    """

    sigma: float
    grain: tuple[float, float]

    @property
    def stride(self) -> tuple[int, int]:
        """(depth, lateral) distance at which pixels carry nearly independent speckle."""
        depth, lateral = (max(1, round(_STRIDE * grain)) for grain in self.grain)
        return depth, lateral


def estimate_noise(image: np.ndarray) -> Noise:
    """Measure speckle from its variogram: how differences between pixels grow with distance.

    Parameters
    ----------
    image : (depth, lateral) float32
        Display scale.

    Returns
    -------
    Noise
        The speckle's standard deviation and correlation length.

    Notes
    -----
    Wavelet estimators read far too low on correlated speckle. Differences instead grow until the
    lag passes the grain, then level off at the noise level. Differencing along both axes cancels
    layers and shadows. Black and exactly flat areas hold no speckle and are left out.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.filters import estimate_noise
    >>> noisy = np.random.default_rng(0).normal(0.5, 0.1, (128, 128)).astype(np.float32)
    >>> noise = estimate_noise(noisy)
    >>> round(noise.sigma, 2), noise.stride
    (0.1, (1, 1))
    """
    flat = ndimage.maximum_filter(image, 3) == ndimage.minimum_filter(image, 3)
    blank = ndimage.maximum_filter(flat, 3) | (image == image.min())
    speckle = np.where(blank, np.float32(np.nan), image)
    depth_lag, depth_grain = _plateau(speckle)
    lateral_lag, lateral_grain = _plateau(speckle.T)
    sigma = _robust_std(_difference(_difference(speckle, depth_lag).T, lateral_lag))
    return Noise(sigma if sigma > _ROUNDING else 0.0, (depth_grain, lateral_grain))


def _difference(values: np.ndarray, lag: int) -> np.ndarray:
    """Differences between rows, scaled to keep the deviation of independent noise."""
    if lag >= len(values):
        return values
    return (values[lag:] - values[:-lag]) * np.float32(0.5**0.5)


def _robust_std(differences: np.ndarray) -> float:
    """Standard deviation about zero, ignoring outliers and NaN.

    A trimmed mean, because a median moves in coarse steps on 8-bit data.
    """
    sizes = np.sort(np.abs(differences[~np.isnan(differences)]))
    kept = sizes[: int(_TRIMMED * len(sizes))]
    return float(kept.mean()) / _TRIMMED_MEAN if len(kept) else 0.0


def _plateau(speckle: np.ndarray) -> tuple[int, float]:
    """Along the first axis: the lag at which differences level off, and the grain."""
    lines = _difference(speckle.T, 4)
    lines = lines[:: max(1, len(lines) // _LINES)].T
    std = {lag: _robust_std(_difference(lines, lag)) for lag in _LAGS if 2 * lag < len(lines)}
    growth = {k: std[2 * k] / std[k] for k in std if std[k] and std.get(2 * k)}
    if not growth:
        return 1, 0.5
    # Tissue texture can keep differences growing; then the slowest growth is the best guess.
    enough = max(_PLATEAU, 1.03 * min(growth.values()))
    lag = min(k for k in growth if growth[k] <= enough)
    variance = np.maximum.accumulate([0, *std.values()]) ** 2
    return lag, float(np.interp(std[lag] ** 2 / 2, variance, [0, *std]))
