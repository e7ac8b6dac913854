"""Correcting the bias in mean brightness that nonlinear smoothing causes."""

import numpy as np
from scipy import ndimage

_BLANK = 9  # side of a square of pure black too large to be clipped speckle


def preserve_mean(smooth: np.ndarray, image: np.ndarray) -> np.ndarray:
    """``smooth`` as float32, with the mean of ``image`` and within its range of values.

    Log-compressed speckle has a long dark tail, which edge-preserving filters discount. The bias
    is corrected in proportion to the speckle removed nearby. Black areas, such as the surround
    of a sector, stay black.
    """
    low, high = image.min(), image.max()
    smooth = np.clip(smooth, low, high).astype(np.float32, copy=False)
    smooth[ndimage.grey_closing(image, _BLANK) == low] = low
    removed = image - smooth
    share = ndimage.gaussian_filter(np.abs(removed), 3) * (smooth > low)
    if share.any():
        smooth += share * np.float32(removed.sum(dtype=float) / share.sum(dtype=float))
    return np.clip(smooth, low, high, out=smooth)
