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

    Parameters
    ----------
    image : (depth, lateral)
        Any scale, usually log-compressed. The result depends on the scale, but not on its unit.
    signal, background : Region or (depth, lateral) bool
        The two regions to compare.

    Returns
    -------
    float
        A plain ratio; higher is better. Infinite or NaN if both regions are flat.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.metrics import Region, cnr
    >>> image = np.array([[7, 13], [0, 8]])  # means 10 and 4, deviations 3 and 4
    >>> cnr(image, Region(0, 0, 1, 2), Region(1, 0, 1, 2))
    1.2
    """
    inside, outside = _samples(image, signal, background)
    contrast = abs(inside.mean() - outside.mean())
    return ratio(contrast, np.sqrt(_variance(inside) + _variance(outside)))


def gcnr(image: np.ndarray, signal: Area, background: Area, *, bins: int = 256) -> float:
    """Generalised CNR: 1 minus the overlap of the regions' histograms.

    Few pixels per bin inflate the result, so compare only scores from the same regions and
    ``bins``.

    Parameters
    ----------
    image : (depth, lateral)
        Any scale.
    signal, background : Region or (depth, lateral) bool
        The two regions to compare.
    bins : int
        Number of histogram bins, which span the values of both regions.

    Returns
    -------
    float
        From 0 (the same distribution) to 1 (fully separable).

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.metrics import Region, gcnr
    >>> image = np.array([[1, 2, 3, 4], [3, 4, 5, 6]])  # the rows share half their values
    >>> gcnr(image, Region(0, 0, 1, 4), Region(1, 0, 1, 4))
    0.5
    """
    if bins < 2:
        raise InputError(f"gCNR needs at least 2 bins, not {bins}.")
    samples = _samples(image, signal, background)
    edges = np.histogram_bin_edges(np.concatenate(samples), bins)
    inside, outside = (np.histogram(values, edges)[0] / len(values) for values in samples)
    return max(0.0, float(1 - np.minimum(inside, outside).sum()))


def cr(image: np.ndarray, signal: Area, background: Area, *, db_per_level: float = 1.0) -> float:
    """Contrast ratio: |difference of means| of a log-compressed picture.

    Parameters
    ----------
    image : (depth, lateral)
        Log-compressed.
    signal, background : Region or (depth, lateral) bool
        The two regions to compare.
    db_per_level : float
        The dB in one unit of ``image``: 60 / 255 for 8 bits that show 60 dB.

    Returns
    -------
    float
        In dB.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.metrics import Region, cr
    >>> image = np.array([[185, 185], [100, 100]], np.uint8)
    >>> cr(image, Region(0, 0, 1, 2), Region(1, 0, 1, 2), db_per_level=60 / 255)
    20.0
    """
    inside, outside = _samples(image, signal, background)
    return float(abs(inside.mean() - outside.mean())) * positive("db_per_level", db_per_level)


def snr(image: np.ndarray, signal: Area, background: Area) -> float:
    """The SNR of Zhou et al.: 10 log10 of the signal's variance over the background's.

    It rewards noise left in the signal region.

    Parameters
    ----------
    image : (depth, lateral)
        Any scale, usually log-compressed.
    signal, background : Region or (depth, lateral) bool
        The two regions to compare.

    Returns
    -------
    float
        In dB. Infinite if only the background is flat.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.metrics import Region, snr
    >>> image = np.array([[90, 110], [9, 11]])  # variances 100 and 1
    >>> snr(image, Region(0, 0, 1, 2), Region(1, 0, 1, 2))
    20.0
    """
    inside, outside = _samples(image, signal, background)
    return decibels(ratio(_variance(inside), _variance(outside)))


def enl(image: np.ndarray, region: Area) -> float:
    """Equivalent number of looks: mean² / variance of a homogeneous region.

    Parameters
    ----------
    image : (depth, lateral)
        Linear intensity, to count looks. On other scales the result only measures smoothness.
    region : Region or (depth, lateral) bool
        Homogeneous tissue or background.

    Returns
    -------
    float
        Higher is smoother. Infinite or NaN if the region is flat.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.metrics import Region, enl
    >>> looks = np.random.default_rng(0).exponential(size=(4, 100, 100))
    >>> round(enl(looks.mean(axis=0), Region(0, 0, 100, 100)))
    4
    """
    (values,) = _samples(image, region)
    return ratio(values.mean() ** 2, _variance(values))


def ssi(image: np.ndarray, raw: np.ndarray, region: Area) -> float:
    """Speckle suppression index: the coefficient of variation, relative to that of ``raw``.

    Zhou et al. print the reciprocal, but their tables follow this definition.

    Parameters
    ----------
    image, raw : (depth, lateral)
        The result and the picture before restoring, on one scale.
    region : Region or (depth, lateral) bool
        Homogeneous tissue.

    Returns
    -------
    float
        1 if nothing changed. Lower is smoother.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.metrics import Region, ssi
    >>> ssi(np.array([[9, 11]]), np.array([[6, 14]]), Region(0, 0, 1, 2))
    0.25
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
