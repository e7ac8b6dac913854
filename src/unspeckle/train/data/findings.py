"""Small structures that are faint, yet plain to see in the speckle that they lie in.

Their contrast is set by detectability, and not in decibels: in smooth speckle a faint spot is
obvious, and in rough speckle a bright one is not. Detectability is the response of a matched
filter to the structure, over the deviation of its response to the speckle (Rose, 1948).
"""

from dataclasses import dataclass
from functools import cache
from typing import Annotated

import numpy as np
from scipy import fft, ndimage
from scipy.special import expit

from unspeckle.core.settings import Range
from unspeckle.simulate.sampling import log_uniform

_RADIUS, _LAGS, _SHAPES = 20, 8, 600
# Deviations of the blur of a structure, and the correlation of adjacent pixels up to which each
# is used. Nothing in a scan is sharper than its speckle.
_BLURS, _CORRELATIONS = (0.35, 0.65, 1.0), (0.3, 0.6)

Detectability = Annotated[float, Range(1, 100)]


@dataclass(frozen=True)
class Findings:
    """A source's ``findings`` table."""

    count: Annotated[float, Range(0, 100)] = 0.0
    """The mean number in a crop that has any."""
    share: Annotated[float, Range(0, 1)] = 0.5
    """Of the crops that have any."""
    detectability: tuple[Detectability, Detectability] = (4.5, 12.0)
    weight: Annotated[float, Range(0, 1e3)] = 0.0
    """Extra weight on the error inside them."""
    shrinkage: Annotated[float, Range(0, 100)] = 0.0
    """Least squares shrinks a structure by about this over its detectability squared. Its answer
    is raised by as much."""


def add_findings(
    rng: np.random.Generator, pair: np.ndarray, clutter: np.ndarray, settings: Findings
) -> np.ndarray:
    """Draw on (2, depth, lateral), an input and its answer; return the weights of their errors.

    ``clutter`` is what hides a structure: the input's speckle, about zero.
    """
    weights = np.zeros(clutter.shape, np.float32)
    if not settings.count or rng.random() >= settings.share or min(clutter.shape) <= 2 * _LAGS:
        return weights
    correlation = _autocorrelation(clutter)
    if correlation[_LAGS, _LAGS] < 1e-6 * clutter.size:
        return weights
    correlation /= correlation[_LAGS, _LAGS]
    adjacent = min(correlation[_LAGS, _LAGS + 1], correlation[_LAGS + 1, _LAGS])
    shapes, overlaps = _templates(_BLURS[np.searchsorted(_CORRELATIONS, adjacent)])
    for number in rng.integers(_SHAPES, size=rng.poisson(settings.count)):
        centre = rng.integers(0, clutter.shape)
        first = np.maximum(centre - _RADIUS, 0)
        last = np.minimum(centre + _RADIUS + 1, clutter.shape)
        place = tuple(map(slice, first, last))
        shape = shapes[number][*map(slice, first - centre + _RADIUS, last - centre + _RADIUS)]
        speckle, (noisy, answer) = clutter[place], pair[:, *place]
        sigma, energy = float(np.sqrt(np.mean(speckle**2))), overlaps[number, _LAGS, _LAGS]
        spread = sigma * np.sqrt(max((overlaps[number] * correlation).sum(), energy)) / energy
        detectability = log_uniform(rng, *settings.detectability)
        contrast = detectability * spread * (1 if rng.random() < 0.55 else -1)
        bed = pair[1, *centre]
        if sigma < 1e-3 or not 0.02 < bed + contrast < 1.3 or (bed < 0.05 and contrast < 0):
            continue
        drawn = np.float32(contrast) * shape
        if contrast > 0 and rng.random() < 0.4:  # a coherent echo outshines the speckle under it
            noisy -= (noisy - answer) * np.minimum(drawn / (4 * sigma), 0.8)
        noisy += drawn
        answer += drawn * (1 + settings.shrinkage / detectability**2)
        # Each structure counts about alike, whatever its size.
        weights[place] += shape * (settings.weight * min(np.sqrt(12 / energy), 3))
    np.maximum(pair, 0, out=pair)
    return weights


def _autocorrelation(picture: np.ndarray) -> np.ndarray:
    """At each lag up to ``_LAGS``, with the zero lag in the middle."""
    lags = np.arange(-_LAGS, _LAGS + 1)
    return fft.irfft2(np.abs(fft.rfft2(picture)) ** 2, picture.shape)[np.ix_(lags, lags)]


@cache
def _templates(blur: float) -> tuple[np.ndarray, np.ndarray]:
    """Spots, pockets and short lines with a peak of 1, and their autocorrelations."""
    rng, shapes = np.random.default_rng(0), []
    for _ in range(_SHAPES):
        centre = _RADIUS + rng.uniform(-0.5, 0.5, (2, 1, 1))
        down, across = np.indices((2 * _RADIUS + 1,) * 2) - centre
        angle = rng.normal(0, 0.2) if rng.random() < 0.6 else rng.uniform(0, np.pi)
        along = across * np.cos(angle) + down * np.sin(angle)
        aside = down * np.cos(angle) - across * np.sin(angle)
        if rng.random() < 0.65:
            distance = np.hypot(aside, along * log_uniform(rng, 0.5, 1))
            inside = expit((log_uniform(rng, 0.6, 7) - distance) / 0.2)
        else:
            aside += rng.normal(0, 0.004) * along**2
            inside = expit((log_uniform(rng, 0.5, 3) - np.abs(aside)) / 0.2)
            inside *= expit((rng.uniform(5, 17) - np.abs(along)) / 0.6)
        shape = ndimage.gaussian_filter(inside, blur)
        shapes.append((shape / shape.max()).astype(np.float32))
    return np.array(shapes), np.array([_autocorrelation(np.pad(s, _LAGS)) for s in shapes])
