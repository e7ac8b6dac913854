"""A filter on every core. The bands, and so the result, are the same for any number of cores."""

from collections.abc import Callable

import numpy as np

from unspeckle.core.threads import in_threads

_BAND_ROWS = 128


def in_bands(
    function: Callable[[np.ndarray], np.ndarray], image: np.ndarray, reach: int
) -> np.ndarray:
    """Apply to bands of rows a filter whose output depends on pixels up to ``reach`` rows away."""

    def band(top: int) -> np.ndarray:
        above = min(top, reach)
        return function(image[top - above : top + _BAND_ROWS + reach])[above : above + _BAND_ROWS]

    return np.concatenate(list(in_threads(band, range(0, len(image), _BAND_ROWS))))
