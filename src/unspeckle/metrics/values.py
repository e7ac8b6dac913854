"""Checks on the frames being measured, and arithmetic that allows zero variance."""

import numpy as np

from unspeckle.core.errors import InputError


def frame(image: np.ndarray, name: str = "image") -> np.ndarray:
    """``image`` as one finite float64 frame."""
    image = np.asarray(image)
    if image.ndim != 2 or not image.size:
        raise InputError(
            f"the {name} has shape {image.shape}; measure one grey (depth, lateral) frame."
        )
    if image.dtype.kind not in "iuf":
        raise InputError(f"the {name} holds {image.dtype} values; measure a real-valued picture.")
    if not np.isfinite(image).all():
        raise InputError(f"the {name} holds NaN or infinite values; replace or crop them.")
    return image.astype(float)


def pair(image: np.ndarray, other: np.ndarray, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Two frames of one shape; ``name`` is what errors call the second."""
    image, other = frame(image), frame(other, name)
    if image.shape != other.shape:
        raise InputError(
            f"the {name} is {size(other.shape)} but the image is {size(image.shape)}; "
            "compare pictures of the same size."
        )
    return image, other


def size(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))


def positive(name: str, value: float) -> float:
    if not 0 < value < np.inf:
        raise InputError(f"{name} must be a positive number, not {value}.")
    return float(value)


def integer_range(image: np.ndarray) -> float | None:
    """The span of an integer dtype (255 for uint8); None for floats."""
    dtype = np.asarray(image).dtype
    return float(np.iinfo(dtype).max - np.iinfo(dtype).min) if dtype.kind in "iu" else None


def ratio(top: float, bottom: float) -> float:
    """``top / bottom``: infinite if only ``bottom`` is zero, NaN if both are."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.divide(top, bottom))


def decibels(power_ratio: float) -> float:
    with np.errstate(divide="ignore"):
        return float(10 * np.log10(power_ratio))
