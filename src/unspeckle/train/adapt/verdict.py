"""Whether one model is better than another on raw frames, with no clean reference."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from unspeckle.metrics import edges_kept
from unspeckle.train.adapt.noise import Noise
from unspeckle.train.adapt.scans import Frame

Despeckle = Callable[[np.ndarray], np.ndarray]

# The estimate leans towards the model that was trained on the fitted speckle.
MARGIN_DB = 0.5


class Verdict(NamedTuple):
    gain_db: float
    """Estimated rise in PSNR on the held-out frames."""
    edges_kept: tuple[float, float]
    """Before and after, on simulated anatomy under the scanner's speckle."""
    better: bool


def judge(
    rng: np.random.Generator,
    models: tuple[Despeckle, Despeckle],
    frames: Sequence[Frame],
    scenes: Sequence[np.ndarray],
    noise: Noise,
) -> Verdict:
    """Compare the second model with the first, by Efron's covariance penalty.

    A model's squared error is its distance from the raw frame, plus twice the covariance of its
    output with the speckle, less a constant. The distance is measured on the real frame, so lost
    detail counts in full. Only the covariance comes from speckle made afresh.
    """
    differences, errors = [], []
    for shown, tissue in frames:
        outputs = [model(shown) for model in models]
        clean = outputs[1]
        risks = np.array([np.mean((output - shown)[tissue] ** 2) for output in outputs])
        repeats = int(np.clip(1e6 // (len(frames) * shown.size), 1, 8))
        for _ in range(repeats):
            noisy = (clean + tissue * noise.on(rng, clean)).clip(0, 1)
            wrong = np.array([(model(noisy) - clean)[tissue] for model in models])
            risks += 2 * np.mean(wrong * (noisy - clean)[tissue], axis=1) / repeats
        differences.append(risks[0] - risks[1])

    edges = []
    for clean in scenes:
        noisy = (clean + noise.on(rng, clean)).clip(0, 1)
        outputs = [model(noisy) for model in models]
        edges.append([edges_kept(output, clean) for output in outputs])
        errors.append([np.mean((output - clean) ** 2) for output in outputs])
    # Decibels need the size of the error, which only known answers give.
    before, after = np.mean(errors, axis=0) + 255**-2
    gain_db = float(10 * np.log10(max(1 + np.mean(differences) / after, 0.01)))
    agreed = before > after and np.mean(np.array(differences) > 0) >= 0.75
    first, second = np.nanmedian(edges, axis=0).tolist()
    return Verdict(gain_db, (first, second), bool(agreed and gain_db > MARGIN_DB))
