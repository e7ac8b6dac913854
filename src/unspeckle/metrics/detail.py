"""How much detail survived: the figures to read beside any measure of smoothing."""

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
    """Steepness of the reference's strongest edges in ``image``: 1 if kept, 0 if erased.

    The slope of one depth gradient regressed on the other, over the strongest 3% of the
    reference's. Unlike ``epi``, noise in ``image`` does not raise it.

    Parameters
    ----------
    image, reference : (depth, lateral), on one scale
        The reference is a clean picture or, failing that, the raw one. Some of a raw picture's
        strongest edges are speckle, so against it even a perfect result scores below 1.
    sigma : (depth, lateral) scale of the gradient in pixels.
    graphics : (depth, lateral) bool
        Text and overlays, whose edges would outweigh the tissue's and are left out.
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

    Differences are taken between pixels within ``band`` rows of a boundary. The paper gives no
    width. Speckle counts as edge, so the raw picture scores 1 and a perfect result much less.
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
    """(depth, lateral) width of a point target in pixels, at half its peak amplitude (-6 dB).

    Parameters
    ----------
    image : (depth, lateral)
        Linear amplitude, or log-compressed if ``db_per_level`` is given.
    db_per_level : float
        The dB in one unit of ``image``: 60 / 255 for 8 bits that show 60 dB.
    reach : int
        The peak is the brightest pixel within this distance of ``point``.

    Notes
    -----
    Profiles through the peak are interpolated linearly. PICMUS measures between the outermost
    crossings in a window; we take the nearest, so that speckle beside a target cannot widen it.
    A width is infinite if the profile reaches the border without falling by half.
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
        _fall(line[at:], level) + _fall(line[at::-1], level)
        for line, at in ((image[:, column], row), (image[row], column))
    )
    return depth, lateral


def _fall(profile: np.ndarray, level: float) -> float:
    """How far from its start a profile first drops to ``level``."""
    below = np.flatnonzero(profile[1:] <= level)
    if not len(below):
        return np.inf
    last = below[0]
    return float(last + ratio(profile[last] - level, profile[last] - profile[last + 1]))
