"""How much detail survived: the metrics to read beside any measure of smoothing."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from unspeckle.core.errors import InputError
from unspeckle.metrics.regions import Boundary, Point
from unspeckle.metrics.values import frame, pair, positive, ratio

_STRONG = 0.97  # quantile of gradient size above which a pixel is on an edge
_HALF_DB = 20 * np.log10(2)


def edges_kept(
    image: np.ndarray,
    reference: np.ndarray,
    *,
    sigma: tuple[float, float] = (1.5, 3.0),
    graphics: np.ndarray | None = None,
) -> float:
    """Steepness of the reference's strongest edges in ``image``.

    The regression slope of the image's depth gradient against the reference's, over the strongest
    3% of the reference's. Unlike ``epi``, noise in ``image`` does not raise it.

    Parameters
    ----------
    image, reference : (depth, lateral), on one scale
        The reference is a clean picture or, failing that, the raw one. Some of a raw picture's
        strongest edges are speckle, so against it even a perfect result scores below 1.
    sigma : (float, float)
        The (depth, lateral) scale of the Gaussian gradient, in pixels.
    graphics : (depth, lateral) bool, optional
        Text and overlays, whose edges would outweigh the tissue's and are left out.

    Returns
    -------
    float
        1 if the edges are kept, and 0 if they are erased. NaN if there are none to measure.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.metrics import edges_kept
    >>> step = np.repeat([0.0, 1.0], 32)[:, None] * np.ones(64)
    >>> edges_kept(step, step), edges_kept(step / 2, step)
    (1.0, 0.5)
    """
    scale = [positive("sigma", value) for value in sigma]
    ours, theirs = (
        ndimage.gaussian_filter(each, scale, order=(1, 0))
        for each in pair(image, reference, "reference")
    )
    if graphics is not None:
        clear = ~ndimage.maximum_filter(graphics, [2 * round(2 * value) + 1 for value in scale])
        if not clear.any():
            return np.nan
        ours, theirs = ours[clear], theirs[clear]
    strong = np.abs(theirs) >= np.quantile(np.abs(theirs), _STRONG)
    return ratio((ours * theirs)[strong].sum(), (theirs**2)[strong].sum())


def epi(
    image: np.ndarray, raw: np.ndarray, boundaries: Sequence[Boundary], *, band: int = 3
) -> float:
    """Edge preservation index of Zhou et al.: summed |depth differences|, relative to ``raw``.

    Speckle counts as edge, so the raw picture scores 1 and a perfect result much less.

    Parameters
    ----------
    image, raw : (depth, lateral)
        The result and the picture before restoring, on one scale.
    boundaries : sequence of Boundary
        The edges to measure along; at least one.
    band : int
        Differences are taken within this many rows of a boundary. The paper gives no width.

    Returns
    -------
    float
        The image's sum over the raw picture's.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.metrics import Boundary, epi
    >>> step = np.repeat([0.0, 1.0], 8)[:, None] * np.ones(16)
    >>> epi(step / 2, step, [Boundary(rows=(8, 8), columns=(0, 15))])
    0.5
    """
    image, raw = pair(image, raw, "raw image")
    if not boundaries or band < 1:
        raise InputError("EPI needs at least one boundary, and a band of at least 1 pixel.")
    near = np.any([boundary.mask(image.shape, band) for boundary in boundaries], axis=0)
    both = near[1:] & near[:-1]
    after, before = (np.abs(np.diff(each, axis=0))[both].sum() for each in (image, raw))
    return ratio(after, before)


def fwhm(
    image: np.ndarray, point: Point, *, db_per_level: float | None = None, reach: int = 5
) -> tuple[float, float]:
    """Full width at half maximum of a point target: at half its peak amplitude, or -6 dB.

    Parameters
    ----------
    image : (depth, lateral)
        Linear amplitude, or log-compressed if ``db_per_level`` is given.
    point : Point
        Roughly where the target is.
    db_per_level : float, optional
        The dB in one unit of ``image``: 60 / 255 for 8 bits that show 60 dB.
    reach : int
        Search radius in pixels: the peak is the brightest pixel this near to ``point``.

    Returns
    -------
    depth, lateral : float
        The widths in pixels.

    Notes
    -----
    Profiles through the peak are interpolated linearly. PICMUS measures between the outermost
    crossings in a window; we take the nearest, so that speckle beside a target cannot widen it.
    A width is infinite if the profile reaches the border without falling by half.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.metrics import Point, fwhm
    >>> spot = np.outer([0, 0, 2, 0, 0], [0, 1, 2, 1, 0])
    >>> fwhm(spot, Point(2, 2))
    (1.0, 2.0)
    """
    image = frame(image)
    if reach < 0:
        raise InputError(f"reach must be 0 or more, not {reach}.")
    rows, columns = point.window(image.shape, reach)
    window = image[rows, columns]
    down, across = np.unravel_index(window.argmax(), window.shape)
    row, column, peak = rows.start + down, columns.start + across, window.max()
    if db_per_level is not None:
        level = peak - _HALF_DB / positive("db_per_level", db_per_level)
    elif peak > 0:
        level = peak / 2
    else:
        raise InputError(
            f"the peak near row {point.row}, column {point.column} is not a positive amplitude; "
            "for a picture in dB, give db_per_level."
        )
    depth, lateral = (
        _distance_to_level(line[at:], level) + _distance_to_level(line[at::-1], level)
        for line, at in ((image[:, column], row), (image[row], column))
    )
    return depth, lateral


def _distance_to_level(profile: np.ndarray, level: float) -> float:
    """How far from its start a profile first drops to ``level``."""
    below = np.flatnonzero(profile[1:] <= level)
    if not len(below):
        return np.inf
    last = below[0]
    return float(last + ratio(profile[last] - level, profile[last] - profile[last + 1]))
