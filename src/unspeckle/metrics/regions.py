"""Where to measure. Positions are pixels, counted from zero."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from unspeckle.core.errors import InputError
from unspeckle.core.settings import choose
from unspeckle.metrics.values import size


@dataclass(frozen=True)
class Region:
    """A region of interest: a box, or the ellipse that fits inside it.

    Attributes
    ----------
    top, left : int
        The first row and column of the box, counted from 0.
    height, width : int
        Its size in pixels.
    shape : {"box", "ellipse"}
        Which pixels of the box belong to the region.

    Examples
    --------
    >>> from unspeckle.metrics import Region
    >>> Region(top=0, left=1, height=1, width=2).mask((2, 4)).astype(int).tolist()
    [[0, 1, 1, 0], [0, 0, 0, 0]]
    """

    top: int
    left: int
    height: int
    width: int
    shape: Literal["box", "ellipse"] = "box"

    def __post_init__(self) -> None:
        choose("shape", self.shape, ("box", "ellipse"))
        if min(self.height, self.width) < 1:
            raise InputError(f"a region is {self.height} x {self.width}; make it at least 1 x 1.")

    def mask(self, shape: tuple[int, ...]) -> np.ndarray:
        """The region's pixels in a (depth, lateral) image."""
        rows, columns = (self.top, self.top + self.height), (self.left, self.left + self.width)
        _check_inside("region", (rows[0], rows[1] - 1), (columns[0], columns[1] - 1), shape)
        y, x = ((2 * np.arange(n) + 1) / n - 1 for n in (self.height, self.width))
        mask = np.zeros(shape, bool)
        mask[slice(*rows), slice(*columns)] = self.shape == "box" or y[:, None] ** 2 + x**2 <= 1
        return mask


@dataclass(frozen=True)
class Boundary:
    """The border between two layers: points from left to right, joined by straight lines.

    Attributes
    ----------
    rows, columns : tuple of int
        Two or more points, in pixels counted from 0. The columns must increase.

    Examples
    --------
    >>> from unspeckle.metrics import Boundary
    >>> Boundary(rows=(0, 2), columns=(0, 2)).mask((3, 3), band=0).astype(int).tolist()
    [[1, 0, 0], [0, 1, 0], [0, 0, 1]]
    """

    rows: tuple[int, ...]
    columns: tuple[int, ...]

    def __post_init__(self) -> None:
        if len(self.rows) != len(self.columns) or len(self.rows) < 2:
            raise InputError("a boundary needs as many rows as columns, and two or more of each.")
        if (np.diff(self.columns) <= 0).any():
            raise InputError("a boundary's columns must increase; list its points left to right.")

    def mask(self, shape: tuple[int, ...], band: int) -> np.ndarray:
        """The pixels of a (depth, lateral) image that are within ``band`` rows of the line."""
        _check_inside("boundary", self.rows, self.columns, shape)
        line = np.interp(np.arange(shape[1]), self.columns, self.rows, left=np.inf, right=np.inf)
        return np.abs(np.arange(shape[0])[:, None] - np.round(line)) <= band


@dataclass(frozen=True)
class Point:
    """Roughly where a point target is.

    Attributes
    ----------
    row, column : int
        In pixels, counted from 0.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.metrics import Point
    >>> np.zeros((32, 32))[Point(row=10, column=20).window((32, 32), radius=2)].shape
    (5, 5)
    """

    row: int
    column: int

    def window(self, shape: tuple[int, ...], radius: int) -> tuple[slice, slice]:
        """The part of a (depth, lateral) image within ``radius`` pixels of the point."""
        _check_inside("point", (self.row,), (self.column,), shape)
        rows, columns = (slice(max(n - radius, 0), n + radius + 1) for n in (self.row, self.column))
        return rows, columns


@dataclass(frozen=True)
class Regions:
    """Everything marked on one picture for ``evaluate`` to measure.

    Attributes
    ----------
    signal : tuple of Region
        Tissue or lesions. Each is measured, and their scores are averaged.
    background : tuple of Region
        What they are contrasted with. These are pooled into one.
    boundaries : tuple of Boundary
        Edges for ``epi``.
    points : tuple of Point
        Point targets for ``fwhm``.
    origin : str
        Who or what marked them.

    Examples
    --------
    >>> import numpy as np
    >>> from unspeckle.metrics import Region, Regions, evaluate
    >>> evaluate(np.array([[9, 11]]), regions=Regions(background=(Region(0, 0, 1, 2),)))
    {'enl': 100.0}
    """

    signal: tuple[Region, ...] = ()
    background: tuple[Region, ...] = ()
    boundaries: tuple[Boundary, ...] = ()
    points: tuple[Point, ...] = ()
    origin: str = ""


def _check_inside(
    name: str, rows: tuple[int, ...], columns: tuple[int, ...], shape: tuple[int, ...]
) -> None:
    if min(*rows, *columns) < 0 or max(rows) >= shape[0] or max(columns) >= shape[1]:
        down, across = (" to ".join(map(str, sorted({min(n), max(n)}))) for n in (rows, columns))
        raise InputError(
            f"the {name} at row {down}, column {across} reaches outside the {size(shape)} image; "
            "move it inside (positions count from 0)."
        )
