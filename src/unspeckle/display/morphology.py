"""Quick morphology on one (depth, lateral) frame. SciPy's takes as long as the network."""

import numpy as np

# Wider than a JPEG block, which may be flat in the middle of tissue.
_SQUARE = 10


def sliding(values: np.ndarray, combine: np.ufunc, rows: int, columns: int) -> np.ndarray:
    """The minimum or maximum of every ``rows`` x ``columns`` window that fits in the frame."""
    depth, width = values.shape
    # As one long line, which is several times as quick. Windows that wrap round are cut off.
    line = values.ravel()
    for size, stride in ((rows, width), (columns, 1)):
        done = 1
        while (shift := min(done, size - done)) > 0:
            line, done = combine(line[shift * stride :], line[: -shift * stride]), done + shift
    shape = (depth - rows + 1, width - columns + 1)
    return np.ndarray(shape, line.dtype, line, strides=(width * line.itemsize, line.itemsize))


def pad_constant(values: np.ndarray, rows: int, columns: int, value: int = 0) -> np.ndarray:
    """With ``rows`` and ``columns`` of ``value`` added on both sides."""
    depth, width = values.shape
    wider = np.full((depth + 2 * rows, width + 2 * columns), value, values.dtype)
    wider[rows : rows + depth, columns : columns + width] = values
    return wider


def dilate(values: np.ndarray, radius: int) -> np.ndarray:
    """The largest of the bytes or booleans within ``radius``."""
    return sliding(pad_constant(values, radius, radius), np.maximum, 2 * radius + 1, 2 * radius + 1)


def erode(values: np.ndarray, radius: int) -> np.ndarray:
    """The least of the bytes or booleans within ``radius``."""
    return sliding(
        pad_constant(values, radius, radius, 255), np.minimum, 2 * radius + 1, 2 * radius + 1
    )


def window_union(starts: np.ndarray, rows: int, columns: int) -> np.ndarray:
    """From the windows that ``sliding`` found to the pixels in them."""
    return sliding(pad_constant(starts, rows - 1, columns - 1), np.maximum, rows, columns)


def block_reduce(values: np.ndarray, combine: np.ufunc, size: int) -> np.ndarray:
    """The minimum, maximum or sum over each ``size`` x ``size`` cell. The last may be smaller."""
    for _ in range(2):
        reduced = values[::size].copy()
        for offset in range(1, size):
            part = values[offset::size]
            combine(reduced[: len(part)], part, out=reduced[: len(part)])
        values = reduced.T
    return values


def block_expand(grid: np.ndarray, size: int, shape: tuple[int, ...]) -> np.ndarray:
    """From cells back to their pixels."""
    return grid.repeat(size, axis=1).repeat(size, axis=0)[: shape[0], : shape[1]]


def flat_areas(frame: np.ndarray) -> np.ndarray:
    """True in squares and margins of one value: outside the fan, in panels, in blank frames."""
    depth, width = frame.shape
    if min(depth, width) < _SQUARE:
        return np.full(frame.shape, (frame == frame[0, 0]).all())
    across = frame[:, 1:] == frame[:, :-1]
    squares = across[1:] & across[:-1] & (frame[1:, 1:] == frame[:-1, 1:])
    # A square may overhang the frame by 4, which fills the corners between it and the fan.
    starts = sliding(pad_constant(squares, 4, 4, True), np.minimum, _SQUARE - 1, _SQUARE - 1)
    if starts.any():
        flat = window_union(starts, _SQUARE, _SQUARE)[4:-4, 4:-4]
    else:
        flat = np.zeros(frame.shape, bool)
    for lines, marks in ((frame, flat), (frame.T, flat.T)):
        for margin in (range(6), range(-1, -7, -1)):
            for index in margin:
                if (lines[index] != lines[index, 0]).any():
                    break
                marks[index] = True
    return flat


def filled(frame: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """A float frame with its ``hidden`` pixels set to the mean of others nearby."""
    if not hidden.any():
        return frame
    result = frame.copy()
    np.copyto(result, 0, where=hidden)
    sums, counts = (
        block_reduce(result, np.add, 4),
        block_reduce((~hidden).view(np.uint8), np.add, 4),
    )
    means = _means(sums, counts.astype(np.float32))
    np.copyto(result, block_expand(means, 4, frame.shape), where=hidden)
    return result


def _means(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Empty cells take their mean from cells twice as wide, and so on."""
    means = sums / np.maximum(counts, 1)
    if counts.all() or counts.size == 1:
        return means
    wider = _means(block_reduce(sums, np.add, 2), block_reduce(counts, np.add, 2))
    return np.where(counts > 0, means, block_expand(wider, 2, means.shape))
