"""Real scans as maps of tissue to simulate on."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from unspeckle.core.scan import Modality
from unspeckle.simulate.sampling import Shape, log_uniform


def anatomy_map(picture: np.ndarray, modality: Modality) -> np.ndarray:
    """Tissue brightness from 0 to 1, with the scan's own speckle smoothed away.

    Parameters
    ----------
    picture : (depth, lateral) float32
        Display scale, 0 to 1. An OCT scan should be an averaged one.
    """
    from scipy import ndimage
    from skimage.restoration import denoise_tv_chambolle

    sigma, weight = ((0.7, 1.0), 0.12) if modality == "us" else ((0.5, 1.4), 0.01)
    smooth = denoise_tv_chambolle(ndimage.gaussian_filter(picture, sigma), weight=weight)
    lit = smooth[smooth > 0.02]
    if lit.size == 0:
        return np.zeros_like(picture)
    # In OCT the darkest level is the scanner's noise floor, which the simulation adds afresh.
    low = np.quantile(lit, 0.12) if modality == "oct" else 0.0
    high = np.quantile(lit, 0.999)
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
