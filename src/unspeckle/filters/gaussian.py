"""Plain blur: the control that every other method must beat on detail."""

from typing import Annotated

import numpy as np
from scipy import ndimage

from unspeckle.core.settings import Range


def gaussian(image: np.ndarray, *, sigma: Annotated[float, Range(0.1, 20)] = 2.0) -> np.ndarray:
    """Blur speckle and anatomy alike.

    Parameters
    ----------
    image : (depth, lateral) float32
        Display scale, 0 to 1.
    sigma : float
        Standard deviation of the kernel in pixels. Larger is smoother.
    """
    return ndimage.gaussian_filter(image, sigma, output=np.float32)
