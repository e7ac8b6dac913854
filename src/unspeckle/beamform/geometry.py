"""Where the elements are, and where and when each wave was sent.

Points are (lateral, depth) in metres, from the middle of the probe's face. Angles are in radians
from the depth axis, positive towards the last element.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Lines:
    """Image lines, side by side or fanning out.

    Attributes
    ----------
    positions : (lines,) float, rising or falling
        Lateral positions of parallel lines, or the angles of a fan.
    radius : float or None
        How far behind the probe's face a fan's apex lies: 0 for a phased array. None if parallel.
    """

    positions: np.ndarray
    radius: float | None = None

    @property
    def angles(self) -> np.ndarray:
        return np.zeros_like(self.positions) if self.radius is None else self.positions

    @property
    def directions(self) -> np.ndarray:
        """(lines, 2) unit vectors."""
        return np.stack([np.sin(self.angles), np.cos(self.angles)], axis=1)

    @property
    def origins(self) -> np.ndarray:
        """(lines, 2) points where the lines leave the probe."""
        if self.radius is None:
            return np.stack([self.positions, np.zeros_like(self.positions)], axis=1)
        return self.radius * (self.directions - [0, 1])


@dataclass(frozen=True, eq=False)
class Geometry:
    """All that delay-and-sum needs to know about a recording, in SI units.

    Attributes
    ----------
    elements : (elements, 2) float
        Lateral position and depth of each element, in metres from the middle of the probe's face.
    transmits : Lines
        The axis of each focused beam, or the direction of each plane wave as a fan of radius 0.
    focused : bool
        Whether each transmit forms its own line. Otherwise all are compounded on every line.
    launch : (transmits,) float
        When each wavefront passes the origin of its axis, in seconds after the first sample.
    channels : int
        How many neighbouring elements record each transmit.
    first_element : (transmits,) int
        The element that channel 0 recorded.
    sampling, centre : float
        The sampling frequency and the pulse's centre frequency, in hertz.
    demodulation : float
        The frequency that IQ data was shifted down by, in hertz. Unused for RF.
    sound_speed : float
        In metres a second.

    Examples
    --------
    >>> from unspeckle.beamform import Acquisition
    >>> geometry = Acquisition.from_settings({"preset": "l3-12h"}).geometry()
    >>> round(geometry.pitch * 1e3, 2), round(geometry.wavelength * 1e3, 2)  # millimetres
    (0.2, 0.18)
    """

    elements: np.ndarray
    transmits: Lines
    focused: bool
    launch: np.ndarray
    channels: int
    first_element: np.ndarray
    sampling: float
    centre: float
    demodulation: float
    sound_speed: float

    @property
    def wavelength(self) -> float:
        """The wavelength at the centre frequency, in metres."""
        return self.sound_speed / self.centre

    @property
    def pitch(self) -> float:
        """The median distance between neighbouring elements, in metres."""
        return float(np.median(np.linalg.norm(np.diff(self.elements, axis=0), axis=1)))
