"""Speckle-reducing anisotropic diffusion."""

from functools import partial
from typing import Annotated

import numpy as np

from unspeckle.core.settings import Range
from unspeckle.filters.brightness import preserve_mean
from unspeckle.filters.jit import lazy_njit
from unspeckle.filters.noise import estimate_noise
from unspeckle.filters.strips import in_strips

_TIME_STEP = 0.5  # the explicit scheme is stable up to 1
_STEPS_PER_ROUND = 10  # strips exchange their borders between rounds
_NOISE_FACTOR = 1.7  # q0 at the start, in noise deviations, for a grain of one pixel


def srad(
    image: np.ndarray,
    *,
    steps: Annotated[int, Range(1, 1000)] = 100,
    smoothing: Annotated[float, Range(0.1, 5)] = 1.0,
) -> np.ndarray:
    """Diffuse brightness between neighbours, except across edges stronger than the speckle.

    Parameters
    ----------
    image : (depth, lateral) float32
        Display scale, 0 to 1.
    steps : int
        Diffusion steps. More is smoother.
    smoothing : float
        Multiplies the estimated noise level. Larger is smoother.

    Returns
    -------
    (depth, lateral) float32
        The filtered frame, on the same scale and with the same mean brightness.

    Notes
    -----
    After Yu and Acton (2002, IEEE TIP 11), on the exponential of the picture. They measure the
    speckle scale q0 in a region that the user draws; here it starts at the estimated noise level
    and falls as diffusion averages more grains together.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.filters import srad
    >>> clean = np.full((48, 48), 0.3, np.float32)
    >>> clean[24:] = 0.7
    >>> noisy = clean + 0.05 * np.random.default_rng(0).standard_normal((48, 48), np.float32)
    >>> smooth = srad(noisy)
    >>> assert smooth[:16].std() < noisy[:16].std() / 2  # less noise
    >>> assert (smooth[25] - smooth[22]).mean() > 0.3  # and the step of 0.4 is still sharp
    """
    noise = estimate_noise(image)
    if not noise.sigma:
        return image.copy()
    # Diffusion for a time t is a Gaussian blur of variance t / 2. As it widens the grain, both
    # speckle's deviation and the share of it seen between neighbours fall with the grain's width.
    grain_area = noise.grain[0] * noise.grain[1] + _TIME_STEP / 2 * np.arange(steps)
    q0 = _NOISE_FACTOR * smoothing * noise.sigma * np.sqrt(grain_area[0]) / grain_area
    amplitude = np.exp(image, dtype=float, order="C")
    for start in range(0, steps, _STEPS_PER_ROUND):
        diffuse = partial(_diffuse, scales=q0[start : start + _STEPS_PER_ROUND] ** 2)
        amplitude = in_strips(diffuse, amplitude, 2 * _STEPS_PER_ROUND)
    return preserve_mean(np.log(amplitude), image)


@lazy_njit(cache=True, nogil=True, error_model="numpy")
def _diffuse(amplitude: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """One step for each q0² in ``scales``, with no flow through the border."""
    rows, columns = amplitude.shape
    now, after, conductance = amplitude.copy(), amplitude.copy(), amplitude.copy()
    for scale in scales:
        for y in range(rows):
            up, down = max(y - 1, 0), min(y + 1, rows - 1)
            for x in range(columns):
                left, right = max(x - 1, 0), min(x + 1, columns - 1)
                centre = now[y, x]
                north, south = now[up, x] - centre, now[down, x] - centre
                west, east = now[y, left] - centre, now[y, right] - centre
                gradient = north**2 + south**2 + west**2 + east**2
                laplacian = north + south + west + east
                q2 = (gradient / 2 - laplacian**2 / 16) / (centre + laplacian / 4) ** 2
                conductance[y, x] = min(scale * (1 + scale) / (q2 + scale**2), 1.0)
        for y in range(rows):
            up, down = max(y - 1, 0), min(y + 1, rows - 1)
            for x in range(columns):
                left, right = max(x - 1, 0), min(x + 1, columns - 1)
                centre = now[y, x]
                flow = (
                    conductance[y, x] * (now[up, x] + now[y, left] - 2 * centre)
                    + conductance[down, x] * (now[down, x] - centre)
                    + conductance[y, right] * (now[y, right] - centre)
                )
                after[y, x] = centre + _TIME_STEP / 4 * flow
        now, after = after, now
    return now
