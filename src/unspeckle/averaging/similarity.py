"""Whether two registered frames show the same tissue, allowing for their different speckle."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from unspeckle.filters.noise import estimate_noise

_COARSE = 6  # the band's coarse scale over its fine one
_WIDENINGS = (1, 1.4, 2, 2.8)
_SECTIONS = 4
_SPECKLE_SHARE = 0.3  # the most of a band's variance that may be put down to speckle
_NOISE_FACTOR = 1.6  # the estimate omits speckle's dark tail, and the worst section has most
_MIN_OVERLAP = 0.5


@dataclass(frozen=True)
class BandPass:
    """A band-pass filter that removes both speckle and slow changes of illumination."""

    fine: tuple[float, float]
    speckle: float
    """The variance that one frame's speckle leaves in the band."""

    @classmethod
    def fit(cls, picture: np.ndarray) -> "BandPass":
        """The finest band in which the picture's tissue stands well clear of its speckle."""
        noise = estimate_noise(picture)
        for widening in _WIDENINGS:
            depth, lateral = widening * np.maximum(1.5 * np.array(noise.grain), (1.5, 2.5))
            band_pass = cls(
                (depth, lateral), noise.sigma**2 * _variance_gain(noise.grain, (depth, lateral))
            )
            if band_pass.speckle <= _SPECKLE_SHARE / 2 * band_pass.of(picture).var():
                break
        return band_pass

    def of(self, picture: np.ndarray) -> np.ndarray:
        smooth = ndimage.gaussian_filter(picture, self.fine)
        # Two box filters stand in for the wide Gaussian, at a cost that is the same at any width.
        box = [2 * round(_COARSE * 1.2 * sigma) + 1 for sigma in self.fine]
        return smooth - ndimage.uniform_filter(ndimage.uniform_filter(picture, box), box)

    def match(self, reference: np.ndarray, moved: np.ndarray) -> float:
        """Similarity of two band-passed frames, corrected for their speckle, from 0 to 1.

        It is taken in the worst of several sections across the picture, so that a blink or a
        saccade during part of a frame counts in full. NaN marks where ``moved`` has no pixels.
        """
        both = ~np.isnan(moved)
        if both.mean() < _MIN_OVERLAP:
            return 0.0
        total = float(np.mean(reference[both] ** 2 + moved[both] ** 2))
        if total < 1e-12:
            return 0.0
        speckle = min(2 * _NOISE_FACTOR * self.speckle, _SPECKLE_SHARE * total)
        differences = (reference - moved).T[both.T] ** 2
        worst = max(section.mean() for section in np.array_split(differences, _SECTIONS))
        return float(np.clip((total - worst) / (total - speckle), 0, 1))


def _variance_gain(grain: tuple[float, float], fine: tuple[float, float]) -> float:
    """The share of the speckle's variance that a band passes."""
    variance = np.square(grain) / np.log(4)  # of a Gaussian correlation that halves at the grain

    def covariance(first: float, second: float) -> float:
        return float(
            np.sqrt(variance / (variance + (first**2 + second**2) * np.square(fine))).prod()
        )

    return covariance(1, 1) - 2 * covariance(1, _COARSE) + covariance(_COARSE, _COARSE)
