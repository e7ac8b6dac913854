"""Filtering strips of rows in parallel. The result is the same for any number of cores."""

from collections.abc import Callable

import numpy as np

from unspeckle.core.threads import in_threads

_STRIP_ROWS = 128


def in_strips(
    function: Callable[[np.ndarray], np.ndarray], image: np.ndarray, radius: int
) -> np.ndarray:
    """Apply, in strips of rows, a filter that depends on pixels up to ``radius`` rows away."""

    def strip(top: int) -> np.ndarray:
        above = min(top, radius)
        return function(image[top - above : top + _STRIP_ROWS + radius])[
            above : above + _STRIP_ROWS
        ]

    return np.concatenate(list(in_threads(strip, range(0, len(image), _STRIP_ROWS))))
