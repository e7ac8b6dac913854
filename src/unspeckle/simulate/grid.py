"""Where each pixel of a linear or sector picture lies on the beam grid."""

import numpy as np
from scipy import fft, ndimage

from unspeckle.simulate.sampling import Shape
from unspeckle.simulate.scanner import Scanner
from unspeckle.simulate.speckle import psf_radius


class BeamGrid:
    """A beam grid that covers a picture of ``shape``, with room for the point-spread function."""

    def __init__(self, scanner: Scanner, shape: Shape) -> None:
        self.scanner, self.shape = scanner, shape
        places = np.indices(shape, np.float32)
        self.inside = np.ones(shape, bool)
        if scanner.sector:
            down, across = places - np.reshape(np.multiply(scanner.apex, shape), (2, 1, 1))
            radius, angle = np.hypot(down, across), np.arctan2(across, down)
            top = -scanner.apex[0] * shape[0]
            self.inside = (abs(angle) <= scanner.sector) & (radius >= top + 0.05 * shape[0])
            self.inside &= radius <= top + shape[0]
            angle = np.clip(angle, -scanner.sector, scanner.sector)
            places = np.array([radius, angle * (top + shape[0] / 2)])
        places = places / np.reshape(scanner.zoom, (2, 1, 1))
        self.margin = np.array(psf_radius(scanner))
        self.places = places + (self.margin - places.min(axis=(1, 2)))[:, None, None]
        depth, width = np.ceil(self.places.max(axis=(1, 2))).astype(int) + 1 + self.margin
        self.grid: Shape = (fft.next_fast_len(depth), fft.next_fast_len(width))

    def convert(self, pictures: np.ndarray) -> np.ndarray:
        """Resample (pictures, *grid) to (pictures, *shape), black outside the fan."""
        if not self.scanner.sector and self.scanner.zoom == (1, 1):
            top, left = self.margin
            return pictures[:, top : top + self.shape[0], left : left + self.shape[1]]
        order = 0 if self.scanner.nearest else 1
        converted = [ndimage.map_coordinates(p, self.places, order=order) for p in pictures]
        return np.array(converted) * self.inside
