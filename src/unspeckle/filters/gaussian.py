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

    Returns
    -------
    (depth, lateral) float32
        The blurred frame, on the same scale.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.filters import gaussian
    >>> clean = np.full((48, 48), 0.3, np.float32)
    >>> clean[24:] = 0.7
    >>> noisy = clean + 0.05 * np.random.default_rng(0).standard_normal((48, 48), np.float32)
    >>> smooth = gaussian(noisy, sigma=2)
    >>> assert smooth[:16].std() < noisy[:16].std() / 2  # less noise
    >>> assert (smooth[24] - smooth[23]).mean() < 0.1  # but the step of 0.4 is blurred
    """
    return ndimage.gaussian_filter(image, sigma, output=np.float32)
