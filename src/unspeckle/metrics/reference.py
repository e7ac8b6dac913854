"""Agreement with a clean reference."""

import numpy as np
from skimage.metrics import structural_similarity

from unspeckle.core.errors import InputError
from unspeckle.metrics.values import decibels, integer_range, pair, positive, ratio, size

_WINDOW = 11


def psnr(image: np.ndarray, reference: np.ndarray, *, data_range: float | None = None) -> float:
    """Peak signal-to-noise ratio: 10 log10(range² / MSE).

    Parameters
    ----------
    image, reference : (depth, lateral)
        The result and a clean picture, on one scale.
    data_range : float, optional
        White minus black. If not given: the span of the reference's dtype if that is an integer,
        or else of the reference's values.

    Returns
    -------
    float
        In dB; higher is better. Infinite for equal pictures.

    Notes
    -----
    Eq. 15 of Huh, Khan and Ye has nm where sqrt(nm) belongs; this is the usual definition.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.metrics import psnr
    >>> reference = np.zeros((8, 8))
    >>> round(psnr(reference + 0.1, reference, data_range=1), 1)
    20.0
    """
    ours, theirs = pair(image, reference, "reference")
    span = _span(image, reference, data_range)
    return decibels(ratio(span**2, np.mean((ours - theirs) ** 2)))


def ssim(image: np.ndarray, reference: np.ndarray, *, data_range: float | None = None) -> float:
    """Structural similarity, with the 11 x 11 Gaussian window of Wang et al. (2004).

    Parameters
    ----------
    image, reference : (depth, lateral), at least 11 x 11
        The result and a clean picture, on one scale.
    data_range : float, optional
        White minus black, as for ``psnr``.

    Returns
    -------
    float
        Up to 1, which is for equal pictures.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.metrics import ssim
    >>> reference, unrelated = np.random.default_rng(0).random((2, 32, 32))
    >>> ssim(reference, reference), ssim(unrelated, reference) < 0.1
    (1.0, True)
    """
    ours, theirs = pair(image, reference, "reference")
    if min(ours.shape) < _WINDOW:
        raise InputError(f"SSIM needs at least 11 x 11 pixels, not {size(ours.shape)}.")
    return float(
        structural_similarity(
            ours,
            theirs,
            data_range=_span(image, reference, data_range),
            gaussian_weights=True,
            use_sample_covariance=False,
        )
    )


def _span(image: np.ndarray, reference: np.ndarray, data_range: float | None) -> float:
    if data_range is not None:
        return positive("the data range", data_range)
    ours, theirs = integer_range(image), integer_range(reference)
    if ours and theirs and ours != theirs:
        raise InputError(
            f"the image is {image.dtype} but the reference is {reference.dtype}; "
            "convert one, or give the data range that they share."
        )
    span = theirs or float(np.max(reference)) - float(np.min(reference))
    if not span:
        raise InputError("the reference is constant, so it has no range; give the data range.")
    return span
