"""Real scans as maps of tissue to simulate on."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from unspeckle.core.scan import Modality
from unspeckle.simulate.sampling import Shape, log_uniform


def anatomy_map(picture: np.ndarray, modality: Modality) -> np.ndarray:
    """Turn a real scan into a map of tissue for ``simulate``, by smoothing its speckle away.

    Parameters
    ----------
    picture : (depth, lateral) float32
        Display scale, 0 to 1. An OCT scan should be an averaged one.
    modality : {"us", "oct"}
        The kind of scan.

    Returns
    -------
    (depth, lateral) float32
        Brightness on a log scale, from 0 to about 1, as in ``Tissue``.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.simulate import anatomy_map
    >>> scan = np.random.default_rng(0).normal(0.5, 0.1, (64, 64)).astype(np.float32)
    >>> tissue = anatomy_map(scan, "us")
    >>> assert tissue.std() / tissue.mean() < 0.2 * scan.std() / scan.mean()
    """
    from scipy import ndimage
    from skimage.restoration import denoise_tv_chambolle

    sigma, weight = ((0.7, 1.0), 0.12) if modality == "us" else ((0.5, 1.4), 0.01)
    smooth = denoise_tv_chambolle(ndimage.gaussian_filter(picture, sigma), weight=weight)
    foreground = smooth[smooth > 0.02]
    if foreground.size == 0:
        return np.zeros_like(picture)
    # In OCT the darkest level is the scanner's noise floor, which the simulation adds afresh.
    low = np.quantile(foreground, 0.12) if modality == "oct" else 0.0
    high = np.quantile(foreground, 0.999)
    return np.clip((smooth - low) / max(high - low, 0.05), 0, 1.1).astype(np.float32)


def anatomy_patch(
    rng: np.random.Generator, anatomy: Sequence[np.ndarray], shape: Shape, modality: Modality
) -> np.ndarray:
    """A rescaled patch of one map, more often from where there is tissue."""
    source = anatomy[int(rng.integers(len(anatomy)))]
    stretch = (0.6, 1.4) if modality == "us" else (0.85, 2.4)  # raw OCT is sampled densely across
    zoom = log_uniform(rng, 0.6, 1.3) * np.array([1, log_uniform(rng, *stretch)])
    size = np.minimum(np.array(shape) / zoom, source.shape)
    spots = rng.integers(0, source.shape, (16, 2))
    weights = source[spots[:, 0], spots[:, 1]].astype(float) + 0.02
    centre = spots[rng.choice(len(spots), p=weights / weights.sum())]
    corner = np.clip(centre - size * rng.uniform(0.2, 0.8, 2), 0, source.shape - size)
    (top, left), (bottom, right) = corner, np.minimum(corner + size, source.shape)
    patch = Image.fromarray(source).resize(
        shape[::-1], Image.Resampling.BICUBIC, (left, top, right, bottom)
    )
    return np.maximum(np.array(patch), 0) ** log_uniform(rng, 0.6, 1.15)
