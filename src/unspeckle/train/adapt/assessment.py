"""Whether one model is better than another on raw frames, with no clean reference."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from unspeckle.metrics import edges_kept
from unspeckle.train.adapt.scans import Frame
from unspeckle.train.adapt.speckle import SpeckleModel

Despeckle = Callable[[np.ndarray], np.ndarray]

# The estimate leans towards the model that was trained on the fitted speckle.
MARGIN_DB = 0.5
# If what a model removes from real frames is this much more coherent than what it removes under
# the fitted speckle, it is removing anatomy, or the fit is wrong and so is the estimate.
_MOST_EXCESS = 0.08


class Assessment(NamedTuple):
    gain_db: float
    """Estimated rise in PSNR on the held-out frames."""
    edges_kept: tuple[float, float]
    """Before and after, on simulated anatomy under the scanner's speckle."""
    better: bool


def assess(
    rng: np.random.Generator,
    models: tuple[Despeckle, Despeckle],
    frames: Sequence[Frame],
    scenes: Sequence[np.ndarray],
    noise: SpeckleModel,
) -> Assessment:
    """Compare the second model with the first, by Efron's covariance penalty.

    A model's squared error is its distance from the raw frame, plus twice the covariance of its
    output with the speckle, less a constant. The distance is measured on the real frame, so lost
    detail counts in full. Only the covariance comes from speckle made afresh.

    ``scenes`` are from ``simulated_anatomy``.
    """
    differences, errors, excesses = [], [], []
    for shown, tissue in frames:
        outputs = [model(shown) for model in models]
        clean, apart = outputs[1], np.std((outputs[0] - outputs[1])[tissue])
        risks = np.array([np.mean((output - shown)[tissue] ** 2) for output in outputs])
        repeats = int(np.clip(1e6 // (len(frames) * shown.size), 1, 8))
        for _ in range(repeats):
            noisy = (clean + tissue * noise.on(rng, clean)).clip(0, 1)
            again = [model(noisy) for model in models]
            wrong = np.array([(output - clean)[tissue] for output in again])
            excesses.append(
                _coherence(shown - clean, tissue) - _coherence(noisy - again[1], tissue)
            )
            # Where the fresh speckle parts the models more than the real does, it is unlike it.
            trust = min(apart / (np.std(wrong[0] - wrong[1]) + 1e-9), 1)
            risks += 2 * trust * np.mean(wrong * (noisy - clean)[tissue], axis=1) / repeats
        differences.append(risks[0] - risks[1])

    edges = []
    for share, clean in scenes:
        noisy = (clean + share * noise.on(rng, clean)).clip(0, 1)
        outputs = [model(noisy) for model in models]
        edges.append([edges_kept(output, clean) for output in outputs])
        errors.append([np.mean((output - clean) ** 2) for output in outputs])
    # Decibels need the size of the error, which only known answers give.
    before, after = np.mean(errors, axis=0) + 255**-2
    gain_db = float(10 * np.log10(max(1 + np.mean(differences) / after, 0.01)))
    first, second = np.nanmedian(edges, axis=0).tolist()
    agreed = before > after and np.mean(np.array(differences) > 0) >= 0.75
    agreed &= np.mean(excesses, axis=0).max() < _MOST_EXCESS
    return Assessment(gain_db, (first, second), bool(agreed and gain_db > MARGIN_DB))


def _coherence(removed: np.ndarray, tissue: np.ndarray) -> np.ndarray:
    """Correlation with itself a few pixels away, along each axis."""
    removed = removed * tissue
    products = [np.mean(removed * np.roll(removed, n, axis)) for n in (4, 8) for axis in (0, 1)]
    return np.array(products) / (np.mean(removed**2) + 1e-12)
