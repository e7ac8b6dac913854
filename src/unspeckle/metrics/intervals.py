"""Means over scans, with confidence intervals."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from scipy import special

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    """A mean with its 95% confidence interval. What is undefined is NaN.

    Attributes
    ----------
    mean : float
        In the unit of the values.
    low, high : float
        The ends of the interval.
    n : int
        Number of values in the mean.

    Examples
    --------
    >>> from unspeckle.metrics import estimate
    >>> mean, low, high, n = estimate([30.0])
    >>> mean, low, n
    (30.0, nan, 1)
    """

    mean: float
    low: float
    high: float
    n: int


def estimate(values: Iterable[float]) -> Estimate:
    """The mean of independent values, with Student's 95% confidence interval.

    Parameters
    ----------
    values : iterable of float
        One for each subject. NaN values are left out.

    Returns
    -------
    Estimate
        A single value, or an infinite one, leaves its interval undefined.

    Examples
    --------
    >>> from unspeckle.metrics import estimate
    >>> [round(value, 1) for value in estimate([29.0, 30.0, 31.0])]
    [30.0, 27.5, 32.5, 3]
    """
    known = [value for value in values if not math.isnan(value)]
    n = len(known)
    mean = sum(known) / n if n else math.nan
    if n < 2 or not math.isfinite(mean):
        return Estimate(mean, math.nan, math.nan, n)
    error = math.sqrt(sum((value - mean) ** 2 for value in known) / (n - 1) / n)
    half = float(special.stdtrit(n - 1, (1 + CONFIDENCE) / 2)) * error
    return Estimate(mean, mean - half, mean + half, n)


def summarise(rows: Iterable[Mapping[str, float]]) -> dict[str, Estimate]:
    """The mean and confidence interval of each metric.

    Parameters
    ----------
    rows : iterable of mapping
        Scores by name, as from ``evaluate``: one mapping for each independent scan.

    Returns
    -------
    dict of str to Estimate
        For each name, the estimate over the rows that have it.

    Examples
    --------
    >>> from unspeckle.metrics import summarise
    >>> summary = summarise([{"psnr": 28.0, "ssim": 0.9}, {"psnr": 32.0}])
    >>> summary["psnr"].mean, summary["psnr"].n, summary["ssim"].n
    (30.0, 2, 1)
    """
    columns: dict[str, list[float]] = {}
    for row in rows:
        for name, value in row.items():
            columns.setdefault(name, []).append(value)
    return {name: estimate(values) for name, values in columns.items()}
