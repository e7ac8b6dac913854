"""Every measure that the inputs allow, in one table."""

from collections.abc import Iterable

import numpy as np

from unspeckle.display.b_mode import B_MODE_RANGE_DB
from unspeckle.metrics.contrast import cnr, cr, enl, gcnr, snr, ssi
from unspeckle.metrics.detail import edges_kept, epi, fwhm
from unspeckle.metrics.finder import MIN_SIZE, find_regions
from unspeckle.metrics.reference import psnr, ssim
from unspeckle.metrics.regions import Regions
from unspeckle.metrics.values import decibels, frame, integer_range, pair, positive


def evaluate(
    image: np.ndarray,
    *,
    reference: np.ndarray | None = None,
    raw: np.ndarray | None = None,
    regions: Regions | None = None,
    graphics: np.ndarray | None = None,
    data_range: float | None = None,
    range_db: float = B_MODE_RANGE_DB,
) -> dict[str, float]:
    """Measure a restored frame. Measures whose inputs are missing are left out.

    Parameters
    ----------
    image, reference, raw : (depth, lateral), on one log-compressed scale
        The result, a clean picture of the same place, and the picture before restoring.
    regions : Regions, optional
        If not given, they are found in ``raw``, or else ``reference``, or else ``image``, unless
        that picture is constant or too small.
    graphics : (depth, lateral) bool, optional
        Text and overlays, which ``edges_kept`` and automatic regions avoid.
    data_range : float, optional
        White minus black; see ``psnr``. For ``cr`` and ``fwhm`` it is otherwise the span of an
        integer dtype, and for floats 1, or the span of the values if that is larger.
    range_db : float
        The dynamic range that the picture shows from black to white.

    Returns
    -------
    dict of str to float
        Scores by name. Those of signal regions and points are means over them; background regions
        are pooled. Flat regions can make a score infinite or NaN.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.metrics import evaluate
    >>> reference = np.random.default_rng(0).random((64, 64))
    >>> scores = evaluate(reference + 0.1, reference=reference, data_range=1)
    >>> round(scores["psnr"]), round(scores["edges_kept"], 2), "mean_shift" in scores
    (20, 1.0, False)
    """
    values = frame(image)
    scores: dict[str, float] = {}
    if raw is not None:
        pair(image, raw, "raw image")
    if reference is not None:
        scores["psnr"] = psnr(image, reference, data_range=data_range)
        scores["ssim"] = ssim(image, reference, data_range=data_range)
    if (sharp := raw if reference is None else reference) is not None:
        scores["edges_kept"] = edges_kept(image, sharp, graphics=graphics)
    if raw is not None:
        scores["mean_shift"] = float(values.mean() - frame(raw).mean())

    source = frame(next(each for each in (raw, reference, image) if each is not None))
    if regions is None:
        findable = min(source.shape) >= MIN_SIZE and np.ptp(source) > 0
        regions = find_regions(source, graphics=graphics) if findable else Regions()
    if data_range is None:
        data_range = integer_range(image) or max(1.0, float(np.ptp(source)))
    db_per_level = positive("range_db", range_db) / positive("the data range", data_range)
    return scores | _in_regions(values, raw, regions, db_per_level)


def _in_regions(
    image: np.ndarray, raw: np.ndarray | None, regions: Regions, db_per_level: float
) -> dict[str, float]:
    scores: dict[str, float] = {}
    signal = [region.mask(image.shape) for region in regions.signal]
    if regions.background:
        pooled = np.logical_or.reduce([region.mask(image.shape) for region in regions.background])
        if signal:
            scores["cnr"] = _mean(cnr(image, mask, pooled) for mask in signal)
            scores["cnr_db"] = _mean(decibels(cnr(image, mask, pooled)) for mask in signal)
            scores["gcnr"] = _mean(gcnr(image, mask, pooled) for mask in signal)
            scores["cr"] = _mean(cr(image, m, pooled, db_per_level=db_per_level) for m in signal)
            scores["snr"] = _mean(snr(image, mask, pooled) for mask in signal)
        scores["enl"] = enl(image, pooled)
    if raw is not None and signal:
        scores["ssi"] = _mean(ssi(image, raw, mask) for mask in signal)
    if raw is not None and regions.boundaries:
        scores["epi"] = epi(image, raw, regions.boundaries)
    if regions.points:
        widths = [fwhm(image, point, db_per_level=db_per_level) for point in regions.points]
        scores["fwhm_depth"], scores["fwhm_lateral"] = map(_mean, zip(*widths, strict=True))
    return scores


def _mean(scores: Iterable[float]) -> float:
    listed = list(scores)
    return sum(listed) / len(listed)
