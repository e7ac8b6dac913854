"""Non-local low-rank despeckling (NLLR)."""

from functools import partial
from typing import Annotated

import numpy as np
from scipy import ndimage

from unspeckle.core.settings import Range
from unspeckle.filters.brightness import preserve_mean
from unspeckle.filters.noise import Noise, estimate_noise
from unspeckle.filters.patches import Patches, polyphase

_PATCH = 7
_GROUP = 31
_STRIDE = 3
_GUIDANCE_SIGMA = 2.0
_FEEDBACK = 0.1  # share of the removed speckle that each later pass starts with
_LATER_NOISE = 0.5  # noise level assumed by later passes, over the first's
_ADMM_STEPS = 2
# The remaining constants are in standard deviations of the noise.
# White noise gives a group singular values up to sqrt(pixels) + sqrt(members).
_SINGULAR_THRESHOLD = 1.15 * (_PATCH + _GROUP**0.5)
_SPARSE_WEIGHT = 0.8
_REFLECTOR = (3.5, 4.0)  # heights over which a bright point goes from speckle to reflector


def nllr(
    image: np.ndarray,
    *,
    radius: Annotated[int, Range(3, 30)] = 10,
    passes: Annotated[int, Range(1, 10)] = 3,
    smoothing: Annotated[float, Range(0.1, 5)] = 1.0,
) -> np.ndarray:
    """Split groups of similar patches into low-rank anatomy and sparse speckle; keep the anatomy.

    Parameters
    ----------
    image : (depth, lateral) float32
        Display scale, 0 to 1.
    radius : int
        Search half-width: in speckle grains on the first pass, then in pixels.
    passes : int
        Times that the picture is matched and recovered. More is smoother and slower.
    smoothing : float
        Multiplies the estimated noise level. Larger is smoother.

    Returns
    -------
    (depth, lateral) float32
        The filtered frame, on the same scale and with the same mean brightness.

    Notes
    -----
    A reconstruction of Zhu, Fu, Brown and Heng (2017, CVPR), whose full text and code were
    unavailable. Our choices: only a group's mean patch is exempt from the weighted nuclear norm;
    the sparse term has a Huber penalty on each element instead of a block norm; the first pass
    samples pixels a grain apart; and point reflectors, which are sparse too, are put back.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.filters import nllr
    >>> clean = np.full((48, 48), 0.3, np.float32)
    >>> clean[24:] = 0.7
    >>> noisy = clean + 0.05 * np.random.default_rng(0).standard_normal((48, 48), np.float32)
    >>> smooth = nllr(noisy)
    >>> assert smooth[:16].std() < noisy[:16].std() / 2  # less noise
    >>> assert (smooth[25] - smooth[22]).mean() > 0.3  # and the step of 0.4 is still sharp
    """
    measured = estimate_noise(image)
    if not measured.sigma:
        return image.copy()
    noise = Noise(smoothing * measured.sigma, measured.grain)
    recover = partial(_recover, patches=Patches(_PATCH, radius))
    smooth = polyphase(partial(recover, sigma=noise.sigma), image, noise.stride)
    for _ in range(passes - 1):
        smooth = recover(smooth + _FEEDBACK * (image - smooth), sigma=_LATER_NOISE * noise.sigma)
    return preserve_mean(smooth + _reflectors(image, smooth, noise), image)


def _recover(image: np.ndarray, patches: Patches, sigma: float) -> np.ndarray:
    """One pass: group, decompose, average."""
    padded = patches.pad(image / sigma)
    # Signed gradients are smoothed before their magnitude is taken, so speckle cancels.
    guidance = ndimage.gaussian_gradient_magnitude(padded, _GUIDANCE_SIGMA)

    def estimate(references: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        distances = patches.distances(padded, references) * patches.distances(guidance, references)
        corners = patches.nearest(padded, references, distances, _GROUP)
        anatomy = _decompose(patches.gather(padded, corners))
        return corners, anatomy, np.ones(corners.shape, np.float32)

    return patches.aggregate(padded, estimate, _STRIDE)[0] * sigma


def _decompose(groups: np.ndarray) -> np.ndarray:
    """D from ADMM, with unit penalty, on: weighted nuclear norm(D) + Huber(E), groups = D + E."""
    from unspeckle.filters.low_rank import low_rank  # loads Numba

    anatomy, _ = low_rank(groups, _SINGULAR_THRESHOLD, True)
    dual = np.zeros_like(groups)
    for _ in range(_ADMM_STEPS - 1):
        rest = groups - anatomy + dual
        # E is the proximal map of ``rest``, and the dual update equals ``rest`` minus E.
        dual = np.clip(rest / 2, -_SPARSE_WEIGHT, _SPARSE_WEIGHT)
        sparse = rest - dual
        anatomy, _ = low_rank(groups - sparse + dual, _SINGULAR_THRESHOLD, True)
    return anatomy


def _reflectors(image: np.ndarray, smooth: np.ndarray, noise: Noise) -> np.ndarray:
    """The brightness that small reflectors (wires, needle tips, calcifications) have lost.

    No other patch resembles theirs, so a low-rank model dims them. They can be told from speckle,
    whose outliers on a log scale are dark.
    """
    depth, lateral = noise.stride
    # Openings along each axis erase what is left of a point, but not a layer.
    surroundings = np.maximum(
        ndimage.grey_opening(smooth, (8 * depth + 1, 1)),
        ndimage.grey_opening(smooth, (1, 8 * lateral + 1)),
    )
    lost = np.maximum(image - smooth, 0)
    # The positive part of Gaussian noise has a mean of 0.4 deviations.
    local_sigma = ndimage.gaussian_filter(lost, (4 * depth, 4 * lateral)) / 0.4
    height = (image - surroundings) / np.maximum(local_sigma, noise.sigma)
    certainty = np.interp(height, _REFLECTOR, (0, 1))
    return lost * ndimage.maximum_filter(certainty, (depth | 1, lateral | 1))
