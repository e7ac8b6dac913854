"""Finding similar patches, and averaging their restored versions back into a picture.

A patch is identified by its corner: the flat index of its top left pixel.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from unspeckle.core.threads import in_threads
from unspeckle.filters.jit import lazy_njit

# Corners of one row of reference patches -> (corners, patches, weights) to average, shaped
# (references, members), (references, members, size * size) and (references, members).
Estimate = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Patches:
    """Square patches of side ``size``, each with candidates up to ``radius`` pixels away.

    Every image passed to a method other than ``pad`` is a result of ``pad``.
    """

    size: int
    radius: int

    @property
    def margin(self) -> int:
        return self.radius + self.size // 2

    def pad(self, image: np.ndarray) -> np.ndarray:
        """``image`` mirrored outwards, so that every reference has all its candidates."""
        return np.ascontiguousarray(np.pad(image, self.margin, "symmetric"), np.float32)

    def candidates(self, image: np.ndarray, references: np.ndarray) -> np.ndarray:
        """(references, candidates) corners, in reading order; the middle one is the reference."""
        shifts = np.arange(-self.radius, self.radius + 1)
        return references[:, None] + (shifts[:, None] * image.shape[1] + shifts).ravel()

    def distances(
        self, image: np.ndarray, references: np.ndarray, weight: np.ndarray | None = None
    ) -> np.ndarray:
        """(references, candidates) mean squared differences.

        ``weight`` is an image whose value under the candidate multiplies each squared difference.
        """
        return _distances(image, references, self.size, self.radius, weight)

    def nearest(
        self, image: np.ndarray, references: np.ndarray, distances: np.ndarray, count: int
    ) -> np.ndarray:
        """(references, count) corners of the closest candidates, always with the reference."""
        # Mirrored patches repeat the speckle of real ones, so they are the last resort.
        shifts = np.arange(-self.radius, self.radius + 1)
        rows, columns = (
            (start[:, None] + shifts < self.radius)
            | (start[:, None] + shifts > length - self.radius - self.size)
            for start, length in zip(
                np.divmod(references, image.shape[1]), image.shape, strict=True
            )
        )
        mirrored = (rows[:, :, None] | columns[:, None, :]).reshape(distances.shape)
        distances = np.where(mirrored, np.inf, distances)
        distances[:, distances.shape[1] // 2] = -1
        count = min(count, distances.shape[1])
        chosen = np.argpartition(distances, count - 1, axis=1)[:, :count]
        return np.take_along_axis(self.candidates(image, references), chosen, axis=1)

    def gather(self, image: np.ndarray, corners: np.ndarray) -> np.ndarray:
        """(references, members, size * size) pixels of the patches at ``corners``."""
        return _gather(image, corners, self.size)

    def blend(self, image: np.ndarray, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(references, 1, size * size) weighted sums of each reference's patches."""
        return _blend(image, corners, weights, self.size)

    def aggregate(
        self, image: np.ndarray, estimate: Estimate, stride: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Average the overlapping patches that ``estimate`` returns, for references on a grid.

        References are ``stride`` pixels apart. Returns the picture and each pixel's total weight,
        both without the padding.
        """
        width = image.shape[1]
        rows, columns = (self._grid(length, stride) for length in image.shape)
        height = 2 * self.radius + self.size

        def aggregate_row(row: int) -> np.ndarray:
            corners, patches, weights = estimate(row * width + columns)
            sums = np.zeros((2, height, width), np.float32)
            _scatter(sums, corners - (row - self.radius) * width, patches, weights, self.size)
            return sums

        sums = np.zeros((2, *image.shape))
        for row, part in zip(rows, in_threads(aggregate_row, rows), strict=True):
            sums[:, row - self.radius : row - self.radius + height] += part
        total, weight = sums[:, self.margin : -self.margin, self.margin : -self.margin]
        return (total / weight).astype(np.float32), weight.astype(np.float32)

    def _grid(self, length: int, stride: int) -> np.ndarray:
        last = length - self.radius - self.size
        return np.append(np.arange(self.radius, last, min(stride, self.size)), last)


def polyphase(
    function: Callable[[np.ndarray], np.ndarray], image: np.ndarray, steps: tuple[int, int]
) -> np.ndarray:
    """Filter each polyphase component, a subgrid of pixels ``steps`` apart, on its own.

    On such a grid correlated speckle is nearly white, as the patch methods assume, and a patch
    covers a similar number of grains whatever the pixel size.
    """
    result = np.empty(image.shape, np.float32)
    for row, column in np.ndindex(*np.minimum(steps, image.shape)):
        phase = np.s_[row :: steps[0], column :: steps[1]]
        result[phase] = function(image[phase])
    return result


# Unsigned indices spare Numba its check for negative ones, which would stop loops vectorising.
_index = np.uint64


@lazy_njit(cache=True, nogil=True, fastmath=True)
def _distances(
    image: np.ndarray, references: np.ndarray, size: int, radius: int, weight: np.ndarray | None
) -> np.ndarray:
    # Shift by shift: sum each column of the row of patches once, then each patch's columns.
    width, side = image.shape[1], 2 * radius + 1
    pixels = image.ravel()
    first = references[0]
    span = _index(references[-1] - first + size)
    result = np.empty((len(references), side * side), np.float32)
    columns = np.empty(span, np.float32)
    for candidate in range(side * side):
        shift = (candidate // side - radius) * width + candidate % side - radius
        columns[:] = 0
        for y in range(size):
            here, there = _index(first + y * width), _index(first + y * width + shift)
            if weight is None:
                for x in range(span):
                    columns[x] += (pixels[here + x] - pixels[there + x]) ** 2
            else:
                weights = weight.ravel()
                for x in range(span):
                    columns[x] += (pixels[here + x] - pixels[there + x]) ** 2 * weights[there + x]
        for n in range(len(references)):
            start, total = _index(references[n] - first), np.float32(0)
            for x in range(_index(size)):
                total += columns[start + x]
            result[n, candidate] = total * np.float32(1 / size**2)
    return result


@lazy_njit(cache=True, nogil=True)
def _gather(image: np.ndarray, corners: np.ndarray, size: int) -> np.ndarray:
    pixels = image.ravel()
    patches = np.empty((*corners.shape, size * size), np.float32)
    for n, member in np.ndindex(corners.shape):
        for y in range(size):
            source, target = _index(corners[n, member] + y * image.shape[1]), _index(y * size)
            for x in range(_index(size)):
                patches[n, member, target + x] = pixels[source + x]
    return patches


@lazy_njit(cache=True, nogil=True, fastmath=True)
def _blend(image: np.ndarray, corners: np.ndarray, weights: np.ndarray, size: int) -> np.ndarray:
    pixels = image.ravel()
    patches = np.zeros((len(corners), 1, size * size), np.float32)
    for n, member in np.ndindex(corners.shape):
        weight = weights[n, member]
        if weight > 0:
            for y in range(size):
                source, target = _index(corners[n, member] + y * image.shape[1]), _index(y * size)
                for x in range(_index(size)):
                    patches[n, 0, target + x] += weight * pixels[source + x]
    return patches


@lazy_njit(cache=True, nogil=True, fastmath=True)
def _scatter(
    sums: np.ndarray, corners: np.ndarray, patches: np.ndarray, weights: np.ndarray, size: int
) -> None:
    total, total_weight = sums[0].ravel(), sums[1].ravel()
    for n, member in np.ndindex(corners.shape):
        weight = weights[n, member]
        for y in range(size):
            target, source = _index(corners[n, member] + y * sums.shape[2]), _index(y * size)
            for x in range(_index(size)):
                total[target + x] += weight * patches[n, member, source + x]
                total_weight[target + x] += weight
