"""Sparsifying transform learning with low-rank patch groups (STROLLR)."""

from functools import partial
from typing import Annotated

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from unspeckle.core.settings import Range
from unspeckle.filters.brightness import preserve_mean
from unspeckle.filters.noise import estimate_noise
from unspeckle.filters.patches import Patches, polyphase

_PATCH = 8
_GROUP = 320
_STRIDE = 5
_SPARSE_THRESHOLD = 2.5  # noise deviations
_RANK_THRESHOLD = 1.5  # noise deviations
_LOW_RANK_WEIGHT = 0.01 * 255  # per noise deviation; the authors' scale is 0 to 255
_LEARNING_STEPS = 40
_LEARNING_PATCHES = 4096
_NOISE_FACTOR = 1.4  # the thresholds suit Gaussian noise; speckle has heavier tails


def strollr(
    image: np.ndarray,
    *,
    radius: Annotated[int, Range(9, 30)] = 14,
    smoothing: Annotated[float, Range(0.1, 5)] = 1.0,
) -> np.ndarray:
    """Combine sparse codes under a learned transform with low-rank groups of similar patches.

    Parameters
    ----------
    image : (depth, lateral) float32
        Display scale, 0 to 1.
    radius : int
        Search half-width, in speckle grains. Larger finds closer matches and is slower.
    smoothing : float
        Multiplies the estimated noise level. Larger is smoother.

    Returns
    -------
    (depth, lateral) float32
        The filtered frame, on the same scale and with the same mean brightness.

    Notes
    -----
    After Wen, Li and Bresler (2017, ICASSP), who assume white noise of known level. Here the level
    is estimated, and patches sample pixels a grain apart. For speed, the transform is learned on
    a subset of patches, groups are formed on a grid, and their estimates are averaged into a
    picture before it is combined with the sparse estimate. The fidelity term, weighted 1e-6, is
    left out.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.filters import strollr
    >>> clean = np.full((48, 48), 0.3, np.float32)
    >>> clean[24:] = 0.7
    >>> noisy = clean + 0.05 * np.random.default_rng(0).standard_normal((48, 48), np.float32)
    >>> smooth = strollr(noisy)
    >>> assert smooth[:16].std() < noisy[:16].std() / 2  # less noise
    >>> assert (smooth[25] - smooth[22]).mean() > 0.3  # and the step of 0.4 is still sharp
    """
    noise = estimate_noise(image)
    if not noise.sigma:
        return image.copy()
    sigma = _NOISE_FACTOR * smoothing * noise.sigma
    transform = learn_transform(image[:: noise.stride[0], :: noise.stride[1]], sigma)
    restore = partial(_restore, transform=transform, sigma=sigma, radius=radius)
    smooth = polyphase(restore, image, noise.stride)
    # The polyphase components differ slightly, which would show as a fine grid pattern.
    blur = [0.35 * step if step > 1 else 0 for step in noise.stride]
    return preserve_mean(ndimage.gaussian_filter(smooth, blur), image)


def learn_transform(image: np.ndarray, sigma: float) -> np.ndarray:
    """The unitary matrix, one atom a row, under which the patches of ``image`` are sparse."""
    windows = sliding_window_view(Patches(_PATCH, 0).pad(image), (_PATCH, _PATCH))
    step = int(np.ceil(np.sqrt(image.size / _LEARNING_PATCHES)))
    samples = windows[::step, ::step].reshape(-1, _PATCH**2)
    cosines = fft.dct(np.eye(_PATCH, dtype=np.float32), axis=0, norm="ortho")
    transform = np.kron(cosines, cosines)
    for _ in range(_LEARNING_STEPS):
        # Atoms that no patch uses are undetermined; a small proximal term keeps them in place.
        covariance = _sparse_codes(samples, transform, sigma).T @ samples + sigma**2 * transform
        left, _, right = np.linalg.svd(covariance)
        transform = left @ right
    return transform


def _sparse_codes(patches: np.ndarray, transform: np.ndarray, sigma: float) -> np.ndarray:
    """Hard-thresholded codes of (patches, pixels); each keeps at least its largest coefficient."""
    codes = patches @ transform.T
    sizes = np.abs(codes)
    return codes * (
        sizes >= np.minimum(sizes.max(axis=1, keepdims=True), _SPARSE_THRESHOLD * sigma)
    )


def _restore(image: np.ndarray, transform: np.ndarray, sigma: float, radius: int) -> np.ndarray:
    from unspeckle.filters.low_rank import low_rank  # loads Numba

    search, single = Patches(_PATCH, radius), Patches(_PATCH, 0)
    padded = search.pad(image)

    def group_estimate(references: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        corners = search.nearest(padded, references, search.distances(padded, references), _GROUP)
        threshold = _RANK_THRESHOLD * sigma * _GROUP**0.5
        groups, ranks = low_rank(search.gather(padded, corners), threshold, False)
        weights = np.repeat(1 / np.maximum(ranks, 1)[:, None], _GROUP, axis=1)
        return corners, groups, weights.astype(np.float32)

    grouped, support = search.aggregate(padded, group_estimate, _STRIDE)
    # Per patch: the sum of 1 / rank over its groups, had every patch been a reference.
    support *= _STRIDE**2 / _PATCH**2
    raw, grouped, support = map(single.pad, (image, grouped, support))

    def joint_estimate(references: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        corners = references[:, None]
        noisy, low, coverage = (single.gather(a, corners)[:, 0] for a in (raw, grouped, support))
        codes = _sparse_codes(noisy, transform, sigma)
        used = np.maximum(np.count_nonzero(codes, axis=1, keepdims=True), 1).astype(np.float32)
        low_rank_weight = _LOW_RANK_WEIGHT * sigma * used * coverage.mean(axis=1, keepdims=True)
        return (
            corners,
            ((codes @ transform + low_rank_weight * low) / (1 + low_rank_weight))[:, None],
            1 / used,
        )

    return single.aggregate(raw, joint_estimate, stride=1)[0]
