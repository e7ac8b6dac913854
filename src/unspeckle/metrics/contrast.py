"""Contrast and smoothness within regions. Blur alone improves nearly all of these.

A region is a ``Region`` or a boolean mask of the image's shape.
"""

import numpy as np

from unspeckle.core.errors import InputError
from unspeckle.metrics.regions import Region
from unspeckle.metrics.values import decibels, frame, pair, positive, ratio, size

Area = Region | np.ndarray


def cnr(image: np.ndarray, signal: Area, background: Area) -> float:
    """Contrast-to-noise ratio: |difference of means| / sqrt(sum of variances).

    This is the ratio of Huh, Khan and Ye. Zhou et al. report 10 log10 of it.
    """
    inside, outside = _samples(image, signal, background)
    contrast = abs(inside.mean() - outside.mean())
    return ratio(contrast, np.sqrt(_variance(inside) + _variance(outside)))


def gcnr(image: np.ndarray, signal: Area, background: Area, *, bins: int = 256) -> float:
    """Generalised CNR: 1 minus the overlap of the regions' histograms, from 0 to 1.

    The bins span both regions' values. Few pixels per bin inflate the result, so compare only
    figures from the same regions and ``bins``.
    """
    if bins < 2:
        raise InputError(f"gCNR needs at least 2 bins, not {bins}.")
    samples = _samples(image, signal, background)
    edges = np.histogram_bin_edges(np.concatenate(samples), bins)
    inside, outside = (np.histogram(values, edges)[0] / len(values) for values in samples)
    return max(0.0, float(1 - np.minimum(inside, outside).sum()))


def cr(image: np.ndarray, signal: Area, background: Area, *, db_per_level: float = 1.0) -> float:
    """Contrast ratio in dB: |difference of means| of a log-compressed picture.

    ``db_per_level`` is the dB in one unit of ``image``: 60 / 255 for 8 bits that show 60 dB.
    """
    inside, outside = _samples(image, signal, background)
    return float(abs(inside.mean() - outside.mean())) * positive("db_per_level", db_per_level)


def snr(image: np.ndarray, signal: Area, background: Area) -> float:
    """The SNR of Zhou et al. in dB: 10 log10 of the signal's variance over the background's.

    It rewards noise left in the signal region, and is infinite if the background is flat.
    """
    inside, outside = _samples(image, signal, background)
    return decibels(ratio(_variance(inside), _variance(outside)))


def enl(image: np.ndarray, region: Area) -> float:
    """Equivalent number of looks: mean² / variance of a homogeneous region.

    It counts looks only on linear intensity; on other scales it is just a smoothness.
    """
    (values,) = _samples(image, region)
    return ratio(values.mean() ** 2, _variance(values))


def ssi(image: np.ndarray, raw: np.ndarray, region: Area) -> float:
    """Speckle suppression index: deviation over mean, relative to ``raw``. Lower is smoother.

    Zhou et al. print the reciprocal, but their tables follow this definition.
    """
    (after,), (before,) = (_samples(each, region) for each in pair(image, raw, "raw image"))
    return ratio(_variance(after) ** 0.5 * before.mean(), _variance(before) ** 0.5 * after.mean())


def _variance(values: np.ndarray) -> float:
    """Exactly zero for equal values, whose mean may otherwise carry a rounding error."""
    return float(np.var(values - values[0]))


def _samples(image: np.ndarray, *areas: Area) -> list[np.ndarray]:
    image = frame(image)
    masks = [a.mask(image.shape) if isinstance(a, Region) else np.asarray(a) for a in areas]
    for mask in masks:
        if mask.dtype != bool or mask.shape != image.shape:
            raise InputError(
                f"a region must be a Region or a {size(image.shape)} boolean mask, "
                f"not {mask.dtype} of shape {mask.shape}."
            )
        if not mask.any():
            raise InputError("a region's mask selects no pixels; mark at least one.")
    return [image[mask] for mask in masks]
