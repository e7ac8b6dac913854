"""Low-rank approximation of many small groups of patches."""

import numpy as np
from numba import njit

_MAX_ITERATIONS = 30
_TOLERANCE = 2e-3  # relative growth of a singular value at which iteration stops


@njit(cache=True, nogil=True, fastmath=True)
def low_rank(groups: np.ndarray, threshold: float, shrink: bool) -> tuple[np.ndarray, np.ndarray]:
    """Keep each group's mean patch, and its singular components above ``threshold``.

    Parameters
    ----------
    groups : (groups, members, pixels) float32
    threshold : float
        Smallest singular value kept, after the mean patch is subtracted.
    shrink : bool
        Also lower each kept value s by threshold⁴ / s³. This is the proximal step of a nuclear
        norm whose weights fall fast enough to preserve the contrast of strong edges.

    Returns
    -------
    The approximations, and the number of components kept in each.

    Notes
    -----
    Few components survive, so they are found one at a time, by power iteration and deflation. A
    full SVD would spend nearly all its time on those that are thrown away.
    """
    count, members, pixels = groups.shape
    result = np.empty_like(groups)
    ranks = np.zeros(count, np.int64)
    residual = np.empty((members, pixels), np.float32)
    axis, scores = np.empty(pixels, np.float32), np.empty(members, np.float32)
    for n in range(count):
        axis[:] = 0
        for m in range(members):
            for p in range(pixels):
                axis[p] += groups[n, m, p] * np.float32(1 / members)
        for m in range(members):
            for p in range(pixels):
                result[n, m, p] = axis[p]
                residual[m, p] = groups[n, m, p] - axis[p]
        while ranks[n] < min(members, pixels):
            value = _power_iteration(residual, axis, scores)
            if value <= threshold:
                break
            ranks[n] += 1
            ratio = threshold / value
            gain = np.float32(1 - ratio * ratio * ratio * ratio if shrink else 1)
            for m in range(members):
                score = scores[m]
                for p in range(pixels):
                    result[n, m, p] += gain * score * axis[p]
                    residual[m, p] -= score * axis[p]
    return result, ranks


@njit(cache=True, nogil=True, fastmath=True)
def _power_iteration(matrix: np.ndarray, axis: np.ndarray, scores: np.ndarray) -> float:
    """Largest singular value. Fills ``axis`` with its vector, ``scores`` with matrix @ axis."""
    members, pixels = matrix.shape
    longest, length = 0, np.float32(0)
    for m in range(members):
        energy = np.float32(0)
        for p in range(pixels):
            energy += matrix[m, p] ** 2
        if energy > length:
            longest, length = m, energy
    scores[:] = 0
    scores[longest] = 1
    value = 0.0
    for _ in range(_MAX_ITERATIONS):
        axis[:] = 0
        for m in range(members):
            score = scores[m]
            for p in range(pixels):
                axis[p] += score * matrix[m, p]
        length = np.float32(0)
        for p in range(pixels):
            length += axis[p] ** 2
        if length < 1e-20:
            return 0.0
        scale = np.float32(1 / np.sqrt(length))
        for p in range(pixels):
            axis[p] *= scale
        energy = np.float32(0)
        for m in range(members):
            score = np.float32(0)
            for p in range(pixels):
                score += matrix[m, p] * axis[p]
            scores[m] = score
            energy += score**2
        previous, value = value, np.sqrt(energy)
        if value - previous < _TOLERANCE * value:
            break
    return value
