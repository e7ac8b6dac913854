"""Means over scans, and how far they can be trusted."""

import math
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from scipy import special

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    """A mean of ``n`` values, with its confidence interval. What is undefined is NaN."""

    mean: float
    low: float
    high: float
    n: int


def estimate(values: Iterable[float]) -> Estimate:
    """The mean of independent values, with Student's 95% interval.

    NaN values are left out. One value, or an infinite one, leaves the interval undefined.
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
    """An estimate of each figure, over the rows that have it."""
    columns: dict[str, list[float]] = {}
    for row in rows:
        for name, value in row.items():
            columns.setdefault(name, []).append(value)
    return {name: estimate(values) for name, values in columns.items()}
