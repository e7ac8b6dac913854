"""Random numbers and smooth random fields."""

import numpy as np
from PIL import Image

Shape = tuple[int, int]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sometimes(rng: np.random.Generator, chance: float, low: float, high: float) -> float:
    """Uniform between ``low`` and ``high`` with probability ``chance``; otherwise zero."""
    return float(rng.uniform(low, high)) if rng.random() < chance else 0.0


def smooth_field(rng: np.random.Generator, shape: Shape, scale: tuple[float, float]) -> np.ndarray:
    """Noise of about unit deviation that varies over ``scale`` (depth, lateral) pixels."""
    rows, columns = (size / length for size, length in zip(shape, scale, strict=True))
    top, left = 2 + rng.random(2)
    knots = rng.standard_normal((int(rows) + 6, int(columns) + 6), np.float32)
    box = (left, top, left + columns, top + rows)
    return np.array(Image.fromarray(knots).resize(shape[::-1], Image.Resampling.BICUBIC, box))


def smooth_curve(rng: np.random.Generator, length: int, scale: float) -> np.ndarray:
    """``smooth_field`` along one axis."""
    return smooth_field(rng, (1, length), (1, scale))[0]


def complex_noise(rng: np.random.Generator, shape: Shape) -> np.ndarray:
    """Circular Gaussian noise of unit power."""
    pairs = rng.standard_normal((*shape, 2), np.float32) * np.float32(0.5**0.5)
    return pairs.view(np.complex64)[..., 0]
