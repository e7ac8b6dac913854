"""How strong and how coarse the speckle in a picture is."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

_LAGS = (1, 2, 3, 4, 6, 8, 12, 16, 24)
_PLATEAU = 1.12  # differences have levelled off once doubling the lag raises them by less
_TRIMMED = 0.9  # the largest tenth of differences is taken to be anatomy
_TRIMMED_MEAN = 0.6573  # mean of the smallest nine tenths of |z|, for a standard normal z
_SPACING = 1.3  # grains
_ROUNDING = 1e-5  # less than one 16-bit level
_LINES = 128  # lines sampled along each axis


@dataclass(frozen=True)
class Noise:
    """The speckle of one frame.

    Attributes
    ----------
    sigma : standard deviation on the display scale; 0 if there is no speckle to measure.
    grain : (depth, lateral) lag in pixels at which correlation halves; 0.5 for white noise.
    """

    sigma: float
    grain: tuple[float, float]

    @property
    def spacing(self) -> tuple[int, int]:
        """(depth, lateral) distance at which pixels carry nearly independent speckle."""
        depth, lateral = (max(1, round(_SPACING * grain)) for grain in self.grain)
        return depth, lateral


def estimate_noise(image: np.ndarray) -> Noise:
    """Measure speckle from how differences between pixels grow with their distance.

    Parameters
    ----------
    image : (depth, lateral) float32
        Display scale.

    Notes
    -----
    Wavelet estimators read far too low on correlated speckle. Differences instead grow until the
    lag passes the grain, then level off at the noise level. Differencing along both axes cancels
    layers and shadows. Black and exactly flat areas hold no speckle and are left out.
    """
    flat = ndimage.maximum_filter(image, 3) == ndimage.minimum_filter(image, 3)
    blank = ndimage.maximum_filter(flat, 3) | (image == image.min())
    speckle = np.where(blank, np.float32(np.nan), image)
    depth_lag, depth_grain = _plateau(speckle)
    lateral_lag, lateral_grain = _plateau(speckle.T)
    sigma = _spread(_difference(_difference(speckle, depth_lag).T, lateral_lag))
    return Noise(sigma if sigma > _ROUNDING else 0.0, (depth_grain, lateral_grain))


def _difference(values: np.ndarray, lag: int) -> np.ndarray:
    """Differences between rows, scaled to keep the deviation of independent noise."""
    if lag >= len(values):
        return values
    return (values[lag:] - values[:-lag]) * np.float32(0.5**0.5)


def _spread(differences: np.ndarray) -> float:
    """Standard deviation about zero, blind to outliers and NaN.

    A trimmed mean, because a median moves in coarse steps on 8-bit data.
    """
    sizes = np.sort(np.abs(differences[~np.isnan(differences)]))
    kept = sizes[: int(_TRIMMED * len(sizes))]
    return float(kept.mean()) / _TRIMMED_MEAN if len(kept) else 0.0


def _plateau(speckle: np.ndarray) -> tuple[int, float]:
    """Along the first axis: the lag at which differences level off, and the grain."""
    lines = _difference(speckle.T, 4)
    lines = lines[:: max(1, len(lines) // _LINES)].T
    spread = {lag: _spread(_difference(lines, lag)) for lag in _LAGS if 2 * lag < len(lines)}
    growth = {k: spread[2 * k] / spread[k] for k in spread if spread[k] and spread.get(2 * k)}
    if not growth:
        return 1, 0.5
    # Tissue texture can keep differences growing; then the slowest growth is the best guess.
    enough = max(_PLATEAU, 1.03 * min(growth.values()))
    lag = min(k for k in growth if growth[k] <= enough)
    variance = np.maximum.accumulate([0, *spread.values()]) ** 2
    return lag, float(np.interp(spread[lag] ** 2 / 2, variance, [0, *spread]))
