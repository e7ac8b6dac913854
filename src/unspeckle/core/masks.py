"""Pixels that a method must not change, or must not see."""

import numpy as np

_BLOCK = 8


def flat_areas(frames: np.ndarray) -> np.ndarray:
    """True in every 8 x 8 square of one value: outside the fan, in panels, in blank frames.

    Parameters
    ----------
    frames : (frames, depth, lateral)
    """
    _, depth, width = frames.shape
    if min(depth, width) < _BLOCK:
        constant = (frames == frames[:, :1, :1]).all(axis=(1, 2), keepdims=True)
        return np.broadcast_to(constant, frames.shape).copy()
    corner = frames[:, :-1, :-1]
    flat = (corner == frames[:, 1:, :-1]) & (corner == frames[:, :-1, 1:])
    flat &= corner == frames[:, 1:, 1:]
    for shift in (1, 2, 3):  # grows the 2 x 2 squares to 8 x 8
        flat = flat[:, shift:] & flat[:, :-shift]
        flat = flat[:, :, shift:] & flat[:, :, :-shift]
    covered = np.zeros(frames.shape, bool)
    if flat.any():
        covered[:, : depth - _BLOCK + 1, : width - _BLOCK + 1] = flat
        for shift in (1, 2, 4):
            covered[:, shift:] |= covered[:, :-shift]
            covered[:, :, shift:] |= covered[:, :, :-shift]
    return covered


def filled(frames: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """(frames, depth, lateral) floats with ``hidden`` pixels set to the mean of others nearby."""
    if not hidden.any():
        return frames
    return np.where(hidden, _nearby(np.where(hidden, 0, frames), np.float32(~hidden)), frames)


def _nearby(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Means over 4 x 4 blocks; empty blocks take them from blocks four times as wide, and so on."""
    _, depth, width = sums.shape
    for axis, size in ((1, depth), (2, width)):
        sums, counts = (np.add.reduceat(a, np.arange(0, size, 4), axis) for a in (sums, counts))
    means = sums / np.maximum(counts, 1)
    if not counts.all() and max(depth, width) > 4:
        means = np.where(counts > 0, means, _nearby(sums, counts))
    return means.repeat(4, axis=2).repeat(4, axis=1)[:, :depth, :width]
